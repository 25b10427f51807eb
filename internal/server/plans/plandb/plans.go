// Package plandb stores plans, each cluster's part in them, and what is left to do of starting or ending one.
package plandb

import (
	"errors"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Life is how long a plan can wait to be started and approved.
const Life = 7 * 24 * time.Hour

// Draft is the state of a plan that is still being stored, or whose start was refused. Nobody else sees it.
const Draft v1.PlanState = "Draft"

// Held is how a plan is stored that waits for approval before anything of its start takes effect. It reads as v1.PlanWaiting.
const Held v1.PlanState = "Held"

// storedAs returns the states that read as one.
func storedAs(state v1.PlanState) []string {
	if state == v1.PlanWaiting {
		return []string{string(state), string(Held)}
	}
	return []string{string(state)}
}

// The causes of a plan that matter to what it may do.
const (
	CauseApply       = "apply"
	CauseUpgrade     = "upgrade"
	CauseRestore     = "restore"
	CauseRotation    = "rotate"
	CauseRenewal     = "renewal"
	CauseVault       = "vault"
	CauseCatchUp     = "catch-up"
	CauseUndo        = "undo"
	CauseAdoption    = "adoption"
	CauseReplacement = "replacement"
	CauseDeletion    = "deletion"
	CauseRepair      = "mend"
	CauseDestroy     = "destroy"
)

// Origin tells who has made a plan, why, and how far it has come. Unlike the whole plan it is small.
type Origin struct {
	ID, Author string
	State      v1.PlanState
	// IsHeld tells that it waits in the state Held.
	IsHeld bool
	v1.Intent
}

func newOrigin(id, author string, stored v1.PlanState) Origin {
	if stored == Held {
		return Origin{ID: id, Author: author, State: v1.PlanWaiting, IsHeld: true}
	}
	return Origin{ID: id, Author: author, State: stored}
}

// Review is what a plan shows. It never changes.
type Review struct {
	v1.PlanSummary
	v1.Outlook
	Namespaces []string `json:"namespaces,omitempty"`
}

// Plan is a stored plan.
type Plan struct {
	Origin
	Summary v1.PlanSummary
	Outlook v1.Outlook
	// Namespaces are those in which the plan of an add-on changes objects.
	Namespaces           []string
	Starter, Approver    string
	Rejection            *v1.Rejection
	CreatedAt, ExpiresAt time.Time
}

// NotBegun reports whether the plan is proposed or waits for approval.
func (o Origin) NotBegun() bool { return o.State == v1.PlanProposed || o.State == v1.PlanWaiting }

// SealedPlan is a new plan, ready to be stored.
type SealedPlan struct {
	id, author              string
	review, intent, content db.Sealed
}

// SealPlan does the slow part of storing a plan.
func SealPlan(codec *db.Codec, p *Plan, content *Content) SealedPlan {
	review := Review{p.Summary, p.Outlook, p.Namespaces}
	review.ID = p.ID
	return SealedPlan{
		id: p.ID, author: p.Author,
		review: codec.Seal("summary "+p.ID, review), intent: codec.Seal("intent "+p.ID, p.Intent), content: SealContent(codec, p.ID, content),
	}
}

// Create stores a plan as a Draft, without its parts.
func Create(tx *db.Tx, p SealedPlan) error {
	err := tx.Exec(`
		INSERT INTO plans (id, state, author, sealed_summary, sealed_intent, sealed_content, expires_at, created_at, workspace)
		VALUES (?, ?, ?, ?, ?, ?, ?, @now, @workspace)`, p.id, Draft, p.author, p.review, p.intent, p.content, tx.Now.Add(Life).UnixMilli())
	return db.Wrap(err, "store plan %s", p.id)
}

// DeleteDraft deletes a Draft that has no parts left.
func DeleteDraft(tx *db.Tx, id string) error {
	return db.Wrap(tx.Exec(`DELETE FROM plans WHERE id = ? AND state = ?`, id, Draft), "delete the draft %s", id)
}

// Get returns a plan, or db.ErrNotFound.
func Get(tx *db.Tx, id string) (*Plan, error) { return db.First(plans(tx, `id = ?`, id)) }

// Require is Get for an ID that a user has given.
func Require(tx *db.Tx, id string) (*Plan, error) {
	p, err := Get(tx, id)
	if errors.Is(err, db.ErrNotFound) || err == nil && p.State == Draft {
		return nil, refusal.NotFound("no plan %q; see slipway get plans", id)
	}
	return p, err
}

// List returns the plans that wait or roll out, then the others, the newest first.
func List(tx *db.Tx, search v1.PlanSearch, offset, limit int) ([]*Plan, error) {
	var where db.Where
	where.Add(`state <> ?`, Draft)
	if search.State != "" {
		where.Add(`state IN (@list)`, storedAs(v1.PlanState(search.State)))
	}
	where.Equal("author", search.Author)
	return plans(tx, where.String()+` ORDER BY state IN (?, ?, ?) DESC, created_at DESC, id LIMIT ? OFFSET ?`,
		append(where.Args, Held, v1.PlanWaiting, v1.PlanRollingOut, limit, offset)...)
}

// Waiting returns those that wait for approval, the held ones too.
func Waiting(tx *db.Tx) ([]*Plan, error) { return plans(tx, `state IN (?, ?)`, v1.PlanWaiting, Held) }

func plans(tx *db.Tx, clause string, args ...any) ([]*Plan, error) {
	var rows []struct {
		ID, Author, Starter, Approver string
		State                         v1.PlanState
		Review, Intent, Rejection     db.Sealed
		Created, Expires              db.Time
	}
	err := tx.Select(&rows, `
		SELECT id, state, author, starter, approver, sealed_summary AS review, sealed_intent AS intent, sealed_rejection AS rejection,
			created_at AS created, expires_at AS expires
		FROM plans WHERE workspace = @workspace AND `+clause, args...)
	if err != nil {
		return nil, fmt.Errorf("read plans: %w", err)
	}
	found := make([]*Plan, len(rows))
	for i, row := range rows {
		var review Review
		if err := tx.Unseal("summary "+row.ID, row.Review, &review); err != nil {
			return nil, err
		}
		p := &Plan{
			Origin: newOrigin(row.ID, row.Author, row.State), Summary: review.PlanSummary, Outlook: review.Outlook,
			Namespaces: review.Namespaces, Starter: row.Starter, Approver: row.Approver, CreatedAt: row.Created.Time, ExpiresAt: row.Expires.Time,
		}
		if err := tx.Unseal("intent "+row.ID, row.Intent, &p.Intent); err != nil {
			return nil, err
		}
		if err := tx.Unseal("rejection "+row.ID, row.Rejection, &p.Rejection); err != nil {
			return nil, err
		}
		found[i] = p
	}
	return found, nil
}

// OriginOf returns that of a plan, or db.ErrNotFound.
func OriginOf(tx *db.Tx, id string) (Origin, error) {
	var row struct {
		Author string
		State  v1.PlanState
		Intent db.Sealed
	}
	if err := tx.Get(&row, `SELECT author, state, sealed_intent AS intent FROM plans WHERE id = ? AND workspace = @workspace`, id); err != nil {
		return Origin{}, fmt.Errorf("read plan %s: %w", id, err)
	}
	origin := newOrigin(id, row.Author, row.State)
	err := tx.Unseal("intent "+id, row.Intent, &origin.Intent)
	return origin, err
}

// Unfinished returns the plans that wait for approval, or whose rollouts have not ended, the oldest first.
func Unfinished(tx *db.Tx) ([]Origin, error) {
	var ids []string
	err := tx.Select(&ids, `
		SELECT id FROM plans WHERE workspace = @workspace AND (state IN (?, ?, ?)
			OR id IN (SELECT plan FROM rollouts WHERE workspace = @workspace AND NOT completed AND ended_at IS NULL))
		ORDER BY created_at, id`, Held, v1.PlanWaiting, v1.PlanRollingOut)
	if err != nil {
		return nil, fmt.Errorf("find the plans that have not ended: %w", err)
	}
	return originsOf(tx, ids)
}

// Newest returns the last plans of an author, the newest first.
func Newest(tx *db.Tx, author string, limit int) ([]Origin, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT id FROM plans WHERE workspace = @workspace AND author = ? AND state <> ? ORDER BY created_at DESC, id LIMIT ?`,
		author, Draft, limit)
	if err != nil {
		return nil, fmt.Errorf("find the plans of %s: %w", author, err)
	}
	return originsOf(tx, ids)
}

func originsOf(tx *db.Tx, ids []string) (_ []Origin, err error) {
	origins := make([]Origin, len(ids))
	for i, id := range ids {
		if origins[i], err = OriginOf(tx, id); err != nil {
			return nil, err
		}
	}
	return origins, nil
}

// Move changes a plan's state if it is still the first, and reports whether it was. A plan that ends loses its content.
func Move(tx *db.Tx, id string, from, to v1.PlanState) (bool, error) {
	keeps := to == v1.PlanProposed || to == Held || to == v1.PlanWaiting || to == v1.PlanRollingOut
	moved, err := tx.Changed(`UPDATE plans SET state = ?, sealed_content = CASE WHEN ? THEN sealed_content END WHERE id = ? AND state IN (@list)`,
		to, keeps, id, storedAs(from))
	if moved {
		tx.Notify("plan", id)
	}
	return moved, db.Wrap(err, "move plan %s on", id)
}

// SetStarted notes who has started a plan, and with which choices.
func SetStarted(tx *db.Tx, id, starter string, intent v1.Intent) error {
	err := tx.Exec(`UPDATE plans SET starter = ?, sealed_intent = ? WHERE id = ?`, starter, tx.Seal("intent "+id, intent), id)
	return db.Wrap(err, "note the start of plan %s", id)
}

// SetApprover notes who has approved a plan.
func SetApprover(tx *db.Tx, id, approver string) error {
	return db.Wrap(tx.Exec(`UPDATE plans SET approver = ? WHERE id = ?`, approver, id), "note the approval of plan %s", id)
}

// SetRejection notes who has discarded a plan, and why.
func SetRejection(tx *db.Tx, id string, rejection v1.Rejection) error {
	err := tx.Exec(`UPDATE plans SET sealed_rejection = ? WHERE id = ?`, tx.Seal("rejection "+id, rejection), id)
	return db.Wrap(err, "note the rejection of plan %s", id)
}

// Overdue returns the plans that have not begun, and whose time is up.
func Overdue(tx *db.Tx) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT id FROM plans WHERE workspace = @workspace AND state IN (?, ?, ?, ?) AND expires_at <= @now`,
		Draft, Held, v1.PlanProposed, v1.PlanWaiting)
	return ids, db.Wrap(err, "find the plans that have expired")
}
