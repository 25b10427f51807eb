package fleet

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// everNamed returns the UUID of a cluster, or of the one that had its name last.
func everNamed(tx *store.Tx, name string) (string, error) {
	id, err := tx.LastNamed(name)
	if errors.Is(err, store.ErrNotFound) {
		_, err = cluster(tx, name) // It knows what to say.
	}
	return id, err
}

// Tasks returns a cluster's tasks, the oldest first. Those of a deleted cluster stay readable until its name is taken again.
func (f *Fleet) Tasks(ctx context.Context, name string) ([]*v1.Task, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) ([]*v1.Task, error) {
		id, err := everNamed(tx, name)
		if err != nil {
			return nil, err
		}
		tasks, err := tx.Tasks(id)
		return redact.Value(tasks), err
	})
}

// TaskLog returns a task, with the lines of its log after those that the caller has.
func (f *Fleet) TaskLog(ctx context.Context, name string, number, after int64) (*v1.TaskLog, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.TaskLog, error) {
		id, err := everNamed(tx, name)
		if err != nil {
			return nil, err
		}
		task, err := tx.Task(id, number)
		if errors.Is(err, store.ErrNotFound) {
			return nil, refuse(ErrNotFound, "cluster %[1]s has no task %[2]d; see slipway cluster tasks %[1]s", name, number)
		} else if err != nil {
			return nil, err
		}
		lines, last, err := tx.TaskLog(id, number, after)
		return redact.Value(&v1.TaskLog{Task: *task, Lines: append([]v1.LogLine{}, lines...), After: last}), err
	})
}

// queue adds a task, unless the same is waiting already: it will work from the release that is the newest when it starts.
func (c *change) queue(stored *store.Cluster, kind v1.TaskKind, author string, options v1.TaskOptions) (*v1.Task, error) {
	open, err := c.OpenTasks(stored.ID)
	if i := slices.IndexFunc(open, func(t *v1.Task) bool {
		return t.Kind == kind && t.State == v1.TaskQueued && reflect.DeepEqual(t.TaskOptions, options)
	}); i >= 0 {
		return open[i], errors.Join(err, c.SaveMachineStatus(stored))
	}
	task := &v1.Task{Kind: kind, State: v1.TaskQueued, Author: author, TaskOptions: options, CreatedAt: c.Now.UTC()}
	return task, errors.Join(err, c.AddTask(stored.ID, task), c.SaveMachineStatus(stored))
}

// converge has the driver make a cluster's machines what its release says.
func (c *change) converge(stored *store.Cluster, author string, options v1.TaskOptions) (*v1.Task, error) {
	kind := v1.TaskInstall
	switch stored.Machines.Message = ""; stored.Infrastructure {
	case v1.InfrastructureAttached, v1.InfrastructureNew:
		stored.Infrastructure = v1.InfrastructureNew
	case v1.InfrastructureCreating, v1.InfrastructureCreationFailed:
		stored.Infrastructure = v1.InfrastructureCreating
	default:
		kind, stored.Infrastructure = v1.TaskChange, v1.InfrastructureChanging
	}
	return c.queue(stored, kind, author, options)
}

// destroy stops all that is under way for a cluster, and has the driver take it apart. While it stands, that takes an approver.
func (c *change) destroy(stored *store.Cluster, options v1.TaskOptions) (*v1.Task, error) {
	machines, err := c.Machines(stored.ID)
	if refused := c.fleet.May(auth.Approve); err != nil || refused != nil && machines.Standing() {
		return nil, cmp.Or(err, refuse(ErrForbidden, "deleting cluster %s needs approval: %v", stored.Spec.Name, refused))
	}
	if err := errors.Join(c.takeOut([]string{stored.Spec.Name}, "the cluster is being deleted"), c.cancelTasks(stored)); err != nil {
		return nil, err
	}
	stored.Infrastructure, stored.Machines.Message = v1.InfrastructureDeleting, ""
	return c.queue(stored, v1.TaskDelete, c.by.Name, options)
}

// cancelTasks ends a cluster's open tasks. Whoever runs one finds out within a second.
func (c *change) cancelTasks(stored *store.Cluster) error {
	open, err := c.OpenTasks(stored.ID)
	for i := 0; i < len(open) && err == nil; i++ {
		open[i].State, open[i].Message = v1.TaskCancelled, "cancelled by "+c.by.Name
		err = c.endTask(stored, open[i], nil, provision.Outcome{})
	}
	return err
}

// onMachines changes a cluster that Slipway builds, and logs that.
func (f *Fleet) onMachines(ctx context.Context, name, action string, options v1.TaskOptions, run func(*change, *store.Cluster) (*v1.Task, error)) (task *v1.Task, err error) {
	if err := f.May(auth.Reveal); err != nil && len(options.TrustHosts) > 0 { // Whoever has that host gets the cluster's secrets.
		return nil, err
	}
	err = f.changeCluster(ctx, auth.Change, name, func(c *change, stored *store.Cluster) (err error) {
		if task, err = run(c, stored); err != nil {
			return err
		}
		return c.audit(action, "cluster", name, changed("options", nil, options))
	})
	return task, err
}

func needsMachines(stored *store.Cluster, settled bool) error {
	switch name := stored.Spec.Name; {
	case stored.Infrastructure == v1.InfrastructureAttached:
		return refuse(ErrConflict, "cluster %s is attached, and has no machines of Slipway's", name)
	case settled && !stored.Infrastructure.Settled():
		return refuse(ErrConflict, "the machines of cluster %s are %s; see slipway cluster logs %[1]s", name, stored.Infrastructure)
	}
	return nil
}

