package tasks

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// ending is a task that has just ended, in the transaction that stores that.
type ending struct {
	tx        *db.Tx
	announcer *events.Announcer
	cluster   *clusterdb.Cluster
	task      *taskdb.Task
	outcome   provision.Outcome
}

// end stores a task that has ended, and what that means for its cluster.
func (s *Service) end(tx *db.Tx, c *clusterdb.Cluster, task *taskdb.Task, lines []v1.LogLine, outcome provision.Outcome) error {
	task.EndedAt = tx.Now.UTC()
	if len(outcome.Findings) > 0 {
		task.Message += "\nto be done: " + strings.Join(outcome.Findings, "; ")
	}
	task.Message = strings.Trim(task.Message, "\n")
	tx.Notify("task", c.Name)
	if err := taskdb.Save(tx, c.ID, task, lines); err != nil {
		return err
	}
	if task.Kind == v1.TaskDelete && task.State == v1.TaskSucceeded {
		return s.Destroyed(tx, c)
	}
	if err := (ending{tx, s.Announcer, c, task, outcome}).updateCluster(); err != nil {
		return err
	}
	if err := clusterdb.SaveMachineStatus(tx, c); err != nil {
		return err
	}
	if err := claims.FreeLeaving(tx, c.Name); err != nil {
		return err
	}
	if err := s.QueuePlatform(tx, c); err != nil {
		return err
	}
	return rolloutdb.Alert(tx, []string{c.ID}, v1.StagePending, v1.StageReleased, v1.StagePassed, v1.StageFailed)
}

func (e ending) updateCluster() error {
	switch e.task.Kind {
	case v1.TaskPlatform:
		e.cluster.Machines.PlatformFailure = e.task.Message
		return nil
	case v1.TaskCheck:
		return e.afterCheck()
	case v1.TaskRenew:
		return e.afterRenewal()
	case v1.TaskDelete:
		return e.afterFailedDestroy()
	default:
		return e.afterChange()
	}
}

func (e ending) afterFailedDestroy() error {
	c := e.cluster
	c.Infrastructure = v1.InfrastructureDeletionFailed
	c.Machines.Message = e.task.Message + "\n" + StillToBeDestroyed(c.Name)
	if err := taskdb.SetChanged(e.tx, c.ID); err != nil || e.outcome.Saved == nil {
		return err
	}
	if err := e.raisePlan(); err != nil {
		return err
	}
	if c.OpenPlanAuthor == c.DeletionName() {
		c.Machines.Message = fmt.Sprintf("%s\nslipway approve %s destroys it all the same, and slipway cluster cancel %s keeps it", e.task.Message, c.OpenPlan, c.Name)
	}
	return nil
}

func (e ending) afterChange() error {
	c := e.cluster
	open, err := taskdb.Open(e.tx, c.ID)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(open, func(t *taskdb.Task) bool { return t.Kind.Converges() }) {
		return nil // A newer release has its own task, which decides.
	}
	c.Machines.Message = e.task.Message
	switch {
	case e.task.State == v1.TaskSucceeded && len(e.outcome.Findings) > 0:
		c.Infrastructure = v1.InfrastructurePendingChanges
	case e.task.State == v1.TaskSucceeded:
		c.Infrastructure = v1.InfrastructureReady
	case c.Infrastructure.NeverBuilt():
		c.Infrastructure = v1.InfrastructureCreationFailed
	default:
		c.Infrastructure = v1.InfrastructureChangeFailed
	}
	// With something saved, the driver has stopped before what nobody has approved.
	if c.Infrastructure == v1.InfrastructureReady || e.outcome.Saved != nil {
		if err := e.raisePlan(); err != nil {
			return err
		}
	}
	return taskdb.SetChanged(e.tx, c.ID)
}

func (e ending) afterCheck() error {
	c := e.cluster
	if err := taskdb.SetChecked(e.tx, c.ID); err != nil {
		return err
	}
	if err := taskdb.DeleteOldChecks(e.tx, c.ID); err != nil {
		return err
	}
	if !c.Infrastructure.Settled() || e.task.State == v1.TaskCancelled {
		return nil
	}
	c.Machines.Message = e.task.Message
	switch {
	case len(e.outcome.Findings) > 0:
		c.Infrastructure = v1.InfrastructurePendingChanges
	case e.task.State == v1.TaskFailed:
		c.Infrastructure = v1.InfrastructureUnknown
		return nil
	default:
		c.Infrastructure = v1.InfrastructureReady
	}
	return e.raisePlan()
}

// afterRenewal leaves the state of the machines as it is. If expired certificates may have caused that, a check follows.
func (e ending) afterRenewal() error {
	c := e.cluster
	if e.task.State != v1.TaskSucceeded {
		c.Machines.RenewalFailure = e.task.Message
		return nil
	}
	c.Machines.RenewalFailure = ""
	if c.Infrastructure != v1.InfrastructureUnknown && c.Infrastructure != v1.InfrastructurePendingChanges {
		return nil
	}
	_, err := queue(e.tx, c, v1.TaskCheck, auth.ServerName, v1.TaskOptions{})
	return err
}
