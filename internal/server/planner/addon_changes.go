package planner

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// addAddonChanges notes in each plan what it does to the documents of add-ons, so that new clusters get only what has been released.
func (g *drafting) addAddonChanges(want *target) {
	for _, doc := range want.documents.Addons {
		name := doc.Metadata.Name
		if g.continued.has(v1.RefOf(doc)) {
			continue
		}
		d := g.saverOf(doc)
		// After a plan that has stopped, the same document starts anew.
		if slices.Contains(d.SaveDocuments, v1.StoredDocument(doc)) || len(d.Parts) > 0 && g.base.Histories[name].Abandoned() {
			d.noteAddonChange(name, doc, want.addons.Only[name] == nil && !want.goesAhead)
		}
	}
	for name := range want.addons.Remove {
		if g.continued.has(addonRef(name)) {
			continue
		}
		d := g.of(name)
		d.noteAddonChange(name, nil, true)
		if g.base.addon(name) != nil {
			d.Pruned = append(d.Pruned, addonRef(name))
		}
	}

	own := g.of("")
	for _, change := range own.AddonChanges {
		if change.Action == v1.AddonInstall && g.base.addon(change.Name) != nil {
			own.content.Installs = append(own.content.Installs, change.Name)
		}
	}
}

// noteAddonChange takes the document that the plan leaves, which is nil if it deletes that.
func (d *draft) noteAddonChange(name string, after *v1.AddonDocument, whole bool) {
	d.content.Addons = append(d.content.Addons, addondb.Change{
		Name: name, Before: d.base.addon(name), After: after, PlannedAt: d.base.readAt, Namespaces: d.caller.Namespaces(auth.Change),
		Whole: whole && len(d.Blocked) == 0, Tried: d.Addon != "" && len(d.Parts) > 0,
	})
}

// saverOf returns the plan that saves a document, or would if it were not stored as it is.
func (g *drafting) saverOf(doc v1.StoredDocument) *draft {
	ref := v1.RefOf(doc)
	if ref.Kind != v1.KindAddon || slices.Contains(g.whole.SaveDocuments, doc) {
		return g.of("")
	}
	return g.of(ref.Name)
}
