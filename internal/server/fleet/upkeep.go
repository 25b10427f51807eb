package fleet

import (
	"context"
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// CatchUp takes every step that is due, whatever became of its job, asks for the checks that are due, and ends the plans that have expired; in all workspaces.
func (f *Fleet) CatchUp(ctx context.Context) error {
	ids, err := query(ctx, f, auth.Govern, (*store.Tx).DueRollouts)
	err = errors.Join(err, f.store.Refresh(ctx), f.queueChecks(ctx))
	for _, id := range ids {
		err = errors.Join(err, f.Step(ctx, id, time.Time{}))
	}
	workspaces, unread := f.Workspaces(ctx)
	for _, w := range workspaces {
		err = errors.Join(err, f.in(w.Name).expire(ctx))
	}
	return errors.Join(err, unread)
}

// DropHistory deletes what has been over for some time; in all workspaces.
func (f *Fleet) DropHistory(ctx context.Context, keep time.Duration) error {
	if err := f.May(auth.Govern); err != nil {
		return err
	}
	return f.store.Prune(ctx, f.Now(), keep)
}

// Reseal encrypts all that is stored with the first key, so that the others can be dropped.
func (f *Fleet) Reseal(ctx context.Context) (*v1.KeyRotationResult, error) {
	if err := f.May(auth.Govern); err != nil {
		return nil, err
	}
	values, err := f.store.Reseal(ctx)
	if err != nil {
		return nil, err
	}
	return &v1.KeyRotationResult{Values: values}, f.write(ctx, auth.Govern, func(c *change) error {
		return c.auditIn(auth.Everywhere, "rotate key", "installation", "", changed("values", nil, values))
	})
}

// Census counts the clusters of all workspaces by their state.
func (f *Fleet) Census(ctx context.Context) ([]store.Count, error) {
	return query(ctx, f, auth.Govern, (*store.Tx).Census)
}
