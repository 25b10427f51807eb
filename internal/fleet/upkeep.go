package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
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

// Reseal encrypts all that is stored with the first key, so that the others can be dropped.
func (f *Fleet) Reseal(ctx context.Context) (*wire.Resealed, error) {
	if err := f.May(auth.Govern); err != nil {
		return nil, err
	}
	values, err := f.store.Reseal(ctx)
	if err != nil {
		return nil, err
	}
	return &wire.Resealed{Values: values}, f.write(ctx, auth.Govern, func(c *change) error {
		return c.auditIn(auth.Everywhere, "rotate key", "installation", "", changed("values", nil, values))
	})
}

// Census counts the clusters of all workspaces by their state.
func (f *Fleet) Census(ctx context.Context) ([]store.Count, error) {
	return query(ctx, f, auth.Govern, (*store.Tx).Census)
}

// ticket is a value that a client carries for the server, so that any replica can take it back.
type ticket[T any] struct {
	Value   T
	Expires time.Time
}

// Issue seals a value for a while, for one purpose.
func Issue[T any](f *Fleet, purpose string, value T, life time.Duration) []byte {
	text, _ := json.Marshal(ticket[T]{value, f.Now().Add(life)}) // Its callers pass only strings.
	return f.store.Seal(purpose, text)
}

// Redeem is the reverse of Issue. It reports false for what is forged, for another purpose, or too old.
func Redeem[T any](f *Fleet, purpose string, sealed []byte) (T, bool) {
	var t ticket[T]
	text, err := f.store.Unseal(purpose, sealed)
	ok := err == nil && json.Unmarshal(text, &t) == nil && f.Now().Before(t.Expires)
	return t.Value, ok
}

// unhold plans to release held clusters again as they are stored. Only a dry run can tell what that changes.
func (d *draft) unhold(ctx context.Context, f *Fleet, names []string) (err error) {
	d.Plan = &plan.Plan{Summary: plan.Summary{Blocked: []plan.Blocked{}, Groups: []plan.Group{}}}
	d.base, err = f.snapshot(ctx, func(s *snapshot, tx *store.Tx) error {
		held, err := tx.HeldClusters()
		for _, c := range held {
			if err == nil && (names == nil || slices.Contains(names, c.Spec.Name)) {
				part := plan.Part{Spec: c.Spec, Revision: c.Revision}
				part.Claims, err = tx.Held(c.Spec.Name)
				s.add(c)
				d.Parts, d.Unheld = append(d.Parts, part), append(d.Unheld, c.Spec.Name)
			}
		}
		return err
	})
	for _, name := range names {
		if err == nil && d.base.clusters[name] == nil {
			return refuse(ErrNotFound, "cluster %q is not held", name)
		}
	}
	return err
}
