package clusterdb

import (
	"time"

	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// RenewAt returns when the first certificate of a spec is due, as it is stored: nil if it has none, and 0 if that is not known.
func RenewAt(spec *render.Spec) *int64 {
	if spec.LacksUsage() {
		return new(int64(0))
	}
	if first := spec.NextRenewal(); !first.IsZero() {
		return new(first.UnixMilli())
	}
	return nil
}

// DueRenewals returns units of all workspaces whose certificates are to be looked at, the most urgent first.
func DueRenewals(tx *db.Tx, limit int) ([]Placed, error) {
	var due []Placed
	err := tx.Select(&due, `
		SELECT u.id, c.workspace FROM units u JOIN clusters c ON c.id = u.cluster_id
		WHERE u.renew_at IS NOT NULL AND u.renew_at <= @now AND u.renew_after <= @now AND c.archived_at IS NULL AND NOT c.held
		ORDER BY u.renew_at LIMIT ?`, limit)
	return due, db.Wrap(err, "find the certificates that are due")
}

// PostponeRenewal keeps a cluster out of DueRenewals until a time, whatever is released meanwhile.
func PostponeRenewal(tx *db.Tx, id string, until time.Time) error {
	return db.Wrap(tx.Exec(`UPDATE units SET renew_after = ? WHERE id = ?`, until.UnixMilli(), id), "postpone the renewal")
}

// ScheduleRenewal notes when the first certificate of a cluster is due.
func ScheduleRenewal(tx *db.Tx, c *Cluster) error {
	return db.Wrap(tx.Exec(`UPDATE units SET renew_at = ? WHERE id = ?`, RenewAt(c.Spec), c.ID), "schedule the renewal")
}

// SaveUsage completes the spec of a release that was stored without its usage.
func SaveUsage(tx *db.Tx, c *Cluster, usage *render.Usage) error {
	spec := *c.Spec
	spec.Usage = usage
	err := tx.Exec(`UPDATE releases SET sealed_spec = ? WHERE unit_id = ? AND number = ? AND plan = ?`,
		tx.Seal(SpecPlace(c.ID), &spec), c.ID, c.ReleaseID.Number, c.ReleaseID.Plan)
	return db.Wrap(err, "store which values cluster %s uses", c.Name)
}
