package rolloutdb

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Excuse is the objects of a cluster that were not healthy before a rollout, and do not count in it.
type Excuse struct {
	Objects []v1.ObjectID `json:"objects,omitempty"`
	// Unready are those of them that had not failed. If they do, that counts.
	Unready []v1.ObjectID `json:"unready,omitempty"`
}

func excusePlace(id, clusterID string) string { return "excused " + id + " " + clusterID }

// SaveExcuse stores the excuse of a rollout's member.
func SaveExcuse(tx *db.Tx, id, clusterID string, e Excuse) error {
	err := tx.Exec(`UPDATE members SET sealed_excused = ? WHERE plan = ? AND unit_id = ?`, tx.Seal(excusePlace(id, clusterID), e), id, clusterID)
	return db.Wrap(err, "store what rollout %s excuses", id)
}

// MemberExcuse is that of one cluster in one rollout.
type MemberExcuse struct {
	Rollout, ClusterID string
	Excuse
}

// OpenExcuses returns those of some clusters, in the rollouts that have not ended.
func OpenExcuses(tx *db.Tx, clusterIDs []string) ([]MemberExcuse, error) {
	return excuses(tx, `unit_id IN (@list) AND (SELECT ended_at FROM rollouts r WHERE r.plan = members.plan) IS NULL`, clusterIDs)
}

// ExcuseOf returns that of a cluster in one rollout, which may be empty.
func ExcuseOf(tx *db.Tx, id, clusterID string) (Excuse, error) {
	found, err := excuses(tx, `plan = ? AND unit_id = ?`, id, clusterID)
	if len(found) == 0 {
		return Excuse{}, err
	}
	return found[0].Excuse, nil
}

func excuses(tx *db.Tx, condition string, args ...any) ([]MemberExcuse, error) {
	var rows []struct {
		Plan, ID string
		Sealed   db.Sealed
	}
	err := tx.Select(&rows, `SELECT plan, unit_id AS id, sealed_excused AS sealed FROM members WHERE sealed_excused IS NOT NULL AND `+condition, args...)
	if err != nil {
		return nil, fmt.Errorf("read what rollouts excuse: %w", err)
	}
	found := make([]MemberExcuse, len(rows))
	for i, row := range rows {
		found[i] = MemberExcuse{Rollout: row.Plan, ClusterID: row.ID}
		if err := tx.Unseal(excusePlace(row.Plan, row.ID), row.Sealed, &found[i].Excuse); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// SaveExcusedHealth stores a member's health apart from its excused objects, and has it judged again if that has changed.
func SaveExcusedHealth(tx *db.Tx, id, clusterID string, ready, failing bool) error {
	changed, err := tx.Changed(`
		UPDATE members SET ready = $1, since = CASE WHEN ready = $1 AND since IS NOT NULL THEN since ELSE @now END,
			failing_since = CASE WHEN $2 THEN COALESCE(failing_since, @now) END, due_at = `+atOnce+`
		WHERE plan = $3 AND unit_id = $4 AND (since IS NULL OR ready <> $1 OR (failing_since IS NOT NULL) <> $2)`, ready, failing, id, clusterID)
	if err != nil || !changed {
		return db.Wrap(err, "store a cluster's health in rollout %s", id)
	}
	return Schedule(tx, id, tx.Now)
}
