package store

import (
	"time"

	"github.com/slipway-fleet/slipway/internal/render"
)

// DueRenewals returns clusters of all workspaces whose certificates are to be looked at, the most urgent first.
func (t *Tx) DueRenewals(most int) (due []Placed, err error) {
	err = t.list(&due, `
		SELECT id, workspace FROM clusters WHERE renew_at IS NOT NULL AND archived_at IS NULL AND renew_at <= ? AND renew_after <= ? AND NOT held
		ORDER BY renew_at LIMIT ?`, t.now(), t.now(), most)
	return due, err
}

// PostponeRenewal keeps a cluster out of DueRenewals until a time, whatever is released meanwhile.
func (t *Tx) PostponeRenewal(clusterID string, until time.Time) error {
	return t.exec(`UPDATE clusters SET renew_after = ? WHERE id = ?`, until.UnixMilli(), clusterID)
}

// ScheduleRenewal notes when the first certificate of a cluster's spec is due.
func (t *Tx) ScheduleRenewal(spec *render.Spec) error {
	return t.exec(`UPDATE clusters SET renew_at = ? WHERE id = ?`, renewAt(spec), spec.UUID())
}

func renewAt(spec *render.Spec) any {
	if spec.LacksUsage() {
		return 0
	}
	if first := spec.NextRenewal(); !first.IsZero() {
		return first.UnixMilli()
	}
	return nil
}

// SaveUsage completes the spec of a release that was stored without its usage.
func (t *Tx) SaveUsage(r Release, usage *render.Usage) error {
	id, spec := r.Spec.UUID(), *r.Spec
	spec.Usage = usage
	return t.exec(`UPDATE releases SET sealed_spec = ? WHERE cluster_id = ? AND number = ? AND plan = ?`, t.seal("spec "+id, &spec), id, r.Number, r.Plan)
}
