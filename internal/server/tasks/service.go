// Package tasks has drivers work on the machines of the clusters that Slipway builds. A task is stored with the change that
// calls for it, and run by whichever server takes its cluster's lease.
package tasks

import (
	"context"
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// DefaultLease is how long a cluster waits for a server that has died.
const DefaultLease = 30 * time.Second

// Service is safe for concurrent use.
type Service struct {
	DB        *db.DB
	Announcer *events.Announcer
	// Drivers work on machines, by their names.
	Drivers map[string]provision.Driver
	// Management applies profiles' platform manifests. It is nil if there is no management cluster.
	Management provision.Driver
	// CheckInterval is how often machines are checked, unless it is zero.
	CheckInterval time.Duration
	Lease         time.Duration
	// Connection returns what an agent needs besides its token.
	Connection func() v1.AgentToken
	// Destroyed deletes a cluster whose machines are gone.
	Destroyed func(*db.Tx, *clusterdb.Cluster) error
}

func show(t *taskdb.Task) *v1.Task {
	return &v1.Task{
		Number: t.Number, Kind: t.Kind, State: t.State, Author: t.Author, TaskOptions: t.TaskOptions,
		Steps: t.Steps, Message: t.Message, CreatedAt: t.CreatedAt, EndedAt: t.EndedAt,
	}
}

// List returns a cluster's tasks, the oldest first. Those of a deleted cluster stay readable until its name is taken again.
func (s *Service) List(ctx context.Context, name string) ([]*v1.Task, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]*v1.Task, error) {
		id, err := clusterdb.RequireID(tx, name)
		if err != nil {
			return nil, err
		}
		tasks, err := taskdb.List(tx, id)
		shown := make([]*v1.Task, len(tasks))
		for i, task := range tasks {
			shown[i] = show(task)
		}
		return redact.Value(shown), err
	})
}

// Log returns a task, with the lines of its log after those that the caller has.
func (s *Service) Log(ctx context.Context, name string, number, after int64) (*v1.TaskLog, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.TaskLog, error) {
		id, err := clusterdb.RequireID(tx, name)
		if err != nil {
			return nil, err
		}
		task, err := taskdb.Get(tx, id, number)
		if errors.Is(err, db.ErrNotFound) {
			return nil, refusal.NotFound("cluster %[1]s has no task %[2]d; see slipway cluster tasks %[1]s", name, number)
		}
		if err != nil {
			return nil, err
		}
		lines, last, err := taskdb.Log(tx, id, number, after)
		return redact.Value(&v1.TaskLog{Task: *show(task), Lines: append([]v1.LogLine{}, lines...), After: last}), err
	})
}

// act changes the tasks of a cluster for a caller, and logs that. The function may return no task.
func (s *Service) act(ctx context.Context, name, action string, options v1.TaskOptions, run func(*db.Tx, *clusterdb.Cluster) (*taskdb.Task, error)) (*v1.Task, error) {
	if len(options.TrustHosts) > 0 { // Whoever has that host gets the cluster's secrets.
		if err := auth.Require(ctx, auth.Reveal); err != nil {
			return nil, err
		}
	}
	var task *taskdb.Task
	err := pending.ChangeCluster(ctx, s.DB, auth.Change, name, func(tx *db.Tx, c *clusterdb.Cluster) (err error) {
		if task, err = run(tx, c); err != nil {
			return err
		}
		return audit.Record(tx, action, "cluster", name, audit.Changed("options", nil, options))
	})
	if err != nil || task == nil {
		return nil, err
	}
	return show(task), nil
}

func isAttached(name string) error {
	return refusal.Conflict("cluster %s is attached, and has no machines of Slipway's", name)
}

// requireMachines refuses a cluster that has none, or whose machines are not usable.
func requireMachines(c *clusterdb.Cluster, usable bool) error {
	switch {
	case c.Infrastructure == v1.InfrastructureAttached:
		return isAttached(c.Name)
	case !usable:
		return refusal.Conflict("the machines of cluster %s are %s; see slipway cluster logs %[1]s", c.Name, c.Infrastructure)
	}
	return nil
}

