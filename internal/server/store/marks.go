package store

import (
	"errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Mark tells that a source manages a document.
type Mark struct {
	v1.DocumentRef
	Source string `json:"source"`
	// Resource is empty unless the source is an operator.
	Resource v1.SourceResource `json:"resource,omitzero"`
	// Settings holds a digest of each setting as the source last applied it.
	Settings map[string]string `json:"settings,omitempty"`
}

// Marks returns every mark.
func (t *Tx) Marks() (map[v1.DocumentRef]Mark, error) { return t.SearchMarks(v1.ManagedSearch{}) }

// SearchMarks returns some.
func (t *Tx) SearchMarks(search v1.ManagedSearch) (map[v1.DocumentRef]Mark, error) {
	var rows []struct {
		v1.DocumentRef
		Source, Resource, Edition string
		Settings                  []byte
	}
	var where conditions
	where.add(true, `workspace = @workspace`)
	where.add(search.Source != "", `source = ?`, search.Source)
	where.add(search.Kind != "", `kind = ?`, search.Kind)
	where.add(search.Name != "", `name = ?`, search.Name)
	err := t.list(&rows, `SELECT kind, name, source, resource, edition, sealed_settings AS settings FROM marks WHERE `+where.String(), where.args...)
	marks := make(map[v1.DocumentRef]Mark, len(rows))
	for _, row := range rows {
		mark := Mark{DocumentRef: row.DocumentRef, Source: row.Source, Resource: v1.SourceResource{Name: row.Resource, ContentHash: row.Edition}}
		err = errors.Join(err, t.unseal("mark "+row.String(), row.Settings, &mark.Settings))
		marks[row.DocumentRef] = mark
	}
	return marks, err
}

// MarkOf returns a document's mark, which is empty if no source manages it.
func (t *Tx) MarkOf(ref v1.DocumentRef) (Mark, error) {
	marks, err := t.SearchMarks(v1.ManagedSearch{Kind: string(ref.Kind), Name: ref.Name})
	return marks[ref], err
}

// SaveMark creates or replaces a mark.
func (t *Tx) SaveMark(mark Mark) error {
	return t.exec(`
		INSERT INTO marks (kind, name, source, resource, edition, sealed_settings, workspace) VALUES (?, ?, ?, ?, ?, ?, @workspace)
		ON CONFLICT (kind, name, workspace) DO UPDATE SET source = excluded.source, resource = excluded.resource, edition = excluded.edition, sealed_settings = excluded.sealed_settings`,
		mark.Kind, mark.Name, mark.Source, mark.Resource.Name, mark.Resource.ContentHash, t.seal("mark "+mark.String(), mark.Settings))
}

// Unmark leaves a document to nobody.
func (t *Tx) Unmark(ref v1.DocumentRef) error {
	return t.exec(`DELETE FROM marks WHERE workspace = @workspace AND kind = ? AND name = ?`, ref.Kind, ref.Name)
}
