package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// endTask stores a task that has ended, and what that means for its cluster.
func (c *change) endTask(stored *store.Cluster, task *v1.Task, lines []v1.LogLine, outcome provision.Outcome) error {
	succeeded, found := task.State == v1.TaskSucceeded, ""
	if len(outcome.Findings) > 0 {
		found = "to be done: " + strings.Join(outcome.Findings, "; ")
	}
	task.EndedAt, task.Message = c.Now.UTC(), strings.Trim(task.Message+"\n"+found, "\n")
	c.Notify("task", stored.Spec.Name)
	if err := c.SaveTask(stored.ID, task, lines); err != nil {
		return err
	}
	var err error
	switch task.Kind {
	case v1.TaskPlatform:
		stored.Machines.PlatformFailure = task.Message
	case v1.TaskCheck:
		err = c.endCheck(stored, task, outcome)
	case v1.TaskRenew:
		err = c.endRenewal(stored, task)
	case v1.TaskDelete:
		if succeeded {
			return c.deleteCluster(stored, false)
		}
		err = c.endFailedDestroy(stored, task, outcome)
	case v1.TaskInstall, v1.TaskChange:
		err = c.endChange(stored, task, outcome)
	}
	return errors.Join(err, c.SaveMachineStatus(stored), c.FreeLeaving(stored.Spec.Name), c.askForPlatform(stored),
		c.alert(stored.ID, v1.StagePending, v1.StageReleased, v1.StagePassed, v1.StageFailed))
}

func (c *change) endFailedDestroy(stored *store.Cluster, task *v1.Task, outcome provision.Outcome) error {
	stored.Infrastructure = v1.InfrastructureDeletionFailed
	stored.Machines.Message = task.Message + "\n" + stillGoing(stored)
	if err := c.SetWorkedOn(stored.ID); err != nil || outcome.Saved == nil {
		return err
	}
	if err := c.raiseDriverPlan(stored, task, outcome); err != nil {
		return err
	}
	if stored.OpenPlanAuthor == deletionName(stored) {
		stored.Machines.Message = fmt.Sprintf("%s\nslipway approve %s destroys it all the same, and slipway cluster cancel %s keeps it",
			task.Message, stored.OpenPlan, stored.Spec.Name)
	}
	return nil
}

func stillGoing(stored *store.Cluster) string {
	return fmt.Sprintf("it is still to be destroyed: slipway cluster retry %[1]s does that, and slipway cluster cancel %[1]s keeps it", stored.Spec.Name)
}

func (c *change) endChange(stored *store.Cluster, task *v1.Task, outcome provision.Outcome) error {
	open, err := c.OpenTasks(stored.ID)
	if err != nil || slices.ContainsFunc(open, func(t *v1.Task) bool { return t.Kind.Converges() }) {
		return err // A newer release has its own, which has the last word.
	}
	switch stored.Machines.Message = task.Message; {
	case task.State == v1.TaskSucceeded && len(outcome.Findings) > 0:
		stored.Infrastructure = v1.InfrastructurePendingChanges
	case task.State == v1.TaskSucceeded:
		stored.Infrastructure, err = v1.InfrastructureReady, c.raiseDriverPlan(stored, task, outcome)
	case stored.Infrastructure.NeverBuilt():
		stored.Infrastructure = v1.InfrastructureCreationFailed
	default:
		stored.Infrastructure = v1.InfrastructureChangeFailed
	}
	if outcome.Saved != nil { // The driver has stopped before what nobody has approved.
		err = c.raiseDriverPlan(stored, task, outcome)
	}
	return errors.Join(err, c.SetWorkedOn(stored.ID))
}

func (c *change) endCheck(stored *store.Cluster, task *v1.Task, outcome provision.Outcome) error {
	if err := errors.Join(c.SetChecked(stored.ID), c.DropChecks(stored.ID)); err != nil || !stored.Infrastructure.Settled() || task.State == v1.TaskCancelled {
		return err
	}
	switch stored.Machines.Message = task.Message; {
	case len(outcome.Findings) > 0:
		stored.Infrastructure = v1.InfrastructurePendingChanges
	case task.State == v1.TaskFailed:
		stored.Infrastructure = v1.InfrastructureUnknown
		return nil
	default:
		stored.Infrastructure = v1.InfrastructureReady
	}
	return c.raiseDriverPlan(stored, task, outcome)
}

// askForPlatform has a cluster's platform manifests applied, once, when all else of it is healthy.
func (c *change) askForPlatform(stored *store.Cluster) error {
	pin := stored.Spec.Profile
	if !pin.Platform || c.fleet.Management == nil || stored.Machines.Platform == pin.Snapshot || !stored.Ready || !stored.Infrastructure.Settled() {
		return nil
	}
	stored.Machines.Platform, stored.Machines.PlatformFailure = pin.Snapshot, ""
	_, err := c.queue(stored, v1.TaskPlatform, theServer, v1.TaskOptions{})
	return err
}

// queueChecks has some of the clusters checked whose turn it is. The rest follow at the next call.
func (f *Fleet) queueChecks(ctx context.Context) error {
	const atOnce = 20
	if f.CheckEvery <= 0 {
		return nil
	}
	due, err := query(ctx, f, auth.Govern, func(tx *store.Tx) ([]store.Placed, error) { return tx.Unchecked(tx.Now.Add(-f.CheckEvery), atOnce) })
	for i := 0; i < len(due) && err == nil; i++ {
		err = f.in(due[i].Workspace).write(ctx, auth.Govern, func(c *change) error {
			stored, err := c.ClusterByID(due[i].ID)
			if err == nil {
				_, err = c.queue(stored, v1.TaskCheck, theServer, v1.TaskOptions{})
			}
			return err
		})
	}
	return err
}

// showMachines adds to a status what is known of the machines. While those are not settled, that is what the cluster waits for.
func showMachines(s *v1.ClusterStatus, c *store.Cluster, now time.Time) {
	name, m := c.Spec.Name, c.Machines
	if m.PlatformFailure != "" {
		s.Warnings = append(s.Warnings, fmt.Sprintf("its platform manifests are not applied: %s; run slipway cluster retry %s", m.PlatformFailure, name))
	}
	if s.Infrastructure = c.Infrastructure; c.Infrastructure == v1.InfrastructureAttached {
		return
	}
	s.Machines = &v1.Machines{
		Driver: c.Spec.Machines.Driver(), Kubernetes: c.Spec.Machines.Version, Message: m.Message, CertificatesExpire: m.CertificatesExpire,
	}
	if m.RenewalDue(now) {
		s.Warnings = append(s.Warnings, renewalWarning(c, now))
	}
	switch {
	case c.Infrastructure.Failed():
		s.Message = m.Message
	case c.Infrastructure.Busy() && (c.Paused || c.Held) && c.Infrastructure != v1.InfrastructureDeleting:
		s.Message = "its task waits while it is paused or held"
	case c.Infrastructure.Busy():
		s.Message = "a task works on its machines; see slipway cluster logs " + name
	case c.SeenAt.IsZero():
		s.Message = "its agent is installed, and has not called yet; its nodes must reach the server's --url"
	default:
		s.Message = cmp.Or(s.Message, m.Message)
	}
}