// Retry runs again what has failed or was cancelled.
func (s *Service) Retry(ctx context.Context, name string, options v1.TaskOptions) (*v1.Task, error) {
	return s.act(ctx, name, "retry", options, func(tx *db.Tx, c *clusterdb.Cluster) (*taskdb.Task, error) {
		options.RenewCertificates = false // RenewCertificates checks who may ask for that.
		state, author := c.Infrastructure, tx.Caller.Name
		switch {
		case state == v1.InfrastructureDeletionFailed:
			return s.Destroy(tx, c, options)
		case state.Failed():
			return converge(tx, c, author, options)
		case state.Settled() && c.Machines.RenewalFailure != "":
			return retryRenewal(tx, c, options)
		case state.Settled() && c.Machines.PlatformFailure != "":
			c.Machines.PlatformFailure = ""
			return queue(tx, c, v1.TaskPlatform, author, options)
		case state == v1.InfrastructureUnknown || state == v1.InfrastructurePendingChanges:
			return queue(tx, c, v1.TaskCheck, author, options)
		}
		return nil, refusal.Conflict("cluster %s has no task that has failed; see slipway cluster tasks %[1]s", name)
	})
}

// Cancel ends a cluster's tasks. If one was to destroy it and has reset no host, the cluster stays.
func (s *Service) Cancel(ctx context.Context, name string) error {
	_, err := s.act(ctx, name, "cancel", v1.TaskOptions{}, func(tx *db.Tx, c *clusterdb.Cluster) (*taskdb.Task, error) {
		open, err := taskdb.Open(tx, c.ID)
		switch {
		case err != nil:
			return nil, err
		case len(open) > 0:
			return nil, s.CancelAll(tx, c)
		case c.Infrastructure == v1.InfrastructureDeletionFailed:
			return callOffDestroy(tx, c)
		}
		return nil, refusal.Conflict("cluster %s has no task to cancel", name)
	})
	return err
}

// Check has a cluster's machines looked at now.
func (s *Service) Check(ctx context.Context, name string) (*v1.Task, error) {
	return s.act(ctx, name, "check", v1.TaskOptions{}, func(tx *db.Tx, c *clusterdb.Cluster) (*taskdb.Task, error) {
		if err := requireMachines(c, c.Infrastructure.Settled()); err != nil {
			return nil, err
		}
		return queue(tx, c, v1.TaskCheck, tx.Caller.Name, v1.TaskOptions{})
	})
}

// QueueChecks has some of the clusters checked whose turn it is, in all workspaces. The rest follow at the next call.
func (s *Service) QueueChecks(ctx context.Context) error {
	const limit = 20
	if s.CheckInterval <= 0 {
		return nil
	}
	due, err := db.Query(ctx, s.DB, auth.GlobalAdmin, func(tx *db.Tx) ([]clusterdb.Placed, error) {
		return taskdb.Unchecked(tx, tx.Now.Add(-s.CheckInterval), limit)
	})
	if err != nil {
		return err
	}
	return s.forEach(ctx, due, func(tx *db.Tx, c *clusterdb.Cluster) error {
		_, err := queue(tx, c, v1.TaskCheck, auth.ServerName, v1.TaskOptions{})
		return err
	})
}

// forEach changes those of some clusters that still exist, each in its own transaction.
func (s *Service) forEach(ctx context.Context, clusters []clusterdb.Placed, run func(*db.Tx, *clusterdb.Cluster) error) (failures error) {
	for _, placed := range clusters {
		err := s.DB.WriteChunk(auth.AsServer(ctx, placed.Workspace), auth.GlobalAdmin, func(tx *db.Tx) error {
			c, err := db.Optional(clusterdb.GetByID(tx, placed.ID))
			if c == nil {
				return err
			}
			return db.Wrap(run(tx, c), "cluster %s of workspace %s", c.Name, c.Workspace)
		})
		failures = errors.Join(failures, err)
	}
	return failures
}
