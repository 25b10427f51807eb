package store

import (
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Release is one numbered state of a cluster.
type Release struct {
	v1.ReleaseID
	Revision string
	Spec     *render.Spec
	Grants   []v1.Grant
}

// PastRelease is a release with the story of its plan.
type PastRelease struct {
	Release
	At               time.Time
	Author, Approver string
	Intent           v1.Intent
}

// SaveRelease makes a release a cluster's newest, and creates the cluster with its first. Nothing is known of it yet.
func (t *Tx) SaveRelease(r Release) error {
	id := r.Spec.UUID()
	t.Notify("cluster", r.Spec.Name)
	err := t.exec(`
		INSERT INTO clusters (id, name, number, renew_at, indexed, workspace) VALUES (?, ?, ?, ?, TRUE, @workspace)
		ON CONFLICT (id) DO UPDATE SET number = excluded.number, renew_at = excluded.renew_at, `+unreported,
		id, r.Spec.Name, r.Number, renewAt(r.Spec))
	if err != nil {
		return err
	}
	return t.exec(`INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		id, r.Number, r.Epoch, r.Plan, r.Revision, r.Spec.Template.Name, r.Spec.Template.Version,
		t.seal("spec "+id, r.Spec), t.seal("grants "+id, r.Grants), t.now())
}

// HasReleased reports whether a plan is in a cluster's history.
func (t *Tx) HasReleased(clusterID, plan string) (found bool, err error) {
	err = t.get(&found, `SELECT COUNT(*) > 0 FROM releases WHERE cluster_id = ? AND plan = ?`, clusterID, plan)
	return found, err
}

// History returns a cluster's releases from a number on, the oldest first.
func (t *Tx) History(clusterID string, from int64) ([]PastRelease, error) {
	var rows []struct {
		v1.ReleaseID
		Revision, Author, Approver string
		Created                    moment
		Spec, Intent               []byte
	}
	err := t.list(&rows, `
		SELECT r.epoch, r.number, r.plan, r.revision, r.created_at AS created, r.sealed_spec AS spec, p.author, p.approver, p.sealed_intent AS intent
		FROM releases r JOIN plans p ON p.id = r.plan WHERE r.cluster_id = ? AND r.number >= ? ORDER BY r.number`, clusterID, from)
	history := make([]PastRelease, len(rows))
	for i, row := range rows {
		history[i] = PastRelease{Release: Release{ReleaseID: row.ReleaseID, Revision: row.Revision}, At: row.Created.Time, Author: row.Author, Approver: row.Approver}
		err = errors.Join(err, t.unseal("spec "+clusterID, row.Spec, &history[i].Spec), t.unseal("intent "+row.Plan, row.Intent, &history[i].Intent))
	}
	return history, err
}

// HistorySince returns a cluster's releases from that of a plan on, the oldest first.
func (t *Tx) HistorySince(clusterID, plan string) ([]PastRelease, error) {
	var number int64
	if err := t.get(&number, `SELECT COALESCE(MAX(number), 0) FROM releases WHERE cluster_id = ? AND plan = ?`, clusterID, plan); err != nil || number == 0 {
		return nil, err
	}
	return t.History(clusterID, number)
}

// LastNamed returns the UUID of the cluster with a name, or else of the one that was deleted last.
func (t *Tx) LastNamed(name string) (id string, err error) {
	err = t.get(&id, `SELECT id FROM clusters WHERE workspace = @workspace AND name = ? ORDER BY archived_at IS NULL DESC, archived_at DESC LIMIT 1`, name)
	return id, err
}
