package store

import (
	"cmp"
	"errors"
	"time"

	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Release is one numbered state of a cluster.
type Release struct {
	wire.Stamp
	Revision string
	Spec     *render.Spec
	Grants   []revision.Grant
}

// Cluster is a cluster with its newest release and its latest report.
type Cluster struct {
	ID string
	Release
	Paused bool
	Site   string
	// SeenAt is zero until an agent has called.
	SeenAt time.Time
	// OpenPlan is the plan that waits to change the cluster, if one does.
	OpenPlan, OpenPlanAuthor string
	AppliedRevision          string
	// Report comes without its objects, which ReportedObjects has.
	Report wire.Report
}

// Clusters returns all clusters, by name.
func (t *Tx) Clusters() ([]*Cluster, error) { return t.clusters(`TRUE`) }

// Cluster returns the cluster with a name.
func (t *Tx) Cluster(name string) (*Cluster, error) { return one(t.clusters(`c.name = ?`, name)) }

// ClusterByID returns the cluster with a UUID.
func (t *Tx) ClusterByID(id string) (*Cluster, error) { return one(t.clusters(`c.id = ?`, id)) }

func one[T any](rows []*T, err error) (*T, error) {
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return rows[0], nil
}

func (t *Tx) clusters(condition string, args ...any) ([]*Cluster, error) {
	var rows []struct {
		wire.Stamp
		ID, Revision, Site    string
		Paused                bool
		SeenAt                *int64 `db:"seen_at"`
		Open, Opener, Applied string
		Spec, Grants, Report  []byte
	}
	err := t.list(&rows, `
		SELECT c.id, c.paused, c.site, c.seen_at, r.epoch, r.number, r.plan, r.revision, r.sealed_spec AS spec, r.sealed_grants AS grants,
			COALESCE(p.plan, '') AS open, COALESCE(plans.author, '') AS opener, COALESCE(s.applied_revision, '') AS applied, s.sealed_report AS report
		FROM clusters c
		JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
		LEFT JOIN reports s ON s.cluster_id = c.id
		LEFT JOIN plan_parts p ON p.cluster = c.name AND p.state = 'open'
		LEFT JOIN plans ON plans.id = p.plan
		WHERE c.archived_at IS NULL AND `+condition+` ORDER BY c.name`, args...)
	clusters := make([]*Cluster, len(rows))
	for i, row := range rows {
		c := &Cluster{
			ID: row.ID, Release: Release{Stamp: row.Stamp, Revision: row.Revision},
			Paused: row.Paused, Site: row.Site, OpenPlan: row.Open, OpenPlanAuthor: row.Opener, AppliedRevision: row.Applied,
		}
		if row.SeenAt != nil {
			c.SeenAt = at(*row.SeenAt)
		}
		clusters[i], err = c, errors.Join(err,
			t.unseal("spec "+c.ID, row.Spec, &c.Spec),
			t.unseal("grants "+c.ID, row.Grants, &c.Grants),
			t.unseal("report "+c.ID, row.Report, &c.Report))
	}
	return clusters, err
}

// SaveRelease makes a release a cluster's newest, and creates the cluster with its first.
func (t *Tx) SaveRelease(r Release) error {
	id := r.Spec.UUID()
	err := t.exec(`INSERT INTO clusters (id, name, number) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET number = excluded.number`, id, r.Spec.Name, r.Number)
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

// SetPaused stops or resumes enforcement in a cluster.
func (t *Tx) SetPaused(clusterID string, paused bool) error {
	return t.exec(`UPDATE clusters SET paused = ? WHERE id = ?`, paused, clusterID)
}

// Seen notes that the cluster's agent has called, and from where.
func (t *Tx) Seen(clusterID, site string) error {
	return t.exec(`UPDATE clusters SET seen_at = ?, site = ? WHERE id = ?`, t.now(), site, clusterID)
}

// Unbind lets the cluster's next agent call from anywhere, and drops what the last one reported.
func (t *Tx) Unbind(clusterID string) error {
	return errors.Join(
		t.exec(`UPDATE clusters SET site = '', seen_at = NULL WHERE id = ?`, clusterID),
		t.exec(`DELETE FROM reports WHERE cluster_id = ?`, clusterID))
}

// ArchiveCluster ends a cluster. Its releases stay, and its name is free again.
func (t *Tx) ArchiveCluster(clusterID string) error {
	return t.exec(`UPDATE clusters SET archived_at = ? WHERE id = ?`, t.now(), clusterID)
}

// Archived reports whether a cluster was deleted.
func (t *Tx) Archived(clusterID string) (archived bool, err error) {
	err = t.get(&archived, `SELECT COUNT(*) > 0 FROM clusters WHERE id = ? AND archived_at IS NOT NULL`, clusterID)
	return archived, err
}

// SaveReport replaces a cluster's report.
func (t *Tx) SaveReport(clusterID, appliedRevision string, report wire.Report) error {
	objects := report.Objects
	report.Objects = nil
	return t.exec(`
		INSERT INTO reports VALUES (?, ?, ?, ?) ON CONFLICT (cluster_id) DO UPDATE
		SET applied_revision = excluded.applied_revision, sealed_report = excluded.sealed_report, sealed_objects = excluded.sealed_objects`,
		clusterID, appliedRevision, t.seal("report "+clusterID, report), t.seal("objects "+clusterID, objects))
}

// ReportedObjects returns the objects of a cluster's report.
func (t *Tx) ReportedObjects(clusterID string) (objects []wire.ObjectStatus, err error) {
	var column []byte
	if err := t.get(&column, `SELECT sealed_objects FROM reports WHERE cluster_id = ?`, clusterID); err != nil {
		return nil, err
	}
	err = t.unseal("objects "+clusterID, column, &objects)
	return objects, err
}
