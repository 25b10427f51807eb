package clusterdb

import (
	"fmt"
	"time"

	"github.com/slipway-fleet/slipway/internal/server/db"
)

// SaveHeartbeats notes that agents which have called before have done so again. It needs no lock and waits for none:
// whoever has locked a row is writing a newer time.
func SaveHeartbeats(tx *db.Tx, ids []string, at time.Time) error {
	err := tx.Exec(`
		UPDATE heartbeats SET seen_at = ? WHERE cluster_id IN (
			SELECT cluster_id FROM heartbeats WHERE cluster_id IN (@list) AND seen_at < ? @skip_locked)`, at.UnixMilli(), ids, at.UnixMilli())
	return db.Wrap(err, "store heartbeats")
}

// SaveCalls notes that the agents of some clusters call now. That starts the time in which each must become ready.
func SaveCalls(tx *db.Tx, clusters ...*Row) error {
	var calls, first [][]any
	for _, c := range clusters {
		calls = append(calls, []any{c.ID})
		if c.TakenAt.IsZero() || c.Since.IsZero() || c.AddonsVersion != "" {
			first = append(first, []any{c.ID})
		}
	}
	err := tx.ExecEach(`INSERT INTO heartbeats VALUES (?, @now) ON CONFLICT (cluster_id) DO UPDATE SET seen_at = excluded.seen_at`, calls)
	if err != nil {
		return fmt.Errorf("store heartbeats: %w", err)
	}
	err = tx.ExecEach(`
		UPDATE units SET taken_at = COALESCE(taken_at, @now), since = COALESCE(since, @now)
		WHERE cluster_id = ? AND (taken_at IS NULL OR since IS NULL)`, first)
	return db.Wrap(err, "note that agents have their releases")
}

// Bind lets a cluster's agent call from one Kubernetes cluster only.
func Bind(tx *db.Tx, c *Row, clusterUID string) error {
	c.ClusterUID = clusterUID
	return db.Wrap(tx.Exec(`UPDATE clusters SET site = ? WHERE id = ?`, clusterUID, c.ID), "bind cluster %s", c.Name)
}

// Unbind lets the cluster's next agent call from anywhere, and drops what the last one reported.
func Unbind(tx *db.Tx, c *Row) error {
	c.ClusterUID = ""
	for _, statement := range []string{
		`UPDATE clusters SET site = '', paused_within = FALSE WHERE id = ?`,
		`UPDATE units SET enforces = 0, ` + unreported + ` WHERE cluster_id = ? AND number > 0`,
		`DELETE FROM reports WHERE unit_id IN (SELECT id FROM units WHERE cluster_id = ?)`,
		`DELETE FROM heartbeats WHERE cluster_id = ?`,
	} {
		if err := tx.Exec(statement, c.ID); err != nil {
			return fmt.Errorf("unbind cluster %s: %w", c.Name, err)
		}
	}
	return nil
}

// SetPaused stops or resumes enforcement in a cluster. The time that it has to become ready starts again.
func SetPaused(tx *db.Tx, c *Row, paused bool) error { return setPause(tx, c, "paused", paused) }

// SetPausedInCluster is the same for a pause that was set in the cluster itself.
func SetPausedInCluster(tx *db.Tx, c *Row, paused bool) error {
	return setPause(tx, c, "paused_within", paused)
}

func setPause(tx *db.Tx, c *Row, column string, paused bool) error {
	changed, err := tx.Changed(`UPDATE clusters SET `+column+` = $1 WHERE id = $2 AND `+column+` <> $1`, paused, c.ID)
	if changed {
		err = tx.Exec(`UPDATE units SET taken_at = NULL, since = CASE WHEN ready THEN since END WHERE cluster_id = ?`, c.ID)
	}
	return db.Wrap(err, "pause or resume cluster %s", c.Name)
}
