package store

import (
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// AskDryRun asks a cluster's agent to try a revision. IDs must grow with time.
func (t *Tx) AskDryRun(id, clusterID, revision string, life time.Duration) error {
	return t.exec(`INSERT INTO dry_runs (id, cluster_id, revision, expires_at) VALUES (?, ?, ?, ?)`, id, clusterID, revision, t.Now.Add(life).UnixMilli())
}

// DryRunRevision returns the revision that a cluster is asked to try.
func (t *Tx) DryRunRevision(id, clusterID string) (revision string, err error) {
	err = t.get(&revision, `SELECT revision FROM dry_runs WHERE id = ? AND cluster_id = ? AND expires_at > ?`, id, clusterID, t.now())
	return revision, err
}

// AnswerDryRun stores a result, if the question is still open.
func (t *Tx) AnswerDryRun(id, clusterID string, result v1.DryRunResult) error {
	return t.exec(`UPDATE dry_runs SET sealed_result = ? WHERE id = ? AND cluster_id = ?`, t.seal("dry run "+id+" "+clusterID, result), id, clusterID)
}

// UnansweredDryRuns counts the clusters that have yet to answer.
func (t *Tx) UnansweredDryRuns(id string) (clusters int, err error) {
	err = t.get(&clusters, `SELECT COUNT(*) FROM dry_runs WHERE id = ? AND sealed_result IS NULL`, id)
	return clusters, err
}

// TakeDryRuns returns the answers by cluster ID, and ends the question. It also ends any whose asker has died.
func (t *Tx) TakeDryRuns(id string) (map[string]v1.DryRunResult, error) {
	var rows []struct {
		Cluster string
		Result  []byte
	}
	err := t.list(&rows, `SELECT cluster_id AS cluster, sealed_result AS result FROM dry_runs WHERE id = ? AND sealed_result IS NOT NULL`, id)
	results := make(map[string]v1.DryRunResult, len(rows))
	for _, row := range rows {
		var result v1.DryRunResult
		err = errors.Join(err, t.unseal("dry run "+id+" "+row.Cluster, row.Result, &result))
		results[row.Cluster] = result
	}
	return results, errors.Join(err, t.exec(`DELETE FROM dry_runs WHERE id = ? OR expires_at < ?`, id, t.Now.Add(-time.Hour).UnixMilli()))
}
