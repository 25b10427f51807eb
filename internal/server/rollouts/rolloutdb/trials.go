package rolloutdb

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Trial is a cluster's part in a rollout that has not completed.
type Trial struct {
	Cluster, Plan string
	Stage         v1.RolloutStage
	// Harmed tells that the cluster has failed in it, and has not recovered.
	Harmed bool
}

// OpenTrials returns, for one cluster or with no ID for all, the trials that it has not recovered from, and those of its
// present revision unless some rollout has completed with that. Those that have done harm come first.
func OpenTrials(tx *db.Tx, clusterID string) ([]Trial, error) {
	var where db.Where
	where.Add(`r.workspace = @workspace AND NOT r.completed AND c.archived_at IS NULL`)
	where.Add(`m.plan = u.failed_in OR m.revision = u.revision AND m.released_at >= u.released_at AND NOT EXISTS (
		SELECT 1 FROM members proof WHERE proof.unit_id = u.id AND proof.revision = u.revision AND proof.released_at >= u.released_at
			AND proof.plan <> u.failed_in AND (SELECT completed FROM rollouts WHERE plan = proof.plan))`)
	where.Equal("m.unit_id", clusterID)
	var trials []Trial
	err := tx.Select(&trials, `
		SELECT u.name AS cluster, m.plan, m.stage, m.plan = u.failed_in AS harmed FROM rollouts r
		JOIN members m ON m.plan = r.plan JOIN units u ON u.id = m.unit_id JOIN clusters c ON c.id = u.cluster_id
		WHERE `+where.String()+` ORDER BY harmed DESC`, where.Args...)
	return trials, db.Wrap(err, "read what rollouts have judged")
}

// Missed returns the rollouts that were to release a cluster and have not, if they go on or have left harm behind.
func Missed(tx *db.Tx, clusterID string) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `
		SELECT m.plan FROM members m JOIN rollouts r ON r.plan = m.plan
		WHERE m.unit_id = ? AND m.released_at IS NULL
			AND (r.ended_at IS NULL OR EXISTS (SELECT 1 FROM units WHERE failed_in = m.plan AND failed_in <> ''))`, clusterID)
	return ids, db.Wrap(err, "read the cluster's rollouts")
}
