package taskdb

import (
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Whoever holds a cluster's lease runs its tasks. Leases go by the database's clock, since those of replicas may differ.

// Runnable returns a cluster of any workspace that has a task and whose lease is free, or db.ErrNotFound. Checks come last.
// One that is paused or held waits, unless it is to be destroyed.
func Runnable(tx *db.Tx) (clusterdb.Placed, error) {
	var cluster clusterdb.Placed
	err := tx.Get(&cluster, `
		SELECT c.id, c.workspace FROM tasks t JOIN machines m ON m.cluster_id = t.cluster_id JOIN clusters c ON c.id = t.cluster_id
		WHERE t.ended_at IS NULL AND c.archived_at IS NULL AND m.leased_until < @clock AND (t.kind = ? OR NOT c.paused AND NOT c.held)
		ORDER BY t.kind = ?, t.created_at LIMIT 1`, v1.TaskDelete, v1.TaskCheck)
	return cluster, db.Wrap(err, "look for a task")
}

// TakeLease reports whether the lease was free.
func TakeLease(tx *db.Tx, clusterID, holder string, duration time.Duration) (bool, error) {
	taken, err := tx.Changed(`UPDATE machines SET holder = ?, leased_until = @clock + ? WHERE cluster_id = ? AND leased_until < @clock`,
		holder, duration.Milliseconds(), clusterID)
	return taken, db.Wrap(err, "take the cluster's lease")
}

// RenewLease reports whether the lease is still the holder's.
func RenewLease(tx *db.Tx, clusterID, holder string, duration time.Duration) (bool, error) {
	held, err := tx.Changed(`UPDATE machines SET leased_until = @clock + ? WHERE cluster_id = ? AND holder = ?`, duration.Milliseconds(), clusterID, holder)
	return held, db.Wrap(err, "renew the cluster's lease")
}

// ReleaseLease gives it up.
func ReleaseLease(tx *db.Tx, clusterID, holder string) error {
	return db.Wrap(tx.Exec(`UPDATE machines SET leased_until = 0 WHERE cluster_id = ? AND holder = ?`, clusterID, holder), "give up the cluster's lease")
}

// Leased reports whether anyone holds it.
func Leased(tx *db.Tx, clusterID string) (bool, error) {
	leased, err := tx.Exists(`SELECT 1 FROM machines WHERE cluster_id = ? AND leased_until >= @clock`, clusterID)
	return leased, db.Wrap(err, "read the cluster's lease")
}
