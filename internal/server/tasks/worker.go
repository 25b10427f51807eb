package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// progressInterval is how often a task's log is stored, its lease renewed, and a cancellation noticed.
const progressInterval = 500 * time.Millisecond

var errLeaseLost = errors.New("another server has taken over the task")

// worker runs the first open task of one cluster, while it holds that cluster's lease.
type worker struct {
	service *Service
	cluster clusterdb.Placed
	holder  string
	number  int64
	task    *provision.Task
	driver  provision.Driver
}

// Next takes a task of any workspace that is waiting, or whose server has died, and returns the function that runs it; or nil.
func (s *Service) Next(ctx context.Context) (run func(context.Context) error, _ error) {
	next, err := db.Query(ctx, s.DB, auth.GlobalAdmin, taskdb.Runnable)
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	w := &worker{service: s, cluster: next, holder: rand.Text()}
	if err := s.DB.Write(w.asServer(ctx), auth.GlobalAdmin, w.take); err != nil || w.task == nil {
		return nil, err
	}
	return w.run, nil
}

func (w *worker) asServer(ctx context.Context) context.Context {
	return auth.AsServer(ctx, w.cluster.Workspace)
}

// take leaves the task nil if another replica was quicker.
func (w *worker) take(tx *db.Tx) error {
	open, err := taskdb.Open(tx, w.cluster.ID)
	if err != nil || len(open) == 0 {
		return err
	}
	taken, err := taskdb.TakeLease(tx, w.cluster.ID, w.holder, w.service.Lease)
	if err != nil || !taken {
		return err
	}
	c, err := clusterdb.GetByID(tx, w.cluster.ID)
	if err != nil {
		return fmt.Errorf("read the cluster of a task: %w", err)
	}
	first := open[0]
	if err := w.prepare(tx, c, first); err != nil {
		return fmt.Errorf("prepare task %d of cluster %s: %w", first.Number, c.Name, err)
	}
	first.State, first.Steps = v1.TaskRunning, nil
	if err := taskdb.Save(tx, c.ID, first, nil); err != nil {
		return err
	}
	if c.Infrastructure == v1.InfrastructureNew {
		c.Infrastructure = v1.InfrastructureCreating
	}
	return clusterdb.SaveMachineStatus(tx, c)
}

// prepare reads all that the driver works from.
func (w *worker) prepare(tx *db.Tx, c *clusterdb.Cluster, stored *taskdb.Task) error {
	released, err := tx.Revision(c.Revision)
	if err != nil {
		return err
	}
	machines, err := taskdb.Machines(tx, c.ID)
	if err != nil {
		return err
	}
	saved, err := tx.Blobs([]string{c.Machines.Saved})
	if err != nil {
		return err
	}
	w.number = stored.Number
	w.task = &provision.Task{
		Kind: stored.Kind, TaskOptions: stored.TaskOptions, Workspace: c.Workspace, Cluster: c.Name, UUID: c.ID, Manual: c.Spec.Manual(),
		Revision: released, Machines: machines, Approved: saved[c.Machines.Saved],
		Save: w.save, AgentToken: w.agentToken, Overtaken: w.overtaken,
	}
	if stored.State == v1.TaskRunning {
		w.task.Log("", "the task is resumed, after its server has stopped")
	}
	w.driver = w.service.Drivers[c.Spec.Machines.Driver()]
	if stored.Kind == v1.TaskPlatform {
		w.driver = w.service.Management
	}
	return nil
}

// run works until the task ends. If the server stops first, the task stays open, for whoever comes next.
func (w *worker) run(serving context.Context) error {
	ctx, stop := context.WithCancel(serving)
	defer stop()
	// A server that cannot reach the database must stop before another can start.
	safeFor := w.service.Lease * 5 / 6
	lapse := time.AfterFunc(safeFor, stop)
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
			return w.finish(serving, outcome, outcome != nil && ctx.Err() != nil)
		case <-time.After(progressInterval):
		}
		cancelled, err := w.saveProgress(serving)
		if cancelled || errors.Is(err, errLeaseLost) {
			stop()
		} else if err == nil {
			lapse.Reset(safeFor)
		}
	}
}

// withLease writes only while the lease is this worker's, and renews it. It goes on after a cancellation:
// a driver that has been stopped may need a while to wind down, and must still tell what it has done to hosts.
func (w *worker) withLease(ctx context.Context, run func(*db.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.asServer(ctx)), DefaultLease)
	defer cancel()
	return w.service.DB.Write(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		held, err := taskdb.RenewLease(tx, w.cluster.ID, w.holder, w.service.Lease)
		if err != nil {
			return err
		}
		if !held {
			return errLeaseLost
		}
		return run(tx)
	})
}

