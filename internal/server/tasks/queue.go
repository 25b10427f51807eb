package tasks

import (
	"fmt"
	"reflect"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// queue adds a task and stores the cluster's machine status. If the same task is waiting already, it
// returns that: a task works from the release that is the newest when it starts.
func queue(tx *db.Tx, c *clusterdb.Cluster, kind v1.TaskKind, author string, options v1.TaskOptions) (*taskdb.Task, error) {
	open, err := taskdb.Open(tx, c.ID)
	if err != nil {
		return nil, err
	}
	same := slices.IndexFunc(open, func(t *taskdb.Task) bool {
		return t.Kind == kind && t.State == v1.TaskQueued && reflect.DeepEqual(t.TaskOptions, options)
	})
	if same >= 0 {
		return open[same], clusterdb.SaveMachineStatus(tx, c)
	}
	task := &taskdb.Task{Kind: kind, State: v1.TaskQueued, Author: author, TaskOptions: options, CreatedAt: tx.Now.UTC()}
	if err := taskdb.Add(tx, c.ID, task); err != nil {
		return nil, err
	}
	return task, clusterdb.SaveMachineStatus(tx, c)
}

// converge has the driver make a cluster's machines what its release says.
func converge(tx *db.Tx, c *clusterdb.Cluster, author string, options v1.TaskOptions) (*taskdb.Task, error) {
	kind := v1.TaskInstall
	switch c.Infrastructure {
	case v1.InfrastructureAttached, v1.InfrastructureNew:
		c.Infrastructure = v1.InfrastructureNew
	case v1.InfrastructureCreating, v1.InfrastructureCreationFailed:
		c.Infrastructure = v1.InfrastructureCreating
	default:
		kind = v1.TaskChange
		c.Infrastructure = v1.InfrastructureChanging
	}
	c.Machines.Message = ""
	return queue(tx, c, kind, author, options)
}

// AfterRelease starts a task if a part that has just been released asks something of the machines.
func AfterRelease(tx *db.Tx, part *plandb.Part, author string) error {
	if !part.ChangesMachines && !part.Repairs {
		return nil
	}
	c, err := clusterdb.GetByID(tx, part.UnitID)
	if err != nil {
		return fmt.Errorf("read cluster %s: %w", part.Unit, err)
	}
	if c.Infrastructure.Deleting() && !part.Repairs { // That may be a new password, for the next attempt to destroy it.
		return nil
	}
	c.Machines.Saved = part.Saved
	if c.Infrastructure.Deleting() {
		return resumeDestroy(tx, c, author)
	}
	_, err = converge(tx, c, author, v1.TaskOptions{})
	return err
}

// CancelAll ends a cluster's open tasks. Whoever runs one finds out within a second.
func (s *Service) CancelAll(tx *db.Tx, c *clusterdb.Cluster) error {
	open, err := taskdb.Open(tx, c.ID)
	if err != nil {
		return err
	}
	for _, task := range open {
		task.State = v1.TaskCancelled
		task.Message = "cancelled by " + tx.Caller.Name
		if err := s.end(tx, c, task, nil, provision.Outcome{}); err != nil {
			return err
		}
	}
	return nil
}

// QueuePlatform has a cluster's platform manifests applied, once, when all else of it is healthy.
func (s *Service) QueuePlatform(tx *db.Tx, c *clusterdb.Cluster) error {
	pin := c.Spec.Profile
	if !pin.Platform || s.Management == nil || c.Machines.Platform == pin.Snapshot || !c.Ready || !c.Infrastructure.Settled() {
		return nil
	}
	c.Machines.Platform, c.Machines.PlatformFailure = pin.Snapshot, ""
	_, err := queue(tx, c, v1.TaskPlatform, auth.ServerName, v1.TaskOptions{})
	return err
}
