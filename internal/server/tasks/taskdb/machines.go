package taskdb

import (
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Machines returns what a driver has stored, or db.ErrNotFound if the cluster has had no task.
func Machines(tx *db.Tx, clusterID string) (provision.Machines, error) {
	var machines provision.Machines
	var sealed db.Sealed
	if err := tx.Get(&sealed, `SELECT sealed_state FROM machines WHERE cluster_id = ?`, clusterID); err != nil {
		return machines, fmt.Errorf("read the cluster's machines: %w", err)
	}
	err := tx.Unseal("machines "+clusterID, sealed, &machines)
	return machines, err
}

// SaveMachines replaces what a driver has stored.
func SaveMachines(tx *db.Tx, clusterID string, machines provision.Machines) error {
	err := tx.Exec(`UPDATE machines SET sealed_state = ? WHERE cluster_id = ?`, tx.Seal("machines "+clusterID, machines), clusterID)
	return db.Wrap(err, "store the cluster's machines")
}

// SetChanged notes that a task which changes machines has just ended. It has looked at them too.
func SetChanged(tx *db.Tx, clusterID string) error {
	if err := tx.Exec(`UPDATE clusters SET machines_since = @now WHERE id = ?`, clusterID); err != nil {
		return fmt.Errorf("note the change of the machines: %w", err)
	}
	return SetChecked(tx, clusterID)
}

// SetChecked starts the wait for a cluster's next check.
func SetChecked(tx *db.Tx, clusterID string) error {
	return db.Wrap(tx.Exec(`UPDATE machines SET checked_at = @now WHERE cluster_id = ?`, clusterID), "note the check of the machines")
}

// Unchecked returns some clusters of any workspace whose machines are settled, and have not been looked at since a time.
func Unchecked(tx *db.Tx, since time.Time, limit int) ([]clusterdb.Placed, error) {
	var clusters []clusterdb.Placed
	err := tx.Select(&clusters, `
		SELECT c.id, c.workspace FROM machines m JOIN clusters c ON c.id = m.cluster_id
		WHERE m.checked_at < ? AND c.infrastructure IN (?, ?, ?) AND c.archived_at IS NULL AND NOT c.paused AND NOT c.held
			AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.cluster_id = c.id AND t.ended_at IS NULL)
		ORDER BY m.checked_at LIMIT ?`, since.UnixMilli(), v1.InfrastructureReady, v1.InfrastructurePendingChanges, v1.InfrastructureUnknown, limit)
	return clusters, db.Wrap(err, "find the machines to check")
}
