package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Start starts exactly the plan that was proposed: it publishes its templates,
// reserves its records, and releases it unless it needs approval.
func (f *Fleet) Start(ctx context.Context, by auth.Caller, id string, options wire.Start) (*wire.Plan, error) {
	return f.advance(ctx, id, func(c *change, p *wire.Plan) error {
		switch {
		case p.State == wire.PlanWaiting || p.State == wire.PlanReleased:
			return nil // A repeat, by a client that did not hear the answer.
		case p.State != wire.PlanProposed:
			return ended(p)
		case len(p.Blocked) > 0 && !options.SkipBlocked:
			return p.Errors()
		}
		return c.start(id, by, options.SkipBlocked)
	})
}

// Discard ends a plan that has not been released, and frees what it reserved.
func (f *Fleet) Discard(ctx context.Context, id string) (*wire.Plan, error) {
	return f.advance(ctx, id, func(c *change, p *wire.Plan) error {
		if p.State != wire.PlanProposed && p.State != wire.PlanWaiting {
			return ended(p)
		}
		return c.end(p, wire.PlanDiscarded)
	})
}

// advance takes one step with a stored plan, and returns it as it is afterwards.
func (f *Fleet) advance(ctx context.Context, id string, step func(*change, *wire.Plan) error) (p *wire.Plan, err error) {
	if err := f.expire(ctx); err != nil {
		return nil, err
	}
	err = f.write(ctx, func(c *change) error {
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

func ended(p *wire.Plan) error {
	if p.State == wire.PlanReleased {
		return refuse(ErrConflict, "plan %s has been released already", p.ID)
	}
	return refuse(ErrConflict, "plan %s is %s; apply the files again for a new one", p.ID, strings.ToLower(string(p.State)))
}

// start starts a proposed plan. A stale part refuses all of it, unless skipStale is set.
func (c *change) start(id string, by auth.Caller, skipStale bool) error {
	p, err := c.load(id)
	if err != nil {
		return err
	}
	if err := c.publish(p, by); err != nil {
		return err
	}
	stale, err := c.stale(p)
	if err != nil {
		return err
	}
	names := slices.Clone(p.content.Settled)
	for _, part := range p.parts {
		if stale[part.Spec.Name] == "" {
			names = append(names, part.Spec.Name)
		}
	}
	if err := c.takeOut(names, "plan "+id+" took its place"); err != nil {
		return err
	}
	for _, part := range p.parts {
		if name := part.Spec.Name; stale[name] == "" {
			if err := c.open(id, part, stale); err != nil {
				return err
			}
		}
	}
	if len(stale) > 0 && !skipStale {
		return staleError(id, stale)
	}
	if err := c.drop(p, stale); err != nil {
		return err
	}
	if p.NeedsApproval() {
		return c.SetPlan(id, wire.PlanWaiting, "")
	}
	return c.release(p, "")
}

func (c *change) publish(p *loaded, by auth.Caller) error {
	available, archived, err := templates(c.Tx)
	if err != nil {
		return err
	}
	maps.Copy(available, archived)
	for _, located := range p.content.Templates {
		doc := document.StoredTemplate(located)
		if other := available[doc.Ref()]; other != nil && !document.Same(other.Spec, doc.Spec) {
			return refuse(errStale, "plan %s is stale: template %s has been published since, with other content", p.ID, doc.Ref())
		}
		if err := c.Publish(doc, by.Name); err != nil {
			return err
		}
	}
	return nil
}

// open makes a part its cluster's open one and reserves what it needs, or notes that it is stale.
func (c *change) open(id string, part store.Part, stale map[string]string) error {
	name := part.Spec.Name
	for _, claim := range part.Claims {
		free, err := c.Reserve(name, claim)
		if err != nil {
			return err
		}
		if !free {
			stale[name] = fmt.Sprintf("another cluster has taken a %s of %s that it needs", claim.Kind, claim.Scope)
			return c.CancelReservations(name)
		}
	}
	return c.SetPart(id, name, store.PartOpen, "")
}

// takeOut drops clusters from the plans that wait to change them. A plan that is left with none is superseded.
func (c *change) takeOut(names []string, reason string) error {
	open, err := c.OpenParts()
	if err != nil {
		return err
	}
	taken := map[string][]string{}
	for _, name := range names {
		if id, waits := open[name]; waits {
			delete(open, name)
			taken[id] = append(taken[id], name)
			if err := errors.Join(c.SetPart(id, name, store.PartDropped, reason), c.CancelReservations(name)); err != nil {
				return err
			}
		}
	}
	remaining := slices.Collect(maps.Values(open))
	for _, id := range slices.Sorted(maps.Keys(taken)) {
		note := fmt.Sprintf("%s taken out of plan %s", problem.Names("cluster", taken[id]), id)
		if !slices.Contains(remaining, id) {
			note += ", which is now superseded"
			if err := c.SetPlan(id, wire.PlanSuperseded, ""); err != nil {
				return err
			}
		}
		c.notes = append(c.notes, note)
	}
	return nil
}

// end closes a plan without releasing it.
func (c *change) end(p *wire.Plan, state wire.PlanState) error {
	parts, err := c.Parts(p.ID)
	for i := 0; i < len(parts) && err == nil; i++ {
		name := parts[i].Spec.Name
		if err = c.SetPart(p.ID, name, store.PartDropped, ""); err == nil && p.State == wire.PlanWaiting {
			err = c.CancelReservations(name)
		}
	}
	if err != nil {
		return err
	}
	return c.SetPlan(p.ID, state, "")
}

// expire ends the plans whose time is up. It runs before anything that would notice them.
func (f *Fleet) expire(ctx context.Context) error {
	return f.write(ctx, func(c *change) error {
		ids, err := c.OverduePlans()
		for i := 0; i < len(ids) && err == nil; i++ {
			var p *wire.Plan
			if p, err = c.Plan(ids[i]); err == nil {
				err = c.end(p, wire.PlanExpired)
			}
		}
		return err
	})
}
