package librarydb

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Catalog is a stored catalog without its records.
type Catalog struct {
	ID string
	inventory.Definition
	// Plan is the plan that last changed it or one of its records.
	Plan string
}

// Catalogs returns, by name, some catalogs, or with no name all.
func Catalogs(tx *db.Tx, names ...string) (map[string]*Catalog, error) {
	var where db.Where
	where.Add(`archived_at IS NULL`)
	if names != nil {
		where.Add(`name IN (@list)`, names)
	}
	return catalogs(tx, &where)
}

// CatalogByID returns one that may be archived, or db.ErrNotFound.
func CatalogByID(tx *db.Tx, id string) (*Catalog, error) {
	var where db.Where
	where.Add(`id = ?`, id)
	found, err := catalogs(tx, &where)
	return db.First(slices.Collect(maps.Values(found)), err)
}

func catalogs(tx *db.Tx, where *db.Where) (map[string]*Catalog, error) {
	var rows []struct {
		ID, Name, Plan string
		Definition     db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT id, name, plan, sealed_definition AS definition FROM catalogs WHERE workspace = @workspace AND `+where.String(), where.Args...)
	if err != nil {
		return nil, fmt.Errorf("read the catalogs: %w", err)
	}
	catalogs := make(map[string]*Catalog, len(rows))
	for _, row := range rows {
		c := &Catalog{ID: row.ID, Plan: row.Plan}
		if err := tx.Unseal("catalog "+row.ID, row.Definition, &c.Definition); err != nil {
			return nil, err
		}
		catalogs[row.Name] = c
	}
	return catalogs, nil
}

// GetCatalog returns one, or nil.
func GetCatalog(tx *db.Tx, name string) (*Catalog, error) {
	found, err := Catalogs(tx, name)
	return found[name], err
}

// NoCatalog refuses a request for a catalog that does not exist.
func NoCatalog(name string) error {
	return refusal.NotFound("no catalog %q; see slipway get catalogs", name)
}

// WithAllRecords returns the catalog, ready to choose from.
func (c *Catalog) WithAllRecords(tx *db.Tx) (*inventory.Catalog, error) {
	records, err := c.records(tx, `archived_at IS NULL ORDER BY position`)
	if err != nil {
		return nil, err
	}
	return inventory.Open(inventory.Contents{Definition: c.Definition, Records: records}), nil
}

// Records returns those of some records that exist, in the catalog's order.
func (c *Catalog) Records(tx *db.Tx, names []string) ([]inventory.Record, error) {
	// The sum keeps the database from reading all records in order.
	return c.records(tx, `archived_at IS NULL AND name IN (@list) ORDER BY position + 0`, names)
}

// FirstRecords returns the first in the catalog's order.
func (c *Catalog) FirstRecords(tx *db.Tx, limit int) ([]inventory.Record, error) {
	return c.records(tx, `archived_at IS NULL ORDER BY position LIMIT ?`, min(limit, math.MaxInt32))
}

// ArchivedRecords returns the records that have left the catalog.
func (c *Catalog) ArchivedRecords(tx *db.Tx) ([]inventory.Record, error) {
	return c.records(tx, `archived_at IS NOT NULL ORDER BY position`)
}

func (c *Catalog) recordPlace(name string) string { return "record " + c.ID + " " + name }

func (c *Catalog) records(tx *db.Tx, clause string, args ...any) ([]inventory.Record, error) {
	var rows []struct {
		Name    string
		Answers db.Sealed
	}
	err := tx.Select(&rows, `SELECT name, sealed_answers AS answers FROM records WHERE catalog_id = ? AND `+clause, append([]any{c.ID}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read the records of catalog %s: %w", c.Name, err)
	}
	records := make([]inventory.Record, len(rows))
	for i, row := range rows {
		records[i].Name = row.Name
		if err := tx.Unseal(c.recordPlace(row.Name), row.Answers, &records[i].Answers); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// UniqueValue is the keyed digest of a unique value that a record has, or has had.
type UniqueValue struct {
	Record string `json:"record"`
	Digest string `json:"digest"`
}

// UniqueValuesOf returns those of a record.
func UniqueValuesOf(key revision.Key, schema *form.Schema, record inventory.Record) []UniqueValue {
	var values []UniqueValue
	for p, text := range inventory.UniqueValues(schema, record.Answers) {
		values = append(values, UniqueValue{record.Name, key.Digest([]byte(p.Key + " " + form.Canonical(p.FormField, text)))})
	}
	return values
}

// PinnedValuesOf returns those of a catalog's records as a cluster has them.
func PinnedValuesOf(key revision.Key, schema *form.Schema, pins map[string]form.Answers) []UniqueValue {
	var values []UniqueValue
	for name, answers := range pins {
		values = append(values, UniqueValuesOf(key, schema, inventory.Record{Name: name, Answers: answers})...)
	}
	return values
}

// Rivals names the records that have one of some values, or have had it: a cluster may still run with that.
func (c *Catalog) Rivals(tx *db.Tx, values []UniqueValue) ([]string, error) {
	digests := make([]string, len(values))
	for i, value := range values {
		digests[i] = value.Digest
	}
	var names []string
	err := tx.Select(&names, `SELECT record FROM record_values WHERE catalog_id = ? AND digest IN (@list)`, c.ID, digests)
	return names, db.Wrap(err, "look up the unique values of catalog %s", c.Name)
}

// SaveUniqueValues adds to what Rivals knows.
func (c *Catalog) SaveUniqueValues(tx *db.Tx, values []UniqueValue) error {
	rows := make([][]any, len(values))
	for i, value := range values {
		rows[i] = []any{c.ID, value.Digest, value.Record}
	}
	err := tx.ExecEach(`INSERT INTO record_values VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, rows)
	return db.Wrap(err, "store the unique values of catalog %s", c.Name)
}
