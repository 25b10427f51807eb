// Package rolloutdb stores rollouts and their members.
package rolloutdb

import (
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// StepQueue is River's queue for StepJob.
const StepQueue = "steps"

// StepJob asks a rollout to take a step.
type StepJob struct {
	Rollout string    `json:"rollout"`
	Due     time.Time `json:"due"`
}

// Kind implements river.JobArgs.
func (StepJob) Kind() string { return "step" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (StepJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: StepQueue} }

// Rollout is a plan on its way through the fleet.
type Rollout struct {
	// ID is its plan's.
	ID string
	Terms
	Progress
	StartedAt, EndedAt, DueAt time.Time
}

// Terms are fixed when a rollout begins: an edit to its policy does not reach it.
type Terms struct {
	// PolicyName is empty if all clusters go at once. Spec is nil then, and for the built-in policy.
	PolicyName string         `json:"policy,omitempty"`
	Spec       *v1.PolicySpec `json:"spec,omitempty"`
}

// InWaves reports whether the rollout follows a policy.
func (t Terms) InWaves() bool { return t.PolicyName != "" }

// Policy returns the policy that the terms stand for.
func (t Terms) Policy() *rollout.Policy {
	switch {
	case t.PolicyName == rollout.BuiltInName:
		return rollout.BuiltIn()
	case t.Spec == nil:
		return rollout.Direct()
	}
	policy, _ := rollout.Compile(*t.Spec) // It was checked before it was stored.
	return policy
}

// Progress is what changes as a rollout goes on.
type Progress struct {
	rollout.Progress
	// RollsBack tells that it has halted and is still to be undone.
	RollsBack bool   `json:"rollsBack,omitempty"`
	UndoneBy  string `json:"undoneBy,omitempty"`
	// Resuming is set from a resume until all members that had failed have been dealt with.
	Resuming Resumption `json:"resuming,omitempty"`
	// Log tells who has controlled it, and how.
	Log []string `json:"log,omitempty"`
}

// Resumption tells what a resume does to the members that have failed.
type Resumption string

// A resume judges them again, unless it is forced.
const (
	Retrying Resumption = "retry"
	Excusing Resumption = "excuse"
)

// Create stores a rollout that has no members yet.
func Create(tx *db.Tx, r *Rollout) error {
	err := tx.Exec(`
		INSERT INTO rollouts (plan, sealed_terms, sealed_progress, number, started_at, workspace)
		VALUES (?, ?, ?, (SELECT COALESCE(MAX(number), 0) + 1 FROM rollouts), @now, @workspace)`,
		r.ID, tx.Seal("terms "+r.ID, r.Terms), tx.Seal("progress "+r.ID, r.Progress))
	return db.Wrap(err, "store rollout %s", r.ID)
}

// SaveProgress stores how a rollout stands. No step is due after it until one is scheduled.
func SaveProgress(tx *db.Tx, r *Rollout) error {
	tx.Notify("rollout", r.ID)
	var ended db.Time
	if r.State.Ended() {
		ended = db.At(tx.Now)
	}
	err := tx.Exec(`UPDATE rollouts SET sealed_progress = ?, due_at = NULL, ended_at = COALESCE(ended_at, ?), completed = ? WHERE plan = ?`,
		tx.Seal("progress "+r.ID, r.Progress), ended, r.State == v1.RolloutStateCompleted, r.ID)
	return db.Wrap(err, "store the progress of rollout %s", r.ID)
}

// Get returns a plan's rollout, or db.ErrNotFound.
func Get(tx *db.Tx, id string) (*Rollout, error) { return db.First(rollouts(tx, `plan = ?`, id)) }

// List returns rollouts, the newest first.
func List(tx *db.Tx, offset, limit int) ([]*Rollout, error) {
	return rollouts(tx, `TRUE ORDER BY number DESC LIMIT ? OFFSET ?`, limit, offset)
}

func rollouts(tx *db.Tx, clause string, args ...any) ([]*Rollout, error) {
	var rows []struct {
		Plan                string
		Terms, Progress     db.Sealed
		Started, Ended, Due db.Time
	}
	err := tx.Select(&rows, `
		SELECT plan, sealed_terms AS terms, sealed_progress AS progress, started_at AS started, ended_at AS ended, due_at AS due
		FROM rollouts WHERE workspace = @workspace AND `+clause, args...)
	if err != nil {
		return nil, fmt.Errorf("read rollouts: %w", err)
	}
	found := make([]*Rollout, len(rows))
	for i, row := range rows {
		r := &Rollout{ID: row.Plan, StartedAt: row.Started.Time, EndedAt: row.Ended.Time, DueAt: row.Due.Time}
		if err := tx.Unseal("terms "+r.ID, row.Terms, &r.Terms); err != nil {
			return nil, err
		}
		if err := tx.Unseal("progress "+r.ID, row.Progress, &r.Progress); err != nil {
			return nil, err
		}
		found[i] = r
	}
	return found, nil
}

// Schedule has a plan's rollout take a step at a time, unless one is due by then already, or there is no rollout.
func Schedule(tx *db.Tx, id string, due time.Time) error {
	var row struct{ Due, Timer db.Time }
	err := tx.Get(&row, `SELECT due_at AS due, timer_at AS timer FROM rollouts WHERE plan = ?`, id)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read rollout %s: %w", id, err)
	}
	due = due.Truncate(time.Millisecond)
	if !row.Due.IsZero() && !row.Due.After(due) {
		return nil
	}
	// timer_at is the last later time that a job was stored for. Each step asks for that time again.
	timer, waits := row.Timer.Time, due.After(tx.Now)
	if waits {
		timer = due
	}
	if err := tx.Exec(`UPDATE rollouts SET due_at = ?, timer_at = ? WHERE plan = ?`, due.UnixMilli(), timer.UnixMilli(), id); err != nil {
		return fmt.Errorf("schedule rollout %s: %w", id, err)
	}
	if waits && due.Equal(row.Timer.Time) {
		return nil
	}
	return tx.Enqueue(StepJob{Rollout: id, Due: due}, due)
}

