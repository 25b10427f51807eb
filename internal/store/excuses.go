package store

import (
	"github.com/slipway-fleet/slipway/internal/revision"
)

// Excuse is the objects of a cluster that were failing before a rollout, and do not count in it.
type Excuse struct {
	Rollout string
	Objects []revision.ID
}

// SaveExcuse stores the excuse of a rollout's member.
func (t *Tx) SaveExcuse(clusterID string, e Excuse) error {
	return t.exec(`UPDATE members SET sealed_excused = ? WHERE plan = ? AND cluster_id = ?`,
		t.seal("excused "+e.Rollout+" "+clusterID, e.Objects), e.Rollout, clusterID)
}

// OpenExcuses returns those of a cluster in the rollouts that have not ended.
func (t *Tx) OpenExcuses(clusterID string) ([]Excuse, error) {
	return t.excuses(clusterID, `EXISTS (SELECT 1 FROM rollouts r WHERE r.plan = m.plan AND r.ended_at IS NULL)`)
}

// Excused returns the objects of a cluster that a rollout has excused, which may be none.
func (t *Tx) Excused(id, clusterID string) ([]revision.ID, error) {
	found, err := t.excuses(clusterID, `m.plan = ?`, id)
	if len(found) == 0 {
		return nil, err
	}
	return found[0].Objects, nil
}

func (t *Tx) excuses(clusterID, condition string, args ...any) ([]Excuse, error) {
	var rows []struct {
		Plan    string
		Objects []byte
	}
	query := `SELECT m.plan, m.sealed_excused AS objects FROM members m WHERE m.cluster_id = ? AND m.sealed_excused IS NOT NULL AND `
	if err := t.list(&rows, query+condition, append([]any{clusterID}, args...)...); err != nil {
		return nil, err
	}
	excuses := make([]Excuse, len(rows))
	for i, row := range rows {
		excuses[i].Rollout = row.Plan
		if err := t.unseal("excused "+row.Plan+" "+clusterID, row.Objects, &excuses[i].Objects); err != nil {
			return nil, err
		}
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
