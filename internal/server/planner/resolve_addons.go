package planner

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/paging"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
)

// storedAddon returns the document that a change to one add-on is about.
func (r *resolver) storedAddon() (*v1.AddonDocument, error) {
	doc := r.base.addon(r.request.Addon.Name)
	if doc == nil {
		return nil, librarydb.NoDocument(addonRef(r.request.Addon.Name))
	}
	return doc, nil
}

// addon returns a stored add-on's document, or nil.
func (s *snapshot) addon(name string) *v1.AddonDocument {
	doc, _ := plan.FindDocument(addonRef(name), s.Documents).(*v1.AddonDocument)
	return doc
}

// resolvePromotion edits the add-on's document as its author would.
func (r *resolver) resolvePromotion(tx *db.Tx) error {
	change := r.request.Addon
	stored, err := r.storedAddon()
	if err != nil {
		return err
	}
	to := v1.TemplateRef{Name: stored.Spec.Template.Name, Version: change.Version}
	if r.base.Templates[to] == nil {
		return librarydb.NoVersion(to)
	}

	doc, migrate := *stored, render.AddonMigrator(r.base.Stored, to.Name)
	r.documents.Addons = []*v1.AddonDocument{&doc}
	if change.Selector == "" {
		doc.Spec = addon.Upgrade(doc.Spec, to.Version, migrate)
		return nil
	}
	selector, err := paging.ParseSelector(change.Selector)
	if err != nil {
		return err
	}
	selected, err := clusterdb.Selected(tx, selector)
	if err != nil {
		return err
	}
	written, fits := addon.SelectorOf(selector)
	if !fits || !slices.ContainsFunc(selected, func(c *clusterdb.Cluster) bool { return addon.For(stored, c.Spec.Labels) != nil }) {
		return refusal.NotFound("add-on %s is for no cluster that matches %s; see slipway describe addon %[1]s", change.Name, selector)
	}
	doc.Spec = addon.Promote(doc.Spec, written, to.Version, migrate)
	r.addons.Only = map[string]labels.Selector{change.Name: selector}
	r.base.add(selected...)
	return nil
}

// resolveRemoval also takes an add-on whose document is gone, and that an aborted plan has left in some clusters.
func (r *resolver) resolveRemoval(tx *db.Tx) error {
	name := r.request.Addon.Name
	r.addons.Remove[name] = true
	units, err := clusterdb.RowsOfAddon(tx, name)
	if err != nil || slices.ContainsFunc(units, (*clusterdb.Row).Installed) {
		return err
	}
	_, err = r.storedAddon()
	return err
}

func (r *resolver) resolveSettings(tx *db.Tx) error {
	change := r.request.Addon
	if _, err := r.storedAddon(); err != nil {
		return err
	}
	r.addons.Settings = map[string]v1.AddonSettings{}
	for cluster, settings := range change.Settings {
		if settings.Version < 0 || !settings.Values.Absent() && !settings.Values.Is(v1.MapNode) {
			return refusal.Invalid("the settings of cluster %s need a version of 1 or more, and a map of values", problem.Quote(cluster))
		}
		if err := rollouts.CheckMessage(settings.Reason); err != nil {
			return err
		}
		r.addons.Settings[v1.UnitName(cluster, change.Name)] = settings
	}
	if err := r.base.requireWhole(tx, slices.Sorted(maps.Keys(change.Settings))); err != nil {
		return err
	}
	return r.base.addNamed(tx, slices.Collect(maps.Keys(r.addons.Settings)))
}

// readAddons reads the add-ons that the target reaches, with their clusters. Of those clusters' other add-ons it
// reads only the few that matter, so that a change to one costs the same beside many.
func (r *resolver) readAddons(tx *db.Tx) error {
	stored := document.Only[*v1.AddonDocument](r.base.Documents)
	for _, doc := range r.documents.Addons {
		if err := r.readStated(tx, doc.Metadata.Name, doc); err != nil {
			return err
		}
	}
	for name := range r.addons.Remove {
		if err := r.readStated(tx, name, nil); err != nil {
			return err
		}
	}
	if err := r.base.addHosts(tx); err != nil {
		return err
	}
	if err := r.readSiblings(tx, slices.Concat(stored, r.documents.Addons)); err != nil {
		return err
	}
	if len(stored)+len(r.documents.Addons)+len(r.addons.Remove) == 0 && r.addons.CatchUp == nil {
		return nil
	}
	return r.readAddonProgress(tx)
}

