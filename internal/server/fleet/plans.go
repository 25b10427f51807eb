package fleet

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Plans returns the plans that wait or roll out, then the newest of the others.
func (f *Fleet) Plans(ctx context.Context, search v1.PlanSearch) (*v1.List[*v1.Plan], error) {
	if err := f.expire(ctx); err != nil {
		return nil, err
	}
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.List[*v1.Plan], error) {
		return paged(search.Page, func(offset, limit int) ([]*v1.Plan, error) {
			plans, err := tx.Plans(search, offset, limit)
			for i := 0; i < len(plans) && err == nil; i++ {
				if plans[i].State == v1.PlanRollingOut { // It may have halted, which the plan's state does not tell.
					plans[i], err = storedPlan(tx, plans[i].ID)
				}
			}
			if err != nil {
				return nil, err
			}
			return plans, f.maskPlans(tx, plans...)
		})
	})
}

// StoredPlan returns one plan, and tells if it has gone stale.
func (f *Fleet) StoredPlan(ctx context.Context, id string) (*v1.Plan, error) {
	if err := f.expire(ctx); err != nil {
		return nil, err
	}
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.Plan, error) {
		p, err := f.visiblePlan(tx, id)
		if err == nil && notBegun(p) {
			p.Stale, err = f.staleness(tx, id)
		}
		return p, err
	})
}

// visiblePlan returns a stored plan with its secrets masked.
func (f *Fleet) visiblePlan(tx *store.Tx, id string) (*v1.Plan, error) {
	p, err := storedPlan(tx, id)
	if err != nil {
		return nil, err
	}
	if err := f.maskPlans(tx, p); err != nil {
		return nil, err
	}
	plan.AddReview(p)
	return p, nil
}

// view returns a plan as the caller of this change should see it.
func (c *change) view(id string) (*v1.Plan, error) {
	p, err := c.fleet.visiblePlan(c.Tx, id)
	if err == nil {
		p.Notes = c.notes
	}
	return p, err
}

func storedPlan(tx *store.Tx, id string) (*v1.Plan, error) {
	p, err := tx.Plan(id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(ErrNotFound, "no plan %q; see slipway get plans", id)
	} else if err != nil {
		return nil, err
	}
	r, err := tx.Rollout(id)
	if errors.Is(err, store.ErrNotFound) {
		return p, nil
	} else if err == nil {
		p.Rollout, err = showRollout(tx, r)
	}
	return p, err
}

// advance takes one step with a stored plan, and returns it as it is afterwards.
func (f *Fleet) advance(ctx context.Context, right auth.Right, id string, step func(*change, *v1.Plan) error) (p *v1.Plan, err error) {
	if err := f.expire(ctx); err != nil {
		return nil, err
	}
	err = f.write(ctx, right, func(c *change) error {
		if p, err = storedPlan(c.Tx, id); err != nil {
			return err
		}
		if err := step(c, p); err != nil {
			return err
		}
		p, err = c.view(id)
		return err
	})
	return p, err
}

// Discard rejects a plan that has not begun to roll out, and frees what it reserved.
func (f *Fleet) Discard(ctx context.Context, id, reason string) (*v1.Plan, error) {
	if err := checkStart(v1.StartOptions{Message: reason}); err != nil {
		return nil, err
	}
	return f.advance(ctx, auth.Steer, id, func(c *change, p *v1.Plan) error {
		if !notBegun(p) {
			return tooLate(p)
		}
		if err := c.end(p, v1.PlanDiscarded); err != nil {
			return fmt.Errorf("end plan %s: %w", id, err)
		}
		if err := c.SetRejection(id, v1.Rejection{By: c.by.Name, Reason: reason, At: c.Now.UTC()}); err != nil {
			return fmt.Errorf("store the rejection of plan %s: %w", id, err)
		}
		return c.auditPlan(id, "discard", "plan", id, changed("reason", "", reason))
	})
}

func tooLate(p *v1.Plan) error {
	switch p.State {
	case v1.PlanReleased:
		return refuse(ErrConflict, "plan %s has been released already", p.ID)
	case v1.PlanRollingOut:
		return refuse(ErrConflict, "plan %[1]s is rolling out, and is %[2]s; see slipway rollout status %[1]s", p.ID, inWords(p.Rollout.State))
	}
	if p.Rejection != nil {
		return refuse(ErrConflict, "plan %s is discarded (%s); apply the files again for a new one", p.ID, v1.RedactURLs(p.Rejection.String()))
	}
	return refuse(ErrConflict, "plan %s is %s; apply the files again for a new one", p.ID, inWords(p.State))
}

// end closes a plan without releasing it.
func (c *change) end(p *v1.Plan, state v1.PlanState) error {
	parts, err := c.Parts(p.ID)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = c.dropPart(p.ID, parts[i].Spec.Name, "")
	}
	if err == nil {
		_, err = c.MovePlan(p.ID, p.State, state)
	}
	return err
}

// expire ends the plans whose time is up. It runs before anything that would notice them.
func (f *Fleet) expire(ctx context.Context) error {
	if ids, err := query(ctx, f, auth.Read, (*store.Tx).OverduePlans); len(ids) == 0 { // Most of the time there is no need to wait for the writer.
		return err
	}
	return f.in(f.by.Workspace).write(ctx, auth.Govern, func(c *change) error {
		ids, err := c.OverduePlans()
		for i := 0; i < len(ids) && err == nil; i++ {
			var p *v1.Plan
			if p, err = c.Plan(ids[i]); err == nil {
				err = c.end(p, v1.PlanExpired)
			}
		}
		return err
	})
}
