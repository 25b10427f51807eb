package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/sheet"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// editRecords returns the document that an edit makes of a stored catalog, which may be nil for an import.
func editRecords(tx *store.Tx, stored *inventory.Catalog, edit v1.RecordEdits) (doc *v1.CatalogDocument, warnings v1.Problems, err error) {
	switch {
	case edit.Import != nil && len(edit.Add)+len(edit.Change)+len(edit.Archive)+len(edit.Restore) > 0:
		return nil, nil, refuse(ErrInvalid, "an import goes with no other edit of records")
	case edit.Import != nil:
		if doc, warnings = sheet.Import(edit.Catalog, stored, *edit.Import); warnings.Failed() && doc != nil {
			return nil, nil, slices.Concat(warnings, inventory.Compile(doc, stored, nil).Problems) // All errors in one run.
		} else if warnings.Failed() {
			return nil, nil, warnings
		}
		return doc, warnings, nil
	case stored == nil:
		return nil, nil, noCatalog(edit.Catalog)
	}
	all, err := tx.ArchivedRecords(edit.Catalog)
	if err != nil {
		return nil, nil, err
	}
	archive := inventory.Open(inventory.Contents{Records: all})
	var returning []inventory.Record
	for _, name := range edit.Restore {
		record, archived := archive.Record(name)
		if !archived {
			advice := cmp.Or(earlierNames(name, archive.Names()), problem.Suggest(name, archive.Names()))
			return nil, nil, refuse(ErrNotFound, "catalog %s has no archived record %s%s", edit.Catalog, problem.Quote(name), advice)
		}
		returning = append(returning, record)
	}
	for _, name := range edit.Archive {
		if !stored.Has(name) {
			return nil, nil, refuse(ErrNotFound, "catalog %s has no record %s%s", edit.Catalog, problem.Quote(name), problem.Suggest(name, stored.Names()))
		}
	}
	doc = stored.With(returning)
	doc.Spec.Records = slices.DeleteFunc(doc.Spec.Records, func(r v1.Record) bool { return slices.Contains(edit.Archive, r.Name) })
	return doc, nil, putRecords(doc, edit)
}

func putRecords(doc *v1.CatalogDocument, edit v1.RecordEdits) error {
	for i, record := range slices.Concat(edit.Add, edit.Change) {
		place := slices.IndexFunc(doc.Spec.Records, func(r v1.Record) bool { return r.Name == record.Name })
		record.Node = cmp.Or(record.Values, &v1.Node{Kind: v1.MapNode})
		switch adds := i < len(edit.Add); {
		case strings.TrimSpace(record.Name) == "":
			return v1.Problems{v1.NewProblem(v1.Position{}, "name", "a record needs a name")}
		case adds && place >= 0:
			return v1.Problems{v1.NewProblem(v1.Position{}, "name", "catalog %s has a record %s already; choose another name", edit.Catalog, problem.Quote(record.Name))}
		case adds:
			doc.Spec.Records = append(doc.Spec.Records, record)
		case place < 0:
			return refuse(ErrNotFound, "catalog %s has no record %s", edit.Catalog, problem.Quote(record.Name))
		default:
			doc.Spec.Records[place] = record
		}
	}
	return nil
}

