package library

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// Catalogs returns the catalogs whose labels match, by name.
func (s *Service) Catalogs(ctx context.Context, selector labels.Selector) ([]v1.Catalog, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]v1.Catalog, error) {
		all, err := librarydb.Catalogs(tx)
		if err != nil {
			return nil, err
		}
		var shown []v1.Catalog
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if !selector.Matches(labels.Set(all[name].Labels)) {
				continue
			}
			c, err := showCatalog(tx, all[name])
			if err != nil {
				return nil, err
			}
			shown = append(shown, *c)
		}
		return shown, nil
	})
}

// Catalog returns one catalog, and names its archived records.
func (s *Service) Catalog(ctx context.Context, name string) (*v1.Catalog, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.Catalog, error) {
		stored, err := requireCatalog(tx, name)
		if err != nil {
			return nil, err
		}
		shown, err := showCatalog(tx, stored)
		if err != nil {
			return nil, err
		}
		archived, err := stored.ArchivedRecords(tx)
		for _, record := range archived {
			shown.Status.Archived = append(shown.Status.Archived, record.Name)
		}
		return shown, err
	})
}

func requireCatalog(tx *db.Tx, name string) (*librarydb.Catalog, error) {
	c, err := librarydb.GetCatalog(tx, name)
	if err == nil && c == nil {
		return nil, librarydb.NoCatalog(name)
	}
	return c, err
}

func withoutRecords(tx *db.Tx, c *librarydb.Catalog) *v1.CatalogDocument {
	doc := inventory.Contents{Definition: c.Definition}.Document()
	doc.Spec.Fields = masking.ViewOf(tx).Fields(doc.Spec.Fields)
	return doc
}

func showCatalog(tx *db.Tx, stored *librarydb.Catalog) (*v1.Catalog, error) {
	c, err := stored.WithAllRecords(tx)
	if err != nil {
		return nil, err
	}
	holdings, err := claims.OnCatalog(tx, c.Name)
	if err != nil {
		return nil, err
	}
	held := map[string][]v1.Holding{}
	for _, h := range holdings {
		held[h.Name] = append(held[h.Name], showHolding(h))
	}
	shown := &v1.Catalog{CatalogDocument: *c.Document(), Status: v1.CatalogStatus{Records: []v1.RecordStatus{}}}
	shown.Spec.Fields = masking.ViewOf(tx).Fields(shown.Spec.Fields)
	for _, record := range c.Records {
		status := v1.RecordStatus{Name: record.Name, Summary: c.Schema.Summary(record.Answers), Holdings: held[record.Name]}
		for _, holding := range status.Holdings {
			status.Holders = append(status.Holders, holding.String())
		}
		shown.Status.Records = append(shown.Status.Records, status)
	}
	return shown, nil
}

func showHolding(h inventory.Holding) v1.Holding {
	var holding v1.Holding
	holding.Cluster, holding.Addon = v1.SplitUnit(h.Unit)
	switch {
	case h.Forgotten:
		holding.State = "forgotten"
	case h.Reserved:
		holding.State = "reserved"
	case h.Leaving:
		holding.State = "leaving"
	}
	return holding
}

// archiveCatalog refuses one that a cluster or a template needs.
func (s *Service) archiveCatalog(tx *db.Tx, name string) error {
	stored, err := requireCatalog(tx, name)
	if err != nil {
		return err
	}
	held, err := db.Optional(claims.FirstOnCatalog(tx, name))
	if err != nil {
		return err
	}
	if held.Name != "" {
		return refusal.Conflict("record %s of catalog %s is held by %s", held.Name, name, held.Holder)
	}
	versions, err := librarydb.ListVersions(tx)
	if err != nil {
		return err
	}
	outlines, err := s.Outlines.Of(tx, versions)
	if err != nil {
		return err
	}
	for _, v := range versions {
		if !v.Archived && slices.ContainsFunc(outlines[v.Ref].Spec.Parameters, func(f v1.FormField) bool { return f.Catalog == name }) {
			return refusal.Conflict("template %s chooses from catalog %s; delete that first", v.Ref, name)
		}
	}
	if err := librarydb.ArchiveCatalog(tx, stored); err != nil {
		return err
	}
	if err := sourcedb.Delete(tx, v1.DocumentRef{Kind: v1.KindCatalog, Name: name}); err != nil {
		return err
	}
	return audit.Record(tx, "archive", "catalog", name)
}

// ArchivedCatalogs names the catalogs that can be restored.
func (s *Service) ArchivedCatalogs(ctx context.Context) ([]string, error) {
	return db.Query(ctx, s.DB, auth.Read, librarydb.ArchivedCatalogs)
}

// RestoreCatalog brings back an archived catalog with its records.
func (s *Service) RestoreCatalog(ctx context.Context, name string) error {
	return s.DB.Write(ctx, auth.Publish, func(tx *db.Tx) error {
		inUse, err := librarydb.GetCatalog(tx, name)
		if err != nil {
			return err
		}
		if inUse != nil {
			archived, err := librarydb.ArchivedCatalogs(tx)
			if err != nil {
				return err
			}
			return refusal.Conflict("there is a catalog %s that is not archived%s", name, librarydb.EarlierNames(name, archived))
		}
		if err := librarydb.RestoreCatalog(tx, name); err != nil {
			return err
		}
		return audit.Record(tx, "restore", "catalog", name)
	})
}

// ReleaseRecord frees a record that no spec has, but that a forgotten or lagging cluster may still be using.
func (s *Service) ReleaseRecord(ctx context.Context, catalog, record string) error {
	return s.DB.Write(ctx, auth.Publish, func(tx *db.Tx) error {
		freed, err := claims.FreeRecord(tx, catalog, record)
		if err != nil {
			return err
		}
		if !freed {
			return refusal.Conflict("no forgotten cluster holds record %s of catalog %s, and none is leaving it; see slipway describe catalog %[2]s",
				problem.Quote(record), catalog)
		}
		return audit.Record(tx, "free", "catalog", catalog, audit.Changed("record", record, nil))
	})
}
