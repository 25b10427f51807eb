package store

import (
	"errors"

	"github.com/slipway-fleet/slipway/internal/plan"
)

// Mark tells that a source manages a document.
type Mark struct {
	plan.Ref
	Source string `json:"source"`
	// Settings holds a digest of each setting as the source last applied it.
	Settings map[string]string `json:"settings,omitempty"`
}

// Marks returns every mark.
func (t *Tx) Marks() (map[plan.Ref]Mark, error) {
	var rows []struct {
		plan.Ref
		Source   string
		Settings []byte
	}
	err := t.list(&rows, `SELECT kind, name, source, sealed_settings AS settings FROM marks WHERE workspace = @workspace`)
	marks := make(map[plan.Ref]Mark, len(rows))
	for _, row := range rows {
		mark := Mark{Ref: row.Ref, Source: row.Source}
		err = errors.Join(err, t.unseal("mark "+row.String(), row.Settings, &mark.Settings))
		marks[row.Ref] = mark
	}
	return marks, err
}

// SourceOf returns the source that manages a document, or "".
func (t *Tx) SourceOf(ref plan.Ref) (source string, err error) {
	err = t.get(&source, `SELECT COALESCE(MAX(source), '') FROM marks WHERE workspace = @workspace AND kind = ? AND name = ?`, ref.Kind, ref.Name)
	return source, err
}

// SaveMark creates or replaces a mark.
func (t *Tx) SaveMark(mark Mark) error {
	return t.exec(`
		INSERT INTO marks (kind, name, source, sealed_settings, workspace) VALUES (?, ?, ?, ?, @workspace)
		ON CONFLICT (kind, name, workspace) DO UPDATE SET source = excluded.source, sealed_settings = excluded.sealed_settings`,
		mark.Kind, mark.Name, mark.Source, t.seal("mark "+mark.String(), mark.Settings))
}

// Unmark leaves a document to nobody.
func (t *Tx) Unmark(ref plan.Ref) error {
	return t.exec(`DELETE FROM marks WHERE workspace = @workspace AND kind = ? AND name = ?`, ref.Kind, ref.Name)
}
