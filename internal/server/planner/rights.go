package planner

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// A plan requires the rights of all that is in it: to be made, since a draft can
// read secrets, and again to be started, which may be by someone else.

// need notes rights that the plan requires, and refuses a caller who may not plan with them.
func (d *draft) need(rights ...auth.Right) error {
	for _, right := range rights {
		if !slices.Contains(d.content.Needs, right) {
			d.content.Needs = append(d.content.Needs, right)
		}
	}
	return d.caller.RequireToPlan(rights...)
}

// needForDocuments notes what a target requires, before any of it is rendered. What it leaves as it is requires no more than filling in a form.
func (g *drafting) needForDocuments(prepared *render.Fleet, want *target) error {
	needs := map[string][]auth.Right{}
	note := func(addon string, rights ...auth.Right) { needs[addon] = append(needs[addon], rights...) }
	for _, doc := range want.documents.Templates {
		if stored := g.base.Template(doc.Ref()); stored == nil || !document.Same(stored.Spec, doc.Spec) {
			note(prepared.PublisherOf(doc.Ref()), g.rightsOfVersion(doc, prepared.PublisherOf(doc.Ref()))...)
		}
	}
	for _, name := range prepared.CatalogNames {
		if stored := g.base.Catalogs[name]; stored == nil || !stored.Same(prepared.Catalogs[name].Contents) {
			note("", auth.Publish)
		}
	}
	for _, doc := range want.documents.StoredDocuments() {
		ref := v1.RefOf(doc)
		switch written, isAddon := doc.(*v1.AddonDocument); {
		case isAddon:
			note(ref.Name, g.base.rightsOfAddonEdit(g.base.addon(ref.Name), written)...)
		case plan.Edits(doc, plan.FindDocument(ref, g.base.Documents)):
			note("", library.RightToWrite(ref.Kind))
		}
	}
	for name := range want.addons.Remove {
		note(name, auth.BindAddons)
	}
	for _, c := range prepared.Clusters {
		note(c.PlanName(), rightsOfUnit(c)...)
	}
	if len(needs) == 0 && len(g.requester.AddonRoles) == 0 {
		note("")
	}

	for _, name := range slices.Sorted(maps.Keys(needs)) {
		d := g.of(name)
		// Those of its intent are not noted among its needs, since whoever starts the plan may choose anew.
		if err := cmp.Or(d.caller.RequireToPlan(plans.RightsOf(d.intent)...), d.need(append(needs[name], auth.Change)...)); err != nil {
			return err
		}
	}
	return g.of("").needForModules(want.documents.Templates)
}

// needForContent notes what a plan requires now that it is known which documents it saves, and which objects it changes.
func (d *draft) needForContent() error {
	if err := d.caller.RequireToPlan(plans.RightsOf(d.intent)...); err != nil || d.Idle() {
		return err
	}
	rights := rightsOfPruning(d.Pruned)
	if d.intent.Undoes == "" && d.intent.Cause != plandb.CauseRestore {
		rights = append(rights, auth.Change)
		for _, doc := range d.Publish {
			rights = append(rights, d.rightsOfVersion(doc, d.Addon)...)
			d.content.ConfinedTo = d.base.Confined[doc.Ref()]
		}
		for _, change := range d.content.Addons {
			rights = append(rights, d.base.rightsOfAddonEdit(change.Before, change.After)...)
		}
	}
	if err := d.need(rights...); err != nil {
		return err
	}
	if err := d.needForSources(); err != nil {
		return err
	}
	return d.caller.RequireNamespaces(sets.List(d.Namespaces), d.content.Needs...)
}

// confine limits the new versions that the caller may publish only by a role for their add-on, and returns that add-on for each template.
func (g *drafting) confine(documents *document.Set) map[string]string {
	publishers := map[string]string{}
	for _, doc := range document.Only[*v1.AddonDocument](g.base.Documents) {
		if !g.requester.For("").MayPlan(auth.Publish) && g.requester.For(doc.Metadata.Name).MayPlan(auth.Publish) {
			publishers[doc.Spec.Template.Name] = doc.Metadata.Name
		}
	}
	for _, doc := range documents.Templates {
		if addon := publishers[doc.Metadata.Name]; addon != "" && g.base.Outlines[doc.Ref()] == nil {
			g.base.Confined[doc.Ref()] = g.requester.For(addon).Namespaces(auth.Publish)
		}
	}
	return publishers
}

