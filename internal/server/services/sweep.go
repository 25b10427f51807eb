package services

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Step takes a rollout of any workspace as far as it can go, if its step is due by now or by a time.
// If its policy then wants it undone, it starts that.
func (s *Services) Step(ctx context.Context, id string, due time.Time) error {
	workspace, err := s.Rollouts.Step(ctx, id, due)
	if err != nil || workspace == "" {
		return err
	}
	return s.Planner.RollBack(auth.AsServer(ctx, workspace), id)
}

// Sweep does what is due in all workspaces, whatever became of its job or its server.
// A plan's start counts as interrupted once nobody has gone on with it for a while.
func (s *Services) Sweep(ctx context.Context, interruptedAfter time.Duration) error {
	// The failures are independent.
	return errors.Join(
		s.DB.RefreshKey(ctx),
		s.Tasks.QueueChecks(ctx),
		s.Plans.Resume(ctx, interruptedAfter),
		s.stepDue(ctx),
		s.expirePlans(ctx),
		s.Planner.CatchUp(ctx),
	)
}

func (s *Services) stepDue(ctx context.Context) error {
	ids, failures := db.Query(ctx, s.DB, auth.GlobalAdmin, rolloutdb.Due)
	for _, id := range ids {
		failures = errors.Join(failures, s.Step(ctx, id, time.Time{}))
	}
	return failures
}

func (s *Services) expirePlans(ctx context.Context) error {
	workspaces, failures := s.Access.Workspaces(ctx)
	for _, w := range workspaces {
		failures = errors.Join(failures, s.Plans.Expire(auth.AsServer(ctx, w.Name)))
	}
	return failures
}
