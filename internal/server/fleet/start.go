package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Start starts exactly the plan that was proposed: it publishes its templates,
// reserves its records, and begins its rollout unless it needs approval.
func (f *Fleet) Start(ctx context.Context, id string, options v1.StartOptions) (*v1.Plan, error) {
	if err := checkStart(options); err != nil {
		return nil, err
	}
	return f.advance(ctx, auth.Steer, id, func(c *change, p *v1.Plan) error {
		intent := p.Intent
		if options.Emergency || options.Policy != "" {
			intent.Emergency, intent.Policy = options.Emergency, options.Policy
		}
		switch started := slices.Contains([]v1.PlanState{v1.PlanWaiting, v1.PlanRollingOut, v1.PlanReleased}, p.State); {
		case started && intent == p.Intent:
			return nil // A repeat, by a client that did not hear the answer.
		case started:
			return refuse(ErrConflict, "plan %s has been started already, and its policy cannot change; apply the files again for a new one", id)
		case p.State != v1.PlanProposed:
			return tooLate(p)
		case len(p.Blocked) > 0 && !options.SkipBlocked:
			return p.Errors()
		}
		intent.Message = cmp.Or(options.Message, intent.Message)
		if err := c.SetIntent(id, intent); err != nil {
			return err
		}
		return c.start(id, options)
	})
}

// start starts a proposed plan. A stale part refuses all of it, unless blocked clusters are to be skipped.
func (c *change) start(id string, options v1.StartOptions) error {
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
	replaced, err := checkOverlaps(c.Tx, c.key, p)
	if err != nil {
		return err
	}
	if request := p.content.Request; request != nil && replacesUnasked(*request) {
		options.Replace = true
	}
	if err := checkConfirmed(p, replaced, options.Replace); err != nil {
		return err
	}
	if err := c.open(p, stale); err != nil {
		return err
	}
	if len(stale) > 0 && !options.SkipBlocked {
		return staleError(id, stale)
	}
	if err := c.drop(p, stale); err != nil {
		return err
	}
	if !p.NeedsApproval() {
		return c.begin(p, "")
	}
	if p.content.Carried != nil { // Those rollouts no longer have its clusters by the time that it is approved.
		if err := c.SavePlanContent(id, p.content); err != nil {
			return fmt.Errorf("store plan %s: %w", id, err)
		}
	}
	if _, err := c.MovePlan(id, v1.PlanProposed, v1.PlanWaiting); err != nil {
		return err
	}
	return c.announce(v1.EventApprovalNeeded, id, "", plan.WhyItWaits(&p.Plan.PlanSummary))
}

// startAction makes the starts that get round the usual waves easy to find in the audit log.
func startAction(intent v1.Intent) string {
	switch {
	case intent.Emergency:
		return "emergency"
	case intent.Policy != "":
		return "start with policy"
	}
	return "start"
}

// open makes each part its cluster's open one and reserves what it needs, or notes that it is stale.
// A part that goes ahead of the open one reserves nothing before its release.
func (c *change) open(p *loaded, stale map[string]string) error {
	replaced, err := c.cancel(p)
	if err != nil {
		return err
	}
	var opened []store.Part
	var ahead []string
	for i, part := range p.parts {
		name := part.Spec.Name
		switch {
		case stale[name] != "":
			continue
		case part.Keeps != nil && part.Keeps.Plan == p.clusters[name].OpenPlan && !slices.Contains(replaced, name):
			ahead = append(ahead, name)
			continue
		case part.Keeps != nil: // What it was to keep has ended.
			p.parts[i].Keeps = nil
			if err := c.SavePart(p.ID, p.parts[i]); err != nil {
				return fmt.Errorf("store the part of cluster %s: %w", name, err)
			}
		}
		opened, replaced = append(opened, part), append(replaced, name)
	}
	reason := "plan " + p.ID + " took its place"
	if err := c.takeOutFrom(c.PartsAhead, ahead, reason); err != nil {
		return err
	}
	if err := c.takeOut(replaced, reason); err != nil {
		return err
	}
	for _, part := range opened {
		name := part.Spec.Name
		obstacle, err := c.reserveMore(name, part.Claims)
		if obstacle != "" {
			stale[name] = obstacle
		} else if err == nil {
			err = c.SetPart(p.ID, name, store.PartOpen, "")
		}
		if err != nil {
			return fmt.Errorf("open the part of cluster %s: %w", name, err)
		}
	}
	return nil
}

// reserveMore sets some claims aside for a cluster. If another cluster has one, it says so and leaves none.
func (c *change) reserveMore(cluster string, claims []inventory.Claim) (obstacle string, _ error) {
	for _, claim := range claims {
		free, err := c.Reserve(cluster, claim)
		if err != nil {
			return "", err
		}
		if !free {
			return fmt.Sprintf("another cluster has taken a %s of %s that it needs", claim.Kind, claim.Scope), c.CancelReservations(cluster)
		}
	}
	return "", nil
}

// dropPart takes a cluster out of a plan. If the part was open, what it reserved is free again.
func (c *change) dropPart(id, name, reason string) error {
	if wasOpen, err := c.DropPart(id, name, reason); err != nil || !wasOpen {
		return err
	}
	return errors.Join(c.CancelReservations(name), c.FreeLeaving(name))
}

// takeOut drops clusters from the plans that wait to change them.
func (c *change) takeOut(names []string, reason string) error {
	if err := c.takeOutFrom(c.PartsAhead, names, reason); err != nil {
		return err
	}
	return c.takeOutFrom(c.OpenParts, names, reason)
}

// takeOutFrom does that for the plans that a query finds, by cluster.
func (c *change) takeOutFrom(find func() (map[string]string, error), names []string, reason string) error {
	if len(names) == 0 {
		return nil
	}
	plans, err := find()
	if err != nil {
		return fmt.Errorf("find the plans that wait: %w", err)
	}
	taken := map[string][]string{}
	for _, name := range names {
		if id, waits := plans[name]; waits {
			delete(plans, name)
			taken[id] = append(taken[id], name)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(taken)) {
		if err := c.takeOutOf(id, taken[id], reason); err != nil {
			return fmt.Errorf("take clusters out of plan %s: %w", id, err)
		}
	}
	return nil
}

// takeOutOf drops clusters from one plan. If it waits for approval and has none left, it is superseded.
func (c *change) takeOutOf(id string, names []string, reason string) error {
	for _, name := range names {
		if err := c.dropPart(id, name, reason); err != nil {
			return err
		}
		if err := c.DropMember(id, name, reason); err != nil {
			return err
		}
	}
	left, err := c.HasParts(id)
	superseded := false
	if err == nil && !left {
		superseded, err = c.MovePlan(id, v1.PlanWaiting, v1.PlanSuperseded)
	}
	if err != nil {
		return err
	}
	note := fmt.Sprintf("%s taken out of plan %s", problem.Names("cluster", names), id)
	if superseded {
		note += ", which is now superseded"
	}
	c.notes = append(c.notes, note)
	return c.ScheduleStep(id, c.Now)
}
