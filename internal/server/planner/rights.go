package planner

import (
	"cmp"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/library"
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

// needForDocuments notes what documents require. What they leave as it is requires no more than filling in a form.
func (d *draft) needForDocuments(prepared *render.Fleet, documents *document.Set) error {
	var rights []auth.Right
	for _, doc := range documents.Templates {
		if stored := d.base.Template(doc.Ref()); stored == nil || !document.Same(stored.Spec, doc.Spec) {
			rights = append(rights, auth.Publish)
		}
	}
	for _, name := range prepared.CatalogNames {
		if stored := d.base.Catalogs[name]; stored == nil || !stored.Same(prepared.Catalogs[name].Contents) {
			rights = append(rights, auth.Publish)
		}
	}
	for _, doc := range documents.StoredDocuments() {
		if ref := v1.RefOf(doc); plan.Edits(doc, plan.FindDocument(ref, d.base.Documents)) {
			rights = append(rights, library.RightToWrite(ref.Kind))
		}
	}
	for _, c := range prepared.Clusters {
		rights = append(rights, rightsOfSpec(c.Prior, &c.Spec)...)
	}
	if err := d.need(append(rights, auth.Change)...); err != nil {
		return err
	}
	return d.needForModules(documents.Templates)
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
