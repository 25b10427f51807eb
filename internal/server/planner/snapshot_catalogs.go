package planner

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
)

// A catalog that a plan only chooses from has no record in memory. One that it edits has those that it may change.

// readDefinitions adds the catalogs that have not been opened yet.
func (s *snapshot) readDefinitions(tx *db.Tx) error {
	all, err := librarydb.Catalogs(tx)
	for name, stored := range all {
		if _, opened := s.catalogs[name]; !opened {
			s.addCatalog(name, stored)
		}
	}
	return err
}

func (s *snapshot) addCatalog(name string, stored *librarydb.Catalog) {
	s.catalogs[name] = stored
	if stored != nil {
		s.Catalogs[name] = inventory.OpenOver(inventory.Contents{Definition: stored.Definition}, newLazyRecords(s.lazy, stored))
	}
}

// openCatalog reads a catalog ahead of the rest, or returns nil. If it changes from here on, a plan that edits it is stale.
func (s *snapshot) openCatalog(ctx context.Context, name string) (*librarydb.Catalog, error) {
	stored, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) (*librarydb.Catalog, error) { return librarydb.GetCatalog(tx, name) })
	s.addCatalog(name, stored)
	return stored, err
}

func (s *snapshot) readAllRecords(ctx context.Context, stored *librarydb.Catalog) (*inventory.Catalog, error) {
	catalog, err := db.Query(ctx, s.db, auth.Read, stored.WithAllRecords)
	s.Catalogs[stored.Name] = catalog
	return catalog, err
}

// editSomeRecords returns the document that an edit makes of a catalog with only some of its records in memory:
// the named ones, and those that may have a unique value that the edit gives out.
func (s *snapshot) editSomeRecords(
	ctx context.Context,
	stored *librarydb.Catalog,
	names []string,
	edit func(*inventory.Catalog) (*v1.CatalogDocument, error),
) (*v1.CatalogDocument, error) {
	rest := s.Catalogs[stored.Name]
	editWith := func(names []string) (*v1.CatalogDocument, error) {
		records, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) ([]inventory.Record, error) { return stored.Records(tx, names) })
		if err != nil {
			return nil, err
		}
		s.Catalogs[stored.Name] = inventory.OpenOver(inventory.Contents{Definition: stored.Definition, Records: records}, rest)
		doc, err := edit(s.Catalogs[stored.Name])
		if err == nil && doc.Spec.Records == nil { // That would stand for the records as they are.
			doc.Spec.Records = []v1.Record{}
		}
		return doc, err
	}
	doc, err := editWith(names)
	if err != nil {
		return nil, err
	}
	edited := inventory.Compile(doc, s.Catalogs[stored.Name], nil)
	var values []librarydb.UniqueValue
	for _, record := range edited.Records {
		values = append(values, librarydb.UniqueValuesOf(s.db.Key(), edited.Schema, record)...)
	}
	rivals, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) ([]string, error) { return stored.Rivals(tx, values) })
	if err != nil || sets.New(names...).HasAll(rivals...) {
		return doc, err
	}
	return editWith(slices.Concat(names, rivals))
}

// readHolders reads who holds any record of a catalog, or only one that is in memory. It returns those that are not forgotten.
func (s *snapshot) readHolders(tx *db.Tx, name string, onlyInMemory bool) (clusters []string, err error) {
	catalog := s.Catalogs[name]
	var holdings []inventory.Holding
	switch {
	case catalog == nil:
	case onlyInMemory && catalog.IsPartial():
		names := make([]string, len(catalog.Records))
		for i, record := range catalog.Records {
			names[i] = record.Name
		}
		holdings, err = claims.HoldersOf(tx, name, names)
	default:
		holdings, err = claims.OnCatalog(tx, name)
	}
	for _, h := range holdings {
		if h.Reserved {
			continue
		}
		s.holders = append(s.holders, h)
		if !h.Forgotten {
			clusters = append(clusters, h.Unit)
		}
	}
	return clusters, err
}
