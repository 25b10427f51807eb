package store

import (
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// Pulse is as much of a cluster as an agent's call needs, none of which is sealed.
type Pulse struct {
	ID, Name, Site, Revision string
	v1.ReleaseID
	rollout.ObservedStatus
	Held bool
	Lost LostReleases
	// Sync is that of the last report about the newest release.
	Sync v1.SyncState
	// DryRun is the first unanswered one after the last that the agent knows.
	DryRun string
}

// Pulse returns the cluster of an agent's token, unless that has been revoked.
func (t *Tx) Pulse(token, lastDryRun string) (*Pulse, error) {
	var row struct {
		Pulse
		Seen, Began moment
	}
	err := t.get(&row, `
		SELECT c.id, c.name, c.site, c.paused, c.held, c.sync, c.ready, c.seen_at AS seen, c.since AS began, r.epoch, r.number, r.plan, r.revision,
			c.lost_releases AS lost,
			(SELECT COALESCE(MIN(d.id), '') FROM dry_runs d WHERE d.cluster_id = c.id AND d.id > ? AND d.sealed_result IS NULL AND d.expires_at > ?) AS dryrun
		FROM tokens k JOIN clusters c ON c.id = k.cluster_id JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
		WHERE k.hash = ? AND k.revoked_at IS NULL`, lastDryRun, t.now(), token)
	row.SeenAt, row.Since = row.Seen.Time, row.Began.Time
	return &row.Pulse, err
}

// Seen notes that the cluster's agent has called, and from where.
func (t *Tx) Seen(clusterID, site string) error {
	return t.exec(`UPDATE clusters SET seen_at = ?, taken_at = COALESCE(taken_at, ?), since = COALESCE(since, ?), site = ? WHERE id = ?`, t.now(), t.now(), t.now(), site, clusterID)
}

// SeenAll is Seen for agents that had a release of one number, and called at a time or just after. It passes over those that have a newer one by now.
func (t *Tx) SeenAll(clusterIDs []string, number int64, at time.Time) (err error) {
	for some := range slices.Chunk(clusterIDs, mostInList) {
		err = errors.Join(err, t.execIn(`
			UPDATE clusters SET seen_at = ?, taken_at = COALESCE(taken_at, ?), since = COALESCE(since, ?) WHERE id IN (?) AND number = ? AND seen_at <= ?`,
			at.UnixMilli(), at.UnixMilli(), at.UnixMilli(), some, number, at.UnixMilli()))
	}
	return err
}

// BindSite has the cluster's agent call from one Kubernetes cluster only.
func (t *Tx) BindSite(clusterID, site string) error {
	return t.exec(`UPDATE clusters SET site = ? WHERE id = ?`, site, clusterID)
}

// Detach lets the cluster's next agent call from anywhere, and drops what the last one reported.
func (t *Tx) Detach(clusterID string) error {
	return errors.Join(
		t.exec(`UPDATE clusters SET site = '', seen_at = NULL, paused_within = FALSE, `+unreported+` WHERE id = ?`, clusterID),
		t.exec(`DELETE FROM reports WHERE cluster_id = ?`, clusterID))
}

// unreported sets a cluster's columns to what they are before any report about its newest release.
const unreported = `ready = FALSE, taken_at = NULL, since = NULL, failing_since = NULL, sync = 'Pending', health = 'Unknown'`

// SetSigns notes what a report says of the newest release, and since when it has been so.
func (t *Tx) SetSigns(clusterID string, report v1.Report, ready, failing bool) error {
	return t.exec(`
		UPDATE clusters SET sync = ?, health = ?, ready = ?, since = CASE WHEN ready = ? AND since IS NOT NULL THEN since ELSE ? END,
			failing_since = CASE WHEN ? THEN COALESCE(failing_since, ?) END, failed_in = CASE WHEN ? THEN '' ELSE failed_in END
		WHERE id = ?`, report.Sync, report.Health, ready, ready, t.now(), failing, t.now(), ready, clusterID)
}

// SaveReport replaces a cluster's report.
func (t *Tx) SaveReport(clusterID, appliedRevision string, report v1.Report) error {
	objects := report.Objects
	report.Objects = nil
	return t.exec(`
		INSERT INTO reports VALUES (?, ?, ?, ?) ON CONFLICT (cluster_id) DO UPDATE
		SET applied_revision = excluded.applied_revision, sealed_report = excluded.sealed_report, sealed_objects = excluded.sealed_objects`,
		clusterID, appliedRevision, t.seal("report "+clusterID, report), t.seal("objects "+clusterID, objects))
}

// ReportedObjects returns the objects of a cluster's report.
func (t *Tx) ReportedObjects(clusterID string) (objects []v1.ObjectStatus, err error) {
	var column []byte
	if err := t.get(&column, `SELECT sealed_objects FROM reports WHERE cluster_id = ?`, clusterID); err != nil {
		return nil, err
	}
	err = t.unseal("objects "+clusterID, column, &objects)
	return objects, err
}
