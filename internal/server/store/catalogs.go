package store

import (
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/slipway-fleet/slipway/internal/model/inventory"
)

// Catalog is a stored catalog.
type Catalog struct {
	inventory.Contents
	// Plan is the plan that last changed it.
	Plan string
}

// Catalogs returns the wanted catalogs with their records, by name.
func (t *Tx) Catalogs(wanted func(name string) bool) (catalogs []Catalog, err error) {
	var rows []struct {
		ID, Name, Plan string
		Definition     []byte `db:"sealed_definition"`
	}
	if err := t.list(&rows, `SELECT id, name, plan, sealed_definition FROM catalogs WHERE workspace = @workspace AND archived_at IS NULL ORDER BY name`); err != nil {
		return nil, err
	}
	for _, row := range rows {
		if !wanted(row.Name) {
			continue
		}
		c := Catalog{Plan: row.Plan}
		c.Records, err = t.records(row.ID, false)
		if err := errors.Join(err, t.unseal("catalog "+row.ID, row.Definition, &c.Definition)); err != nil {
			return nil, err
		}
		catalogs = append(catalogs, c)
	}
	return catalogs, nil
}

// ArchivedRecords returns the records that have left a catalog.
func (t *Tx) ArchivedRecords(catalog string) ([]inventory.Record, error) {
	var id string
	if err := t.get(&id, `SELECT id FROM catalogs WHERE workspace = @workspace AND name = ? AND archived_at IS NULL`, catalog); err != nil {
		return nil, err
	}
	return t.records(id, true)
}

func (t *Tx) records(catalogID string, archived bool) ([]inventory.Record, error) {
	var rows []struct {
		Name    string
		Answers []byte `db:"sealed_answers"`
	}
	if err := t.list(&rows, `SELECT name, sealed_answers FROM records WHERE catalog_id = ? AND (archived_at IS NOT NULL) = ? ORDER BY position`, catalogID, archived); err != nil {
		return nil, err
	}
	records := make([]inventory.Record, len(rows))
	for i, row := range rows {
		records[i].Name = row.Name
		if err := t.unseal("record "+catalogID+" "+row.Name, row.Answers, &records[i].Answers); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// SaveCatalog creates a catalog, or replaces its definition and records. Those that it no longer has are archived.
func (t *Tx) SaveCatalog(contents inventory.Contents, plan string) error {
	id := uuid.NewString()
	if err := t.get(&id, `SELECT id FROM catalogs WHERE workspace = @workspace AND name = ? AND archived_at IS NULL`, contents.Name); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	err := t.exec(`
		INSERT INTO catalogs (id, name, plan, sealed_definition, workspace) VALUES (?, ?, ?, ?, @workspace)
		ON CONFLICT (id) DO UPDATE SET plan = excluded.plan, sealed_definition = excluded.sealed_definition`,
		id, contents.Name, plan, t.seal("catalog "+id, contents.Definition))
	if err != nil {
		return err
	}
	if err := t.renameArchivedRecords(id, contents.Records); err != nil {
		return fmt.Errorf("keep the archived records of catalog %s: %w", contents.Name, err)
	}
	if err := t.exec(`UPDATE records SET archived_at = ? WHERE catalog_id = ? AND archived_at IS NULL`, t.now(), id); err != nil {
		return err
	}
	for position, record := range contents.Records {
		err := t.exec(`
			INSERT INTO records (catalog_id, name, position, sealed_answers) VALUES (?, ?, ?, ?) ON CONFLICT (catalog_id, name)
			DO UPDATE SET position = excluded.position, sealed_answers = excluded.sealed_answers, archived_at = NULL`,
			id, record.Name, position, t.seal("record "+id+" "+record.Name, record.Answers))
		if err != nil {
			return err
		}
	}
	return nil
}

// ArchiveCatalog takes a catalog out of use, and frees its name.
func (t *Tx) ArchiveCatalog(name string) error {
	var latest int64
	if err := t.get(&latest, `SELECT COALESCE(MAX(archived_at), 0) FROM catalogs WHERE workspace = @workspace AND name = ?`, name); err != nil {
		return err
	}
	at := max(t.now(), latest+1) // The last one archived is restored first, even if the clock has stood still or gone back.
	return t.exec(`UPDATE catalogs SET archived_at = ? WHERE workspace = @workspace AND name = ? AND archived_at IS NULL`, at, name)
}
