package plandb

import (
	"crypto/rand"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Phase is one step of starting, approving or ending a plan.
type Phase string

// The phases, in their order. Package plans describes them.
const (
	Cancel         Phase = "cancel"
	Open           Phase = "open"
	Check          Phase = "check"
	Adopt          Phase = "adopt"
	CreateClusters Phase = "create"
	Prune          Phase = "prune"
	Place          Phase = "place"
	Enroll         Phase = "enroll"
	// Close is for a plan that has ended without a release.
	Close Phase = "close"
)

// Work is what is left to do for a plan. It is stored with each chunk, so any replica can go on with it.
type Work struct {
	Plan, Workspace string
	Phase           Phase
	// DoneUpTo is how far the phase has come: a cluster's name, or a count.
	DoneUpTo string `db:"done_up_to"`
	// Version changes whenever the plan's state or content does.
	Version string
	// Replaces names the older plans that it takes clusters from, between spaces.
	Replaces string
	// Actor and Address are those of the request that has caused it.
	Actor, Address string
}

const workColumns = `plan, workspace, phase, done_up_to, version, replaces, actor, address`

// BeginWork replaces what is left to do for a plan.
func BeginWork(tx *db.Tx, id string, phase Phase) (*Work, error) {
	w := &Work{Plan: id, Workspace: tx.Workspace, Phase: phase, Version: rand.Text(), Actor: tx.Caller.Name, Address: tx.Caller.Address}
	return w, SaveWork(tx, w)
}

// SaveWork stores how far the work has come.
func SaveWork(tx *db.Tx, w *Work) error {
	err := tx.Exec(`
		INSERT INTO plan_work (`+workColumns+`, touched_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, @now) ON CONFLICT (plan) DO UPDATE
		SET phase = excluded.phase, done_up_to = excluded.done_up_to, version = excluded.version, replaces = excluded.replaces,
			actor = excluded.actor, address = excluded.address, touched_at = excluded.touched_at`,
		w.Plan, w.Workspace, w.Phase, w.DoneUpTo, w.Version, w.Replaces, w.Actor, w.Address)
	return db.Wrap(err, "store the progress of plan %s", w.Plan)
}

// EndWork notes that nothing is left to do.
func EndWork(tx *db.Tx, id string) error {
	return db.Wrap(tx.Exec(`DELETE FROM plan_work WHERE plan = ?`, id), "store the progress of plan %s", id)
}

// WorkOf returns what is left to do for a plan, or nil.
func WorkOf(tx *db.Tx, id string) (*Work, error) {
	var found []*Work
	err := tx.Select(&found, `SELECT `+workColumns+` FROM plan_work WHERE plan = ? AND workspace = @workspace`, id)
	return db.Optional(db.First(found, db.Wrap(err, "read the progress of plan %s", id)))
}

// TakesClusters reports whether the plan is still taking its clusters from older ones. Until it has, nobody can tell
// which plan a cluster belongs to. So no other plan starts meanwhile, and the older ones release nothing.
func (w *Work) TakesClusters() bool { return w.Phase == Cancel || w.Phase == Open }

// TakingClusters returns the work of the workspace's one plan that does so, or nil.
func TakingClusters(tx *db.Tx) (*Work, error) {
	var found []*Work
	err := tx.Select(&found, `SELECT `+workColumns+` FROM plan_work WHERE workspace = @workspace AND phase IN (?, ?)`, Cancel, Open)
	return db.Optional(db.First(found, db.Wrap(err, "look for a plan that is being started")))
}

// HoldsUp reports whether some work keeps a plan's rollout from taking a step: its own members are still being
// added, or a newer plan is taking clusters from it.
func HoldsUp(tx *db.Tx, id string) (bool, error) {
	held, err := tx.Exists(`SELECT 1 FROM plan_work WHERE workspace = @workspace AND (plan = ? OR phase IN (?, ?) AND replaces LIKE ?)`,
		id, Cancel, Open, "%"+id+"%")
	return held, db.Wrap(err, "look for a plan that is being started")
}

// HasWork reports whether anything is left to do for a plan of a workspace.
func HasWork(tx *db.Tx, workspace string) (bool, error) {
	found, err := tx.Exists(`SELECT 1 FROM plan_work WHERE workspace = ?`, workspace)
	return found, db.Wrap(err, "look for a plan that is being started")
}

// AbortAllStarts ends the plans of all workspaces that may still create or prune clusters. Their parts are dropped later.
func AbortAllStarts(tx *db.Tx) error {
	err := tx.Exec(`
		UPDATE plans SET state = ?, sealed_content = NULL WHERE state = ? AND id IN (SELECT plan FROM plan_work WHERE phase NOT IN (?, ?))`,
		v1.PlanAborted, v1.PlanRollingOut, Place, Enroll)
	if err != nil {
		return fmt.Errorf("abort the plans that are being started: %w", err)
	}
	err = tx.Exec(`UPDATE plan_work SET phase = ?, version = ? WHERE plan IN (SELECT id FROM plans WHERE state = ?)`, Close, rand.Text(), v1.PlanAborted)
	return db.Wrap(err, "abort the plans that are being started")
}

// Closing returns the plans of the workspace that have ended, and still have parts.
func Closing(tx *db.Tx) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT plan FROM plan_work WHERE workspace = @workspace AND phase = ?`, Close)
	return ids, db.Wrap(err, "find the plans that are ending")
}

// Starting returns the plans of the workspace that are being started or approved.
func Starting(tx *db.Tx) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT plan FROM plan_work WHERE workspace = @workspace AND phase <> ?`, Close)
	return ids, db.Wrap(err, "find the plans that are being started")
}

// IdleWork returns the work of all workspaces that nobody has gone on with since a time.
func IdleWork(tx *db.Tx, since time.Time) ([]*Work, error) {
	var found []*Work
	err := tx.Select(&found, `SELECT `+workColumns+` FROM plan_work WHERE touched_at <= ?`, since.UnixMilli())
	return found, db.Wrap(err, "find the plans that were interrupted")
}
