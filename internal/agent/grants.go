package agent

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// anyName stands in a grant for all objects of a kind that are deleted with one other object.
const anyName = "*"

// grants are the destructive steps that approvals allow the agent. Each is good for one use.
type grants struct {
	all, spent []v1.Grant
}

// next returns the grants of a new release. Those that are spent stay so.
func (g *grants) next(release *v1.Release) grants {
	next := grants{all: release.Grants}
	for _, grant := range release.Grants {
		// A server that has lost data may have forgotten that an older grant was used.
		doubtful := !release.Continues && grant.Since < release.Number
		if doubtful || slices.Contains(g.spent, grant) {
			next.spent = append(next.spent, grant)
		}
	}
	return next
}

// has reports whether an unspent grant matches.
func (g *grants) has(matches func(v1.Grant) bool) bool {
	return slices.ContainsFunc(g.all, func(grant v1.Grant) bool {
		return matches(grant) && !slices.Contains(g.spent, grant)
	})
}

// allows reports whether a grant allows a step on an object by itself.
func (g *grants) allows(action v1.Action, id v1.ObjectID) bool {
	return g.has(func(grant v1.Grant) bool {
		return grant.Action == action && grant.Object == id && grant.Covers == ""
	})
}

// allowsTakeover reports whether a grant covers exactly the change that a takeover would make now.
func (g *grants) allowsTakeover(id v1.ObjectID, digest string) bool {
	return g.has(func(grant v1.Grant) bool {
		return grant.Action == v1.ActionAdopt && grant.Object == id && grant.Covers == digest
	})
}

// allowsLoss reports whether an approval has named the deletion of a live object: by itself,
// or as part of a step on one of the objects whose paths are in causes.
func (g *grants) allowsLoss(id v1.ObjectID, causes map[string]bool) bool {
	return g.has(func(grant v1.Grant) bool {
		if grant.Action != v1.ActionDelete || !grant.Object.Is(id.APIGroup, id.Kind) {
			return false
		}
		if grant.Covers != "" && !causes[grant.Covers] {
			return false
		}
		return grant.Object.Name == anyName || isSameObject(grant.Object, id)
	})
}

// spendAll uses up the grants that match.
func (g *grants) spendAll(matches func(v1.Grant) bool) {
	for _, grant := range g.all {
		if matches(grant) && !slices.Contains(g.spent, grant) {
			g.spent = append(g.spent, grant)
		}
	}
}

// spend uses up the grants for a step that is done, or has turned out not to be needed.
func (g *grants) spend(action v1.Action, id v1.ObjectID) {
	g.spendAll(func(grant v1.Grant) bool { return grant.Action == action && grant.Object == id })
}

// spendDeletions uses up the grants to delete, except those for a step that is still to come.
func (g *grants) spendDeletions(inv *inventory) {
	if len(g.spent) == len(g.all) {
		return
	}
	pending := map[string]bool{}
	for _, it := range inv.leftovers {
		if it.deletion.state != terminating || len(it.Leaving.Awaits) > 0 {
			pending[it.Path()] = true
		}
	}
	for _, it := range inv.items {
		if !it.isApplied() || it.losses != nil {
			pending[it.Path()] = true
		}
	}
	g.spendAll(func(grant v1.Grant) bool {
		return grant.Action == v1.ActionDelete && !pending[cmp.Or(grant.Covers, grant.Object.Path())]
	})
}

// isSameObject reports whether an ID in a release is that of a live object. A release may
// leave out the default namespace, or give a namespace to a kind that has none.
func isSameObject(released, live v1.ObjectID) bool {
	sameNamespace := live.Namespace == "" || live.Namespace == cmp.Or(released.Namespace, metav1.NamespaceDefault)
	return released.Is(live.APIGroup, live.Kind) && released.Name == live.Name && sameNamespace
}
