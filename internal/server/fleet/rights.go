package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// A plan takes the rights of all that is in it: to be made, since a draft can
// read secrets, and again to be started, which may be by someone else.

// need notes rights that the plan takes, and refuses a caller who may not plan with them.
func (d *draft) need(f *Fleet, rights ...auth.Right) error {
	for _, right := range rights {
		if !f.by.MayPlan(right) {
			return f.May(right)
		}
		if !slices.Contains(d.content.Needs, right) {
			d.content.Needs = append(d.content.Needs, right)
		}
	}
	return nil
}

// rightsOfDocuments returns what documents take beyond filling in forms. What they leave as it is takes nothing.
func rightsOfDocuments(prepared *render.Fleet, set *document.Set) (rights []auth.Right) {
	take := func(right auth.Right, applies bool) {
		if applies && !slices.Contains(rights, right) {
			rights = append(rights, right)
		}
	}
	for _, doc := range set.Templates {
		stored := prepared.Stored.Templates[doc.Ref()]
		take(auth.Publish, stored == nil || !document.Same(stored.Spec, doc.Spec))
	}
	for _, name := range prepared.CatalogNames {
		stored := prepared.Stored.Catalogs[name]
		take(auth.Publish, stored == nil || !stored.Same(prepared.Catalogs[name].Contents))
	}
	for _, doc := range set.StoredDocuments() {
		ref := v1.RefOf(doc)
		take(rightToWrite(ref.Kind), plan.Edits(doc, plan.FindDocument(ref, prepared.Stored.Documents)))
	}
	for _, c := range prepared.Clusters {
		for _, right := range rightsOfSpec(c.Prior, &c.Spec) {
			take(right, true)
		}
	}
	return rights
}

// rightsOfSpec returns what a cluster's change takes beyond filling in its form. A new one has no prior spec.
func rightsOfSpec(prior, next *render.Spec) (rights []auth.Right) {
	if prior != nil && (!maps.Equal(prior.Labels, next.Labels) || prior.Approval != next.Approval) {
		rights = append(rights, auth.SetPolicy)
	}
	prior = cmp.Or(prior, &render.Spec{})
	if len(prior.Groups)+len(next.Groups) > 0 && !document.Same(prior.Groups, next.Groups) ||
		len(prior.Patches)+len(next.Patches) > 0 && !document.Same(prior.Patches, next.Patches) {
		rights = append(rights, auth.Publish)
	}
	return rights
}

func rightsOfPruning(pruned []v1.DocumentRef) (rights []auth.Right) {
	for _, ref := range pruned {
		if ref.Kind != v1.KindCluster {
			rights = append(rights, rightToWrite(ref.Kind))
		}
	}
	return rights
}

func rightsOfIntent(intent v1.Intent) (rights []auth.Right) {
	if intent.Emergency {
		rights = append(rights, auth.Hurry)
	}
	if intent.Policy != "" && intent.Policy != rollout.DefaultName {
		rights = append(rights, auth.SetPolicy)
	}
	return rights
}

// rightsOfUndo lets whoever steers get out of a rollout in trouble. Any other undo
// is a change like the rest, and one that gets round a stored policy or a freeze if it is guarded by one.
func rightsOfUndo(r *store.Rollout, undone v1.Intent, returns []plan.Return, guarded bool) []auth.Right {
	rights, completed := []auth.Right{auth.Steer}, r.State == v1.RolloutStateCompleted
	if completed && (r.Spec != nil || guarded) || undone.Undoes != "" || undone.Emergency {
		rights = append(rights, auth.Hurry)
	}
	if !completed {
		return rights
	}
	for _, back := range returns {
		rights = append(rights, rightsOfSpec(back.Current, back.Spec)...)
	}
	if len(r.Edits) > 0 {
		rights = append(rights, auth.Publish)
	}
	return append(rights, auth.Change)
}

// checkApprover refuses whoever has made or started a plan, if the workspace wants two people.
func (c *change) checkApprover(p *v1.Plan) error {
	workspace, err := c.WorkspaceNamed(c.Workspace)
	if err != nil {
		return fmt.Errorf("read workspace %s: %w", c.Workspace, err)
	}
	if workspace.SeparateApprover {
		if err := c.checkSeparate(p); err != nil {
			return err
		}
	}
	return c.fleet.May(auth.Approve)
}
