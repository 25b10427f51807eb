package planner

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/chart"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// Fingerprint tells whether two requests change the same. Its keys are keyed digests of the units and documents that change.
// Each value is the sum of the keyed digests of that one's changes, so two pull requests that change one cluster add up.
type Fingerprint map[string]string

const digestLength = 16

// renderedAnew is the one change of a unit that comes out differently from the same inputs.
const renderedAnew = "rendered anew"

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
func (g *drafting) fingerprint(ctx context.Context, want *target) (Fingerprint, error) {
	f, err := g.documentChanges(ctx, want, g.continued)
	if err != nil {
		return nil, err
	}
	g.addRenderedAnew(f)
	g.addPruned(f)
	return f, nil
}

// documentChanges returns what the real documents change, and what that does to objects. Those are rendered
// with placeholders, so that a review and its merge agree whatever was generated, and whichever had real secrets.
func (g *drafting) documentChanges(ctx context.Context, want *target, actual *continuation) (Fingerprint, error) {
	f, key := g.inputChanges(actual), g.base.view.Key
	if len(f) == 0 && !slices.ContainsFunc(actual.units, g.base.hasOtherKubernetes) {
		return f, nil
	}
	w := g.newPlaceholders(ctx, want)
	documents, _ := w.Documents(want.nodes, nil) // The plan reports their problems.
	rendered := parallel.Map(w.prepare(documents, want).ByCluster(), func(units []*render.Cluster) Fingerprint {
		found := Fingerprint{}
		for _, i := range render.ReleaseOrder(units) {
			unit, subject := units[i], units[i].Spec.Name
			if unit.FollowsCluster() {
				subject = unit.Spec.Cluster()
			}
			edited := f[digestOf(key, subject)] != ""
			upgraded := g.base.hasOtherKubernetes(unit) && actual.waiting(subject) == nil && !unit.FollowsCluster()
			if !edited && !upgraded || ctx.Err() != nil {
				continue
			}
			changes := w.objectChanges(ctx, w.Spec(actual.before(unit.Spec.Name, g.base)), unit)
			if !edited && len(changes) > 0 {
				changes = []any{renderedAnew}
			}
			for _, change := range changes {
				found.add(key, subject, change)
			}
		}
		for _, unit := range units {
			unit.Forget()
		}
		return found
	})
	all := maps.Clone(f)
	for _, found := range rendered {
		for subject, digest := range found {
			all.sum(subject, digest)
		}
	}
	return all, cmp.Or(ctx.Err(), g.base.lazy.Err())
}

// objectChanges returns each field that changes from a spec, which may be nil, to a unit; and each object that comes or goes.
func (w *withPlaceholders) objectChanges(ctx context.Context, before *render.Spec, unit *render.Cluster) (changes []any) {
	current := &revision.Revision{}
	if before != nil {
		_, current, _ = w.former.RenderStored(ctx, before)
	}
	next, _ := unit.Render(ctx)
	if current == nil || next == nil { // Its inputs must speak for it.
		return nil
	}
	contents := map[v1.ObjectID]string{}
	for _, object := range revision.Objects(next.Sections()) {
		contents[object.ObjectID] = string(object.JSON)
	}
	for _, change := range plan.Diff(current, next) {
		if len(change.Fields) == 0 {
			changes = append(changes, []any{change.ObjectID, change.Action, contents[change.ObjectID]})
		}
		for _, field := range change.Fields {
			changes = append(changes, []any{change.ObjectID, change.Action, field.Label, field.Before, field.After})
		}
	}
	return changes
}

// inputChanges returns what the prepared documents change. A unit counts from the spec that waits for it in a plan of the source,
// so a rollout that goes on between a review and its merge makes no difference.
func (g *drafting) inputChanges(c *continuation) Fingerprint {
	f, key, prepared := Fingerprint{}, g.base.view.Key, c.prepared
	addSettings := func(subject any, before, after specdiff.Settings) {
		for _, place := range specdiff.Differing(before, after) {
			f.add(key, subject, place, before[place], after[place])
		}
	}
	for _, unit := range c.units {
		addSettings(unit.Spec.Name, inputsOf(key, c.before(unit.Spec.Name, g.base)), inputsOf(key, &unit.Spec))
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
func (c *continuation) before(unit string, base *snapshot) *render.Spec {
	return cmp.Or(c.waiting(unit), base.Clusters[unit])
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

func (g *drafting) addPruned(f Fingerprint) {
	for _, d := range g.all() {
		for _, ref := range d.Pruned {
			f.add(g.base.view.Key, ref, "pruned")
		}
	}
}

// addRenderedAnew adds the units that come out differently from the same inputs, as for a newer Kubernetes.
func (g *drafting) addRenderedAnew(f Fingerprint) {
	key := g.base.view.Key
	for _, d := range g.all() {
		for _, part := range d.Parts {
			name := part.Spec.Name
			if f[digestOf(key, name)] == "" && g.continued.waiting(name) == nil && !part.FollowsCluster {
				f.add(key, name, renderedAnew)
			}
		}
	}
}

// hasOtherKubernetes reports whether a unit's charts may now be rendered for another version than they were.
func (s *snapshot) hasOtherKubernetes(unit *render.Cluster) bool {
	host := s.Clusters[unit.Spec.Cluster()]
	if host == nil || unit.Prior == nil || unit.Prior.RenderedFor == "" || unit.Spec.Kubernetes != "" {
		return false
	}
	return slices.ContainsFunc([]string{host.Machines.Version, s.Reported[host.Name].Kubernetes}, func(version string) bool {
		known, err := chart.Kubernetes(version)
		return err == nil && known != unit.Prior.RenderedFor
	})
}