func (w *worker) saveProgress(ctx context.Context) (cancelled bool, err error) {
	err = w.withLease(ctx, func(tx *db.Tx) error {
		task, lines, err := w.progress(tx)
		if err != nil {
			return err
		}
		cancelled = task.State.Ended()
		return taskdb.Save(tx, w.cluster.ID, task, lines)
	})
	return cancelled, err
}

// progress returns the stored task with the driver's steps, and the new lines of its log.
func (w *worker) progress(tx *db.Tx) (*taskdb.Task, []v1.LogLine, error) {
	task, err := taskdb.Get(tx, w.cluster.ID, w.number)
	if err != nil {
		return nil, nil, fmt.Errorf("read task %d of cluster %s: %w", w.number, w.task.Cluster, err)
	}
	var lines []v1.LogLine
	task.Steps, lines = w.task.Progress()
	if len(lines) > 0 {
		tx.Notify("task", w.task.Cluster)
	}
	return task, lines, nil
}

func (w *worker) save(ctx context.Context, machines provision.Machines) error {
	return w.withLease(ctx, func(tx *db.Tx) error { return taskdb.SaveMachines(tx, w.cluster.ID, machines) })
}

// agentToken returns the current token while that is good. A Kubernetes cluster that has been rebuilt gets a new one.
func (w *worker) agentToken(ctx context.Context, current, clusterUID string) (*v1.AgentToken, error) {
	token := w.service.Connection()
	token.Token = current
	err := w.withLease(ctx, func(tx *db.Tx) error {
		c, err := clusterdb.GetByID(tx, w.cluster.ID)
		if err != nil {
			return fmt.Errorf("read cluster %s: %w", w.task.Cluster, err)
		}
		if clusterUID != "" && c.ClusterUID != "" && clusterUID != c.ClusterUID {
			if err := UnbindAgent(tx, &c.Row); err != nil {
				return err
			}
		}
		good, err := access.IsAgentToken(tx, current, c.ID)
		if err != nil || good {
			return err
		}
		if token.Token, err = access.NewAgentToken(tx, &c.Row); err != nil {
			return err
		}
		return audit.Record(tx, "make agent token", "cluster", c.Name)
	})
	return &token, err
}

// UnbindAgent revokes a cluster's tokens, and lets its next agent come from another Kubernetes cluster.
func UnbindAgent(tx *db.Tx, c *clusterdb.Row) error {
	if err := access.RevokeAgentTokens(tx, c); err != nil {
		return err
	}
	if err := clusterdb.Unbind(tx, c); err != nil {
		return err
	}
	return rolloutdb.Alert(tx, []string{c.ID}, v1.StagePending, v1.StageReleased, v1.StagePassed, v1.StageFailed)
}

// overtaken reports whether a newer release waits with its own task. After an error it is asked again.
func (w *worker) overtaken(ctx context.Context) bool {
	open, _ := db.Query(w.asServer(ctx), w.service.DB, auth.GlobalAdmin, func(tx *db.Tx) ([]*taskdb.Task, error) { return taskdb.Open(tx, w.cluster.ID) })
	return slices.ContainsFunc(open, func(t *taskdb.Task) bool { return t.Number > w.number && t.Kind.Converges() })
}

// finish stores a task's outcome, unless it was cancelled or interrupted, and gives up the lease.
func (w *worker) finish(ctx context.Context, outcome error, interrupted bool) error {
	return w.withLease(ctx, func(tx *db.Tx) error {
		task, lines, err := w.progress(tx)
		if err != nil {
			return err
		}
		if err := taskdb.ReleaseLease(tx, w.cluster.ID, w.holder); err != nil {
			return err
		}
		if task.State.Ended() || interrupted {
			return taskdb.Save(tx, w.cluster.ID, task, lines)
		}
		task.State = v1.TaskSucceeded
		if outcome != nil {
			task.State = v1.TaskFailed
			task.Message = w.task.Clean(outcome.Error())
		}
		c, err := clusterdb.GetByID(tx, w.cluster.ID)
		if err != nil {
			return fmt.Errorf("read cluster %s: %w", w.task.Cluster, err)
		}
		c.Machines.CertificatesExpire = w.task.Machines.CertificatesExpire
		c.Machines.RenewAt = w.task.Machines.RenewAt
		return w.service.end(tx, c, task, lines, w.task.Outcome)
	})
}
