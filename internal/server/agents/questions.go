package agents

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// An agent reports what it may not do unasked: take objects over, replace them, delete data, or skip a delete hook.
// The server turns that into a plan that waits for approval. A unit has one open plan, so one question goes at a time.
// None is asked again for a release once it has been rejected.

// noteQuestions has the round look closer at a cluster whose report may raise a plan, or end one.
func (r *round) noteQuestions(agent auth.Caller, c *clusterdb.Row, report v1.Report) {
	asking := c.OpenPlanAuthor == c.AgentName()
	needsGrants := report.Unadopted > 0 || report.Unapproved > 0 || report.Sync == v1.SyncFailed
	if report.Release == c.ReleaseID && (asking || needsGrants && c.OpenPlan == "") {
		r.askers = append(r.askers, asker{agent, c.ID})
	}
}

// noteAddonQuestions is noteQuestions for the last reports on some add-ons. The plans that those have raised may have expired.
func (r *round) noteAddonQuestions(agent auth.Caller, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	units, err := clusterdb.RowsByID(r.tx, ids)
	if err != nil {
		return err
	}
	reports, err := clusterdb.Reports(r.tx, ids)
	for id, unit := range units {
		r.noteQuestions(agent, unit, reports[id].Report)
	}
	return err
}

// asker is an agent with the unit that it has reported on.
type asker struct {
	auth.Caller
	unitID string
}

func (s *Service) askForGrants(tx *db.Tx, agent asker) error {
	defer func(server auth.Caller) { tx.Caller = server }(tx.Caller)
	tx.Caller = agent.Caller
	c, err := clusterdb.GetByID(tx, agent.unitID)
	if err != nil {
		return err
	}
	before := c.OpenPlan
	if err := s.ask(tx, c); err != nil || c.OpenPlan == before {
		return err
	}
	// A rollout does not time out a cluster that waits for its takeover.
	return rolloutdb.Alert(tx, []string{c.ID}, v1.StageReleased)
}

func (s *Service) ask(tx *db.Tx, c *clusterdb.Cluster) error {
	// The agent may ask for nothing any more, as when someone has made the objects match or has deleted the data.
	settled := c.Report.Sync == v1.SyncSynced && c.Report.Unapproved == 0 && !c.Paused && !c.Report.Paused
	if settled && c.OpenPlanAuthor == c.AgentName() {
		if _, err := pending.WithdrawOwn(tx, &c.Row); err != nil {
			return err
		}
	}
	if c.Held {
		return nil
	}
	objects, err := clusterdb.ReportedObjects(tx, &c.Row)
	if err != nil {
		return err
	}
	if q := takeovers(c.ClusterName(), objects); c.OpenPlan == "" && c.Report.Unadopted > 0 && q != nil {
		q.Author = c.AgentName()
		if err := pending.Raise(tx, s.announcer, c, *q); err != nil {
			return err
		}
	}
	q := destructiveSteps(c.ClusterName(), objects)
	if q == nil || c.Report.Sync != v1.SyncFailed && c.Report.Unapproved == 0 {
		return nil
	}
	if err := withdrawOutdated(tx, c, q.Subject); err != nil || c.OpenPlan != "" {
		return err
	}
	q.Author = c.AgentName()
	return pending.Raise(tx, s.announcer, c, *q)
}

// withdrawOutdated ends the agent's waiting plan if that asks about other destructive steps than the agent now does.
func withdrawOutdated(tx *db.Tx, c *clusterdb.Cluster, subject any) error {
	if c.OpenPlanAuthor != c.AgentName() {
		return nil
	}
	waiting, err := plandb.OriginOf(tx, c.OpenPlan)
	if err != nil || waiting.Cause == plandb.CauseAdoption {
		return err
	}
	id, err := pending.QuestionID(tx, &c.Row, subject)
	if err != nil || id == waiting.ID {
		return err
	}
	_, err = pending.WithdrawOwn(tx, &c.Row)
	return err
}

