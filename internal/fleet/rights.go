package fleet

import (
	"errors"
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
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
func rightsOfDocuments(prepared *render.Fleet, set *document.Set, policies []*document.Policy) (rights []auth.Right) {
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
		take(auth.Publish, stored == nil || !document.Same(stored.Contents, prepared.Catalogs[name].Contents))
	}
	var edited plan.Plan
	edited.AddPolicies(set.Policies, policies)
	take(auth.SetPolicy, len(edited.Policies) > 0)
	for _, c := range prepared.Clusters {
		var prior render.Spec
		if c.Prior != nil {
			prior = *c.Prior
			take(auth.SetPolicy, !maps.Equal(prior.Labels, c.Spec.Labels) || prior.Approval != c.Spec.Approval)
		}
		take(auth.Publish, len(prior.Groups)+len(c.Spec.Groups) > 0 && !document.Same(prior.Groups, c.Spec.Groups))
		take(auth.Publish, len(prior.Patches)+len(c.Spec.Patches) > 0 && !document.Same(prior.Patches, c.Spec.Patches))
	}
	return rights
}

func rightsOfPruning(pruned []plan.Ref) (rights []auth.Right) {
	for _, ref := range pruned {
		switch ref.Kind {
		case plan.Template, plan.Catalog:
			rights = append(rights, auth.Publish)
		case plan.Policy:
			rights = append(rights, auth.SetPolicy)
		case plan.Cluster:
		}
	}
	return rights
}

func rightsOfIntent(intent wire.Intent) (rights []auth.Right) {
	if intent.Emergency {
		rights = append(rights, auth.Hurry)
	}
	if intent.Policy != "" && intent.Policy != rollout.DefaultName {
		rights = append(rights, auth.SetPolicy)
	}
	return rights
}

// rightsOfUndo asks for more where an undo is no way out of trouble, but a way round the waves.
func rightsOfUndo(r *store.Rollout, undone wire.Intent) []auth.Right {
	if r.State == rollout.Completed && r.Spec != nil || undone.Undoes != "" || undone.Emergency {
		return []auth.Right{auth.Steer, auth.Hurry}
	}
	return []auth.Right{auth.Steer}
}

// checkApprover refuses whoever has made or started a plan, if the workspace wants two people.
func (c *change) checkApprover(p *wire.Plan) error {
	workspace, err := c.WorkspaceNamed(c.Workspace)
	if workspace.SeparateApprover && (c.by.Name == p.Author || c.by.Name == p.Starter) {
		return refuse(ErrForbidden, "%s has asked for plan %s, and in workspace %s someone else must approve it", c.by.Name, p.ID, workspace.Name)
	}
	return errors.Join(err, c.fleet.May(auth.Approve))
}
