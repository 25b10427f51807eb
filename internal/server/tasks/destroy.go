package tasks

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// Destroy stops all that is under way for a cluster, and has the driver take it apart. While it stands, that requires an approver.
func (s *Service) Destroy(tx *db.Tx, c *clusterdb.Cluster, options v1.TaskOptions) (*taskdb.Task, error) {
	machines, err := taskdb.Machines(tx, c.ID)
	if err != nil {
		return nil, err
	}
	if err := tx.Caller.Require(auth.Approve); err != nil && machines.Standing() {
		return nil, refusal.Forbidden("deleting cluster %s needs approval: %v", c.Name, err)
	}
	if _, err := pending.TakeOut(tx, "", []string{c.Name}, "the cluster is being deleted"); err != nil {
		return nil, err
	}
	if err := s.CancelAll(tx, c); err != nil {
		return nil, err
	}
	c.Infrastructure, c.Machines.Message = v1.InfrastructureDeleting, ""
	return queue(tx, c, v1.TaskDelete, tx.Caller.Name, options)
}

// resumeDestroy goes on with a destroy whose plan has been approved.
func resumeDestroy(tx *db.Tx, c *clusterdb.Cluster, author string) error {
	tasks, err := taskdb.List(tx, c.ID)
	if err != nil {
		return err
	}
	c.Infrastructure, c.Machines.Message = v1.InfrastructureDeleting, ""
	_, err = queue(tx, c, v1.TaskDelete, author, v1.TaskOptions{SkipHosts: tasks[len(tasks)-1].SkipHosts})
	return err
}

// callOffDestroy keeps a cluster whose destroy has failed, and withdraws all that has been approved for that.
func callOffDestroy(tx *db.Tx, c *clusterdb.Cluster) (*taskdb.Task, error) {
	machines, err := taskdb.Machines(tx, c.ID)
	if err != nil {
		return nil, err
	}
	if !machines.Standing() {
		return nil, refusal.Conflict("cluster %s has been taken apart, so it can only be deleted; run slipway cluster retry %[1]s", c.Name)
	}
	if err := withdrawDriverPlan(tx, c); err != nil {
		return nil, err
	}
	c.Machines.Saved = ""
	return converge(tx, c, tx.Caller.Name, v1.TaskOptions{})
}

// StillToBeDestroyed tells what can be done with a cluster whose destroy has not finished.
func StillToBeDestroyed(name string) string {
	return fmt.Sprintf("it is still to be destroyed: slipway cluster retry %[1]s does that, and slipway cluster cancel %[1]s keeps it", name)
}
