// Package audit keeps the log of who has done what. An entry is stored in the transaction that does it, and is never pruned.
package audit

import (
	"crypto/rand"
	"encoding/json"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Entry is one thing that someone has done.
type Entry struct {
	Workspace, Actor, Address string
	Action, Kind, Name        string
	// Plan is the plan that it was done to, or by.
	Plan    string
	Changes SealedChanges
}

// SealedChanges are the changes of an entry, ready to be stored.
type SealedChanges struct {
	// Name is what they are sealed under, and Fields the names of the changed fields, for searching.
	Name, Fields string
	Content      db.Sealed
}

// Seal does the slow part of storing an entry's changes.
func Seal(codec *db.Codec, name string, changes []v1.AuditChange) SealedChanges {
	fields := make([]string, len(changes))
	for i, change := range changes {
		fields[i] = change.Field
	}
	return SealedChanges{Name: name, Fields: strings.Join(fields, " "), Content: codec.Seal("audit "+name, changes)}
}

// NewEntry returns an entry of the transaction's caller and workspace.
func NewEntry(tx *db.Tx, action, kind, name string, changes ...v1.AuditChange) Entry {
	return Entry{
		Workspace: tx.Workspace, Actor: tx.Caller.Name, Address: tx.Caller.Address,
		Action: action, Kind: kind, Name: name, Changes: Seal(tx.Codec, rand.Text(), changes),
	}
}

// ByPlan returns the entry as what a plan does for its author, whoever's request or timer has caused it.
// Only the caller's address is known. That of the author is in the entry that started the plan.
func (e Entry) ByPlan(id, author string) Entry {
	if author != e.Actor {
		e.Actor, e.Address = author, ""
	}
	e.Plan = id
	return e
}

// Record logs what the caller has done to a thing of the workspace, and tells those who watch it.
func Record(tx *db.Tx, action, kind, name string, changes ...v1.AuditChange) error {
	return RecordForPlan(tx, "", action, kind, name, changes...)
}

// RecordForPlan is Record for what is done to a plan, or by one.
func RecordForPlan(tx *db.Tx, id, action, kind, name string, changes ...v1.AuditChange) error {
	tx.Notify(kind, name)
	entry := NewEntry(tx, action, kind, name, changes...)
	entry.Plan = id
	return Append(tx, entry)
}

// RecordIn logs what only admins see. The workspace may be auth.Everywhere.
func RecordIn(tx *db.Tx, workspace, action, kind, name string, changes ...v1.AuditChange) error {
	entry := NewEntry(tx, action, kind, name, changes...)
	entry.Workspace = workspace
	return Append(tx, entry)
}

// Append stores entries. Within a workspace, their IDs are in the order of commits.
func Append(tx *db.Tx, entries ...Entry) error {
	ids, err := tx.NextAuditIDs(len(entries))
	if err != nil {
		return err
	}
	rows := make([][]any, len(entries))
	for i, e := range entries {
		rows[i] = []any{ids[i], e.Workspace, e.Actor, e.Address, e.Action, e.Kind, e.Name, e.Plan, e.Changes.Fields, e.Changes.Name, e.Changes.Content}
	}
	err = tx.ExecEach(`
		INSERT INTO audit (id, workspace, actor, address, action, kind, name, plan, fields, seal_name, sealed_changes, created_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, @now)`, rows)
	return db.Wrap(err, "write to the audit log")
}

// Changed describes one field's change. A nil value is left out.
func Changed(field string, before, after any) v1.AuditChange {
	encode := func(value any) json.RawMessage {
		if value == nil {
			return nil
		}
		text, _ := json.Marshal(value) // It is part of a document or a request.
		return text
	}
	return v1.AuditChange{Field: field, Before: encode(before), After: encode(after)}
}

// Hidden describes the change of a field that may hold a secret.
func Hidden(field string) v1.AuditChange { return v1.AuditChange{Field: field, Hidden: true} }
