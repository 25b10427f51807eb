package store

import (
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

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
	// Policy is empty if all clusters go at once. Spec is nil then, and for the built-in policy.
	Policy string         `json:"policy,omitempty"`
	Spec   *v1.PolicySpec `json:"spec,omitempty"`
	// Edits are the records that the plan changed, for an undo.
	Edits []RecordEdit `json:"edits,omitempty"`
}

// InWaves reports whether the rollout follows a policy.
func (t Terms) InWaves() bool { return t.Policy != "" }

// RecordEdit is a record before and after a plan.
type RecordEdit struct {
	Catalog string           `json:"catalog"`
	Before  inventory.Record `json:"before"`
	After   inventory.Record `json:"after"`
}

// Progress is what changes as a rollout goes on.
type Progress struct {
	rollout.Progress
	// RollsBack tells that it has halted and is still to be undone.
	RollsBack bool   `json:"rollsBack,omitempty"`
	UndoneBy  string `json:"undoneBy,omitempty"`
	// Log tells who has steered it, and how.
	Log []string `json:"log,omitempty"`
}

// CreateRollout stores a rollout that has no members yet.
func (t *Tx) CreateRollout(r *Rollout) error {
	return t.exec(`
		INSERT INTO rollouts (plan, number, sealed_terms, sealed_progress, started_at, workspace)
		VALUES (?, (SELECT COALESCE(MAX(number), 0) + 1 FROM rollouts), ?, ?, ?, @workspace)`,
		r.ID, t.seal("terms "+r.ID, r.Terms), t.seal("progress "+r.ID, r.Progress), t.now())
}

// SaveProgress stores how a rollout stands. No step is due after it until one is asked for, and none before a rest is over.
func (t *Tx) SaveProgress(r *Rollout, rest time.Duration) error {
	t.Notify("rollout", r.ID)
	var ended *int64
	if r.State.Ended() {
		ended = new(t.now())
	}
	return t.exec(`UPDATE rollouts SET sealed_progress = ?, due_at = NULL, rested_at = ?, ended_at = COALESCE(ended_at, ?) WHERE plan = ?`,
		t.seal("progress "+r.ID, r.Progress), t.Now.Add(rest).UnixMilli(), ended, r.ID)
}

// Rollout returns a plan's rollout.
func (t *Tx) Rollout(id string) (*Rollout, error) { return one(t.rollouts(`plan = ?`, id)) }

// Rollouts returns the newest rollouts, the newest first.
func (t *Tx) Rollouts(offset, limit int) ([]*Rollout, error) {
	return t.rollouts(`TRUE ORDER BY number DESC LIMIT ? OFFSET ?`, limit, offset)
}

func (t *Tx) rollouts(clause string, args ...any) ([]*Rollout, error) {
	var rows []struct {
		Plan                string
		Terms, Progress     []byte
		Started, Ended, Due moment
	}
	err := t.list(&rows, `
		SELECT plan, sealed_terms AS terms, sealed_progress AS progress, started_at AS started, ended_at AS ended, due_at AS due FROM rollouts
		WHERE workspace = @workspace AND `+clause, args...)
	rollouts := make([]*Rollout, len(rows))
	for i, row := range rows {
		r := &Rollout{ID: row.Plan, StartedAt: row.Started.Time, EndedAt: row.Ended.Time, DueAt: row.Due.Time}
		rollouts[i], err = r, errors.Join(err, t.unseal("terms "+r.ID, row.Terms, &r.Terms), t.unseal("progress "+r.ID, row.Progress, &r.Progress))
	}
	return rollouts, err
}

// ScheduleStep has a rollout take a step at a time, unless one is due by then already.
func (t *Tx) ScheduleStep(id string, due time.Time) error {
	var row struct{ Due, Rested, Timer moment }
	if err := t.get(&row, `SELECT due_at AS due, rested_at AS rested, timer_at AS timer FROM rollouts WHERE plan = ? AND ended_at IS NULL`, id); errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if due = due.Truncate(time.Millisecond); row.Rested.After(due) {
		due = row.Rested.Time
	}
	if !row.Due.IsZero() && !row.Due.After(due) {
		return nil
	}
	timer, waits := row.Timer.Time, due.After(t.Now)
	if waits {
		timer = due
	}
	err := t.exec(`UPDATE rollouts SET due_at = ?, timer_at = ? WHERE plan = ?`, due.UnixMilli(), timer.UnixMilli(), id)
	if err != nil || waits && due.Equal(row.Timer.Time) {
		return err
	}
	return t.enqueue(StepJob{Rollout: id, Due: due}, due)
}

// WorkspaceOf returns the workspace of a rollout.
func (t *Tx) WorkspaceOf(id string) (workspace string, err error) {
	err = t.get(&workspace, `SELECT workspace FROM rollouts WHERE plan = ?`, id)
	return workspace, err
}

// OpenRollouts returns those of the workspace that have not ended.
func (t *Tx) OpenRollouts() (ids []string, err error) {
	err = t.list(&ids, `SELECT plan FROM rollouts WHERE workspace = @workspace AND ended_at IS NULL`)
	return ids, err
}

// DueRollouts returns those whose step is due, in all workspaces.
func (t *Tx) DueRollouts() (ids []string, err error) {
	err = t.list(&ids, `SELECT plan FROM rollouts WHERE due_at <= ? ORDER BY number`, t.now())
	return ids, err
}
