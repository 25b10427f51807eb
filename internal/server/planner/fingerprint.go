package planner

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// Fingerprint tells whether two requests change the same. Its keys are keyed digests of the units and documents that change.
// Each value is the sum of the keyed digests of that one's changes, so two pull requests that change one cluster add up.
type Fingerprint map[string]string

const digestLength = 16

func digestOf(key revision.Key, values ...any) string {
	text, _ := json.Marshal(values) // All come from documents.
	return key.Digest(append([]byte("fingerprint "), text...))[:digestLength]
}

// add notes one change of a unit or a document.
func (f Fingerprint) add(key revision.Key, subject any, change ...any) {
	f.sum(digestOf(key, subject), digestOf(key, subject, change))
}

func (f Fingerprint) sum(subject, digest string) {
	a, _ := strconv.ParseUint(f[subject], 16, 64) // It is empty at first.
	b, _ := strconv.ParseUint(digest, 16, 64)
	f[subject] = strconv.FormatUint(a+b, 16)
}

// matches reports whether it is the last of some others, or their union. If partly is set, it may lack whole units and documents.
func (f Fingerprint) matches(reviewed []Fingerprint, partly bool) bool {
	if len(reviewed) == 0 {
		return false
	}
	union := Fingerprint{}
	for i, each := range reviewed {
		for subject, digest := range each {
			if !slices.ContainsFunc(reviewed[:i], func(earlier Fingerprint) bool { return earlier[subject] == digest }) {
				union.sum(subject, digest)
			}
		}
	}
	return slices.ContainsFunc([]Fingerprint{reviewed[len(reviewed)-1], union}, func(other Fingerprint) bool {
		other = maps.Clone(other)
		maps.DeleteFunc(other, func(subject, _ string) bool { return partly && f[subject] == "" })
		return maps.Equal(f, other)
	})
}

// fingerprint returns that of a target which has been planned.
func (g *drafting) fingerprint(_ context.Context, _ *target) (Fingerprint, error) {
	f := g.inputChanges()
	g.addPlanned(f)
	return f, nil
}

// inputChanges returns what the prepared documents change. A unit counts from the spec that waits for it in a plan of the source,
// so a rollout that goes on between a review and its merge makes no difference.
func (g *drafting) inputChanges() Fingerprint {
	f, key, prepared := Fingerprint{}, g.base.view.Key, g.continued.prepared
	addSettings := func(subject any, before, after specdiff.Settings) {
		for _, place := range specdiff.Differing(before, after) {
			f.add(key, subject, place, before[place], after[place])
		}
	}
	for _, unit := range g.continued.units {
		addSettings(unit.Spec.Name, inputsOf(key, g.continued.before(unit)), inputsOf(key, &unit.Spec))
	}
	for _, version := range prepared.Templates {
		if doc := version.Document; g.base.Templates[doc.Ref()] == nil {
			f.add(key, doc.Ref(), doc.Spec)
		}
	}
	for _, name := range prepared.CatalogNames {
		stored := g.base.Catalogs[name]
		if stored == nil {
			stored = inventory.Open(inventory.Contents{})
		}
		addSettings(catalogRef(name), specdiff.OfCatalog(key, stored, true), specdiff.OfCatalog(key, prepared.Catalogs[name], true))
	}
	for _, doc := range prepared.Documents {
		if stored := plan.FindDocument(v1.RefOf(doc), g.base.Documents); plan.Edits(doc, stored) {
			addSettings(v1.RefOf(doc), fieldsOf(key, stored), fieldsOf(key, doc))
		}
	}
	return f
}

// before returns the spec that a unit has once the source's older plans are through, or nil.
func (c *continuation) before(unit *render.Cluster) *render.Spec {
	if waiting := c.waiting(unit.Spec.Name); waiting != nil {
		return waiting
	}
	return unit.Prior
}

// fieldsOf returns a digest for each scalar of a document, which may be nil.
func fieldsOf(key revision.Key, doc v1.StoredDocument) specdiff.Settings {
	if doc == nil {
		return nil
	}
	fields := specdiff.Settings{"labels": digestOf(key, doc.Head().Metadata.Labels)}
	for pointer, node := range tree.From(doc.Content(), v1.Position{}).Walk() {
		if len(node.Items) == 0 {
			fields[pointer] = digestOf(key, node)
		}
	}
	return fields
}

// addPlanned adds what only the plans tell: what they prune, and the units that come out differently from the same inputs.
func (g *drafting) addPlanned(f Fingerprint) {
	key := g.base.view.Key
	for _, d := range g.all() {
		for _, ref := range d.Pruned {
			f.add(key, ref, "pruned")
		}
		for _, part := range d.Parts {
			name := part.Spec.Name
			if f[digestOf(key, name)] == "" && g.continued.waiting(name) == nil && !part.FollowsCluster {
				f.add(key, name, "rendered anew")
			}
		}
	}
}