// readStated reads an add-on wherever it is stored, and the clusters that its document, which may be nil, selects.
func (r *resolver) readStated(tx *db.Tx, name string, doc *v1.AddonDocument) error {
	units, err := clusterdb.OfAddon(tx, name)
	if err != nil {
		return err
	}
	if r.addons.Only[name] != nil { // Its clusters have been read.
		r.base.add(slices.DeleteFunc(units, func(unit *clusterdb.Cluster) bool { return r.base.clusters[unit.ClusterName()] == nil })...)
		return nil
	}
	r.base.add(units...)
	if doc == nil || doc.Problems.Failed() {
		return nil
	}

	selector, _ := document.CompileSelector(doc.Spec.Selector) // Decoding has reported a bad one.
	selected, err := clusterdb.SelectedNames(tx, selector)
	if err != nil {
		return fmt.Errorf("find the clusters of add-on %s: %w", name, err)
	}
	return r.base.addNamed(tx, selected)
}

// readSiblings reads all add-ons of a cluster whose document is written or whose records may change hands,
// and elsewhere those that a changing add-on depends on, or that depend on it.
func (r *resolver) readSiblings(tx *db.Tx, all []*v1.AddonDocument) error {
	changing := sets.KeySet(r.addons.Remove)
	for _, doc := range r.documents.Addons {
		changing.Insert(doc.Metadata.Name)
	}
	if r.request.Addon != nil {
		changing.Insert(r.request.Addon.Name)
	}
	related, withRecords := sets.New[string](), false
	for _, doc := range all {
		if changing.HasAny(doc.Spec.DependsOn...) {
			related.Insert(doc.Metadata.Name)
		}
		if changing.Has(doc.Metadata.Name) {
			related.Insert(doc.Spec.DependsOn...)
			withRecords = withRecords || r.choosesRecords(doc.Spec.Template.Name)
		}
	}

	written := sets.New[string]()
	for _, doc := range r.documents.Clusters {
		written.Insert(doc.Metadata.Name)
	}
	var whole []*clusterdb.Row
	var names []string
	for name, c := range r.base.clusters {
		switch {
		case c.Addon != "" || c.AddonsVersion == "":
		case withRecords || written.Has(name) || r.addons.CatchUp != nil:
			whole = append(whole, &c.Row)
		default:
			for other := range related {
				names = append(names, v1.UnitName(name, other))
			}
		}
	}
	units, err := clusterdb.Addons(tx, whole...)
	if err != nil {
		return err
	}
	r.base.add(units...)
	return r.base.addNamed(tx, names)
}

// choosesRecords reports whether any version of a template, stored or new, chooses from a catalog.
func (r *resolver) choosesRecords(template string) bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(r.documents.Templates), maps.Values(r.base.Templates)), func(doc *v1.TemplateDocument) bool {
		return doc.Metadata.Name == template && len(catalogsOf(doc)) > 0
	})
}

func catalogsOf(doc *v1.TemplateDocument) (names []string) {
	for _, field := range doc.Spec.Parameters {
		if field.Catalog != "" {
			names = append(names, field.Catalog)
		}
	}
	return names
}

// readAddonProgress reads what has been released of add-ons, what waits, and which records are on their way out.
func (r *resolver) readAddonProgress(tx *db.Tx) (err error) {
	base := r.base
	if base.Histories, err = addondb.Histories(tx); err != nil {
		return err
	}
	leaving, err := claims.Leaving(tx)
	if err != nil {
		return err
	}
	base.Leaving = map[string]map[string][]string{}
	for _, h := range leaving {
		if base.Leaving[h.Cluster()] == nil {
			base.Leaving[h.Cluster()] = map[string][]string{}
		}
		base.Leaving[h.Cluster()][h.Scope] = append(base.Leaving[h.Cluster()][h.Scope], h.Name)
	}

	parts, err := openParts(tx, slices.DeleteFunc(slices.Collect(maps.Values(base.clusters)), func(c *clusterdb.Cluster) bool { return !c.HasWaitingChange() }))
	if err != nil {
		return err
	}
	r.addons.OwnRollout = r.request.Emergency || r.request.Replace || r.request.Policy != ""
	origins := map[string]plandb.Origin{}
	base.Waiting = make(map[string]render.WaitingSpec, len(parts))
	for name, part := range parts {
		if _, known := origins[part.Plan]; !known {
			if origins[part.Plan], err = plandb.OriginOf(tx, part.Plan); err != nil {
				return err
			}
		}
		base.Waiting[name] = render.WaitingSpec{Spec: part.spec, Stays: !r.addons.OwnRollout && origins[part.Plan].State == v1.PlanRollingOut}
	}
	return nil
}

// addAbsent gives each prepared add-on of a stored cluster a row, so that a rollout can be planned for it.
func (s *snapshot) addAbsent(prepared *render.Fleet) {
	for _, c := range prepared.Clusters {
		if host := s.clusters[c.Spec.Cluster()]; host != nil && s.clusters[c.Spec.Name] == nil {
			s.add(&clusterdb.Cluster{Row: *host.Absent(c.Spec.AddonName()), Spec: render.AbsentAddon(c.Spec.Name)})
		}
	}
}
