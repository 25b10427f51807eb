package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// RenewMachines queues a task for each cluster whose control planes have certificates that are due, and whose
// window is open; in all workspaces. That takes no approval. Replicas may call it at the same time.
func (f *Fleet) RenewMachines(ctx context.Context) error {
	due, err := query(ctx, f, auth.Govern, (*store.Tx).DueMachines)
	ids := map[string][]string{}
	for _, placed := range due {
		ids[placed.Workspace] = append(ids[placed.Workspace], placed.ID)
	}
	for workspace := range ids {
		if failed := f.in(workspace).write(ctx, auth.Govern, func(c *change) error { return c.queueRenewals(ids[workspace]) }); failed != nil {
			err = errors.Join(err, fmt.Errorf("workspace %s: %w", workspace, failed))
		}
	}
	return err
}

func (c *change) queueRenewals(ids []string) error {
	documents, err := c.Documents()
	if err != nil {
		return fmt.Errorf("read the rollout policies: %w", err)
	}
	terms, _ := termsFor(v1.Intent{Cause: causeRenewal}, documents) // It names no policy, so none can be missing.
	policy := policyOf(terms)
	for _, id := range ids {
		stored, err := c.ClusterByID(id)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return fmt.Errorf("read cluster %s: %w", id, err)
		}
		if !renewsNow(stored.Machines, policy.Waves[policy.WaveOf(stored.Spec.Labels)], c.Now) {
			continue
		}
		if err := c.queueRenewal(stored); err != nil {
			return fmt.Errorf("queue the renewal of cluster %s: %w", stored.Spec.Name, err)
		}
	}
	return nil
}

// renewsNow keeps to the wave's windows, unless the certificates are in their last day and would not last until the next.
func renewsNow(m store.MachineStatus, wave rollout.Wave, now time.Time) bool {
	const lastDay, timeNeeded = 24 * time.Hour, time.Hour
	left := m.CertificatesExpire.Sub(now)
	retry := time.Hour
	if left < lastDay {
		retry = shortestRetry
	}
	if !m.RenewalDue(now) || now.Sub(m.RenewalQueued) < retry {
		return false
	}
	wait := wave.Opens(now).Sub(now)
	return wait == 0 || left < lastDay && left < wait+timeNeeded
}

func (c *change) queueRenewal(stored *store.Cluster) error {
	machines, err := c.Machines(stored.ID)
	if err != nil || machines.Built == nil { // It has been taken apart.
		return err
	}
	stored.Machines.RenewalQueued = c.Now.UTC()
	if _, err := c.queue(stored, v1.TaskRenew, theServer, v1.TaskOptions{}); err != nil {
		return err
	}
	return c.audit("renew certificates", "cluster", stored.Spec.Name)
}

// retryRenewal repeats the last one, which has failed.
func (c *change) retryRenewal(stored *store.Cluster, options v1.TaskOptions) (*v1.Task, error) {
	tasks, err := c.Tasks(stored.ID)
	if err != nil {
		return nil, fmt.Errorf("read the tasks of cluster %s: %w", stored.Spec.Name, err)
	}
	for _, task := range tasks {
		if task.Kind == v1.TaskRenew {
			options.RenewCertificates = task.RenewCertificates
		}
	}
	stored.Machines.RenewalFailure = ""
	return c.queue(stored, v1.TaskRenew, c.by.Name, options)
}

// endRenewal leaves the state of the machines as it is. If expired certificates may have caused that, a check follows.
func (c *change) endRenewal(stored *store.Cluster, task *v1.Task) error {
	if task.State != v1.TaskSucceeded {
		stored.Machines.RenewalFailure = task.Message
		return nil
	}
	stored.Machines.RenewalFailure = ""
	if stored.Infrastructure != v1.InfrastructureUnknown && stored.Infrastructure != v1.InfrastructurePendingChanges {
		return nil
	}
	_, err := c.queue(stored, v1.TaskCheck, theServer, v1.TaskOptions{})
	return err
}

// renewalWarning tells when a cluster's certificates expire, and what their renewal waits for.
func renewalWarning(c *store.Cluster, now time.Time) string {
	m, verb, next := c.Machines, "expire", "Slipway renews them in the default policy's next window"
	if m.CertificatesExpire.Before(now) {
		verb, next = "expired", "Slipway renews them at once"
	}
	switch {
	case c.Paused || c.Held:
		next = "their renewal waits while it is paused or held"
	case m.RenewalFailure != "":
		next = "their renewal has failed, and will be tried again: " + m.RenewalFailure
	}
	return fmt.Sprintf("its certificates %s on %s; %s; to start that now, run slipway cluster renew-certificates %s",
		verb, m.CertificatesExpire.Format(time.DateOnly), next, c.Spec.Name)
}
