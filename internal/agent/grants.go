package agent

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// everyName stands in a grant for all objects of a kind that go with one other.
const everyName = "*"

// hasGrant reports whether one that is not used up matches.
func (e *enforcer) hasGrant(matches func(v1.Grant) bool) bool {
	return slices.ContainsFunc(e.release.Grants, func(grant v1.Grant) bool { return matches(grant) && !slices.Contains(e.spent, grant) })
}

// granted reports whether a grant allows a step on an object by itself.
func (e *enforcer) granted(action v1.Action, id v1.ObjectID) bool {
	return e.hasGrant(func(grant v1.Grant) bool {
		return grant.Action == action && grant.Object == id && grant.Covers == ""
	})
}

// named reports whether an approval has named the deletion of a live object: by itself, or as
// part of a step on one of the objects whose paths are given.
func (e *enforcer) named(id v1.ObjectID, with map[string]bool) bool {
	return e.hasGrant(func(grant v1.Grant) bool {
		object := grant.Object
		if grant.Action != v1.ActionDelete || !object.Is(id.APIGroup, id.Kind) || grant.Covers != "" && !with[grant.Covers] {
			return false
		}
		return object.Name == everyName || names(object, id)
	})
}

// names reports whether an ID of a release is that of a live object. A release may
// leave out the default namespace, or give one to a kind that has none.
func names(released, live v1.ObjectID) bool {
	sameNamespace := live.Namespace == "" || live.Namespace == cmp.Or(released.Namespace, metav1.NamespaceDefault)
	return released.Is(live.APIGroup, live.Kind) && released.Name == live.Name && sameNamespace
}

// spendAll uses up the grants that match.
func (e *enforcer) spendAll(matches func(v1.Grant) bool) {
	for _, grant := range e.release.Grants {
		if matches(grant) && !slices.Contains(e.spent, grant) {
			e.spent = append(e.spent, grant)
		}
	}
}

// spend uses up the grants for a step that is done, or has turned out not to be needed.
func (e *enforcer) spend(action v1.Action, id v1.ObjectID) {
	e.spendAll(func(grant v1.Grant) bool { return grant.Action == action && grant.Object == id })
}

// spendDeletions uses up the grants to delete, except those for a step that is still to come.
func (e *enforcer) spendDeletions() {
	if len(e.spent) == len(e.release.Grants) {
		return
	}
	pending := map[string]bool{}
	for _, it := range e.leftovers {
		pending[it.Path()] = pending[it.Path()] || it.verdict != terminating || len(it.Leaving.Awaits) > 0
	}
	for _, it := range e.items {
		pending[it.Path()] = pending[it.Path()] || !it.current() || it.losses != nil
	}
	e.spendAll(func(grant v1.Grant) bool {
		return grant.Action == v1.ActionDelete && !pending[cmp.Or(grant.Covers, grant.Object.Path())]
	})
}
