package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-fleet/slipway/internal/form"
	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Catalogs returns the catalogs whose labels match, by name.
func (f *Fleet) Catalogs(ctx context.Context, selector labels.Selector) (shown []wire.Catalog, err error) {
	err = f.read(ctx, func(tx *store.Tx) error {
		all, _, err := catalogs(tx)
		if err != nil {
			return err
		}
		holdings, err := tx.Holdings()
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if selector.Matches(labels.Set(all[name].Labels)) {
				shown = append(shown, showCatalog(all[name], holdings))
			}
		}
		return err
	})
	return shown, err
}

// Catalog returns one catalog.
func (f *Fleet) Catalog(ctx context.Context, name string) (*wire.Catalog, error) {
	all, err := f.Catalogs(ctx, labels.Everything())
	if i := slices.IndexFunc(all, func(c wire.Catalog) bool { return c.Metadata.Name == name }); i >= 0 {
		return &all[i], err
	}
	return nil, cmp.Or(err, noCatalog(name))
}

func noCatalog(name string) error {
	return refuse(ErrNotFound, "no catalog %q; see slipway get catalogs", name)
}

func showCatalog(c *inventory.Catalog, holdings []inventory.Holding) wire.Catalog {
	holders := map[inventory.Claim][]string{}
	for _, h := range holdings {
		name := h.Cluster
		if h.Forgotten {
			name += " (forgotten)"
		} else if h.Reserved {
			name += " (reserved)"
		}
		holders[h.Claim] = append(holders[h.Claim], name)
	}
	shown := wire.Catalog{Catalog: *c.Document(), Status: wire.CatalogStatus{Records: []wire.RecordStatus{}}}
	for _, record := range c.Records {
		shown.Status.Records = append(shown.Status.Records,
			wire.RecordStatus{Name: record.Name, Summary: c.Schema.Summary(record.Answers), Holders: holders[c.Claim(record.Name)]})
	}
	return shown
}

// DeleteCatalog archives a catalog that no cluster and no template needs.
func (f *Fleet) DeleteCatalog(ctx context.Context, name string) error {
	return f.write(ctx, func(c *change) error {
		all, _, err := catalogs(c.Tx)
		if err != nil || all[name] == nil {
			return cmp.Or(err, noCatalog(name))
		}
		holdings, err := c.Holdings()
		if err != nil {
			return err
		}
		for _, h := range holdings {
			if h.Kind == inventory.RecordClaim && h.Scope == name {
				return refuse(ErrConflict, "record %s of catalog %s is held by %s", h.Name, name, h.Holder)
			}
		}
		versions, err := c.Templates()
		if err != nil {
			return err
		}
		for _, t := range versions {
			if !t.Archived && slices.ContainsFunc(t.Spec.Parameters, func(f form.Field) bool { return f.Catalog == name }) {
				return refuse(ErrConflict, "template %s chooses from catalog %s; delete that first", t.Ref(), name)
			}
		}
		return c.ArchiveCatalog(name)
	})
}

// ReleaseRecord frees a record that a forgotten cluster holds.
func (f *Fleet) ReleaseRecord(ctx context.Context, catalog, record string) error {
	return f.write(ctx, func(c *change) error {
		freed, err := c.FreeForgotten(catalog, record)
		if err == nil && !freed {
			return refuse(ErrConflict, "no forgotten cluster holds record %s of catalog %s; see slipway describe catalog %s", problem.Quote(record), catalog, catalog)
		}
		return err
	})
}
