package store

import v1 "github.com/slipway-fleet/slipway/api/v1"

// Excuse is the objects of a cluster that were not healthy before a rollout, and do not count in it.
type Excuse struct {
	Objects []v1.ObjectID `json:"objects,omitempty"`
	// Unready are those of them that had not failed. If they do, that counts.
	Unready []v1.ObjectID `json:"unready,omitempty"`
}

// SaveExcuse stores the excuse of a rollout's member.
func (t *Tx) SaveExcuse(id, clusterID string, e Excuse) error {
	return t.exec(`UPDATE members SET sealed_excused = ? WHERE plan = ? AND cluster_id = ?`, t.seal("excused "+id+" "+clusterID, e), id, clusterID)
}

// OpenExcuses returns those of a cluster, by the rollouts that have not ended.
func (t *Tx) OpenExcuses(clusterID string) (map[string]Excuse, error) {
	return t.excuses(clusterID, `EXISTS (SELECT 1 FROM rollouts r WHERE r.plan = m.plan AND r.ended_at IS NULL)`)
}

// Excuse returns that of a cluster in one rollout, which may be empty.
func (t *Tx) Excuse(id, clusterID string) (Excuse, error) {
	found, err := t.excuses(clusterID, `m.plan = ?`, id)
	return found[id], err
}

func (t *Tx) excuses(clusterID, condition string, args ...any) (map[string]Excuse, error) {
	var rows []struct {
		Plan   string
		Sealed []byte
	}
	query := `SELECT m.plan, m.sealed_excused AS sealed FROM members m WHERE m.cluster_id = ? AND m.sealed_excused IS NOT NULL AND `
	if err := t.list(&rows, query+condition, append([]any{clusterID}, args...)...); err != nil {
		return nil, err
	}
	excuses := map[string]Excuse{}
	for _, row := range rows {
		var excuse Excuse
		if err := t.unseal("excused "+row.Plan+" "+clusterID, row.Sealed, &excuse); err != nil {
			return nil, err
		}
		excuses[row.Plan] = excuse
	}
	return excuses, nil
}

// SetExcusedSigns is SetSigns for a member with an excuse. It reports whether they have changed.
func (t *Tx) SetExcusedSigns(id, clusterID string, ready, failing bool) (bool, error) {
	return t.changed(`
		UPDATE members SET ready = ?, since = CASE WHEN ready = ? AND since IS NOT NULL THEN since ELSE ? END,
			failing_since = CASE WHEN ? THEN COALESCE(failing_since, ?) END
		WHERE plan = ? AND cluster_id = ? AND (since IS NULL OR ready <> ? OR (failing_since IS NOT NULL) <> ?)`,
		ready, ready, t.now(), failing, t.now(), id, clusterID, ready, failing)
}
