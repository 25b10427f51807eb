package store

import "github.com/slipway-fleet/slipway/internal/inventory"

// Holdings returns every claim with its cluster.
func (t *Tx) Holdings() (holdings []inventory.Holding, err error) {
	err = t.list(&holdings, `SELECT kind, scope, name, exclusive, cluster, forgotten, NOT held AS reserved FROM claims ORDER BY cluster, scope, name`)
	return holdings, err
}

// Reserve sets a claim aside for a cluster's open part. It reports false if
// another cluster has it; the database's unique index decides that.
func (t *Tx) Reserve(cluster string, claim inventory.Claim) (bool, error) {
	own, err := t.changed(`UPDATE claims SET reserved = TRUE WHERE cluster = ? AND NOT forgotten AND kind = ? AND scope = ? AND name = ?`,
		cluster, claim.Kind, claim.Scope, claim.Name)
	if own || err != nil {
		return own, err
	}
	return t.changed(`
		INSERT INTO claims (kind, scope, name, cluster, exclusive, held, reserved) VALUES (?, ?, ?, ?, ?, FALSE, TRUE)
		ON CONFLICT DO NOTHING`, claim.Kind, claim.Scope, claim.Name, cluster, claim.Exclusive)
}

// CancelReservations frees what only the cluster's open part had.
func (t *Tx) CancelReservations(cluster string) error {
	return t.settleClaims(cluster, `held`)
}

// HoldReservations makes what the cluster's open part reserved all that the cluster holds.
func (t *Tx) HoldReservations(cluster string) error {
	return t.settleClaims(cluster, `reserved`)
}

// settleClaims keeps the cluster's claims that meet a condition, as held ones.
func (t *Tx) settleClaims(cluster, keep string) error {
	if err := t.exec(`DELETE FROM claims WHERE cluster = ? AND NOT forgotten AND NOT (`+keep+`)`, cluster); err != nil {
		return err
	}
	return t.exec(`UPDATE claims SET held = TRUE, reserved = FALSE WHERE cluster = ? AND NOT forgotten`, cluster)
}

// FreeClaims frees all that a cluster has.
func (t *Tx) FreeClaims(cluster string) error { return t.settleClaims(cluster, `FALSE`) }

// ForgetClaims frees all but the exclusive records of a cluster that is left running.
func (t *Tx) ForgetClaims(cluster string) error {
	if err := t.settleClaims(cluster, `held AND exclusive AND kind = '`+inventory.RecordClaim+`'`); err != nil {
		return err
	}
	return t.exec(`UPDATE claims SET forgotten = TRUE WHERE cluster = ?`, cluster)
}

// FreeForgotten frees a record that a forgotten cluster holds, and reports whether one did.
func (t *Tx) FreeForgotten(catalog, record string) (bool, error) {
	return t.changed(`DELETE FROM claims WHERE forgotten AND kind = ? AND scope = ? AND name = ?`, inventory.RecordClaim, catalog, record)
}