// Retry runs again what has failed or was cancelled.
func (f *Fleet) Retry(ctx context.Context, name string, options v1.TaskOptions) (*v1.Task, error) {
	return f.onMachines(ctx, name, "retry", options, func(c *change, stored *store.Cluster) (*v1.Task, error) {
		options.RenewCertificates = false // RenewCertificates checks who may ask for that.
		switch state := stored.Infrastructure; {
		case state == v1.InfrastructureDeletionFailed:
			return c.destroy(stored, options)
		case state.Failed():
			return c.converge(stored, c.by.Name, options)
		case state.Settled() && stored.Machines.RenewalFailure != "":
			return c.retryRenewal(stored, options)
		case state.Settled() && stored.Machines.PlatformFailure != "":
			stored.Machines.PlatformFailure = ""
			return c.queue(stored, v1.TaskPlatform, c.by.Name, options)
		case state == v1.InfrastructureUnknown || state == v1.InfrastructurePendingChanges:
			return c.queue(stored, v1.TaskCheck, c.by.Name, options)
		}
		return nil, refuse(ErrConflict, "cluster %s has no task that has failed; see slipway cluster tasks %[1]s", name)
	})
}

// CancelTasks ends a cluster's tasks. If one was to destroy it and has reset no host, the cluster stays.
func (f *Fleet) CancelTasks(ctx context.Context, name string) error {
	_, err := f.onMachines(ctx, name, "cancel", v1.TaskOptions{}, func(c *change, stored *store.Cluster) (*v1.Task, error) {
		open, err := c.OpenTasks(stored.ID)
		if err != nil || len(open) > 0 {
			return nil, cmp.Or(err, c.cancelTasks(stored))
		}
		if stored.Infrastructure == v1.InfrastructureDeletionFailed {
			if machines, err := c.Machines(stored.ID); err != nil || !machines.Standing() {
				return nil, cmp.Or(err, refuse(ErrConflict, "cluster %s has been taken apart, so it can only be deleted; run slipway cluster retry %[1]s", name))
			}
			return c.keep(stored)
		}
		return nil, refuse(ErrConflict, "cluster %s has no task to cancel", name)
	})
	return err
}

// keep calls a destroy off, with all that has been approved for it.
func (c *change) keep(stored *store.Cluster) (*v1.Task, error) {
	if err := c.withdrawDriverPlan(stored); err != nil {
		return nil, err
	}
	stored.Machines.Saved = ""
	return c.converge(stored, c.by.Name, v1.TaskOptions{})
}

// CheckMachines has them looked at now.
func (f *Fleet) CheckMachines(ctx context.Context, name string) (*v1.Task, error) {
	return f.onMachines(ctx, name, "check", v1.TaskOptions{}, func(c *change, stored *store.Cluster) (*v1.Task, error) {
		if err := needsMachines(stored, true); err != nil {
			return nil, err
		}
		return c.queue(stored, v1.TaskCheck, c.by.Name, v1.TaskOptions{})
	})
}

// RenewCertificates renews those of the control planes, however long they have left. No change that has failed stands in its way.
func (f *Fleet) RenewCertificates(ctx context.Context, name string) (*v1.Task, error) {
	options := v1.TaskOptions{RenewCertificates: true}
	return f.onMachines(ctx, name, "renew certificates", options, func(c *change, stored *store.Cluster) (*v1.Task, error) {
		if err := needsMachines(stored, stored.Infrastructure.NeverBuilt() || stored.Infrastructure == v1.InfrastructureDeleting); err != nil {
			return nil, err
		}
		if err := c.mayDisturb(stored); err != nil {
			return nil, err
		}
		if machines, err := c.Machines(stored.ID); err != nil || machines.Built == nil {
			return nil, cmp.Or(err, refuse(ErrConflict, "the certificates of cluster %s are its provider's to renew", name))
		}
		return c.queue(stored, v1.TaskRenew, c.by.Name, options)
	})
}

// mayDisturb refuses a caller who could not approve, where the same done by a plan would wait for that.
func (c *change) mayDisturb(stored *store.Cluster) error {
	if err := c.fleet.May(auth.Approve); err != nil && stored.Spec.Manual() {
		return refuse(ErrForbidden, "a change to cluster %s needs approval: %v", stored.Spec.Name, err)
	}
	return nil
}

// Kubeconfig returns an admin's.
func (f *Fleet) Kubeconfig(ctx context.Context, name string) (*v1.Kubeconfig, error) {
	text, err := f.revealMachines(ctx, name, "kubeconfig", "has no control plane", func(m provision.Machines) string { return m.Kubeconfig })
	return &v1.Kubeconfig{Text: text}, err
}

// revealMachines returns a secret that a driver has stored, also of a cluster that is forgotten. That is logged before it is shown.
func (f *Fleet) revealMachines(ctx context.Context, name, field, lacks string, pick func(provision.Machines) string) (text string, err error) {
	err = f.write(ctx, auth.Reveal, func(c *change) error {
		id, err := everNamed(c.Tx, name)
		if err != nil {
			return err
		}
		machines, err := c.Machines(id)
		if errors.Is(err, store.ErrNotFound) {
			return refuse(ErrConflict, "cluster %s is attached, and has no machines of Slipway's", name)
		}
		if text = pick(machines); text == "" {
			return cmp.Or(err, refuse(ErrConflict, "cluster %s %s; see slipway cluster logs %[1]s", name, lacks))
		}
		return c.auditIn(c.Workspace, "reveal", "cluster", name, v1.AuditChange{Field: field, Hidden: true})
	})
	return text, err
}
