package plandb

import (
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// OpenPlans returns, for some units, the plan that waits to change or to create each.
func OpenPlans(tx *db.Tx, units ...string) (map[string]string, error) {
	return plansByUnit(tx, `SELECT unit, plan FROM plan_parts WHERE unit IN (@list) AND workspace = @workspace AND state = 'open'`, units)
}

// PlansAhead returns, for some units, the started plan whose part is not the open one, but for one plan.
// Such a part waits to go ahead of the open one, or its plan is still being started.
func PlansAhead(tx *db.Tx, except string, units ...string) (map[string]string, error) {
	return plansByUnit(tx, `
		SELECT p.unit, p.plan FROM plan_parts p
		WHERE p.unit IN (@list) AND p.workspace = @workspace AND p.state IN ('proposed', 'open')
			AND p.state <> 'open' AND p.plan <> ?
			AND (SELECT state FROM plans WHERE id = p.plan) IN (?, ?)`, units, except, v1.PlanWaiting, v1.PlanRollingOut)
}

func plansByUnit(tx *db.Tx, query string, args ...any) (map[string]string, error) {
	var rows []struct{ Unit, Plan string }
	err := tx.Select(&rows, query, args...)
	plans := make(map[string]string, len(rows))
	for _, row := range rows {
		plans[row.Unit] = row.Plan
	}
	return plans, db.Wrap(err, "find the plans that wait")
}

// HasParts reports whether a plan has a live part.
func HasParts(tx *db.Tx, id string) (bool, error) {
	found, err := tx.Exists(`SELECT 1 FROM plan_parts WHERE plan = ? AND `+isLive, id)
	return found, db.Wrap(err, "look for the parts of plan %s", id)
}

// SomeLiveUnits returns a chunk of the units in which a plan has a live part.
func SomeLiveUnits(tx *db.Tx, id string) ([]string, error) {
	var units []string
	err := tx.Select(&units, `SELECT unit FROM plan_parts WHERE plan = ? AND `+isLive+` LIMIT ?`, id, tx.ChunkSize)
	return units, db.Wrap(err, "read the parts of plan %s", id)
}

// Outcome is what has become of a unit's part.
type Outcome struct {
	Unit, Reason string
	State        PartState
}

// Outcomes returns those of all of a plan's parts, by unit.
func Outcomes(tx *db.Tx, id string) ([]Outcome, error) { return outcomes(tx, `plan = ?`, id) }

// Dropped returns those of the parts that have been taken out.
func Dropped(tx *db.Tx, id string) ([]Outcome, error) {
	return outcomes(tx, `plan = ? AND state = 'dropped'`, id)
}

// DroppedAmong returns those of some units that have been taken out of a plan.
func DroppedAmong(tx *db.Tx, id string, units []string) ([]string, error) {
	var dropped []string
	err := tx.Select(&dropped, `SELECT unit FROM plan_parts WHERE plan = ? AND unit IN (@list) AND state = 'dropped'`, id, units)
	return dropped, db.Wrap(err, "read the parts of plan %s", id)
}

// HasLostAll reports whether a plan has dropped some parts, and has no others.
func HasLostAll(tx *db.Tx, id string) (bool, error) {
	lost, err := tx.Exists(`SELECT 1 FROM plan_parts WHERE plan = $1 AND NOT EXISTS (SELECT 1 FROM plan_parts WHERE plan = $1 AND state <> 'dropped')`, id)
	return lost, db.Wrap(err, "read the parts of plan %s", id)
}

// OutcomesOf returns those for some units.
func OutcomesOf(tx *db.Tx, id string, units []string) (map[string]Outcome, error) {
	found, err := outcomes(tx, isLiveAmong, id, units)
	if err == nil && len(found) < len(units) { // That is rare, and may read all of the plan.
		found, err = outcomes(tx, `plan = ? AND unit IN (@list)`, id, units)
	}
	byUnit := make(map[string]Outcome, len(found))
	for _, outcome := range found {
		byUnit[outcome.Unit] = outcome
	}
	return byUnit, err
}

func outcomes(tx *db.Tx, condition string, args ...any) ([]Outcome, error) {
	var found []Outcome
	err := tx.Select(&found, `SELECT unit, state, reason FROM plan_parts WHERE `+condition+` ORDER BY unit`, args...)
	return found, db.Wrap(err, "read the parts of a plan")
}

// SetOpen makes some parts their units' open ones. No other plan may have those units.
func SetOpen(tx *db.Tx, id string, units ...string) error {
	err := tx.Exec(`UPDATE plan_parts SET state = 'open' WHERE `+isLiveAmong, id, units)
	return db.Wrap(err, "open the parts of plan %s", id)
}

const noContent = `changed_fields = '', sealed_content = NULL, sealed_changes = NULL, sealed_spec = NULL`

// SetReleased notes that some parts have been released. It fails unless all were live, so none is released twice.
func SetReleased(tx *db.Tx, id string, units []string) error {
	var released []string
	err := tx.Select(&released, `
		UPDATE plan_parts SET state = 'released', `+noContent+` WHERE `+isLiveAmong+` RETURNING unit`, id, units)
	if err == nil && len(released) != len(units) {
		return fmt.Errorf("plan %s has only %d of the %d parts that are being released", id, len(released), len(units))
	}
	return db.Wrap(err, "note the released parts of plan %s", id)
}

// SetDropped takes units out of a plan, each for a reason. It returns those whose part was the open one.
func SetDropped(tx *db.Tx, id string, reasons map[string]string) (wereOpen []string, _ error) {
	err := tx.Select(&wereOpen, `SELECT unit FROM plan_parts WHERE `+isLiveAmong+` AND state = 'open'`,
		id, slices.Collect(maps.Keys(reasons)))
	if err != nil {
		return nil, fmt.Errorf("read the parts of plan %s: %w", id, err)
	}
	var rows [][]any
	for unit, reason := range reasons {
		rows = append(rows, []any{reason, id, unit})
	}
	err = tx.ExecEach(`UPDATE plan_parts SET state = 'dropped', reason = ?, `+noContent+` WHERE plan = ? AND unit = ? AND `+isLive, rows)
	return wereOpen, db.Wrap(err, "take units out of plan %s", id)
}

// DeleteParts deletes some of a Draft's.
func DeleteParts(tx *db.Tx, id string, units []string) error {
	return db.Wrap(tx.Exec(`DELETE FROM plan_parts WHERE plan = ? AND unit IN (@list)`, id, units), "delete the draft %s", id)
}
