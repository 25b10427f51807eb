package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Start starts exactly the plan that was proposed: it publishes its templates,
// reserves its records, and begins its rollout unless it needs approval.
func (f *Fleet) Start(ctx context.Context, id string, options wire.Start) (*wire.Plan, error) {
	if err := checkStart(options); err != nil {
		return nil, err
	}
	return f.advance(ctx, auth.Steer, id, func(c *change, p *wire.Plan) error {
		intent := p.Intent
		if options.Emergency || options.Policy != "" {
			intent.Emergency, intent.Policy = options.Emergency, options.Policy
		}
		switch started := slices.Contains([]wire.PlanState{wire.PlanWaiting, wire.PlanRollingOut, wire.PlanReleased}, p.State); {
		case started && intent == p.Intent:
			return nil // A repeat, by a client that did not hear the answer.
		case started:
			return refuse(ErrConflict, "plan %s has been started already, and its policy cannot change; apply the files again for a new one", id)
		case p.State != wire.PlanProposed:
			return tooLate(p)
		case len(p.Blocked) > 0 && !options.SkipBlocked:
			return p.Errors()
		}
		intent.Message = cmp.Or(options.Message, intent.Message)
		if err := c.SetIntent(id, intent); err != nil {
			return err
		}
		return c.start(id, options.SkipBlocked)
	})
}

// start starts a proposed plan. A stale part refuses all of it, unless skipStale is set.
func (c *change) start(id string, skipStale bool) error {
	p, err := c.load(id)
	if err != nil {
		return err
	}
	if c.by.Cluster == "" { // An agent's own plan only asks.
		if len(p.content.Needs) == 0 { // It was stored before plans said what they take.
			p.content.Needs = []auth.Right{auth.Manage}
		}
		if err := c.fleet.May(slices.Concat(p.content.Needs, rightsOfIntent(p.Intent))...); err != nil {
			return err
		}
	}
	if err := errors.Join(c.SetStarter(id, c.by.Name), c.auditPlan(id, startAction(p.Intent), "plan", id, changed("intent", nil, p.Intent))); err != nil {
		return err
	}
	if err := errors.Join(c.publish(p), c.stopForUndo(p)); err != nil {
		return err
	}
	stale, err := c.stale(p)
	if err != nil {
		return err
	}
	if err := c.heed(p); err != nil {
		return err
	}
	if err := c.open(p, stale); err != nil {
		return err
	}
	if len(stale) > 0 && !skipStale {
		return staleError(id, stale)
	}
	if err := c.drop(p, stale); err != nil {
		return err
	}
	if !p.NeedsApproval() {
		return c.begin(p, "")
	}
	if _, err := c.MovePlan(id, wire.PlanProposed, wire.PlanWaiting); err != nil {
		return err
	}
	return c.announce(wire.ApprovalNeeded, id, "", p.WhyItWaits())
}

// startAction makes the starts that get round the usual waves easy to find in the audit log.
func startAction(intent wire.Intent) string {
	switch {
	case intent.Emergency:
		return "emergency"
	case intent.Policy != "":
		return "start with policy"
	}
	return "start"
}

// open makes each part its cluster's open one and reserves what it needs, or notes that it is stale.
func (c *change) open(p *loaded, stale map[string]string) error {
	fresh := slices.DeleteFunc(slices.Clone(p.parts), func(part store.Part) bool { return stale[part.Spec.Name] != "" })
	names, err := c.cancel(p)
	if err != nil {
		return err
	}
	for _, part := range fresh {
		names = append(names, part.Spec.Name)
	}
	err = c.takeOut(names, "plan "+p.ID+" took its place")
	for i := 0; i < len(fresh) && err == nil; i++ {
		err = c.openPart(p.ID, fresh[i], stale)
	}
	return err
}

func (c *change) openPart(id string, part store.Part, stale map[string]string) error {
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

// dropPart takes a cluster out of a plan. If the part was open, what it reserved is free again.
func (c *change) dropPart(id, name, reason string, open bool) error {
	if err := c.SetPart(id, name, store.PartDropped, reason); err != nil || !open {
		return err
	}
	return errors.Join(c.CancelReservations(name), c.FreeLeaving(name))
}

// takeOut drops clusters from the plans that wait to change them.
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
		}
	}
	remaining := slices.Collect(maps.Values(open))
	for _, id := range slices.Sorted(maps.Keys(taken)) {
		if err := c.takeOutOf(id, taken[id], reason); err != nil {
			return err
		}
		note, superseded := fmt.Sprintf("%s taken out of plan %s", problem.Names("cluster", taken[id]), id), false
		if !slices.Contains(remaining, id) {
			if superseded, err = c.MovePlan(id, wire.PlanWaiting, wire.PlanSuperseded); err != nil {
				return err
			}
		}
		if superseded {
			note += ", which is now superseded"
		}
		c.notes = append(c.notes, note)
	}
	return nil
}

func (c *change) takeOutOf(id string, names []string, reason string) (err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		err = errors.Join(c.dropPart(id, names[i], reason, true), c.DropMember(id, names[i], reason))
	}
	return errors.Join(err, c.ScheduleStep(id, c.Now))
}
