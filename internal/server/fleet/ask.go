package fleet

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// askToDestroy turns the replacements and the losses of data that an agent has reported, and that no grant covers, into a
// plan that waits for approval. It does not ask over another plan, nor again for a release once that has been turned down.
func (c *change) askToDestroy(stored *store.Cluster) error {
	report := stored.Report
	asking := stored.OpenPlanAuthor == agentName(stored)
	if stored.Held || stored.OpenPlan != "" && !asking || report.Release != stored.ReleaseID || report.Sync != v1.SyncFailed && report.Unapproved == 0 {
		return nil
	}
	objects, err := c.ReportedObjects(stored.ID)
	if err != nil {
		return err
	}
	q := destructiveSteps{cause: causeDeletion}
	for _, object := range objects {
		if object.Result == v1.ResultNeedsReplacement {
			q.addReplacement(object)
		} else if object.Losses != nil {
			q.addLosses(object)
		}
	}
	if len(q.grants) == 0 {
		return nil
	}
	if asking {
		if outdated, err := c.withdrawOutdated(stored, q.subjects); !outdated {
			return err
		}
	}
	group := v1.ChangeGroup{Clusters: []string{stored.Spec.Name}, Destructive: true, Changes: q.changes}
	p := &v1.Plan{PlanSummary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}}, Intent: v1.Intent{Cause: q.cause}, Author: agentName(stored)}
	return c.ask(stored, q.subjects, p, plan.Part{Grants: q.grants})
}

// withdrawOutdated ends the agent's waiting plan if it asks about other destructive steps than the agent now does.
func (c *change) withdrawOutdated(stored *store.Cluster, question any) (outdated bool, _ error) {
	waiting, err := c.Plan(stored.OpenPlan)
	if err != nil || waiting.State != v1.PlanWaiting || waiting.Cause != causeDeletion && waiting.Cause != causeReplacement {
		return false, err
	}
	id, err := c.questionID(stored, question)
	if err != nil || id == waiting.ID {
		return false, err
	}
	stored.OpenPlan, stored.OpenPlanAuthor = "", ""
	err = c.end(waiting, v1.PlanSuperseded)
	return err == nil, err
}

// showQuestion tells what to do about deletions that no approval has named.
func showQuestion(s *v1.ClusterStatus, c *store.Cluster) {
	s.Unapproved = c.Report.Unapproved
	switch {
	case s.Unapproved == 0 || s.Unadopted > 0:
	case c.OpenPlan == "":
		s.Message += "; the agent's plan was turned down or has expired, and any change to the cluster asks again"
	case c.OpenPlanAuthor == agentName(c):
		s.Message += "; review plan " + c.OpenPlan + ", then: slipway approve " + c.OpenPlan
	default:
		s.Message += "; the agent asks for that after plan " + c.OpenPlan
	}
}

// destructiveSteps are those that an agent asks for.
type destructiveSteps struct {
	cause   string
	changes []v1.ObjectChange
	grants  []v1.Grant
	// subjects leaves out what goes with them, so that a no holds while that changes.
	subjects []v1.Grant
}

func (q *destructiveSteps) add(grant v1.Grant, note string) {
	q.grants = append(q.grants, grant)
	q.changes = append(q.changes, v1.ObjectChange{Action: grant.Action, ObjectID: grant.Object, Destructive: true, Fields: []v1.FieldChange{}, Note: note})
}

func (q *destructiveSteps) addReplacement(object v1.ObjectStatus) {
	grant := v1.Grant{Action: v1.ActionReplace, Object: object.ObjectID}
	q.cause, q.subjects = causeReplacement, append(q.subjects, grant)
	q.add(grant, object.Message)
}

func (q *destructiveSteps) addLosses(object v1.ObjectStatus) {
	own := v1.Grant{Action: v1.ActionDelete, Object: object.ObjectID}
	q.subjects = append(q.subjects, own)
	isSelf := func(loss v1.DataLoss) bool { return loss.Is(object.APIGroup, object.Kind) && loss.Name == object.Name }
	cause := "it goes with the change to "
	if object.Result == v1.ResultKept {
		note := "it has left the release, and takes what follows with it"
		if i := slices.IndexFunc(object.Losses, isSelf); i >= 0 {
			note = "it has left the release, and " + object.Losses[i].Reason
		}
		q.add(own, note)
		cause = "it goes with "
	}
	for _, loss := range object.Losses {
		if !isSelf(loss) {
			q.add(v1.Grant{Action: v1.ActionDelete, Object: loss.ObjectID, Covers: object.Path()}, cause+object.ObjectID.String()+"; "+loss.Reason)
		}
	}
}

// ask starts a plan that releases a cluster as it is, with something more; unless that question has been turned down for this release.
func (c *change) ask(stored *store.Cluster, question any, p *v1.Plan, more plan.Part) error {
	if ahead, err := c.PartsAhead(); err != nil || ahead[stored.Spec.Name] != "" { // It asks after that plan.
		return err
	}
	part := store.Part{Part: more, Base: stored.ReleaseID}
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
	p.ID, p.Blocked = id, []v1.BlockedCluster{}
	if err := c.SavePlan(p, planLife, store.PlanContent{}, []store.Part{part}); err != nil {
		return err
	}
	stored.OpenPlan, stored.OpenPlanAuthor = id, p.Author
	return c.start(id, v1.StartOptions{})
}

// questionID returns the next of a series of IDs that belongs to this very question. If a plan
// of the series is the cluster's open one, it returns that; and if one was discarded, "".
func (c *change) questionID(stored *store.Cluster, question any) (string, error) {
	for attempt := 0; ; attempt++ {
		id := c.key.Digest(fmt.Appendf(nil, "%s %v %v %d", stored.ID, stored.ReleaseID, question, attempt))[:plan.IDLength]
		switch earlier, err := c.Plan(id); {
		case errors.Is(err, store.ErrNotFound) || id == stored.OpenPlan:
			return id, nil
		case err != nil || earlier.State == v1.PlanDiscarded:
			return "", err
		}
	}
}