// takeovers returns the question about the objects that other tools manage, or nil. Its subject leaves
// out the differences, so a rejection holds while the old tool goes on changing them.
func takeovers(cluster string, objects []v1.ObjectStatus) *pending.Question {
	q := &pending.Question{Cause: plandb.CauseAdoption}
	group := v1.ChangeGroup{Clusters: []string{cluster}}
	var subject []v1.ObjectID
	for _, object := range objects {
		found, id := object.Takeover, object.ObjectID
		if found == nil {
			continue
		}
		subject = append(subject, id)
		group.Changes = append(group.Changes, plan.TakeoverChange(found, id))
		q.Part.Grants = append(q.Part.Grants, v1.Grant{Action: v1.ActionAdopt, Object: id, Covers: found.Digest})
		i := slices.IndexFunc(q.Summary.Takeovers, func(t v1.PlanTakeover) bool { return t.From == found.From })
		if i < 0 {
			i = len(q.Summary.Takeovers)
			q.Summary.Takeovers = append(q.Summary.Takeovers, v1.PlanTakeover{Cluster: cluster, From: found.From})
		}
		takeover := &q.Summary.Takeovers[i]
		takeover.Objects = append(takeover.Objects, id)
		if found.Restarts {
			takeover.Restarts = append(takeover.Restarts, id)
		}
	}
	if len(subject) == 0 {
		return nil
	}
	q.Subject, q.Summary.Groups = subject, []v1.ChangeGroup{group}
	return q
}

// destructiveSteps returns the question about the replacements and the losses of data that no grant covers, or nil.
func destructiveSteps(cluster string, objects []v1.ObjectStatus) *pending.Question {
	var steps stepList
	cause := plandb.CauseDeletion
	for _, object := range objects {
		switch {
		case object.Result == v1.ResultNeedsReplacement:
			cause = plandb.CauseReplacement
			steps.addReplacement(object)
		case object.Skippable:
			steps.addSkip(object)
		case object.Losses != nil:
			steps.addLosses(object)
		}
	}
	if len(steps.grants) == 0 {
		return nil
	}
	group := v1.ChangeGroup{Clusters: []string{cluster}, Destructive: true, Changes: steps.changes}
	return &pending.Question{Subject: steps.subjects, Cause: cause, Summary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}}, Part: plan.Part{Grants: steps.grants}}
}

type stepList struct {
	changes []v1.ObjectChange
	grants  []v1.Grant
	// subjects leaves out what goes with them, so that a rejection holds while that changes.
	subjects []v1.Grant
}

func (l *stepList) add(grant v1.Grant, note string) {
	l.grants = append(l.grants, grant)
	l.changes = append(l.changes, v1.ObjectChange{Action: grant.Action, ObjectID: grant.Object, Destructive: true, Fields: []v1.FieldChange{}, Note: note})
}

func (l *stepList) addReplacement(object v1.ObjectStatus) {
	grant := v1.Grant{Action: v1.ActionReplace, Object: object.ObjectID}
	l.subjects = append(l.subjects, grant)
	l.add(grant, object.Message)
}

func (l *stepList) addSkip(hook v1.ObjectStatus) {
	grant := v1.Grant{Action: v1.ActionSkip, Object: hook.ObjectID}
	l.subjects = append(l.subjects, grant)
	l.add(grant, "this delete hook has failed; its chart is deleted without it, and without the hooks after it")
}

func (l *stepList) addLosses(object v1.ObjectStatus) {
	own := v1.Grant{Action: v1.ActionDelete, Object: object.ObjectID}
	l.subjects = append(l.subjects, own)
	isSelf := func(loss v1.DataLoss) bool { return loss.Is(object.APIGroup, object.Kind) && loss.Name == object.Name }
	cause := "it goes with the change to "
	if object.Result == v1.ResultKept {
		note := "it has left the release, and takes what follows with it"
		if i := slices.IndexFunc(object.Losses, isSelf); i >= 0 {
			note = "it has left the release, and " + object.Losses[i].Reason
		}
		l.add(own, note)
		cause = "it goes with "
	}
	for _, loss := range object.Losses {
		if !isSelf(loss) {
			grant := v1.Grant{Action: v1.ActionDelete, Object: loss.ObjectID, Covers: object.Path()}
			l.add(grant, cause+object.ObjectID.String()+"; "+loss.Reason)
		}
	}
}
