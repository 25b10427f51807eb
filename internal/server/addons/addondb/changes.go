// Package addondb stores the changes to add-ons' documents that are on their way through the fleet, and which clusters may have missed one.
package addondb

import (
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Change is what a plan does to an add-on's document. Before is nil if it creates that, and After if it deletes it.
type Change struct {
	Name   string            `json:"name"`
	Before *v1.AddonDocument `json:"before,omitempty"`
	After  *v1.AddonDocument `json:"after,omitempty"`
	// Whole tells that the plan has looked at every cluster, and Tried that it takes the change to some.
	Whole bool `json:"whole,omitempty"`
	Tried bool `json:"tried,omitempty"`
	// PlannedAt is when the plan read the clusters. An undo has that of the plan which it undoes.
	PlannedAt time.Time `json:"plannedAt"`
	// Namespaces are those that its author is limited to, unless there are none.
	Namespaces []string `json:"namespaces,omitempty"`
}

func place(plan, name string) string { return "addon change " + plan + " " + name }

// Begin stores the change of a plan that begins.
func Begin(tx *db.Tx, plan string, change Change, emergency bool) error {
	err := tx.Exec(`
		INSERT INTO addon_changes (plan, addon, planned_at, whole, emergency, done, sealed_change, number, workspace)
		VALUES (?, ?, ?, ?, ?, FALSE, ?, (SELECT COALESCE(MAX(number), 0) + 1 FROM addon_changes WHERE workspace = @workspace AND NOT retired), @workspace)`,
		plan, change.Name, change.PlannedAt.UnixMilli(), change.Whole, emergency, tx.Seal(place(plan, change.Name), change))
	if err != nil || change.Tried {
		return db.Wrap(err, "store the change of add-on %s", change.Name)
	}
	return Advanced(tx, plan, change.Name, true)
}

// ChangeOf returns what a plan has done to an add-on's document, or nil.
func ChangeOf(tx *db.Tx, plan, name string) (*Change, error) {
	var sealed db.Sealed
	err := tx.Get(&sealed, `SELECT sealed_change FROM addon_changes WHERE plan = ? AND addon = ?`, plan, name)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return nil, fmt.Errorf("read the change of add-on %s: %w", name, err)
	}
	var change *Change
	err = tx.Unseal(place(plan, name), sealed, &change)
	return change, err
}

// Advanced notes that a plan's change has got further, or is done. The clusters that the plan may have missed are then looked at.
func Advanced(tx *db.Tx, plan, name string, done bool) error {
	err := tx.Exec(`
		UPDATE clusters SET addons_due = addons_due + 1 WHERE workspace = @workspace AND archived_at IS NULL
			AND addons_input_at >= (SELECT planned_at FROM addon_changes WHERE plan = ? AND addon = ?)`, plan, name)
	if err != nil {
		return fmt.Errorf("find the clusters that plan %s has missed: %w", plan, err)
	}
	if err := tx.Exec(`UPDATE addon_changes SET done = done OR ? WHERE plan = ? AND addon = ?`, done, plan, name); err != nil {
		return fmt.Errorf("note the progress of add-on %s: %w", name, err)
	}
	return retire(tx, name)
}

// LastChange returns the newest change of an add-on, or nil.
func LastChange(tx *db.Tx, name string) (*Change, error) {
	var plans []string
	err := tx.Select(&plans, `SELECT plan FROM addon_changes WHERE workspace = @workspace AND addon = ? ORDER BY planned_at DESC, number DESC LIMIT 1`, name)
	if err != nil || len(plans) == 0 {
		return nil, db.Wrap(err, "read the changes of add-on %s", name)
	}
	return ChangeOf(tx, plans[0], name)
}

// openChange is one that is not retired.
type openChange struct {
	Plan, Addon            string
	Whole, Emergency, Done bool
	// Ended tells that its plan goes no further.
	Ended bool
}

func openChanges(tx *db.Tx, name string) ([]openChange, error) {
	var where db.Where
	where.Equal("a.addon", name)
	var changes []openChange
	err := tx.Select(&changes, `
		SELECT a.plan, a.addon, a.whole, a.emergency, a.done,
			CASE WHEN r.plan IS NULL THEN p.state <> '`+string(v1.PlanRollingOut)+`' ELSE r.ended_at IS NOT NULL END AS ended
		FROM addon_changes a JOIN plans p ON p.id = a.plan LEFT JOIN rollouts r ON r.plan = a.plan
		WHERE a.workspace = @workspace AND NOT a.retired AND `+where.String()+` ORDER BY a.number`, where.Args...)
	return changes, db.Wrap(err, "read the changes of add-ons")
}

// retire marks the oldest changes that are done, or have stopped and been made up for by a later one.
func retire(tx *db.Tx, name string) error {
	changes, err := openChanges(tx, name)
	if err != nil {
		return err
	}
	var plans []string
	for i, change := range changes {
		madeUp := slices.ContainsFunc(changes[i:], func(later openChange) bool { return later.Done && later.Whole })
		if !change.Done && (!change.Ended || !madeUp) {
			break
		}
		plans = append(plans, change.Plan)
	}
	err = tx.Exec(`UPDATE addon_changes SET retired = TRUE WHERE addon = ? AND plan IN (@list)`, name, plans)
	return db.Wrap(err, "note the progress of add-on %s", name)
}

// Histories returns those of the add-ons that have open changes, by name; never nil.
func Histories(tx *db.Tx) (map[string]addon.History, error) {
	changes, err := openChanges(tx, "")
	if err != nil {
		return nil, err
	}
	histories := map[string]addon.History{}
	for _, open := range changes {
		change, err := ChangeOf(tx, open.Plan, open.Addon)
		if err != nil {
			return nil, err
		}
		history, known := histories[open.Addon]
		if !known {
			history.Before = change.Before
		}
		reached, err := reachedBy(tx, open)
		if err != nil {
			return nil, err
		}
		if open.Emergency {
			reached = behind(history.Changes, reached)
		}
		history.Changes = append(history.Changes, addon.Change{After: change.After, Whole: open.Whole, Stopped: open.Ended && !open.Done, Reached: reached})
		histories[open.Addon] = history
	}
	return histories, nil
}

type reach = func(labels map[string]string) bool

// reachedBy returns the Reached of a change.
func reachedBy(tx *db.Tx, change openChange) (reach, error) {
	r, err := db.Optional(rolloutdb.Get(tx, change.Plan))
	if change.Done || r == nil {
		return func(map[string]string) bool { return change.Done }, err
	}
	counts, err := rolloutdb.Counts(tx, r.ID)
	if err != nil {
		return nil, err
	}

	harmed := r.State == v1.RolloutStateHalted || r.State == v1.RolloutStateUndone || counts.At(v1.StageFailed) > 0
	waveReleased := !change.Ended && r.State != v1.RolloutStateWaiting && counts.In(r.Wave, v1.StagePending) == 0
	policy := r.Policy()
	return func(labels map[string]string) bool {
		wave := policy.WaveOf(labels)
		if r.PolicyName == rollout.BuiltInName {
			wave = rollout.RestWave
		}
		return !harmed && (wave < r.Wave || wave == r.Wave && waveReleased)
	}, nil
}

// behind holds an emergency back for as long as the changes that it has gone ahead of: its document has those too.
func behind(earlier []addon.Change, own reach) reach {
	return func(labels map[string]string) bool {
		return own(labels) && !slices.ContainsFunc(earlier, func(c addon.Change) bool { return !c.Stopped && !c.Reached(labels) })
	}
}