// KeepDue notes that the caller takes another step at once. If it dies first, the sweep finds the rollout.
func KeepDue(tx *db.Tx, id string) error {
	return db.Wrap(tx.Exec(`UPDATE rollouts SET due_at = @now WHERE plan = ?`, id), "schedule rollout %s", id)
}

// WorkspaceOf returns the workspace of a rollout, or db.ErrNotFound.
func WorkspaceOf(tx *db.Tx, id string) (string, error) {
	var workspace string
	err := tx.Get(&workspace, `SELECT workspace FROM rollouts WHERE plan = ?`, id)
	return workspace, db.Wrap(err, "find rollout %s", id)
}

// Running returns the rollouts of the workspace that have not ended.
func Running(tx *db.Tx) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT plan FROM rollouts WHERE workspace = @workspace AND NOT completed AND ended_at IS NULL`)
	return ids, db.Wrap(err, "list the rollouts")
}

// Due returns those whose step is due, in all workspaces.
func Due(tx *db.Tx) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT plan FROM rollouts WHERE due_at <= @now ORDER BY number + 0`)
	return ids, db.Wrap(err, "find the rollouts that are due")
}

// RecordEdit is a record before and after a plan.
type RecordEdit struct {
	Catalog string           `json:"catalog"`
	Before  inventory.Record `json:"before"`
	After   inventory.Record `json:"after"`
}

// SealEdits does the slow part of SaveEdits.
func SealEdits(codec *db.Codec, id string, edits []RecordEdit) db.Sealed {
	if len(edits) == 0 {
		return db.Sealed{}
	}
	return codec.Seal("edits "+id, edits)
}

// SaveEdits stores the records that a rollout's plan has changed, if any, for its undo.
func SaveEdits(tx *db.Tx, id string, edits db.Sealed) error {
	if edits.IsNull() {
		return nil
	}
	return db.Wrap(tx.Exec(`INSERT INTO rollout_edits VALUES (?, ?)`, id, edits), "store the edits of rollout %s", id)
}

// Edits returns those.
func Edits(tx *db.Tx, id string) ([]RecordEdit, error) {
	var sealed db.Sealed
	err := tx.Get(&sealed, `SELECT sealed_edits FROM rollout_edits WHERE plan = ?`, id)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return nil, fmt.Errorf("read the edits of rollout %s: %w", id, err)
	}
	var edits []RecordEdit
	err = tx.Unseal("edits "+id, sealed, &edits)
	return edits, err
}
