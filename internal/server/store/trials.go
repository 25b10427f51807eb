package store

import v1 "github.com/slipway-fleet/slipway/api/v1"

// Trial is a cluster's part in a rollout that has judged the revision which it has now, or from which it has not recovered.
type Trial struct {
	Cluster, Plan string
	Stage         v1.RolloutStage
	Harmed        bool
}

// Trials returns them for one cluster or, with no ID, for all. Those that have done harm come first.
func (t *Tx) Trials(clusterID string) (trials []Trial, err error) {
	var where conditions
	where.add(true, `c.workspace = @workspace AND c.archived_at IS NULL`)
	where.add(true, `(m.revision = r.revision AND m.released_at >= r.created_at OR m.plan = c.failed_in)`)
	where.add(clusterID != "", `c.id = ?`, clusterID)
	err = t.list(&trials, `
		SELECT c.name AS cluster, m.plan, m.stage, m.plan = c.failed_in AS harmed FROM clusters c
		JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
		JOIN members m ON m.cluster_id = c.id
		WHERE `+where.String()+` ORDER BY harmed DESC`, where.args...)
	return trials, err
}

// SetFailedIn notes the rollout in which a cluster has failed, unless it is ready by now. An empty ID clears that.
func (t *Tx) SetFailedIn(clusterID, id string) error {
	return t.exec(`UPDATE clusters SET failed_in = ? WHERE id = ? AND NOT ready`, id, clusterID)
}

// Missed returns the rollouts that were to release a cluster and have not, if they go on or have left harm behind.
func (t *Tx) Missed(clusterID string) (ids []string, err error) {
	err = t.list(&ids, `
		SELECT m.plan FROM members m JOIN rollouts r ON r.plan = m.plan
		WHERE m.cluster_id = ? AND m.released_at IS NULL AND (r.ended_at IS NULL OR EXISTS (SELECT 1 FROM clusters WHERE failed_in = m.plan AND failed_in <> ''))`,
		clusterID)
	return ids, err
}
