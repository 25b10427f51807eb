package store

import (
	"cmp"
	"errors"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// Cluster is a cluster with its newest release and its latest report.
type Cluster struct {
	ID string
	Release
	rollout.ObservedStatus
	Site string
	// Held tells that it waits for an admin after a restore, and Deleted that it is archived.
	Held, Deleted bool
	LostReleases  LostReleases
	// OpenPlan is the plan that waits to change the cluster, if one does.
	OpenPlan, OpenPlanAuthor string
	AppliedRevision          string
	// Report comes without its objects, which ReportedObjects has.
	Report         v1.Report
	Infrastructure v1.InfrastructureState
	Machines       MachineStatus
}

// HeldClusters returns those that wait for an admin after a restore.
func (t *Tx) HeldClusters() ([]*Cluster, error) { return t.clusters(`c.held`) }

// ClusterIDs returns each cluster's UUID, by name.
func (t *Tx) ClusterIDs() (map[string]string, error) {
	var rows []struct{ ID, Name string }
	err := t.list(&rows, `SELECT id, name FROM clusters WHERE workspace = @workspace AND archived_at IS NULL`)
	ids := make(map[string]string, len(rows))
	for _, row := range rows {
		ids[row.Name] = row.ID
	}
	return ids, err
}

// ClustersEver returns the deleted clusters too, or only the one with a UUID, if that is given.
func (t *Tx) ClustersEver(id string) ([]*Cluster, error) {
	var where conditions
	where.add(true, `c.workspace = @workspace`)
	where.add(id != "", `c.id = ?`, id)
	return t.anyClusters(where.String(), where.args...)
}

func (t *Tx) clustersAt(places []Place) (found []*Cluster, err error) {
	for some := range slices.Chunk(places, mostInList) {
		names := make([]any, len(some))
		for i, place := range some {
			names[i] = place.Name
		}
		clusters, err := t.clusters(`c.name IN `+placeholders(1, len(names)), names...)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(clusters, func(a, b *Cluster) int {
			return slices.Index(names, any(a.Spec.Name)) - slices.Index(names, any(b.Spec.Name))
		})
		found = append(found, clusters...)
	}
	return found, nil
}

// Cluster returns the cluster with a name.
func (t *Tx) Cluster(name string) (*Cluster, error) { return one(t.clusters(`c.name = ?`, name)) }

// Clusters returns all of the workspace.
func (t *Tx) Clusters() ([]*Cluster, error) { return t.clusters(`TRUE`) }

// ClustersOf returns the clusters that run any version of a template.
func (t *Tx) ClustersOf(template string) ([]*Cluster, error) {
	return t.clusters(`r.template = ?`, template)
}

// ClustersOn returns the clusters that run one version.
func (t *Tx) ClustersOn(ref v1.TemplateRef) ([]*Cluster, error) {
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
	return t.anyClusters(`c.workspace = @workspace AND c.archived_at IS NULL AND `+condition, args...)
}

func (t *Tx) anyClusters(condition string, args ...any) ([]*Cluster, error) {
	var rows []struct {
		v1.ReleaseID
		ID, Revision, Site             string
		Paused, Ready, Held, Deleted   bool
		Seen, Since, Failing           moment
		Open, Opener, Applied          string
		Spec, Grants, Report, Machines []byte
		Infrastructure                 v1.InfrastructureState
		Lost                           LostReleases
	}
	err := t.list(&rows, `
		SELECT c.id, c.site, c.held, c.archived_at IS NOT NULL AS deleted, c.paused, c.ready, c.seen_at AS seen, c.since, c.failing_since AS failing,
			r.epoch, r.number, r.plan, r.revision, r.sealed_spec AS spec, r.sealed_grants AS grants,
			COALESCE(p.plan, '') AS open, COALESCE(plans.author, '') AS opener, COALESCE(s.applied_revision, '') AS applied, s.sealed_report AS report,
			c.infrastructure, m.sealed_status AS machines, c.lost_releases AS lost
		FROM clusters c
		JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
		LEFT JOIN reports s ON s.cluster_id = c.id
		LEFT JOIN machines m ON m.cluster_id = c.id
		LEFT JOIN plan_parts p ON p.cluster = c.name AND p.workspace = c.workspace AND p.state = 'open'
		LEFT JOIN plans ON plans.id = p.plan
		WHERE `+condition+` ORDER BY c.name`, args...)
	clusters := make([]*Cluster, len(rows))
	for i, row := range rows {
		c := &Cluster{
			ID: row.ID, Release: Release{ReleaseID: row.ReleaseID, Revision: row.Revision},
			ObservedStatus: rollout.ObservedStatus{Paused: row.Paused, SeenAt: row.Seen.Time, Ready: row.Ready, Since: row.Since.Time, FailingSince: row.Failing.Time},
			Site:           row.Site, Held: row.Held, Deleted: row.Deleted, OpenPlan: row.Open, OpenPlanAuthor: row.Opener, AppliedRevision: row.Applied, Infrastructure: row.Infrastructure,
			LostReleases: row.Lost,
		}
		clusters[i], err = c, errors.Join(err,
			t.unseal("spec "+c.ID, row.Spec, &c.Spec),
			t.unseal("grants "+c.ID, row.Grants, &c.Grants),
			t.unseal("machine status "+c.ID, row.Machines, &c.Machines),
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

// Unhold lets a cluster's agent have releases again.
func (t *Tx) Unhold(clusterID string) error {
	return t.exec(`UPDATE clusters SET held = FALSE WHERE id = ?`, clusterID)
}

// SetLabels replaces the labels that a cluster is found by.
func (t *Tx) SetLabels(clusterID string, labels map[string]string) error {
	err := t.exec(`DELETE FROM labels WHERE cluster_id = ?`, clusterID)
	for name, value := range labels {
		err = errors.Join(err, t.exec(`INSERT INTO labels VALUES (?, ?, ?)`, clusterID, name, value))
	}
	return err
}

// indexClusters fills in what lists are filtered by, for the clusters of a database from before that was kept.
func (t *Tx) indexClusters() error {
	clusters, err := t.anyClusters(`NOT c.indexed`)
	for i := 0; i < len(clusters) && err == nil; i++ {
		c, report := clusters[i], v1.Report{Sync: v1.SyncPending, Health: v1.HealthUnknown}
		if c.Report.Release == c.ReleaseID {
			report = c.Report
		}
		err = errors.Join(t.SetLabels(c.ID, c.Spec.Labels), t.exec(`UPDATE clusters SET indexed = TRUE, sync = ?, health = ? WHERE id = ?`, report.Sync, report.Health, c.ID))
	}
	return err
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
