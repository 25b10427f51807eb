package plans

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// errMoved tells that a plan has changed its state between a check and its commit. The request starts over.
var errMoved = errors.New("the plan has moved on")

// untilSettled repeats a request that has lost such a race. A plan changes its state only a few times.
func untilSettled(try func() error) error {
	for {
		if err := try(); !errors.Is(err, errMoved) {
			return err
		}
	}
}

// Discard rejects a plan that has not begun to roll out, and frees what it reserved.
func (s *Service) Discard(ctx context.Context, id, reason string) (*v1.Plan, error) {
	if err := rollouts.CheckMessage(reason); err != nil {
		return nil, err
	}
	if err := s.Expire(ctx); err != nil {
		return nil, err
	}
	if err := untilSettled(func() error { return s.discard(ctx, id, reason) }); err != nil {
		return nil, err
	}
	discarded, err := s.reply(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	if err := s.discardProposed(ctx, discarded.Starts, reason); err != nil {
		return nil, err
	}
	return discarded, s.closeEnded(context.WithoutCancel(ctx))
}

// discardProposed discards those of some plans that have not been started, and so have no life of their own.
func (s *Service) discardProposed(ctx context.Context, ids []string, reason string) error {
	for _, id := range ids {
		origin, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (plandb.Origin, error) { return db.Optional(plandb.OriginOf(tx, id)) })
		if err != nil {
			return err
		}
		if origin.State != v1.PlanProposed || !auth.CallerOf(ctx).For(origin.Addon).May(auth.ControlRollouts) {
			continue
		}
		if err := untilSettled(func() error { return s.discard(ctx, id, reason) }); err != nil {
			return err
		}
	}
	return nil
}

// discard also aborts a plan that has been started and has no rollout yet, which nothing else could.
func (s *Service) discard(ctx context.Context, id, reason string) error {
	ctx, err := access.ForPlan(ctx, s.DB, id)
	if err != nil {
		return err
	}
	p, err := db.Query(ctx, s.DB, auth.ControlRollouts, func(tx *db.Tx) (*plandb.Plan, error) { return plandb.Require(tx, id) })
	if err != nil {
		return err
	}
	return s.DB.Write(ctx, auth.ControlRollouts, func(tx *db.Tx) error {
		r, err := db.Optional(rolloutdb.Get(tx, id))
		if err != nil {
			return err
		}
		outcome := v1.PlanDiscarded
		if p.State == v1.PlanRollingOut && r == nil {
			outcome = v1.PlanAborted
		} else if !p.NotBegun() {
			return tooLate(tx, p)
		}
		ended, err := pending.End(tx, id, p.State, outcome)
		if err != nil {
			return err
		}
		if !ended {
			return errMoved
		}
		if err := plandb.SetRejection(tx, id, v1.Rejection{By: tx.Caller.Name, Reason: reason, At: tx.Now.UTC()}); err != nil {
			return err
		}
		return audit.RecordForPlan(tx, id, "discard", "plan", id, audit.Changed("reason", "", reason))
	})
}

// Expire ends the plans of the caller's workspace whose time is up. It runs before anything that would notice them.
func (s *Service) Expire(ctx context.Context) error {
	if err := auth.Require(ctx, auth.Read); err != nil {
		return err
	}
	ctx = auth.AsServer(ctx, auth.CallerOf(ctx).Workspace)
	ids, err := db.Query(ctx, s.DB, auth.GlobalAdmin, plandb.Overdue)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := s.DB.WriteChunk(ctx, auth.GlobalAdmin, func(tx *db.Tx) error { return expire(tx, id) }); err != nil {
			return fmt.Errorf("end the expired plan %s: %w", id, err)
		}
	}
	return s.closeEnded(ctx)
}

func expire(tx *db.Tx, id string) error {
	origin, err := db.Optional(plandb.OriginOf(tx, id))
	switch {
	case origin.State == plandb.Draft:
		_, err = pending.End(tx, id, plandb.Draft, plandb.Draft)
	case origin.NotBegun():
		_, err = pending.End(tx, id, origin.State, v1.PlanExpired)
	}
	return err
}

// closeEnded drops the parts that the workspace's ended plans still have.
func (s *Service) closeEnded(ctx context.Context) error {
	ctx = auth.AsServer(ctx, auth.CallerOf(ctx).Workspace)
	ids, err := db.Query(ctx, s.DB, auth.GlobalAdmin, plandb.Closing)
	if err != nil {
		return err
	}
	for _, id := range ids {
		for more := true; more; {
			err := s.DB.WriteChunk(ctx, auth.GlobalAdmin, func(tx *db.Tx) (err error) {
				more, err = db.Optional(pending.CloseSome(tx, id))
				return err
			})
			if err != nil {
				return fmt.Errorf("close plan %s: %w", id, err)
			}
		}
	}
	return nil
}
