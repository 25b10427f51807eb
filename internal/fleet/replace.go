package fleet

import (
	"errors"
	"fmt"

	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// askToReplace turns the replacements that an agent has reported, and that no
// grant covers, into a plan that waits for approval. It does not ask over
// another plan, nor again for a release once that has been turned down.
func (c *change) askToReplace(stored *store.Cluster) error {
	if stored.Held || stored.OpenPlan != "" || stored.Report.Release != stored.Stamp || stored.Report.Sync != wire.Failed {
		return nil
	}
	objects, err := c.ReportedObjects(stored.ID)
	if err != nil {
		return err
	}
	group := plan.Group{Clusters: []string{stored.Spec.Name}, Destructive: true}
	var part plan.Part
	for _, object := range objects {
		if object.Result == wire.NeedsReplacement {
			part.Grants = append(part.Grants, revision.Grant{Action: revision.Replace, Object: object.ID})
			group.Changes = append(group.Changes, plan.Change{Action: revision.Replace, ID: object.ID, Destructive: true, Fields: []plan.Field{}, Note: object.Message})
		}
	}
	if len(part.Grants) == 0 {
		return nil
	}
	p := &wire.Plan{Summary: plan.Summary{Groups: []plan.Group{group}}, Intent: wire.Intent{Cause: causeReplacement}, Author: agentName(stored)}
	return c.ask(stored, part.Grants, p, part)
}

// ask starts a plan that releases a cluster as it is, with something more; unless that question has been turned down for this release.
func (c *change) ask(stored *store.Cluster, question any, p *wire.Plan, more plan.Part) error {
	part := store.Part{Part: more, Base: stored.Stamp}
	part.Spec, part.Revision = stored.Spec, stored.Revision
	id, err := c.questionID(stored, question)
	if id == "" {
		return err
	}
	if part.Claims, err = c.Held(stored.Spec.Name); err != nil {
		return err
	}
	all, _, err := catalogs(c.Tx)
	if err != nil {
		return err
	}
	part.Catalogued = render.DigestRecords(stored.Spec.Answers, all, c.key)
	p.ID, p.Blocked = id, []plan.Blocked{}
	if err := c.SavePlan(p, planLife, store.PlanContent{}, []store.Part{part}); err != nil {
		return err
	}
	stored.OpenPlan, stored.OpenPlanAuthor = id, p.Author
	return c.start(id, false)
}

// questionID returns the next of a series of IDs that belongs to this very
// question, or "" if an earlier plan of the series was discarded.
func (c *change) questionID(stored *store.Cluster, question any) (string, error) {
	for attempt := 0; ; attempt++ {
		id := c.key.Digest(fmt.Appendf(nil, "%s %v %v %d", stored.ID, stored.Stamp, question, attempt))[:plan.IDLength]
		switch earlier, err := c.Plan(id); {
		case errors.Is(err, store.ErrNotFound):
			return id, nil
		case err != nil || earlier.State == wire.PlanDiscarded:
			return "", err
		}
	}
}
