package planner

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
)

// checkArchivedRecords refuses to archive a record while a cluster may be using it.
func (d *draft) checkArchivedRecords() (problems v1.Problems) {
	archived := map[string]sets.Set[string]{}
	for _, changes := range d.Records {
		archived[changes.Catalog] = sets.New(changes.Archived...)
	}
	for _, h := range d.base.holders {
		if !archived[h.Scope].Has(h.Name) {
			continue
		}
		advice := "move the cluster off it first"
		if h.Forgotten || h.Leaving {
			advice = "free it with: slipway catalog release " + h.Scope + " " + h.Name
		} else if d.isBlocked(h.Holder) {
			continue // It says so itself.
		}
		problems.Add(v1.Position{}, "records", "record %s of catalog %s cannot go while %s may be using it; %s", h.Name, h.Scope, h.Holder, advice)
	}
	return problems
}

// checkPinnedValues refuses to give a record a unique value that a cluster still has from another.
func (d *draft) checkPinnedValues() (problems v1.Problems) {
	const message = "catalog %s: record %s: %s must be unique, but cluster %s still has %s from record %s; " +
		"let the edit of that reach the cluster first"
	for _, name := range d.Catalogs {
		catalog := d.catalogs[name]
		owners := catalog.Owners()
		for _, spec := range d.base.Clusters {
			for record, answers := range spec.Pins[name] {
				for p, text := range inventory.UniqueValues(catalog.Schema, answers) {
					if owner := owners[[2]string{p.Key, form.Canonical(p.FormField, text)}]; owner != "" && owner != record {
						problems.Add(v1.Position{}, p.Key, message, name, owner, p.Key, spec.Name, answers[p.Key].Show(text), record)
					}
				}
			}
		}
	}
	return problems
}

func (g *drafting) isBlocked(holder inventory.Holder) bool {
	return slices.ContainsFunc(g.all(), func(d *draft) bool {
		return slices.ContainsFunc(d.Blocked, func(b v1.BlockedCluster) bool { return b.Unit() == holder.Unit })
	})
}
