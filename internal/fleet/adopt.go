package fleet

import (
	"slices"

	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

const causeAdoption = "adoption"

// asksToAdopt reports whether a cluster may have had a life before Slipway. In one that Slipway has built, all is its own doing.
func asksToAdopt(c *store.Cluster) bool { return c.Infrastructure == wire.Attached }

// askForGrants raises a plan for what an agent has reported that it may not do unasked. A cluster has one open plan, so one question goes at a time.
func (c *change) askForGrants(stored *store.Cluster) error {
	if err := c.askToAdopt(stored); err != nil {
		return err
	}
	return c.askToReplace(stored)
}

// askToAdopt turns the takeovers that an agent has reported into a plan that waits for approval, by the rules of askToReplace.
func (c *change) askToAdopt(stored *store.Cluster) error {
	if stored.Held || stored.OpenPlan != "" || stored.Report.Release != stored.Stamp || stored.Report.Unadopted == 0 {
		return nil
	}
	objects, err := c.ReportedObjects(stored.ID)
	if err != nil {
		return err
	}
	var (
		part      plan.Part
		takeovers []plan.Takeover
		question  []revision.ID
	)
	group := plan.Group{Clusters: []string{stored.Spec.Name}}
	for _, object := range objects {
		found := object.Takeover
		if found == nil {
			continue
		}
		question, group.Changes = append(question, object.ID), append(group.Changes, found.Change(object.ID))
		part.Grants = append(part.Grants, revision.Grant{Action: revision.Adopt, Object: object.ID, Covers: found.Digest})
		i := slices.IndexFunc(takeovers, func(t plan.Takeover) bool { return t.From == found.From })
		if i < 0 {
			i, takeovers = len(takeovers), append(takeovers, plan.Takeover{Cluster: stored.Spec.Name, From: found.From})
		}
		if takeovers[i].Objects = append(takeovers[i].Objects, object.ID); found.Restarts {
			takeovers[i].Restarts = append(takeovers[i].Restarts, object.ID)
		}
	}
	if len(question) == 0 {
		return nil
	}
	p := &wire.Plan{Summary: plan.Summary{Groups: []plan.Group{group}, Takeovers: takeovers}, Intent: wire.Intent{Cause: causeAdoption}, Author: agentName(stored)}
	return c.ask(stored, question, p, part) // The question leaves out the differences, so a no holds while the old tool goes on changing them.
}

// takeoverAdvice tells what to do about a cluster's unadopted objects.
func takeoverAdvice(c *store.Cluster) string {
	switch {
	case c.OpenPlan == "":
		return "the next release asks for the takeover again"
	case c.OpenPlanAuthor == agentName(c):
		return "review plan " + c.OpenPlan + ", then: slipway approve " + c.OpenPlan
	}
	return "the takeover is asked for after plan " + c.OpenPlan
}
