package librarydb

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// archivedInfix is in the name of an archived catalog or record whose own name has gone to another.
const archivedInfix = "-archived-"

func archivedName(name, id string) string { return name + archivedInfix + id[:min(len(id), 8)] }

// EarlierNames completes a refusal with what the archived catalogs or records that had a name are called now.
func EarlierNames(name string, archived []string) string {
	renamed := slices.DeleteFunc(slices.Sorted(slices.Values(archived)), func(other string) bool {
		return !strings.HasPrefix(other, name+archivedInfix)
	})
	if len(renamed) == 0 {
		return ""
	}
	return "; to bring back an earlier one of that name, restore " + strings.Join(renamed, " or ")
}

// renameArchived moves aside the archived records that saving would overwrite. A record that has
// all the values of the archived one is that one, restored.
func (c *Catalog) renameArchived(tx *db.Tx, saved []inventory.Record) error {
	byName := make(map[string]inventory.Record, len(saved))
	for _, record := range saved {
		byName[record.Name] = record
	}
	archived, err := c.records(tx, `archived_at IS NOT NULL AND name IN (@list)`, slices.Collect(maps.Keys(byName)))
	if err != nil {
		return err
	}
	var rows [][]any
	for _, old := range archived {
		if !hasValuesOf(byName[old.Name], old) {
			name := archivedName(old.Name, uuid.NewString())
			rows = append(rows, []any{name, tx.Seal(c.recordPlace(name), old.Answers), c.ID, old.Name})
		}
	}
	return tx.ExecEach(`UPDATE records SET name = ?, sealed_answers = ? WHERE catalog_id = ? AND name = ?`, rows)
}

func hasValuesOf(record, old inventory.Record) bool {
	return !slices.ContainsFunc(old.Answers.Revealed().Items, func(value *v1.Node) bool {
		return !document.Same(old.Answers[value.Key].Value, record.Answers[value.Key].Value)
	})
}

// ArchiveCatalog takes a catalog out of use, and frees its name.
func ArchiveCatalog(tx *db.Tx, c *Catalog) error {
	var latest int64
	if err := tx.Get(&latest, `SELECT COALESCE(MAX(archived_at), 0) FROM catalogs WHERE workspace = @workspace AND name = ?`, c.Name); err != nil {
		return fmt.Errorf("archive catalog %s: %w", c.Name, err)
	}
	// The last one archived is restored first, even if the clock has stood still or gone back.
	at := max(tx.Now.UnixMilli(), latest+1)
	return db.Wrap(tx.Exec(`UPDATE catalogs SET archived_at = ? WHERE id = ?`, at, c.ID), "archive catalog %s", c.Name)
}

type archivedCatalog struct {
	ID, Name   string
	Definition db.Sealed
}

// archivedCatalogs returns each archived catalog with the name that restores it. That is its own name, unless a
// catalog in use, or one that was archived later, has it.
func archivedCatalogs(tx *db.Tx) ([]archivedCatalog, error) {
	var taken []string
	if err := tx.Select(&taken, `SELECT name FROM catalogs WHERE workspace = @workspace AND archived_at IS NULL`); err != nil {
		return nil, fmt.Errorf("list the catalogs: %w", err)
	}
	var archived []archivedCatalog
	err := tx.Select(&archived, `
		SELECT id, name, sealed_definition AS definition FROM catalogs WHERE workspace = @workspace AND archived_at IS NOT NULL
		ORDER BY name, archived_at DESC, id`)
	if err != nil {
		return nil, fmt.Errorf("list the archived catalogs: %w", err)
	}
	const maxPrefix = 45 // A catalog's name has at most 63 characters.
	for i, c := range archived {
		if slices.Contains(taken, c.Name) {
			archived[i].Name = archivedName(strings.TrimRight(c.Name[:min(len(c.Name), maxPrefix)], ".-"), c.ID)
		}
		taken = append(taken, archived[i].Name)
	}
	return archived, nil
}

// ArchivedCatalogs returns a name for each archived catalog, which RestoreCatalog takes.
func ArchivedCatalogs(tx *db.Tx) ([]string, error) {
	archived, err := archivedCatalogs(tx)
	var names []string
	for _, c := range archived {
		names = append(names, c.Name)
	}
	return names, err
}

// RestoreCatalog brings back an archived catalog under the name that it is listed by.
func RestoreCatalog(tx *db.Tx, name string) error {
	archived, err := archivedCatalogs(tx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(archived, func(c archivedCatalog) bool { return c.Name == name })
	if i < 0 {
		return refusal.NotFound("no catalog %q has been archived", name)
	}
	id := archived[i].ID
	var definition inventory.Definition
	if err := tx.Unseal("catalog "+id, archived[i].Definition, &definition); err != nil {
		return err
	}
	definition.Name = name
	err = tx.Exec(`UPDATE catalogs SET name = ?, sealed_definition = ?, archived_at = NULL WHERE id = ?`, name, tx.Seal("catalog "+id, definition), id)
	return db.Wrap(err, "restore catalog %s", name)
}
