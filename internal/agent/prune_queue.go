package agent

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Leftovers are deleted in these ranks, so that an operator outlives the objects that it must
// finalize. Within a rank they are deleted in the reverse of the order of applying.
const (
	// rankNeedsController needs a controller, and cannot be one.
	rankNeedsController = iota
	// rankNeedsAndMayBeController needs a controller, and may be one itself, as a Crossplane Provider is.
	rankNeedsAndMayBeController
	rankNoFinalizer
)

// finalizerTimeout is how long a finalizer may take before the agent assumes that it waits for the object's users.
const finalizerTimeout = 2 * time.Minute

func deletionRank(it *item) int {
	emptying := it.deletion.contents != nil || it.Leaving.Emptied && len(it.Leaving.Awaits) > 0
	switch {
	case it.deletion.state == uninspected && (isCustom(it.ObjectID) || phase(it.ObjectID) == phaseDefinitions): // It may need one.
		return rankNeedsController
	case len(it.deletion.toFinalize)+len(it.Leaving.Awaits) == 0:
		return rankNoFinalizer
	case emptying || it.IsCRD(): // A Namespace's own pods are not deleted yet, and those of a CRD's objects are no operator.
		return rankNeedsController
	case it.Leaving.RunsPods:
		return rankNeedsAndMayBeController
	}
	return rankNeedsController
}

// deletionQueue says which leftovers have to wait for which, while one pass goes through them in order.
type deletionQueue struct {
	now   time.Time
	order []*item
	// pending holds those so far that are to be deleted, and are not gone.
	pending []*item
	// possibleOperators holds the leftovers that run pods.
	possibleOperators []*item
}

func newDeletionQueue(leftovers []*item, now time.Time) *deletionQueue {
	q := &deletionQueue{now: now, order: slices.Clone(leftovers)}
	slices.Reverse(q.order)
	slices.SortStableFunc(q.order, func(a, b *item) int { return cmp.Compare(deletionRank(a), deletionRank(b)) })
	for _, it := range leftovers {
		if it.Leaving.RunsPods && it.Prunable && !it.IsCRD() {
			q.possibleOperators = append(q.possibleOperators, it)
		}
	}
	return q
}

// add notes a leftover that the pass has dealt with, if later ones may have to wait for it.
func (q *deletionQueue) add(it *item) {
	state := it.deletion.state
	if !it.isRecorded() || !it.Prunable || state == kept || state == keptForDependent || it.deletion.awaitsAddon {
		return
	}
	if (state == unapproved || state == terminating) && deletionRank(it) == rankNoFinalizer {
		return
	}
	q.pending = append(q.pending, it)
}

// waitsFor returns a leftover that must be gone before another is deleted, or nil.
func (q *deletionQueue) waitsFor(it *item) *item {
	if it.APIGroup == admissionGroup { // A webhook must not outlive its server, and may be refusing the others' deletion.
		return nil
	}
	for _, earlier := range q.pending {
		if earlier.Tier > it.Tier && it.Leaving.mayBeUsedBy(earlier.Leaving.Group) {
			return earlier
		}
		// An approval may never come, so waiting for one blocks nothing that leaves in a later release.
		blocks := earlier.result != v1.ResultKept || it.Leaving.Release <= earlier.Leaving.Release
		if blocks && deletionRank(earlier) < deletionRank(it) && q.mayBeOperator(it) && !q.mayBeUser(it, earlier) {
			return earlier
		}
	}
	return nil
}

// mayBeUser reports whether a finalizer that has not run for a while may be waiting for a leftover, as one does
// that protects an object while it is in use. That is likely if the leftover's group depends on the object's.
func (q *deletionQueue) mayBeUser(it, stuck *item) bool {
	depends := it.Leaving.Group != stuck.Leaving.Group && slices.Contains(stuck.Leaving.UsedBy, it.Leaving.Group)
	overdue := stuck.deletion.state == terminating && q.now.Sub(stuck.Leaving.DeletedAt) > finalizerTimeout
	return depends && overdue && phase(stuck.ObjectID) != phaseDefinitions
}

// mayBeOperator reports whether a leftover may be the controller that finalizes another, or something that
// it needs. Nothing says which controller a finalizer belongs to. So this is true of whatever runs pods,
// of what shares a group or a namespace with that, and of all service accounts and RBAC objects.
func (q *deletionQueue) mayBeOperator(it *item) bool {
	switch {
	case it.Leaving.RunsPods && !it.IsCRD(), it.APIGroup == rbacGroup, it.Is("", "ServiceAccount"):
		return true
	case isCustom(it.ObjectID): // The finalizer may be waiting for this very object, as a GatewayClass's waits for its Gateways.
		return false
	}
	return slices.ContainsFunc(q.possibleOperators, func(operator *item) bool {
		sameNamespace := it.Namespace != "" && it.Namespace == operator.Namespace
		return operator.isRecorded() && (sameNamespace || it.Leaving.mayBeUsedBy(operator.Leaving.Group))
	})
}
