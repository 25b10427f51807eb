package store

import (
	"cmp"
	"errors"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Cluster is a cluster with its newest release and its latest report.
type Cluster struct {
	ID string
	Release
	rollout.Signs
	Site string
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

// ClustersOf returns the clusters that run any version of a template.
func (t *Tx) ClustersOf(template string) ([]*Cluster, error) {
	return t.clusters(`r.template = ?`, template)
}

// ClustersOn returns the clusters that run one version.
func (t *Tx) ClustersOn(ref document.TemplateRef) ([]*Cluster, error) {
	return t.clusters(`r.template = ? AND r.template_version = ?`, ref.Name, ref.Version)
}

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
		Paused, Ready         bool
		Seen, Since, Failing  moment
		Open, Opener, Applied string
		Spec, Grants, Report  []byte
	}
	err := t.list(&rows, `
		SELECT c.id, c.site, c.paused, c.ready, c.seen_at AS seen, c.since, c.failing_since AS failing,
			r.epoch, r.number, r.plan, r.revision, r.sealed_spec AS spec, r.sealed_grants AS grants,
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
			Signs: rollout.Signs{Paused: row.Paused, SeenAt: row.Seen.Time, Ready: row.Ready, Since: row.Since.Time, FailingSince: row.Failing.Time},
			Site:  row.Site, OpenPlan: row.Open, OpenPlanAuthor: row.Opener, AppliedRevision: row.Applied,
		}
		clusters[i], err = c, errors.Join(err,
			t.unseal("spec "+c.ID, row.Spec, &c.Spec),
			t.unseal("grants "+c.ID, row.Grants, &c.Grants),
			t.unseal("report "+c.ID, row.Report, &c.Report))
	}
	return clusters, err
}

// SetPaused stops or resumes enforcement in a cluster. The time that it has to become ready starts again.
func (t *Tx) SetPaused(clusterID string, paused bool) error {
	return t.exec(`UPDATE clusters SET paused = ?, taken_at = NULL, since = CASE WHEN ready THEN since END WHERE id = ? AND paused <> ?`, paused, clusterID, paused)
}

// SetPausedWithin is the same for a pause that was set in the cluster itself.
func (t *Tx) SetPausedWithin(clusterID string, paused bool) error {
	return t.exec(`UPDATE clusters SET paused_within = ?, taken_at = NULL, since = CASE WHEN ready THEN since END WHERE id = ? AND paused_within <> ?`, paused, clusterID, paused)
}

// Seen notes that the cluster's agent has called, and from where.
func (t *Tx) Seen(clusterID, site string) error {
	return t.exec(`UPDATE clusters SET seen_at = ?, taken_at = COALESCE(taken_at, ?), since = COALESCE(since, ?), site = ? WHERE id = ?`, t.now(), t.now(), t.now(), site, clusterID)
}

// SetSigns notes what a report says of the newest release, and since when it has been so.
func (t *Tx) SetSigns(clusterID string, ready, failing bool) error {
	return t.exec(`
		UPDATE clusters SET ready = ?, since = CASE WHEN ready = ? AND since IS NOT NULL THEN since ELSE ? END,
			failing_since = CASE WHEN ? THEN COALESCE(failing_since, ?) END
		WHERE id = ?`, ready, ready, t.now(), failing, t.now(), clusterID)
}

// Unbind lets the cluster's next agent call from anywhere, and drops what the last one reported.
func (t *Tx) Unbind(clusterID string) error {
	return errors.Join(
		t.exec(`UPDATE clusters SET site = '', seen_at = NULL, paused_within = FALSE, ready = FALSE, taken_at = NULL, since = NULL, failing_since = NULL WHERE id = ?`, clusterID),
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
