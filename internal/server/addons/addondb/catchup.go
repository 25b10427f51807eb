package addondb

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// A plan of an add-on misses the clusters that are made, or get other labels or settings, after it. They catch up once it has reached their wave.

// NoteInputs notes that some clusters are new, or have got other labels or other settings for an add-on.
func NoteInputs(tx *db.Tx, clusterIDs []string) error {
	if len(clusterIDs) == 0 {
		return nil
	}
	err := tx.Exec(`
		UPDATE clusters SET addons_input_at = @now, addons_due = addons_due + (
			SELECT COUNT(*) FROM documents WHERE kind = ? AND workspace = @workspace)
		WHERE id IN (@list)`, v1.KindAddon, clusterIDs)
	return db.Wrap(err, "note the clusters that may lack an add-on")
}

// Check is a cluster, of any workspace, that may have to catch up.
type Check struct {
	ID, Workspace string
	// Due changes if there is another reason to look.
	Due int64
}

// DueChecks returns some of those.
func DueChecks(tx *db.Tx, limit int) ([]Check, error) {
	var checks []Check
	err := tx.Select(&checks, `SELECT id, workspace, addons_due AS due FROM clusters WHERE addons_due > 0 AND NOT held LIMIT ?`, limit)
	return checks, db.Wrap(err, "find the clusters that may lack an add-on")
}

// EndChecks notes that some have been looked at.
func EndChecks(tx *db.Tx, checks []Check) error {
	rows := make([][]any, len(checks))
	for i, check := range checks {
		rows[i] = []any{check.ID, check.Due}
	}
	return db.Wrap(tx.ExecEach(`UPDATE clusters SET addons_due = 0 WHERE id = ? AND addons_due = ?`, rows), "note the clusters that have caught up")
}
