package addon

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// History is the changes to an add-on's document that may not have reached every cluster. With none, all have.
type History struct {
	// Before is the document before the first of them, or nil.
	Before  *v1.AddonDocument
	Changes []Change
}

// Change is one plan's edit of the document.
type Change struct {
	// After is nil if the plan deletes the add-on.
	After *v1.AddonDocument
	// Whole tells that the plan has looked at every cluster, so it has taken on what stopped plans had left undone.
	Whole bool
	// Stopped tells that its rollout has ended without completing.
	Stopped bool
	// Reached reports whether its rollout has released all of the wave that a cluster would be in, and nothing has failed.
	Reached func(labels map[string]string) bool
}

// Released returns what a cluster is to have now: the newest choice that has reached its wave, or that it has already.
// That is never one which waits at a gate. The function reports whether the cluster has a choice.
func (h History) Released(labels map[string]string, has func(*Choice) bool) *Choice {
	released := For(h.Before, labels)
	latest, abandoned := released, false
	waits := false // A later change includes an earlier one, so it cannot go ahead of that.
	// untried are the versions that are on their way to other clusters. A wider selector must not take them past a gate.
	untried, named := sets.New[v1.TemplateRef](), versionsIn(h.Before)
	for _, change := range h.Changes {
		choice, added := For(change.After, labels), versionsIn(change.After).Difference(named)
		named = versionsIn(change.After)
		if choice.Same(latest) && (!abandoned || !change.Whole) { // Its rollout says nothing of such a cluster.
			if !change.Stopped && !change.Reached(labels) {
				untried = untried.Union(added)
			}
			continue
		}
		latest, abandoned = choice, change.Stopped
		waits = waits || choice != nil && untried.Has(choice.Template)
		if has(choice) || !waits && change.Reached(labels) {
			released, abandoned, waits = choice, false, false
		} else if !change.Stopped {
			waits = true
		}
	}
	return released
}

// versionsIn returns those that a document, which may be nil, gives to any cluster.
func versionsIn(doc *v1.AddonDocument) sets.Set[v1.TemplateRef] {
	if doc == nil {
		return nil
	}
	versions := sets.New(doc.Spec.Template)
	for _, override := range doc.Spec.Overrides {
		versions.Insert(v1.TemplateRef{Name: doc.Spec.Template.Name, Version: cmp.Or(override.Version, doc.Spec.Template.Version)})
	}
	return versions
}

// Abandoned reports whether a plan has stopped, and no later one has taken on what it has left undone.
func (h History) Abandoned() bool {
	abandoned := false
	for _, change := range h.Changes {
		abandoned = change.Stopped || abandoned && !change.Whole
	}
	return abandoned
}
