package store

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
)

// Holdings returns every claim with its cluster.
func (t *Tx) Holdings() (holdings []inventory.Holding, err error) {
	err = t.list(&holdings, `SELECT kind, scope, name, exclusive, cluster, forgotten, NOT held AS reserved, leaving FROM claims WHERE workspace = @workspace ORDER BY cluster, scope, name`)
	return holdings, err
}

// Held returns the claims of a cluster's released spec.
func (t *Tx) Held(cluster string) (claims []inventory.Claim, err error) {
	err = t.list(&claims, `SELECT kind, scope, name, exclusive FROM claims WHERE workspace = @workspace AND cluster = ? AND held AND NOT forgotten AND NOT leaving ORDER BY scope, name`, cluster)
	return claims, err
}

// Reserve sets a claim aside for a cluster's open part. It reports false if
// another cluster has it; the database's unique index decides that.
func (t *Tx) Reserve(cluster string, claim inventory.Claim) (bool, error) {
	own, err := t.changed(`UPDATE claims SET reserved = TRUE WHERE workspace = @workspace AND cluster = ? AND NOT forgotten AND kind = ? AND scope = ? AND name = ?`,
		cluster, claim.Kind, claim.Scope, claim.Name)
	if own || err != nil {
		return own, err
	}
	if taken, err := t.oppositeTaken(cluster, claim); taken || err != nil {
		return false, err
	}
	return t.changed(`
		INSERT INTO claims (kind, scope, name, cluster, exclusive, held, reserved, workspace) VALUES (?, ?, ?, ?, ?, FALSE, TRUE, @workspace)
		ON CONFLICT DO NOTHING`, claim.Kind, claim.Scope, claim.Name, cluster, claim.Exclusive)
}

// oppositeTaken reports whether another cluster shares a value that is claimed as unique, or the other way round.
// No index can forbid that pair, but writes take turns.
func (t *Tx) oppositeTaken(cluster string, claim inventory.Claim) (taken bool, err error) {
	opposite, isValue := claim.Opposite()
	if !isValue {
		return false, nil
	}
	indexed := `NOT exclusive`
	if opposite.Exclusive {
		indexed = `exclusive`
	}
	err = t.get(&taken, `SELECT EXISTS (SELECT 1 FROM claims WHERE workspace = @workspace AND kind = ? AND scope = ? AND name = ? AND cluster <> ? AND `+indexed+`)`,
		opposite.Kind, opposite.Scope, opposite.Name, cluster)
	return taken, err
}

// CancelReservations frees what only the cluster's open part had.
func (t *Tx) CancelReservations(cluster string) error {
	return t.settleClaims(cluster, `held`)
}

// HoldReservations makes what the cluster's open part reserved the claims of its
// spec. What else it had to itself is leaving, since it may well be using that still.
func (t *Tx) HoldReservations(cluster string) error {
	if err := t.exec(`UPDATE claims SET leaving = NOT reserved WHERE workspace = @workspace AND cluster = ? AND NOT forgotten`, cluster); err != nil {
		return err
	}
	return t.settleClaims(cluster, `reserved OR exclusive`)
}

// FreeLeaving frees the claims that a cluster has let go of: its machines are settled; it is ready without
// them, or has never had an agent; and the rollout that took them away has ended.
func (t *Tx) FreeLeaving(cluster string) error {
	return t.exec(`
		DELETE FROM claims WHERE workspace = @workspace AND cluster = ? AND leaving AND NOT reserved AND NOT forgotten AND EXISTS (
			SELECT 1 FROM clusters c JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
			WHERE c.name = claims.cluster AND c.workspace = claims.workspace AND c.archived_at IS NULL AND c.infrastructure IN (?, ?, ?, ?) AND (c.seen_at IS NULL
				OR c.ready AND NOT EXISTS (SELECT 1 FROM rollouts WHERE plan = r.plan AND ended_at IS NULL)))`,
		cluster, v1.InfrastructureAttached, v1.InfrastructureReady, v1.InfrastructurePendingChanges, v1.InfrastructureUnknown)
}

// settleClaims keeps the cluster's claims that meet a condition, as held ones.
func (t *Tx) settleClaims(cluster, keep string) error {
	if err := t.exec(`DELETE FROM claims WHERE workspace = @workspace AND cluster = ? AND NOT forgotten AND NOT (`+keep+`)`, cluster); err != nil {
		return err
	}
	return t.exec(`UPDATE claims SET held = TRUE, reserved = FALSE WHERE workspace = @workspace AND cluster = ? AND NOT forgotten`, cluster)
}

// FreeClaims frees all that a cluster has.
func (t *Tx) FreeClaims(cluster string) error { return t.settleClaims(cluster, `FALSE`) }

// ForgetClaims frees all but the exclusive records of a cluster that is left running.
func (t *Tx) ForgetClaims(cluster string) error {
	if err := t.settleClaims(cluster, `held AND exclusive AND kind = '`+inventory.RecordClaim+`'`); err != nil {
		return err
	}
	return t.exec(`UPDATE claims SET forgotten = TRUE WHERE workspace = @workspace AND cluster = ?`, cluster)
}

// FreeUnused frees a record that is held by a forgotten cluster, or has left its cluster's spec, and reports whether it was.
func (t *Tx) FreeUnused(catalog, record string) (bool, error) {
	return t.changed(`DELETE FROM claims WHERE workspace = @workspace AND (forgotten OR leaving AND NOT reserved) AND kind = ? AND scope = ? AND name = ?`, inventory.RecordClaim, catalog, record)
}
