package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Catalogs returns the catalogs whose labels match, by name.
func (f *Fleet) Catalogs(ctx context.Context, selector labels.Selector) (shown []v1.Catalog, err error) {
	err = f.read(ctx, auth.Read, func(tx *store.Tx) error {
		all, _, err := catalogs(tx)
		if err != nil {
			return err
		}
		holdings, err := tx.Holdings()
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if selector.Matches(labels.Set(all[name].Labels)) {
				shown = append(shown, f.showCatalog(all[name], holdings))
			}
		}
		return err
	})
	return shown, err
}

// Catalog returns one catalog, and names its archived records.
func (f *Fleet) Catalog(ctx context.Context, name string) (*v1.Catalog, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.Catalog, error) {
		stored, err := catalogNamed(tx, name)
		if stored == nil {
			return nil, cmp.Or(err, noCatalog(name))
		}
		holdings, err := tx.Holdings()
		archived, unread := tx.ArchivedRecords(name)
		shown := f.showCatalog(stored, holdings)
		for _, record := range archived {
			shown.Status.Archived = append(shown.Status.Archived, record.Name)
		}
		return &shown, errors.Join(err, unread)
	})
}

func noCatalog(name string) error {
	return refuse(ErrNotFound, "no catalog %q; see slipway get catalogs", name)
}

func (f *Fleet) showCatalog(c *inventory.Catalog, holdings []inventory.Holding) v1.Catalog {
	held := map[inventory.Claim]v1.RecordStatus{}
	for _, h := range holdings {
		holding, status := v1.Holding{Cluster: h.Cluster}, held[h.Claim]
		switch {
		case h.Forgotten:
			holding.State = "forgotten"
		case h.Reserved:
			holding.State = "reserved"
		case h.Leaving:
			holding.State = "leaving"
		}
		held[h.Claim] = v1.RecordStatus{Holders: append(status.Holders, holding.String()), Holdings: append(status.Holdings, holding)}
	}
	shown := v1.Catalog{CatalogDocument: *c.Document(), Status: v1.CatalogStatus{Records: []v1.RecordStatus{}}}
	shown.Spec.Fields = f.visible(shown.Spec.Fields)
	for _, record := range c.Records {
		status := held[c.Claim(record.Name)]
		status.Name, status.Summary = record.Name, c.Schema.Summary(record.Answers)
		shown.Status.Records = append(shown.Status.Records, status)
	}
	return shown
}

// DeleteCatalog archives a catalog that no cluster and no template needs.
func (f *Fleet) DeleteCatalog(ctx context.Context, name string) error {
	return f.write(ctx, auth.Publish, func(c *change) error {
		if err := checkUnlocked(c.Tx, v1.DocumentRef{Kind: v1.KindCatalog, Name: name}); err != nil {
			return err
		}
		return c.deleteCatalog(name)
	})
}

func (c *change) deleteCatalog(name string) error {
	if stored, err := catalogNamed(c.Tx, name); stored == nil {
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
		if !t.Archived && slices.ContainsFunc(t.Spec.Parameters, func(f v1.FormField) bool { return f.Catalog == name }) {
			return refuse(ErrConflict, "template %s chooses from catalog %s; delete that first", t.Ref(), name)
		}
	}
	return errors.Join(c.ArchiveCatalog(name), c.Unmark(v1.DocumentRef{Kind: v1.KindCatalog, Name: name}), c.audit("archive", "catalog", name))
}

// ArchivedCatalogs names the catalogs that can be restored.
func (f *Fleet) ArchivedCatalogs(ctx context.Context) ([]string, error) {
	return query(ctx, f, auth.Read, (*store.Tx).ArchivedCatalogs)
}

// RestoreCatalog brings back an archived catalog with its records.
func (f *Fleet) RestoreCatalog(ctx context.Context, name string) error {
	return f.write(ctx, auth.Publish, func(c *change) error {
		archived, err := c.Tx.ArchivedCatalogs()
		if err != nil {
			return err
		}
		if stored, err := catalogNamed(c.Tx, name); err != nil || stored != nil {
			return cmp.Or(err, refuse(ErrConflict, "there is a catalog %s that is not archived%s", name, earlierNames(name, archived)))
		}
		if found, err := c.Tx.RestoreCatalog(name); !found {
			return cmp.Or(err, refuse(ErrNotFound, "no catalog %q has been archived", name))
		}
		return c.audit("restore", "catalog", name)
	})
}

// earlierNames completes a refusal with what the archived catalogs or records that had a name are called now.
func earlierNames(name string, archived []string) string {
	renamed := slices.DeleteFunc(slices.Sorted(slices.Values(archived)), func(other string) bool {
		return !strings.HasPrefix(other, name+store.ArchivedInfix)
	})
	if len(renamed) == 0 {
		return ""
	}
	return "; to bring back an earlier one of that name, restore " + strings.Join(renamed, " or ")
}

// catalogs returns the stored catalogs, and the plan that last changed each.
func catalogs(tx *store.Tx) (byName map[string]*inventory.Catalog, plans map[string]string, err error) {
	return someCatalogs(tx, func(string) bool { return true })
}

// catalogNamed returns a stored catalog, or nil.
func catalogNamed(tx *store.Tx, name string) (*inventory.Catalog, error) {
	found, _, err := someCatalogs(tx, func(other string) bool { return other == name })
	return found[name], err
}

func someCatalogs(tx *store.Tx, wanted func(name string) bool) (byName map[string]*inventory.Catalog, plans map[string]string, err error) {
	byName, plans = map[string]*inventory.Catalog{}, map[string]string{}
	all, err := tx.Catalogs(wanted)
	for _, c := range all {
		byName[c.Name], plans[c.Name] = inventory.Open(c.Contents), c.Plan
	}
	return byName, plans, err
}