// rightsOfVersion returns what it requires to publish one in the plan of an add-on, or with "" in that of the clusters.
// A role for the add-on does not reach other templates, other catalogs with their passwords, machines or APIs.
func (g *drafting) rightsOfVersion(doc *v1.TemplateDocument, addon string) []auth.Right {
	if addon == "" {
		return []auth.Right{auth.Publish}
	}
	used := sets.New[string]()
	for ref, outline := range g.base.Templates {
		if ref.Name == doc.Metadata.Name {
			used.Insert(catalogsOf(outline)...)
		}
	}
	stored, infrastructure := g.base.addon(addon), doc.Spec.Infrastructure
	isOwn := stored != nil && stored.Spec.Template.Name == doc.Metadata.Name && !g.servesOthers(doc.Metadata.Name)
	if isOwn && used.HasAll(catalogsOf(doc)...) && doc.Spec.API == nil && len(infrastructure.Sections) == 0 {
		return []auth.Right{auth.Publish}
	}
	return []auth.Right{auth.Publish, auth.BindAddons}
}

// servesOthers reports whether a template is some cluster's own, or that of an add-on for which the requester may not publish.
func (g *drafting) servesOthers(template string) bool {
	for _, other := range document.Only[*v1.AddonDocument](g.base.Documents) {
		if other.Spec.Template.Name == template && !g.requester.For(other.Metadata.Name).MayPlan(auth.Publish) {
			return true
		}
	}
	for _, spec := range g.base.Clusters {
		if spec.Addon == nil && spec.Template.Name == template {
			return true
		}
	}
	return false
}

// rightsOfAddon returns what the edit of an add-on's document requires beyond changing its versions and values. Either may be nil.
func rightsOfAddon(before, after *v1.AddonDocument) (rights []auth.Right) {
	if before == nil || after == nil {
		rights = append(rights, auth.BindAddons)
	}
	if after == nil {
		return rights
	}
	was, is := cmp.Or(before, &v1.AddonDocument{}).Spec, after.Spec
	if was.Template.Name != is.Template.Name || !document.Same(was.Selector, is.Selector) || !slices.Equal(was.DependsOn, is.DependsOn) {
		rights = append(rights, auth.BindAddons)
	}
	if cmp.Or(was.Policy, rollout.DefaultName) != cmp.Or(is.Policy, rollout.DefaultName) {
		rights = append(rights, auth.SetPolicy)
	}
	return rights
}

// needForModules lets only an admin of the whole installation bring a module that no published template has. Planning runs it
// on the server, beside every workspace's secrets, so a token that can only plan may not either.
func (d *draft) needForModules(templates []*v1.TemplateDocument) error {
	for _, doc := range templates {
		if doc.Spec.Infrastructure.Module() == nil || d.base.hasModuleOf(doc) {
			continue
		}
		if err := d.caller.Require(auth.GlobalAdmin); err != nil {
			return refusal.Forbidden("template %s has a new module, which would run on the server: %v", doc.Ref(), err)
		}
		return d.need(auth.GlobalAdmin)
	}
	return nil
}

// hasModuleOf reads published versions until it finds a template's module: first the version itself, then the one before.
func (s *snapshot) hasModuleOf(doc *v1.TemplateDocument) bool {
	before := v1.TemplateRef{Name: doc.Metadata.Name, Version: doc.Spec.Version - 1}
	return slices.ContainsFunc(slices.AppendSeq([]v1.TemplateRef{doc.Ref(), before}, maps.Keys(s.Templates)), func(ref v1.TemplateRef) bool {
		stored := s.Template(ref)
		return stored != nil && document.Same(stored.Spec.Infrastructure.Module(), doc.Spec.Infrastructure.Module())
	})
}

// rightsOfSpec returns what a cluster's change requires beyond filling in its form. A new one has no prior spec.
func rightsOfSpec(prior, next *render.Spec) (rights []auth.Right) {
	if next.Addon != nil {
		return nil
	}
	if prior != nil && (!maps.Equal(prior.Labels, next.Labels) || prior.Approval != next.Approval) {
		rights = append(rights, auth.SetPolicy)
	}
	prior = cmp.Or(prior, &render.Spec{})
	groupsChange := len(prior.Groups)+len(next.Groups) > 0 && !document.Same(prior.Groups, next.Groups)
	patchesChange := len(prior.Patches)+len(next.Patches) > 0 && !document.Same(prior.Patches, next.Patches)
	if groupsChange || patchesChange {
		rights = append(rights, auth.Publish)
	}
	return rights
}

func rightsOfPruning(pruned []v1.DocumentRef) (rights []auth.Right) {
	for _, ref := range pruned {
		rights = append(rights, library.RightToWrite(ref.Kind))
	}
	return rights
}
