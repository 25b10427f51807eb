package tasks

import (
	"context"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// RenewCertificates renews those of a cluster's control planes, however long they have left. No change that has failed stands in its way.
func (s *Service) RenewCertificates(ctx context.Context, name string) (*v1.Task, error) {
	options := v1.TaskOptions{RenewCertificates: true}
	return s.act(ctx, name, "renew certificates", options, func(tx *db.Tx, c *clusterdb.Cluster) (*taskdb.Task, error) {
		if err := requireMachines(c, !c.Infrastructure.NeverBuilt() && c.Infrastructure != v1.InfrastructureDeleting); err != nil {
			return nil, err
		}
		// The same done by a plan would wait for approval.
		if err := tx.Caller.Require(auth.Approve); err != nil && c.Spec.Manual() {
			return nil, refusal.Forbidden("a change to cluster %s needs approval: %v", name, err)
		}
		machines, err := taskdb.Machines(tx, c.ID)
		if err != nil {
			return nil, err
		}
		if machines.Built == nil {
			return nil, refusal.Conflict("the certificates of cluster %s are its provider's to renew", name)
		}
		return queue(tx, c, v1.TaskRenew, tx.Caller.Name, options)
	})
}

// QueueRenewals queues a task for each cluster whose control planes have certificates that are due, and whose
// window is open; in all workspaces. That needs no approval. Replicas may call it at the same time.
func (s *Service) QueueRenewals(ctx context.Context) error {
	statuses, err := db.Query(ctx, s.DB, auth.GlobalAdmin, clusterdb.MachineStatuses)
	if err != nil {
		return err
	}
	var due []clusterdb.Placed
	for _, status := range statuses {
		if status.Idle && status.RenewalDue(s.DB.Now()) {
			due = append(due, status.Placed)
		}
	}
	return s.forEach(ctx, due, queueRenewal)
}

func queueRenewal(tx *db.Tx, c *clusterdb.Cluster) error {
	policy := rollout.BuiltIn()
	doc, err := librarydb.Policy(tx, rollout.DefaultName)
	if err != nil {
		return err
	}
	if doc != nil {
		policy, _ = rollout.Compile(doc.Spec) // It was checked before it was stored.
	}
	if !renewsNow(c.Machines, policy.Waves[policy.WaveOf(c.Spec.Labels)], tx.Now) {
		return nil
	}
	machines, err := taskdb.Machines(tx, c.ID)
	if err != nil || machines.Built == nil { // It has been taken apart.
		return err
	}
	c.Machines.RenewalQueued = tx.Now.UTC()
	if _, err := queue(tx, c, v1.TaskRenew, auth.ServerName, v1.TaskOptions{}); err != nil {
		return err
	}
	return audit.Record(tx, "renew certificates", "cluster", c.Name)
}

// renewsNow keeps to the wave's windows, unless the certificates are in their last day and would not last until the next.
func renewsNow(m clusterdb.MachineStatus, wave rollout.Wave, now time.Time) bool {
	const lastDay, timeNeeded = 24 * time.Hour, time.Hour
	left := m.CertificatesExpire.Sub(now)
	retry := time.Hour
	if left < lastDay {
		retry = 10 * time.Minute
	}
	if !m.RenewalDue(now) || now.Sub(m.RenewalQueued) < retry {
		return false
	}
	wait := wave.Opens(now).Sub(now)
	return wait == 0 || left < lastDay && left < wait+timeNeeded
}

// retryRenewal repeats the last one, which has failed.
func retryRenewal(tx *db.Tx, c *clusterdb.Cluster, options v1.TaskOptions) (*taskdb.Task, error) {
	tasks, err := taskdb.List(tx, c.ID)
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		if task.Kind == v1.TaskRenew {
			options.RenewCertificates = task.RenewCertificates
		}
	}
	c.Machines.RenewalFailure = ""
	return queue(tx, c, v1.TaskRenew, tx.Caller.Name, options)
}
