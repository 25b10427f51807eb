package planner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/sheet"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// resolveCatalogs reads the records that the request's catalogs are compared with, and turns an edit of records into a catalog.
func (r *resolver) resolveCatalogs(ctx context.Context) error {
	if edits := r.request.Records; edits != nil {
		return r.editRecords(ctx, edits)
	}
	var kept []*v1.CatalogDocument
	for _, doc := range r.documents.Catalogs {
		stored, err := r.base.openCatalog(ctx, doc.Metadata.Name)
		if err != nil {
			return err
		}
		if stored != nil && r.imported {
			continue
		}
		kept = append(kept, doc)
		if stored != nil && (doc.Spec.Records != nil || !document.Same(stored.Fields, doc.Spec.Fields)) {
			if _, err := r.base.readAllRecords(ctx, stored); err != nil {
				return err
			}
		}
	}
	r.documents.Catalogs = kept
	return nil
}

func (r *resolver) editRecords(ctx context.Context, edits *v1.RecordEdits) error {
	stored, err := r.base.openCatalog(ctx, edits.Catalog)
	if err != nil {
		return err
	}
	var doc *v1.CatalogDocument
	switch {
	case edits.Import != nil && len(edits.Add)+len(edits.Change)+len(edits.Archive)+len(edits.Restore) > 0:
		return refusal.Invalid("an import goes with no other edit of records")
	case edits.Import != nil:
		doc, err = r.importRecords(ctx, stored, edits)
	case stored == nil:
		return librarydb.NoCatalog(edits.Catalog)
	default:
		doc, err = r.putRecords(ctx, stored, edits)
	}
	r.documents.Catalogs = append(r.documents.Catalogs, doc)
	return err
}

// importRecords reads a file into a catalog, which may be nil.
func (r *resolver) importRecords(ctx context.Context, stored *librarydb.Catalog, edits *v1.RecordEdits) (doc *v1.CatalogDocument, err error) {
	var catalog *inventory.Catalog
	if stored != nil {
		if catalog, err = r.base.readAllRecords(ctx, stored); err != nil {
			return nil, err
		}
	}
	doc, problems := sheet.Import(edits.Catalog, catalog, *edits.Import)
	if !problems.Failed() {
		r.problems.Merge(problems)
		return doc, nil
	}
	if doc != nil { // All errors in one run.
		problems = slices.Concat(problems, inventory.Compile(doc, catalog, nil).Problems)
	}
	return nil, problems
}

func (r *resolver) putRecords(ctx context.Context, stored *librarydb.Catalog, edits *v1.RecordEdits) (*v1.CatalogDocument, error) {
	restored, err := db.Query(ctx, r.base.db, auth.Read, func(tx *db.Tx) ([]inventory.Record, error) {
		return archivedRecords(tx, stored, edits.Restore)
	})
	if err != nil {
		return nil, err
	}
	names := slices.Clone(edits.Archive)
	for _, record := range slices.Concat(edits.Add, edits.Change) {
		names = append(names, record.Name)
	}
	return r.base.editSomeRecords(ctx, stored, names, func(catalog *inventory.Catalog) (*v1.CatalogDocument, error) {
		for _, name := range edits.Archive {
			if !catalog.Has(name) {
				return nil, refusal.NotFound("catalog %s has no record %s%s", catalog.Name, problem.Quote(name), problem.Suggest(name, catalog.Names()))
			}
		}
		doc := catalog.With(restored)
		archived := sets.New(edits.Archive...)
		doc.Spec.Records = slices.DeleteFunc(doc.Spec.Records, func(record v1.Record) bool { return archived.Has(record.Name) })
		return doc, addAndChange(doc, edits)
	})
}

func archivedRecords(tx *db.Tx, stored *librarydb.Catalog, names []string) ([]inventory.Record, error) {
	if len(names) == 0 {
		return nil, nil
	}
	all, err := stored.ArchivedRecords(tx)
	if err != nil {
		return nil, err
	}
	archive := inventory.Open(inventory.Contents{Records: all})
	var records []inventory.Record
	for _, name := range names {
		record, archived := archive.Record(name)
		if !archived {
			advice := cmp.Or(librarydb.EarlierNames(name, archive.Names()), problem.Suggest(name, archive.Names()))
			return nil, refusal.NotFound("catalog %s has no archived record %s%s", stored.Name, problem.Quote(name), advice)
		}
		records = append(records, record)
	}
	return records, nil
}

func addAndChange(doc *v1.CatalogDocument, edits *v1.RecordEdits) error {
	places := make(map[string]int, len(doc.Spec.Records))
	for i, record := range doc.Spec.Records {
		places[record.Name] = i
	}
	for i, record := range slices.Concat(edits.Add, edits.Change) {
		record.Node = cmp.Or(record.Values, &v1.Node{Kind: v1.MapNode})
		place, exists := places[record.Name]
		adds := i < len(edits.Add)
		switch {
		case strings.TrimSpace(record.Name) == "":
			return v1.Problems{v1.NewProblem(v1.Position{}, "name", "a record needs a name")}
		case adds && exists:
			const message = "catalog %s has a record %s already; choose another name"
			return v1.Problems{v1.NewProblem(v1.Position{}, "name", message, edits.Catalog, problem.Quote(record.Name))}
		case adds:
			places[record.Name] = len(doc.Spec.Records)
			doc.Spec.Records = append(doc.Spec.Records, record)
		case !exists:
			return refusal.NotFound("catalog %s has no record %s", edits.Catalog, problem.Quote(record.Name))
		default:
			doc.Spec.Records[place] = record
		}
	}
	return nil
}
