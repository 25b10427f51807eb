// Package sourcedb stores which source, such as a Git repository or the operator, manages which document.
package sourcedb

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Ownership tells that a source manages a document.
type Ownership struct {
	v1.DocumentRef
	Source string `json:"source"`
	// Resource is empty unless the source is an operator.
	Resource v1.SourceResource `json:"resource,omitzero"`
	// Settings holds a digest of each setting as the source last applied it.
	Settings map[string]string `json:"settings,omitempty"`
}

// Ownerships are by document.
type Ownerships map[v1.DocumentRef]Ownership

// ReadOnly says why a document that comes from a Kubernetes resource has no other editor: its operator would have to undo every edit.
func (o Ownership) ReadOnly() string {
	return fmt.Sprintf("it comes from %s, by the source %s; change it there", o.Resource.Name, problem.Quote(o.Source))
}

func place(ref v1.DocumentRef) string { return "mark " + ref.String() }

func find(tx *db.Tx, into Ownerships, where *db.Where) error {
	var rows []struct {
		Kind                            v1.Kind
		Name, Source, Resource, Edition string
		Settings                        db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT kind, name, source, resource, edition, sealed_settings AS settings FROM marks
		WHERE workspace = @workspace AND `+where.String(), where.Args...)
	if err != nil {
		return fmt.Errorf("read what sources manage: %w", err)
	}
	for _, row := range rows {
		o := Ownership{DocumentRef: v1.DocumentRef{Kind: row.Kind, Name: row.Name}, Source: row.Source, Resource: v1.SourceResource{Name: row.Resource, ContentHash: row.Edition}}
		if err := tx.Unseal(place(o.DocumentRef), row.Settings, &o.Settings); err != nil {
			return err
		}
		into[o.DocumentRef] = o
	}
	return nil
}

// Search returns those that match.
func Search(tx *db.Tx, search v1.ManagedSearch) (Ownerships, error) {
	var where db.Where
	where.Equal("source", search.Source)
	where.Equal("kind", search.Kind)
	where.Equal("name", search.Name)
	found := Ownerships{}
	return found, find(tx, found, &where)
}

// Of returns those of some documents.
func Of(tx *db.Tx, refs ...v1.DocumentRef) (Ownerships, error) {
	names := map[v1.Kind][]string{}
	for _, ref := range refs {
		names[ref.Kind] = append(names[ref.Kind], ref.Name)
	}
	found := Ownerships{}
	for kind := range names {
		var where db.Where
		where.Add(`kind = ? AND name IN (@list)`, kind, names[kind])
		if err := find(tx, found, &where); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Get returns that of one document, which is empty if no source manages it.
func Get(tx *db.Tx, ref v1.DocumentRef) (Ownership, error) {
	found, err := Of(tx, ref)
	return found[ref], err
}

// RequireEditable refuses a document that comes from a Kubernetes resource.
func RequireEditable(tx *db.Tx, ref v1.DocumentRef) error {
	o, err := Get(tx, ref)
	if o.Resource.Name != "" {
		return refusal.Conflict("%s: %s", ref, o.ReadOnly())
	}
	return err
}

// Save creates or replaces some.
func Save(tx *db.Tx, all ...Ownership) error {
	rows := make([][]any, len(all))
	for i, o := range all {
		rows[i] = []any{o.Kind, o.Name, o.Source, o.Resource.Name, o.Resource.ContentHash, tx.Seal(place(o.DocumentRef), o.Settings)}
	}
	err := tx.ExecEach(`
		INSERT INTO marks (kind, name, source, resource, edition, sealed_settings, workspace) VALUES (?, ?, ?, ?, ?, ?, @workspace)
		ON CONFLICT (kind, name, workspace) DO UPDATE
		SET source = excluded.source, resource = excluded.resource, edition = excluded.edition, sealed_settings = excluded.sealed_settings`, rows)
	return db.Wrap(err, "store what a source manages")
}

// Delete leaves a document to no source.
func Delete(tx *db.Tx, ref v1.DocumentRef) error {
	err := tx.Exec(`DELETE FROM marks WHERE workspace = @workspace AND kind = ? AND name = ?`, ref.Kind, ref.Name)
	return db.Wrap(err, "detach %s from its source", ref)
}
