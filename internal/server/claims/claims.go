// Package claims stores which unit has which record or unique value.
//
// A claim is reserved by a unit's open plan, and held by its released spec. One that has left the spec is leaving until
// the unit has stopped using it. A unique index guarantees that no exclusive claim is given out twice.
// Only the units of one cluster may have the same.
package claims

import (
	"fmt"

	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

const columns = `kind, scope, name, exclusive, unit, forgotten, NOT held AS reserved, leaving`

func holdings(tx *db.Tx, condition string, args ...any) ([]inventory.Holding, error) {
	var found []inventory.Holding
	err := tx.Select(&found, `SELECT `+columns+` FROM claims WHERE workspace = @workspace AND `+condition+` ORDER BY unit, scope, name`, args...)
	return found, db.Wrap(err, "read the claims")
}

// All returns every claim of the workspace.
func All(tx *db.Tx) ([]inventory.Holding, error) { return holdings(tx, `TRUE`) }

// OfUnits returns the claims of some units.
func OfUnits(tx *db.Tx, units ...string) ([]inventory.Holding, error) {
	return holdings(tx, `unit IN (@list)`, units)
}

// On returns who has one claim.
func On(tx *db.Tx, claim inventory.Claim) ([]inventory.Holding, error) {
	return holdings(tx, indexOf(claim.Exclusive)+` AND name = ? AND scope = ? AND kind = ?`, claim.Name, claim.Scope, claim.Kind)
}

// OnCatalog returns who has any record of a catalog.
func OnCatalog(tx *db.Tx, catalog string) ([]inventory.Holding, error) {
	return holdings(tx, `kind = ? AND scope = ?`, inventory.RecordClaim, catalog)
}

// FirstOnCatalog returns one of those, or db.ErrNotFound.
func FirstOnCatalog(tx *db.Tx, catalog string) (inventory.Holding, error) {
	var holding inventory.Holding
	err := tx.Get(&holding, `SELECT `+columns+` FROM claims WHERE workspace = @workspace AND kind = ? AND scope = ? ORDER BY unit LIMIT 1`,
		inventory.RecordClaim, catalog)
	return holding, db.Wrap(err, "read the claims on catalog %s", catalog)
}

// HoldersOf returns who holds one of some records. That leaves out reservations.
func HoldersOf(tx *db.Tx, catalog string, records []string) ([]inventory.Holding, error) {
	return holdersWhere(tx, catalog, records, `TRUE`)
}

// HoldersOutside is HoldersOf for the units that have never had a part in a plan.
func HoldersOutside(tx *db.Tx, plan, catalog string, records []string) ([]inventory.Holding, error) {
	return holdersWhere(tx, catalog, records, `NOT EXISTS (SELECT 1 FROM plan_parts p WHERE p.plan = ? AND p.unit = claims.unit)`, plan)
}

func holdersWhere(tx *db.Tx, catalog string, records []string, condition string, args ...any) ([]inventory.Holding, error) {
	args = append([]any{records, catalog, inventory.RecordClaim}, args...)
	var all []inventory.Holding
	for _, exclusive := range []bool{true, false} {
		found, err := holdings(tx, indexOf(exclusive)+` AND held AND name IN (@list) AND scope = ? AND kind = ? AND `+condition, args...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// indexOf returns the condition of one of the two partial indexes, which a query must spell out to use it.
func indexOf(exclusive bool) string {
	if exclusive {
		return `exclusive`
	}
	return `NOT exclusive`
}

// Held returns, by unit, the claims of its released spec.
func Held(tx *db.Tx, units ...string) (map[string][]inventory.Claim, error) {
	found, err := holdings(tx, `unit IN (@list) AND held AND NOT forgotten AND NOT leaving`, units)
	held := map[string][]inventory.Claim{}
	for _, holding := range found {
		held[holding.Unit] = append(held[holding.Unit], holding.Claim)
	}
	return held, err
}

// CancelReservations frees what only the open plans of some units had.
func CancelReservations(tx *db.Tx, units ...string) error {
	return db.Wrap(keepOnly(tx, units, `held`), "cancel the reservations")
}

// Hold makes what some units have reserved the claims of their specs. What else one had
// to itself is leaving, since it may well be using that still.
func Hold(tx *db.Tx, units ...string) error {
	err := tx.Exec(`
		UPDATE claims SET leaving = NOT reserved
		WHERE workspace = @workspace AND unit IN (@list) AND NOT forgotten AND leaving = reserved`, units)
	if err != nil {
		return fmt.Errorf("note the claims that are leaving: %w", err)
	}
	return db.Wrap(keepOnly(tx, units, `reserved OR exclusive`), "hold the reservations")
}

// keepOnly keeps the claims of some units that meet a condition, as held ones.
func keepOnly(tx *db.Tx, units []string, condition string) error {
	const own = `workspace = @workspace AND unit IN (@list) AND NOT forgotten`
	if err := tx.Exec(`DELETE FROM claims WHERE `+own+` AND NOT (`+condition+`)`, units); err != nil {
		return err
	}
	return tx.Exec(`UPDATE claims SET held = TRUE, reserved = FALSE WHERE `+own+` AND reserved`, units)
}

// unused is true of a leaving claim that its unit has stopped using: the machines are settled, no object is on its way to another
// unit, and either there has never been an agent, or the unit is ready and the rollout that took the claim away has ended.
const unused = `leaving AND NOT reserved AND NOT forgotten AND EXISTS (
	SELECT 1 FROM units u JOIN clusters c ON c.id = u.cluster_id
	WHERE u.name = claims.unit AND c.workspace = claims.workspace AND c.archived_at IS NULL
		AND c.infrastructure IN ('Attached', 'Ready', 'PendingChanges', 'Unknown')
		AND NOT EXISTS (SELECT 1 FROM moves m WHERE m.cluster_id = c.id AND m.unfinished)
		AND (NOT EXISTS (SELECT 1 FROM heartbeats h WHERE h.cluster_id = c.id)
			OR u.ready AND NOT EXISTS (SELECT 1 FROM rollouts r WHERE r.plan = u.plan AND r.ended_at IS NULL)))`

// Leaving returns the claims on records that their units have given up, and may still be using.
func Leaving(tx *db.Tx) ([]inventory.Holding, error) {
	return holdings(tx, `leaving AND NOT forgotten AND kind = ?`, inventory.RecordClaim)
}

// FreeLeaving frees the leaving claims that some units have stopped using.
func FreeLeaving(tx *db.Tx, units ...string) error {
	err := tx.Exec(`DELETE FROM claims WHERE workspace = @workspace AND unit IN (@list) AND `+unused, units)
	return db.Wrap(err, "free the leaving claims")
}

// FreeSomeLeaving is FreeLeaving for a chunk of any units. It reports whether there may be more.
func FreeSomeLeaving(tx *db.Tx) (more bool, _ error) {
	var units []string
	err := tx.Select(&units, `SELECT DISTINCT unit FROM claims WHERE workspace = @workspace AND `+unused+` LIMIT ?`, tx.ChunkSize)
	if err != nil || len(units) == 0 {
		return false, db.Wrap(err, "find the leaving claims")
	}
	return len(units) == tx.ChunkSize, FreeLeaving(tx, units...)
}

// Free frees all that the units of a cluster have.
func Free(tx *db.Tx, units ...string) error {
	return db.Wrap(keepOnly(tx, units, `FALSE`), "free the cluster's claims")
}

// Forget frees all but the exclusive records of the units of a cluster that is left running.
func Forget(tx *db.Tx, units ...string) error {
	if err := keepOnly(tx, units, `held AND exclusive AND kind = '`+inventory.RecordClaim+`'`); err != nil {
		return fmt.Errorf("free the cluster's claims: %w", err)
	}
	err := tx.Exec(`UPDATE claims SET forgotten = TRUE WHERE workspace = @workspace AND unit IN (@list)`, units)
	return db.Wrap(err, "keep the cluster's records")
}

// FreeRecord frees a record that a forgotten unit holds or that is leaving its unit, and reports whether it was either.
func FreeRecord(tx *db.Tx, catalog, record string) (bool, error) {
	freed, err := tx.Changed(`
		DELETE FROM claims WHERE workspace = @workspace AND exclusive AND name = ? AND scope = ? AND kind = ?
			AND (forgotten OR leaving AND NOT reserved)`, record, catalog, inventory.RecordClaim)
	return freed, db.Wrap(err, "free record %s of catalog %s", record, catalog)
}
