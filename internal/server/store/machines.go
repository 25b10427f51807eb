package store

import (
	"cmp"
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// MachineStatus is what is shown of a cluster's machines.
type MachineStatus struct {
	Message            string    `json:"message,omitempty"`
	CertificatesExpire time.Time `json:"certificatesExpire,omitzero"`
	// RenewAt is when certificates are due, RenewalQueued when a task was last made for that, and RenewalFailure why it has failed.
	RenewAt        time.Time `json:"renewAt,omitzero"`
	RenewalQueued  time.Time `json:"renewalQueued,omitzero"`
	RenewalFailure string    `json:"renewalFailure,omitempty"`
	// Platform is the snapshot whose platform manifests a task has been made for, and PlatformFailure why that has failed.
	Platform        string `json:"platform,omitempty"`
	PlatformFailure string `json:"platformFailure,omitempty"`
	// Saved is the blob that the driver has kept of the forecast that was last released.
	Saved string `json:"saved,omitempty"`
}

// RenewalDue reports whether certificates are due at a time. Until a task has noted RenewAt, it goes by their expiry.
func (m MachineStatus) RenewalDue(now time.Time) bool {
	return !m.CertificatesExpire.IsZero() && !now.Before(cmp.Or(m.RenewAt, m.CertificatesExpire.Add(-provision.RenewWithin)))
}

// DueMachines returns the clusters, of all workspaces, whose machines have certificates that are due, and no task.
func (t *Tx) DueMachines() (clusters []Placed, err error) {
	var rows []struct {
		Placed
		Status []byte
	}
	err = t.list(&rows, `
		SELECT c.id, c.workspace, m.sealed_status AS status FROM machines m JOIN clusters c ON c.id = m.cluster_id
		WHERE c.infrastructure <> ? AND c.archived_at IS NULL AND NOT c.paused AND NOT c.held
			AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.cluster_id = c.id AND t.ended_at IS NULL)`, v1.InfrastructureAttached)
	for _, row := range rows {
		var status MachineStatus
		err = errors.Join(err, t.unseal("machine status "+row.ID, row.Status, &status))
		if status.RenewalDue(t.Now) {
			clusters = append(clusters, row.Placed)
		}
	}
	return clusters, err
}

// Machines returns what a driver has stored. The cluster must have had a task.
func (t *Tx) Machines(clusterID string) (machines provision.Machines, err error) {
	var column []byte
	if err = t.get(&column, `SELECT sealed_state FROM machines WHERE cluster_id = ?`, clusterID); err == nil {
		err = t.unseal("machines "+clusterID, column, &machines)
	}
	return machines, err
}

// savedForecasts returns the blobs that the machines of all workspaces' clusters refer to.
func (t *Tx) savedForecasts() (digests []string, err error) {
	var rows []struct {
		ID     string
		Status []byte
	}
	err = t.list(&rows, `SELECT c.id, m.sealed_status AS status FROM machines m JOIN clusters c ON c.id = m.cluster_id WHERE c.archived_at IS NULL`)
	for _, row := range rows {
		var status MachineStatus
		err = errors.Join(err, t.unseal("machine status "+row.ID, row.Status, &status))
		digests = append(digests, status.Saved)
	}
	return digests, err
}

// SaveMachines replaces what a driver has stored.
func (t *Tx) SaveMachines(clusterID string, machines provision.Machines) error {
	return t.exec(`UPDATE machines SET sealed_state = ? WHERE cluster_id = ?`, t.seal("machines "+clusterID, machines), clusterID)
}

// SaveMachineStatus stores how a cluster's machines stand.
func (t *Tx) SaveMachineStatus(c *Cluster) error {
	t.Notify("cluster", c.Spec.Name)
	if err := t.exec(`UPDATE clusters SET infrastructure = ? WHERE id = ?`, c.Infrastructure, c.ID); err != nil {
		return err
	}
	return t.exec(`UPDATE machines SET sealed_status = ? WHERE cluster_id = ?`, t.seal("machine status "+c.ID, c.Machines), c.ID)
}

// SetWorkedOn notes that a task which changes machines has just ended. It has looked at them too.
func (t *Tx) SetWorkedOn(clusterID string) error {
	if err := t.exec(`UPDATE clusters SET machines_since = ? WHERE id = ?`, t.now(), clusterID); err != nil {
		return err
	}
	return t.SetChecked(clusterID)
}

// SetChecked starts the wait for a cluster's next check.
func (t *Tx) SetChecked(clusterID string) error {
	return t.exec(`UPDATE machines SET checked_at = ? WHERE cluster_id = ?`, t.now(), clusterID)
}

// Placed is a cluster of any workspace.
type Placed struct{ ID, Workspace string }

// Unchecked returns some clusters whose machines are settled, and have not been looked at since a time; in all workspaces.
func (t *Tx) Unchecked(since time.Time, limit int) (clusters []Placed, err error) {
	err = t.list(&clusters, `
		SELECT c.id, c.workspace FROM machines m JOIN clusters c ON c.id = m.cluster_id
		WHERE m.checked_at < ? AND c.infrastructure IN (?, ?, ?) AND c.archived_at IS NULL AND NOT c.paused AND NOT c.held
			AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.cluster_id = c.id AND t.ended_at IS NULL)
		ORDER BY m.checked_at LIMIT ?`, since.UnixMilli(), v1.InfrastructureReady, v1.InfrastructurePendingChanges, v1.InfrastructureUnknown, limit)
	return clusters, err
}

// Runnable returns a cluster, of any workspace, that has a task and whose lease is free. Checks come last.
// One that is paused or held waits, unless it is to be destroyed.
func (t *Tx) Runnable() (cluster Placed, err error) {
	err = t.get(&cluster, `
		SELECT c.id, c.workspace FROM tasks t JOIN machines m ON m.cluster_id = t.cluster_id JOIN clusters c ON c.id = t.cluster_id
		WHERE t.ended_at IS NULL AND c.archived_at IS NULL AND m.leased_until < ? AND (t.kind = ? OR NOT c.paused AND NOT c.held)
		ORDER BY t.kind = ?, t.created_at LIMIT 1`, t.now(), v1.TaskDelete, v1.TaskCheck)
	return cluster, err
}

// Lease takes a cluster's lease if it is free, or renews it if it is the holder's, and reports whether it has. A zero time gives it up.
func (t *Tx) Lease(clusterID, holder string, taking bool, until time.Time) (bool, error) {
	return t.changed(`UPDATE machines SET holder = ?, leased_until = ? WHERE cluster_id = ? AND (holder = ? OR ? AND leased_until < ?)`,
		holder, max(until.UnixMilli(), 0), clusterID, holder, taking, t.now())
}

// Leased reports whether a task holds a cluster's lease.
func (t *Tx) Leased(clusterID string) (leased bool, err error) {
	err = t.get(&leased, `SELECT leased_until >= ? FROM machines WHERE cluster_id = ?`, t.now(), clusterID)
	return leased, err
}
