package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

const (
	// lease is how long a cluster waits for a server that has died. It outlasts the longest write that could hold up a renewal.
	lease = 30 * time.Second
	// progressEvery is how often a task's log is stored, its lease renewed, and a cancellation noticed.
	progressEvery = 500 * time.Millisecond
)

var errLeaseLost = errors.New("another server has taken over the task")

// worker runs the first open task of one cluster, while it holds that cluster's lease.
type worker struct {
	*Fleet
	holder, clusterID string
	number            int64
	task              *provision.Task
	driver            provision.Driver
}

// NextTask takes a task of any workspace that is waiting, or whose server has died, and returns the function that runs it; or nil.
func (f *Fleet) NextTask(ctx context.Context) (run func(context.Context) error, err error) {
	next, err := query(ctx, f, auth.Govern, (*store.Tx).Runnable)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	w := &worker{Fleet: f.in(next.Workspace), holder: rand.Text(), clusterID: next.ID}
	if err := w.write(ctx, auth.Govern, w.take); err != nil || w.task == nil {
		return nil, err
	}
	return w.run, nil
}

// take leaves the task nil if another replica was quicker.
func (w *worker) take(c *change) error {
	open, err := c.OpenTasks(w.clusterID)
	if err != nil || len(open) == 0 {
		return err
	}
	if taken, err := c.Lease(w.clusterID, w.holder, true, c.Now.Add(lease)); !taken {
		return err
	}
	stored, err := c.ClusterByID(w.clusterID)
	if err != nil {
		return err
	}
	first := open[0]
	task := &provision.Task{
		Kind: first.Kind, TaskOptions: first.TaskOptions, Workspace: c.Workspace, Cluster: stored.Spec.Name, UUID: stored.ID, Save: w.save, AgentToken: w.agentToken,
		Manual: stored.Spec.Manual(), Overtaken: w.overtaken,
	}
	if first.State == v1.TaskRunning {
		task.Log("", "the task is resumed, after its server has stopped")
	}
	if w.driver = w.Drivers[stored.Spec.Machines.Driver()]; first.Kind == v1.TaskPlatform {
		w.driver = w.Management
	}
	if first.State, first.Steps = v1.TaskRunning, nil; stored.Infrastructure == v1.InfrastructureNew {
		stored.Infrastructure = v1.InfrastructureCreating
	}
	var errs [3]error
	var saved store.Blobs
	task.Revision, errs[0] = c.Revision(stored.Revision)
	task.Machines, errs[1] = c.Machines(stored.ID)
	saved, errs[2] = c.Blobs([]string{stored.Machines.Saved})
	task.Approved = saved[stored.Machines.Saved]
	w.task, w.number = task, first.Number
	return errors.Join(errors.Join(errs[:]...), c.SaveTask(stored.ID, first, nil), c.SaveMachineStatus(stored))
}

// run works until the task ends. If the server stops first, the task stays open, for whoever comes next.
func (w *worker) run(serving context.Context) error {
	ctx, stop := context.WithCancel(serving)
	defer stop()
	// A server that cannot reach the database must stop before another can start.
	lapse := time.AfterFunc(lease-5*time.Second, stop)
	defer lapse.Stop()
	done := make(chan error, 1)
	go func() {
		if w.driver == nil {
			done <- errors.New("this server is not set up for such a task")
			return
		}
		done <- w.driver.Run(ctx, w.task)
	}()
	for {
		select {
		case outcome := <-done:
			interrupted := outcome != nil && ctx.Err() != nil
			ending, cancel := context.WithTimeout(context.WithoutCancel(serving), lease)
			defer cancel()
			return w.finish(ending, outcome, interrupted)
		case <-time.After(progressEvery):
		}
		var cancelled bool
		renewing, cancel := context.WithTimeout(context.WithoutCancel(serving), lease) // A driver that has been stopped may need a while to wind down.
		err := w.holding(renewing, func(c *change) error {
			task, lines, err := w.progress(c)
			if err != nil {
				return err
			}
			cancelled = task.State.Ended()
			return c.SaveTask(w.clusterID, task, lines)
		})
		if cancel(); cancelled || errors.Is(err, errLeaseLost) {
			stop()
		} else if err == nil {
			lapse.Reset(lease - 5*time.Second)
		}
	}
}

// holding writes only while the lease is this worker's, and renews it.
func (w *worker) holding(ctx context.Context, run func(*change) error) error {
	return w.write(ctx, auth.Govern, func(c *change) error {
		if held, err := c.Lease(w.clusterID, w.holder, false, c.Now.Add(lease)); !held {
			return cmp.Or(err, errLeaseLost)
		}
		return run(c)
	})
}

func (w *worker) progress(c *change) (task *v1.Task, lines []v1.LogLine, err error) {
	if task, err = c.Task(w.clusterID, w.number); err == nil {
		task.Steps, lines = w.task.Progress()
	}
	if len(lines) > 0 {
		c.Notify("task", w.task.Cluster)
	}
	return task, lines, err
}

// save is heard out even after a cancellation: it tells of what has been done to hosts.
func (w *worker) save(ctx context.Context, machines provision.Machines) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
	defer cancel()
	return w.holding(ctx, func(c *change) error { return c.SaveMachines(w.clusterID, machines) })
}

func (w *worker) agentToken(ctx context.Context, current, site string) (*v1.AgentToken, error) {
	token := &v1.AgentToken{Token: current, URL: w.URL.String(), CABundle: w.caBundle()}
	return token, w.holding(ctx, func(c *change) error {
		stored, err := c.ClusterByID(w.clusterID)
		if err == nil && site != "" && stored.Site != "" && site != stored.Site {
			err = errors.Join(c.RevokeAgents(stored.ID), c.Detach(stored.ID))
		}
		if err != nil {
			return err
		}
		if _, err := c.Token(seal.TokenHash(current)); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		token.Token = seal.NewToken(agentKind)
		return errors.Join(c.SaveToken(token.Token, store.Token{Name: agentName(stored), Workspace: c.Workspace, Cluster: stored.ID}), c.audit("make agent token", "cluster", stored.Spec.Name))
	})
}

func (w *worker) overtaken(ctx context.Context) bool {
	open, _ := query(ctx, w.Fleet, auth.Govern, func(tx *store.Tx) ([]*v1.Task, error) { return tx.OpenTasks(w.clusterID) }) // It is asked again.
	return slices.ContainsFunc(open, func(t *v1.Task) bool { return t.Number > w.number && t.Kind.Converges() })
}

// finish stores a task's outcome, unless it was cancelled or interrupted, and gives up the lease.
func (w *worker) finish(ctx context.Context, outcome error, interrupted bool) error {
	return w.holding(ctx, func(c *change) error {
		task, lines, err := w.progress(c)
		if _, unreleased := c.Lease(w.clusterID, w.holder, false, time.Time{}); err != nil || unreleased != nil {
			return errors.Join(err, unreleased)
		}
		if task.State.Ended() || interrupted {
			return c.SaveTask(w.clusterID, task, lines)
		}
		if task.State = v1.TaskSucceeded; outcome != nil {
			task.State, task.Message = v1.TaskFailed, w.task.Clean(outcome.Error())
		}
		stored, err := c.ClusterByID(w.clusterID)
		if err != nil {
			return err
		}
		stored.Machines.CertificatesExpire, stored.Machines.RenewAt = w.task.Machines.CertificatesExpire, w.task.Machines.RenewAt
		return c.endTask(stored, task, lines, w.task.Outcome)
	})
}
