package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
)

// ArchivedInfix is in the name of an archived catalog or record whose own name has gone to another.
const ArchivedInfix = "-archived-"

func archivedName(name, id string) string { return name + ArchivedInfix + id[:min(len(id), 8)] }

// renameArchivedRecords moves aside the archived records that saving would overwrite. A record that has
// all the values of the archived one is that one, restored.
func (t *Tx) renameArchivedRecords(catalogID string, saved []inventory.Record) error {
	archived, err := t.records(catalogID, true)
	if err != nil {
		return err
	}
	byName := make(map[string]inventory.Record, len(archived))
	for _, record := range archived {
		byName[record.Name] = record
	}
	for _, record := range saved {
		old, taken := byName[record.Name]
		if !taken || hasValuesOf(record, old) {
			continue
		}
		name := archivedName(old.Name, uuid.NewString())
		err := t.exec(`UPDATE records SET name = ?, sealed_answers = ? WHERE catalog_id = ? AND name = ?`,
			name, t.seal("record "+catalogID+" "+name, old.Answers), catalogID, old.Name)
		if err != nil {
			return fmt.Errorf("rename record %s: %w", old.Name, err)
		}
	}
	return nil
}

func hasValuesOf(record, old inventory.Record) bool {
	return !slices.ContainsFunc(old.Answers.Revealed().Items, func(value *v1.Node) bool {
		return !document.Same(old.Answers[value.Key].Value, record.Answers[value.Key].Value)
	})
}

type archivedCatalog struct {
	ID, Name   string
	Definition []byte `db:"sealed_definition"`
}

// archivedCatalogs returns each archived catalog with the name that restores it. That is its own name, unless a
// catalog in use, or one that was archived later, has it.
func (t *Tx) archivedCatalogs() ([]archivedCatalog, error) {
	var inUse []string
	if err := t.list(&inUse, `SELECT name FROM catalogs WHERE workspace = @workspace AND archived_at IS NULL`); err != nil {
		return nil, fmt.Errorf("list the catalogs: %w", err)
	}
	var archived []archivedCatalog
	err := t.list(&archived, `
		SELECT id, name, sealed_definition FROM catalogs WHERE workspace = @workspace AND archived_at IS NOT NULL
		ORDER BY name, archived_at DESC, id`)
	if err != nil {
		return nil, fmt.Errorf("list the archived catalogs: %w", err)
	}
	const longestPrefix = 45 // A catalog's name has at most 63 characters.
	for i, c := range archived {
		if slices.Contains(inUse, c.Name) {
			archived[i].Name = archivedName(strings.TrimRight(c.Name[:min(len(c.Name), longestPrefix)], ".-"), c.ID)
		}
		inUse = append(inUse, archived[i].Name)
	}
	return archived, nil
}

// ArchivedCatalogs returns a name for each archived catalog, which RestoreCatalog takes.
func (t *Tx) ArchivedCatalogs() (names []string, err error) {
	archived, err := t.archivedCatalogs()
	for _, c := range archived {
		names = append(names, c.Name)
	}
	return names, err
}

// RestoreCatalog brings back an archived catalog under the name that it is listed by, and reports whether there is one.
func (t *Tx) RestoreCatalog(name string) (bool, error) {
	archived, err := t.archivedCatalogs()
	i := slices.IndexFunc(archived, func(c archivedCatalog) bool { return c.Name == name })
	if i < 0 {
		return false, err
	}
	id := archived[i].ID
	var definition inventory.Definition
	if err := t.unseal("catalog "+id, archived[i].Definition, &definition); err != nil {
		return false, fmt.Errorf("read the archived catalog %s: %w", name, err)
	}
	definition.Name = name
	return t.changed(`UPDATE catalogs SET name = ?, sealed_definition = ?, archived_at = NULL WHERE id = ?`, name, t.seal("catalog "+id, definition), id)
}
