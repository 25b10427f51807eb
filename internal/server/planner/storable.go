package planner

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// header returns the plan without its ID and its parts.
func (d *draft) header() *plandb.Plan {
	p := &plandb.Plan{Origin: plandb.Origin{Author: d.caller.Name, Intent: d.intent}, Summary: d.PlanSummary, Outlook: d.outlook}
	if d.Addon != "" {
		p.Namespaces = sets.List(d.Namespaces)
	}
	return p
}

// parts returns those of the plan with an ID, each with the release that it was planned against.
func (d *draft) parts(id string) []plans.DraftPart {
	parts := make([]plans.DraftPart, len(d.Parts))
	for i, planned := range d.Parts {
		name := planned.Spec.Name
		parts[i] = plans.DraftPart{Part: plandb.NewPart(id, planned, d.base.clusters[name]), Spec: planned.Spec}
		parts[i].Ownership, parts[i].Keeps = d.ownerships[name], d.ahead.keptFor(name)
		if stored := d.base.clusters[name]; stored != nil {
			parts[i].Before = stored.Spec
		}
	}
	return parts
}

// storable returns the plan with what it was made from, so that it can be told when it is stale.
func (d *draft) storable() (*plans.Draft, error) {
	key, content := d.service.DB.Key(), d.content
	for _, doc := range d.Publish {
		content.Templates = append(content.Templates, v1.Locate(doc.Node))
	}
	for _, contents := range d.Save {
		content.Catalogs = append(content.Catalogs, d.catalogEdit(contents))
	}
	for _, doc := range d.SaveDocuments {
		content.Documents = append(content.Documents, plandb.DocumentEdit{
			Document: document.AnyStored{StoredDocument: doc},
			Base:     document.AnyStored{StoredDocument: plan.FindDocument(v1.RefOf(doc), d.base.Documents)},
		})
	}
	storable := &plans.Draft{Plan: d.header(), Content: &content, Blobs: d.base.revisions.added, ProfileStates: maps.Clone(d.ProfileStates)}
	maps.DeleteFunc(storable.ProfileStates, func(digest string, _ *profile.State) bool { return d.base.ProfileStates[digest] != nil })
	storable.Plan.ID = plans.NewID()
	storable.Parts = d.parts(storable.Plan.ID)
	for _, part := range storable.Parts {
		part.RecordsDigest = render.DigestRecords(part.Spec.Answers, d.catalogs, key)
		if kept := part.Keeps; kept != nil {
			kept.RecordsDigest = render.DigestRecords(kept.Spec.Answers, d.catalogs, key)
		}
	}
	return storable, d.base.lazy.Err()
}

func (d *draft) catalogEdit(next inventory.Contents) librarydb.CatalogEdit {
	key, stored := d.service.DB.Key(), d.base.catalogs[next.Name]
	edit := librarydb.NewCatalogEdit(key, d.base.Catalogs[next.Name], next)
	if stored == nil {
		return edit
	}
	edit.Base = stored.Plan
	if !document.Same(stored.Fields, next.Fields) { // A field may have become unique while clusters have older values of it.
		for _, spec := range d.base.Clusters {
			edit.Values = append(edit.Values, librarydb.PinnedValuesOf(key, d.catalogs[next.Name].Schema, spec.Pins[next.Name])...)
		}
	}
	return edit
}
