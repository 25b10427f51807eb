package tasks

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// A driver raises a plan for what a check has found, and for what a task has stopped before because nobody has approved it.

// withdrawDriverPlan ends the cluster's, if it has one, even if that is approved and not yet released.
func withdrawDriverPlan(tx *db.Tx, c *clusterdb.Cluster) error {
	if !c.HasDriverPlan() {
		return nil
	}
	withdrawn, err := pending.WithdrawOwn(tx, &c.Row)
	if err != nil || withdrawn {
		return err
	}
	_, err = pending.TakeOutOf(tx, c.OpenPlan, []string{c.Name}, "what it was approved for no longer holds")
	c.OpenPlan, c.OpenPlanAuthor = "", ""
	return err
}

// raisePlan turns what a task has found into a plan that waits for approval, in place of the last one.
func (e ending) raisePlan() error {
	c, findings := e.cluster, e.outcome.Findings
	if c.OpenPlan != "" {
		if !c.HasDriverPlan() {
			return nil
		}
		open, err := plandb.Get(e.tx, c.OpenPlan)
		if err != nil || open.State != v1.PlanWaiting {
			return err
		}
		if e.task.Kind == v1.TaskCheck && slices.Equal(open.Summary.Steps[0].Steps, findings) {
			return nil
		}
	}
	if err := withdrawDriverPlan(e.tx, c); err != nil || len(findings) == 0 {
		return err
	}
	q := e.question()
	if e.outcome.Saved != nil {
		q.Part.Saved = e.tx.Key().Digest(e.outcome.Saved)
		if err := e.tx.SaveBlobs(db.Blobs{q.Part.Saved: e.tx.SealBlob(q.Part.Saved, e.outcome.Saved)}); err != nil {
			return err
		}
	}
	return pending.Raise(e.tx, e.announcer, c, q)
}

func (e ending) question() pending.Question {
	names := []string{e.cluster.Name}
	group := v1.ChangeGroup{Clusters: names, Changes: e.outcome.Changes}
	if group.Changes == nil {
		group.Changes = []v1.ObjectChange{plan.MachinesChange()}
	}
	group.Destructive = slices.ContainsFunc(group.Changes, func(change v1.ObjectChange) bool { return change.Destructive })
	q := pending.Question{
		Subject: e.outcome.Findings, Author: e.cluster.CheckName(), Cause: plandb.CauseRepair,
		Summary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}, Steps: []v1.DriverSteps{{Clusters: names, Steps: e.outcome.Findings}}, Repairs: true},
		Part:    plan.Part{Repairs: true, RemovesMachines: group.Destructive},
	}
	if e.task.Kind != v1.TaskCheck { // Whoever retries is asked again, though the same has been rejected.
		q.Subject = e.task.Number
	}
	if e.task.Kind == v1.TaskDelete {
		q.Summary.Repairs, q.Summary.Destroys = false, names
		q.Cause, q.Author = plandb.CauseDestroy, e.cluster.DeletionName()
	}
	return q
}
