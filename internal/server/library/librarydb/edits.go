package librarydb

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// CatalogEdit is what a plan does to a catalog. It is as large as the change, not as the catalog.
type CatalogEdit struct {
	// Contents has the definition, and the records that are new or changed.
	inventory.Contents
	Archived []string `json:"archived,omitempty"`
	// Order names all records, unless they keep their order and the new ones come last.
	Order  []string      `json:"order,omitempty"`
	Values []UniqueValue `json:"values,omitempty"`
	// Base is the plan that had last changed the catalog when this one was made.
	Base string `json:"base,omitempty"`
}

// NewCatalogEdit compares the records in memory of a stored catalog, which may be nil, with what it is to become.
func NewCatalogEdit(key revision.Key, stored *inventory.Catalog, next inventory.Contents) CatalogEdit {
	edit, after := CatalogEdit{Contents: inventory.Contents{Definition: next.Definition}}, inventory.Open(next)
	if stored == nil {
		stored = inventory.Open(inventory.Contents{})
	}
	before := inventory.Open(stored.Contents)
	var usualOrder, order []string
	for _, record := range before.Records {
		if after.Has(record.Name) {
			usualOrder = append(usualOrder, record.Name)
		} else {
			edit.Archived = append(edit.Archived, record.Name)
		}
	}
	sameFields := document.Same(before.Fields, next.Fields)
	for _, record := range next.Records {
		order = append(order, record.Name)
		old, existed := before.Record(record.Name)
		if !existed {
			usualOrder = append(usualOrder, record.Name)
		}
		changes := !existed || !document.Same(old, record)
		if changes {
			edit.Records = append(edit.Records, record)
		}
		if changes || !sameFields {
			edit.Values = append(edit.Values, UniqueValuesOf(key, after.Schema, record)...)
		}
	}
	if !stored.IsPartial() && !slices.Equal(order, usualOrder) {
		edit.Order = order
	}
	return edit
}

// SaveCatalog creates a catalog, or changes it.
func SaveCatalog(tx *db.Tx, edit CatalogEdit, plan string) error {
	c, err := GetCatalog(tx, edit.Name)
	if err != nil {
		return err
	}
	if c == nil {
		c = &Catalog{ID: uuid.NewString(), Definition: edit.Definition}
	}
	err = tx.Exec(`
		INSERT INTO catalogs (id, name, plan, sealed_definition, workspace) VALUES (?, ?, ?, ?, @workspace)
		ON CONFLICT (id) DO UPDATE SET plan = excluded.plan, sealed_definition = excluded.sealed_definition`,
		c.ID, edit.Name, plan, tx.Seal("catalog "+c.ID, edit.Definition))
	if err != nil {
		return fmt.Errorf("store catalog %s: %w", edit.Name, err)
	}
	if err := c.renameArchived(tx, edit.Records); err != nil {
		return fmt.Errorf("keep the archived records of catalog %s: %w", edit.Name, err)
	}
	if err := c.saveRecords(tx, edit); err != nil {
		return fmt.Errorf("store the records of catalog %s: %w", edit.Name, err)
	}
	return c.SaveUniqueValues(tx, edit.Values)
}

func (c *Catalog) saveRecords(tx *db.Tx, edit CatalogEdit) error {
	if err := tx.Exec(`UPDATE records SET archived_at = @now WHERE catalog_id = ? AND name IN (@list)`, c.ID, edit.Archived); err != nil {
		return err
	}
	var last int
	if err := tx.Get(&last, `SELECT COALESCE(MAX(position), 0) FROM records WHERE catalog_id = ?`, c.ID); err != nil {
		return err
	}
	var saved, moved [][]any
	for i, record := range edit.Records {
		saved = append(saved, []any{c.ID, record.Name, last + 1 + i, tx.Seal(c.recordPlace(record.Name), record.Answers)})
	}
	for position, name := range edit.Order {
		moved = append(moved, []any{position, c.ID, name})
	}
	err := tx.ExecEach(`
		INSERT INTO records (catalog_id, name, position, sealed_answers) VALUES (?, ?, ?, ?) ON CONFLICT (catalog_id, name) DO UPDATE
		SET position = CASE WHEN records.archived_at IS NULL THEN records.position ELSE excluded.position END,
			sealed_answers = excluded.sealed_answers, archived_at = NULL`, saved)
	if err != nil {
		return err
	}
	return tx.ExecEach(`UPDATE records SET position = ? WHERE catalog_id = ? AND name = ?`, moved)
}
