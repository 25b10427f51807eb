package fleet

import (
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// A driver raises a plan for what a check has found, and for what a task has stopped before because nobody has approved it.

func checkName(c *store.Cluster) string    { return "check of " + c.Spec.Name }
func deletionName(c *store.Cluster) string { return "deletion of " + c.Spec.Name }

func hasDriverPlan(c *store.Cluster) bool {
	return c.OpenPlan != "" && (c.OpenPlanAuthor == checkName(c) || c.OpenPlanAuthor == deletionName(c))
}

// waitingDriverPlan returns the cluster's open plan if a driver has raised it and it waits for approval, or nil.
func (c *change) waitingDriverPlan(stored *store.Cluster) (*v1.Plan, error) {
	if !hasDriverPlan(stored) {
		return nil, nil
	}
	open, err := c.Plan(stored.OpenPlan)
	if err != nil || open.State != v1.PlanWaiting {
		return nil, err
	}
	return open, nil
}

// withdrawDriverPlan also ends one that is approved, and has not been released yet.
func (c *change) withdrawDriverPlan(stored *store.Cluster) error {
	if !hasDriverPlan(stored) {
		return nil
	}
	id := stored.OpenPlan
	waiting, err := c.waitingDriverPlan(stored)
	if err != nil {
		return err
	}
	stored.OpenPlan, stored.OpenPlanAuthor = "", ""
	if waiting != nil {
		return c.end(waiting, v1.PlanSuperseded)
	}
	return c.takeOutOf(id, []string{stored.Spec.Name}, "what it was approved for no longer holds")
}

// raiseDriverPlan turns what a task has found into a plan that waits for approval, in place of the last one.
func (c *change) raiseDriverPlan(stored *store.Cluster, task *v1.Task, outcome provision.Outcome) error {
	findings, checked := outcome.Findings, task.Kind == v1.TaskCheck
	waiting, err := c.waitingDriverPlan(stored)
	if err != nil || waiting == nil && stored.OpenPlan != "" {
		return err
	}
	if waiting != nil && checked && slices.Equal(waiting.Steps[0].Steps, findings) {
		return nil
	}
	if err := c.withdrawDriverPlan(stored); err != nil || len(findings) == 0 {
		return err
	}
	names := []string{stored.Spec.Name}
	group := v1.ChangeGroup{Clusters: names, Changes: outcome.Changes}
	if group.Changes == nil {
		group.Changes = []v1.ObjectChange{plan.MachinesChange()}
	}
	group.Destructive = slices.ContainsFunc(group.Changes, func(change v1.ObjectChange) bool { return change.Destructive })
	part := plan.Part{Repairs: true, RemovesMachines: group.Destructive}
	if outcome.Saved != nil {
		part.Saved = c.key.Digest(outcome.Saved)
		if err := c.SaveBlobs(store.Blobs{part.Saved: c.fleet.store.SealBlob(part.Saved, outcome.Saved)}); err != nil {
			return fmt.Errorf("store the driver's plan: %w", err)
		}
	}
	var question any = findings
	if !checked { // Whoever retries is asked again, though the same has been turned down.
		question = task.Number
	}
	p := &v1.Plan{Intent: v1.Intent{Cause: causeMend}, Author: checkName(stored)}
	p.PlanSummary = v1.PlanSummary{Groups: []v1.ChangeGroup{group}, Steps: []v1.DriverSteps{{Clusters: names, Steps: findings}}, Repairs: true}
	if task.Kind == v1.TaskDelete {
		p.Repairs, p.Destroys = false, names
		p.Cause, p.Author = causeDestroy, deletionName(stored)
	}
	return c.ask(stored, question, p, part)
}

// resumeDestroy goes on with a destroy whose plan has been approved.
func (c *change) resumeDestroy(stored *store.Cluster, author string) error {
	tasks, err := c.Tasks(stored.ID)
	if err != nil {
		return fmt.Errorf("read the tasks of cluster %s: %w", stored.Spec.Name, err)
	}
	stored.Infrastructure, stored.Machines.Message = v1.InfrastructureDeleting, ""
	_, err = c.queue(stored, v1.TaskDelete, author, v1.TaskOptions{SkipHosts: tasks[len(tasks)-1].SkipHosts})
	return err
}
