package clusterdb

import (
	"cmp"
	"fmt"
	"time"

	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/db"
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

func machineStatusPlace(id string) string { return "machine status " + id }

// RenewalDue reports whether certificates are due at a time. Until a task has noted RenewAt, it goes by their expiry.
func (m MachineStatus) RenewalDue(now time.Time) bool {
	return !m.CertificatesExpire.IsZero() && !now.Before(cmp.Or(m.RenewAt, m.CertificatesExpire.Add(-provision.RenewWithin)))
}

// SaveMachineStatus stores a cluster's Infrastructure and Machines. The cluster must have had a task.
func SaveMachineStatus(tx *db.Tx, c *Cluster) error {
	tx.Notify("cluster", c.Name)
	if err := tx.Exec(`UPDATE clusters SET infrastructure = ? WHERE id = ?`, c.Infrastructure, c.ID); err != nil {
		return fmt.Errorf("store the state of cluster %s: %w", c.Name, err)
	}
	err := tx.Exec(`UPDATE machines SET sealed_status = ? WHERE cluster_id = ?`, tx.Seal(machineStatusPlace(c.ID), c.Machines), c.ID)
	return db.Wrap(err, "store the status of the machines of cluster %s", c.Name)
}

// PlacedStatus is the status of the machines of a cluster in any workspace.
type PlacedStatus struct {
	Placed
	MachineStatus
	// Idle tells that it has machines and no task, and is neither paused nor held.
	Idle bool
}

// MachineStatuses returns those of all clusters that have had a task, in all workspaces.
func MachineStatuses(tx *db.Tx) ([]PlacedStatus, error) {
	var found []struct {
		Placed
		Idle   bool
		Status db.Sealed
	}
	err := tx.Select(&found, `
		SELECT c.id, c.workspace, m.sealed_status AS status, c.infrastructure <> 'Attached' AND NOT c.paused AND NOT c.held
			AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.cluster_id = c.id AND t.ended_at IS NULL) AS idle
		FROM machines m JOIN clusters c ON c.id = m.cluster_id WHERE c.archived_at IS NULL`)
	if err != nil {
		return nil, fmt.Errorf("read the status of machines: %w", err)
	}
	statuses := make([]PlacedStatus, len(found))
	for i, row := range found {
		statuses[i] = PlacedStatus{Placed: row.Placed, Idle: row.Idle}
		if err := tx.Unseal(machineStatusPlace(row.ID), row.Status, &statuses[i].MachineStatus); err != nil {
			return nil, err
		}
	}
	return statuses, nil
}