// holdersOf returns who holds the records that pick chooses from a plan's changes.
func holdersOf(holdings []inventory.Holding, changes []v1.RecordChanges, pick func(v1.RecordChanges) []string) []inventory.Holding {
	picked := map[[2]string]bool{}
	for _, c := range changes {
		for _, name := range pick(c) {
			picked[[2]string{c.Catalog, name}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(holdings), func(h inventory.Holding) bool {
		return h.Kind != inventory.RecordClaim || h.Reserved || !picked[[2]string{h.Scope, h.Name}]
	})
}

// checkHeldRecords refuses to archive a record, or to give its unique value to another, while a cluster may be using it.
func (d *draft) checkHeldRecords(prepared *render.Fleet) (problems v1.Problems) {
	for _, h := range holdersOf(d.base.Holdings, d.Records, func(c v1.RecordChanges) []string { return c.Archived }) {
		advice := "move the cluster off it first"
		if h.Forgotten || h.Leaving {
			advice = "free it with: slipway catalog release " + h.Scope + " " + h.Name
		} else if slices.ContainsFunc(d.Blocked, func(b v1.BlockedCluster) bool { return b.Cluster == h.Cluster }) {
			continue // It says so itself.
		}
		problems.Add(v1.Position{}, "records", "record %s of catalog %s cannot go while %s may be using it; %s", h.Name, h.Scope, h.Holder, advice)
	}
	for _, name := range d.Catalogs {
		catalog := prepared.Catalogs[name]
		owners := catalog.Owners()
		for _, spec := range d.base.Clusters {
			for record, answers := range spec.Pins[name] {
				for p, text := range inventory.UniqueValues(catalog.Schema, answers) {
					if owner := owners[[2]string{p.Key, form.Canonical(p.FormField, text)}]; owner != "" && owner != record {
						problems.Add(v1.Position{}, p.Key, "catalog %s: record %s: %s must be unique, but cluster %s still has %s from record %s; let the edit of that reach the cluster first",
							name, owner, p.Key, spec.Name, form.Show(p.FormField, text), record)
					}
				}
			}
		}
	}
	return problems
}

// saveCatalogs stores a plan's edits as its rollout begins. Each cluster keeps its records as they were until its wave.
func (c *change) saveCatalogs(p *loaded) error {
	if len(p.content.Catalogs) == 0 {
		return nil
	}
	if err := c.checkHolders(p); err != nil {
		return err
	}
	for _, changes := range p.Records {
		for _, name := range slices.Concat(changes.Changed, changes.Archived) {
			edit := store.RecordEdit{Catalog: changes.Catalog}
			edit.Before, _ = p.before[changes.Catalog].Record(name)
			edit.After, _ = p.after[changes.Catalog].Record(name)
			p.terms.Edits = append(p.terms.Edits, edit)
		}
	}
	for _, edit := range p.content.Catalogs {
		if err := c.SaveCatalog(edit.Contents, p.ID); err != nil {
			return err
		}
	}
	return nil
}

// checkHolders refuses a plan that archives a record from under a cluster, or edits one for a cluster that it has never seen.
func (c *change) checkHolders(p *loaded) error {
	holdings, err := c.Holdings()
	if err != nil {
		return err
	}
	changes, blocked := map[string]bool{}, map[string]bool{}
	for _, part := range p.parts {
		changes[part.Spec.Name] = true
	}
	for _, b := range p.Blocked {
		blocked[b.Cluster] = true
	}
	const uses = "the plan %s record %s of catalog %s that %s uses, but does not change that cluster; mend it and apply the files again"
	if held := holdersOf(holdings, p.Records, func(c v1.RecordChanges) []string { return c.Archived }); len(held) > 0 {
		return refuse(ErrConflict, uses, "archives", held[0].Name, held[0].Scope, held[0].Holder)
	}
	for _, h := range holdersOf(holdings, p.Records, func(c v1.RecordChanges) []string { return c.Changed }) {
		if h.Forgotten || h.Leaving || changes[h.Cluster] || blocked[h.Cluster] || p.Dropped[h.Cluster] != "" || p.Undoes != "" {
			continue
		}
		holder, err := c.Cluster(h.Cluster)
		if record, _ := p.after[h.Scope].Record(h.Name); err != nil || !document.Same(holder.Spec.Pins[h.Scope][h.Name], record.Answers) {
			return cmp.Or(err, refuse(errStale, uses, "edits", h.Name, h.Scope, h.Holder))
		}
	}
	return nil
}

// ReleaseRecord frees a record that no spec has, but that a forgotten or lagging cluster may still be using.
func (f *Fleet) ReleaseRecord(ctx context.Context, catalog, record string) error {
	return f.write(ctx, auth.Publish, func(c *change) error {
		freed, err := c.FreeUnused(catalog, record)
		if err == nil && !freed {
			return refuse(ErrConflict, "no forgotten cluster holds record %s of catalog %s, and none is leaving it; see slipway describe catalog %s", problem.Quote(record), catalog, catalog)
		}
		return errors.Join(err, c.audit("free", "catalog", catalog, changed("record", record, nil)))
	})
}
