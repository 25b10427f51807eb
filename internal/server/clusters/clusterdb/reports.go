package clusterdb

import (
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// StoredReport is the latest report of a cluster's agent. It is empty if there has been none.
type StoredReport struct {
	// Report comes without its objects and its APIs, which ReportedObjects and ReportedAPIs have.
	Report v1.Report
	// ReportDigest names the report as the agent sent it, and is empty if the server has changed it since.
	ReportDigest    string
	AppliedRevision string
	// APIsDigest names the list that ReportedAPIs has, and is empty if there is none.
	APIsDigest string
}

const reportColumns = `COALESCE(s.applied_revision, '') AS applied_revision, COALESCE(s.digest, '') AS digest, s.sealed_report,
	COALESCE(s.apis_digest, '') AS apis_digest`

// scannedReport receives reportColumns.
type scannedReport struct {
	Digest  string
	Applied string    `db:"applied_revision"`
	Sealed  db.Sealed `db:"sealed_report"`
	APIs    string    `db:"apis_digest"`
}

func (s *scannedReport) report(tx *db.Tx, id string) (StoredReport, error) {
	stored := StoredReport{ReportDigest: s.Digest, AppliedRevision: s.Applied, APIsDigest: s.APIs}
	err := tx.Unseal("report "+id, s.Sealed, &stored.Report)
	return stored, err
}

// Reports returns those of some clusters, by their IDs.
func Reports(tx *db.Tx, ids []string) (map[string]StoredReport, error) {
	var found []struct {
		ID string
		scannedReport
	}
	if err := tx.Select(&found, `SELECT s.unit_id AS id, `+reportColumns+` FROM reports s WHERE s.unit_id IN (@list)`, ids); err != nil {
		return nil, fmt.Errorf("read reports: %w", err)
	}
	reports := make(map[string]StoredReport, len(found))
	for _, row := range found {
		report, err := row.report(tx, row.ID)
		if err != nil {
			return nil, err
		}
		reports[row.ID] = report
	}
	return reports, nil
}

// ReportedObjects returns the objects of a cluster's report, or none if it has no report.
func ReportedObjects(tx *db.Tx, c *Row) ([]v1.ObjectStatus, error) {
	var sealed db.Sealed
	err := tx.Get(&sealed, `SELECT sealed_objects FROM reports WHERE unit_id = ?`, c.ID)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return nil, fmt.Errorf("read the report of cluster %s: %w", c.Name, err)
	}
	var objects []v1.ObjectStatus
	err = tx.Unseal("objects "+c.ID, sealed, &objects)
	return objects, err
}

// ReportedAPIs returns what a cluster serves now, and the digest of that. Both are empty if its agent has not told.
func ReportedAPIs(tx *db.Tx, c *Row) (apis []string, digest string, _ error) {
	var row struct {
		Digest string
		APIs   db.Sealed
	}
	err := tx.Get(&row, `SELECT apis_digest AS digest, sealed_apis AS apis FROM reports WHERE unit_id = ?`, c.ID)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return nil, "", fmt.Errorf("read the APIs of cluster %s: %w", c.Name, err)
	}
	err = tx.Unseal("apis "+c.ID, row.APIs, &apis)
	return apis, row.Digest, err
}

// SealObjects does the slow part of storing a report. It takes the JSON of its objects.
func SealObjects(codec *db.Codec, id string, objects []byte) db.Sealed {
	return codec.SealJSON("objects "+id, objects)
}

// NewReport is one that is about to be stored.
type NewReport struct {
	Cluster *Row
	StoredReport
	Objects db.Sealed
	// APIs is nil unless they have changed.
	APIs []string
}

// SaveReports replaces the reports of some clusters.
func SaveReports(tx *db.Tx, reports ...NewReport) error {
	var rows, enforced, apis [][]any
	for _, r := range reports {
		id := r.Cluster.ID
		tx.Notify("cluster", r.Cluster.ClusterName())
		r.Report.Objects, r.Report.APIVersions = nil, nil
		if r.APIs != nil {
			apis = append(apis, []any{r.APIsDigest, tx.Seal("apis "+id, r.APIs), id})
		}
		rows = append(rows, []any{id, r.AppliedRevision, r.ReportDigest, tx.Seal("report "+id, r.Report), r.Objects})
		if number := r.Cluster.ReleaseID.Number; max(r.Report.Enforces, number) != max(r.Cluster.Enforces, number) {
			enforced = append(enforced, []any{r.Report.Enforces, id})
		}
	}
	err := tx.ExecEach(`
		INSERT INTO reports (unit_id, applied_revision, digest, sealed_report, sealed_objects) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (unit_id) DO UPDATE SET applied_revision = excluded.applied_revision,
			digest = excluded.digest, sealed_report = excluded.sealed_report, sealed_objects = excluded.sealed_objects`, rows)
	if err != nil {
		return fmt.Errorf("store reports: %w", err)
	}
	if err := tx.ExecEach(`UPDATE reports SET apis_digest = ?, sealed_apis = ? WHERE unit_id = ?`, apis); err != nil {
		return fmt.Errorf("store the APIs that clusters serve: %w", err)
	}
	return db.Wrap(tx.ExecEach(`UPDATE units SET enforces = ? WHERE id = ?`, enforced), "note the releases that agents enforce")
}

// Health is what a report says of a cluster's newest release.
type Health struct {
	UnitID         string
	Sync           v1.SyncState
	Health         v1.Health
	Ready, Failing bool
}

// SaveHealth stores that for some clusters, with since when it has been so.
func SaveHealth(tx *db.Tx, all ...Health) error {
	rows := make([][]any, len(all))
	for i, h := range all {
		rows[i] = []any{h.Sync, h.Health, h.Ready, h.Failing, h.UnitID}
	}
	err := tx.ExecEach(`
		UPDATE units SET sync = $1, health = $2, ready = $3, taken_at = COALESCE(taken_at, @now),
			since = CASE WHEN ready = $3 AND since IS NOT NULL THEN since ELSE @now END,
			failing_since = CASE WHEN $4 THEN COALESCE(failing_since, @now) END,
			failed_in = CASE WHEN $3 THEN '' ELSE failed_in END
		WHERE id = $5`, rows)
	return db.Wrap(err, "store the clusters' health")
}

// SetFailedIn notes the rollout in which some clusters have failed, unless they are ready by now.
func SetFailedIn(tx *db.Tx, rollout string, ids ...string) error {
	return db.Wrap(tx.Exec(`UPDATE units SET failed_in = ? WHERE id IN (@list) AND NOT ready`, rollout, ids), "note the clusters that have failed")
}

// ClearFailedIn forgets that.
func ClearFailedIn(tx *db.Tx, ids []string) error {
	return db.Wrap(tx.Exec(`UPDATE units SET failed_in = '' WHERE id IN (@list)`, ids), "excuse the clusters that have failed")
}
