package fleet

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

const causeAdoption = "adoption"

// asksToAdopt reports whether a cluster may have had a life before Slipway. In one that Slipway has built, all is its own doing.
func asksToAdopt(c *store.Cluster) bool { return c.Infrastructure == v1.InfrastructureAttached }

// askForGrants raises a plan for what an agent has reported that it may not do unasked. A cluster has one open plan, so one question goes at a time.
func (c *change) askForGrants(stored *store.Cluster) error {
	if err := c.withdrawQuestion(stored); err != nil {
		return err
	}
	if err := c.askToAdopt(stored); err != nil {
		return err
	}
	return c.askToDestroy(stored)
}

// withdrawQuestion ends an agent's plan once the agent asks for nothing, as when someone has made the objects match or has deleted the data.
func (c *change) withdrawQuestion(stored *store.Cluster) error {
	report := stored.Report
	settled := report.Release == stored.ReleaseID && report.Sync == v1.SyncSynced && report.Unapproved == 0
	if stored.OpenPlanAuthor != agentName(stored) || !settled || stored.Paused || report.Paused {
		return nil
	}
	waiting, err := c.Plan(stored.OpenPlan)
	if err != nil || !slices.Contains([]string{causeAdoption, causeReplacement, causeDeletion}, waiting.Cause) || waiting.State != v1.PlanWaiting {
		return err
	}
	stored.OpenPlan, stored.OpenPlanAuthor = "", ""
	return c.end(waiting, v1.PlanSuperseded)
}

// askToAdopt turns the takeovers that an agent has reported into a plan that waits for approval, by the rules of askToDestroy.
func (c *change) askToAdopt(stored *store.Cluster) error {
	if stored.Held || stored.OpenPlan != "" || stored.Report.Release != stored.ReleaseID || stored.Report.Unadopted == 0 {
		return nil
	}
	objects, err := c.ReportedObjects(stored.ID)
	if err != nil {
		return err
	}
	var (
		part      plan.Part
		takeovers []v1.PlanTakeover
		question  []v1.ObjectID
	)
	group := v1.ChangeGroup{Clusters: []string{stored.Spec.Name}}
	for _, object := range objects {
		found := object.Takeover
		if found == nil {
			continue
		}
		question, group.Changes = append(question, object.ObjectID), append(group.Changes, plan.TakeoverChange(found, object.ObjectID))
		part.Grants = append(part.Grants, v1.Grant{Action: v1.ActionAdopt, Object: object.ObjectID, Covers: found.Digest})
		i := slices.IndexFunc(takeovers, func(t v1.PlanTakeover) bool { return t.From == found.From })
		if i < 0 {
			i, takeovers = len(takeovers), append(takeovers, v1.PlanTakeover{Cluster: stored.Spec.Name, From: found.From})
		}
		if takeovers[i].Objects = append(takeovers[i].Objects, object.ObjectID); found.Restarts {
			takeovers[i].Restarts = append(takeovers[i].Restarts, object.ObjectID)
		}
	}
	if len(question) == 0 {
		return nil
	}
	p := &v1.Plan{PlanSummary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}, Takeovers: takeovers}, Intent: v1.Intent{Cause: causeAdoption}, Author: agentName(stored)}
	return c.ask(stored, question, p, part) // The question leaves out the differences, so a no holds while the old tool goes on changing them.
}

// showTakeover tells what to do about a cluster's unadopted objects.
func showTakeover(s *v1.ClusterStatus, c *store.Cluster) {
	if s.Unadopted = c.Report.Unadopted; s.Unadopted == 0 || s.Sync != v1.SyncDrifted {
		return
	}
	switch {
	case c.OpenPlan == "":
		s.Message += "; the takeover was turned down, and any change to the cluster asks for it again"
	case c.OpenPlanAuthor == agentName(c):
		s.TakeoverPlan = c.OpenPlan
		s.Message += "; review plan " + c.OpenPlan + ", then: slipway approve " + c.OpenPlan
	default:
		s.Message += "; the takeover is asked for after plan " + c.OpenPlan
	}
}
