package agent

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Leftovers are deleted in these ranks, so that an operator outlives the objects that it must
// finalize. Within a rank they go in the reverse of the order of applying.
const (
	// finalizedFirst needs a controller, and cannot be one.
	finalizedFirst = iota
	// finalizedNext needs a controller, and may be one itself, as a Crossplane Provider is.
	finalizedNext
	unfinalized
)

// finalizerPatience is how long a finalizer may take before it is thought to be waiting for the object's users.
const finalizerPatience = 2 * time.Minute

func (it *item) rank() int {
	emptying := it.contents != nil || it.Leaving.Emptied && len(it.Leaving.Awaits) > 0
	switch {
	case it.verdict == undecided && (isCustom(it.ObjectID) || phase(it.ObjectID) == definitions): // For all that is known, it needs one.
		return finalizedFirst
	case len(it.finalized)+len(it.Leaving.Awaits) == 0:
		return unfinalized
	case emptying || it.IsCRD(): // A Namespace's own pods do not go yet, and those of a CRD's objects are no operator.
		return finalizedFirst
	case it.Leaving.RunsPods:
		return finalizedNext
	}
	return finalizedFirst
}

// deletionQueue tells whose turn it is, as one pass goes through the leftovers in their order.
type deletionQueue struct {
	now   time.Time
	order []*item
	// pending holds those so far that are to go and have not gone.
	pending []*item
	// runners holds the leftovers that run pods, any of which may be an operator.
	runners []*item
}

func newDeletionQueue(leftovers []*item, now time.Time) *deletionQueue {
	q := &deletionQueue{now: now, order: slices.Clone(leftovers)}
	slices.Reverse(q.order)
	slices.SortStableFunc(q.order, func(a, b *item) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, it := range leftovers {
		if it.Leaving.RunsPods && it.Prunable && !it.IsCRD() {
			q.runners = append(q.runners, it)
		}
	}
	return q
}

// add notes a leftover that has had its turn, if later ones may have to wait for it.
func (q *deletionQueue) add(it *item) {
	finalizing := it.rank() != unfinalized
	switch {
	case !it.recorded() || !it.Prunable || it.verdict == kept || it.verdict == keptForDependent:
	case (it.verdict == unapproved || it.verdict == terminating) && !finalizing:
	default:
		q.pending = append(q.pending, it)
	}
}

// waitsFor returns a leftover that must be gone before another is deleted, or nil.
func (q *deletionQueue) waitsFor(it *item) *item {
	if it.APIGroup == admission { // A webhook must not outlive its server, and may be refusing the others' deletion.
		return nil
	}
	for _, earlier := range q.pending {
		if earlier.Tier > it.Tier && it.Leaving.usedBy(earlier.Leaving.Group) {
			return earlier
		}
		// A question may stay open for good, so it holds up nothing that leaves in a later release.
		concerned := earlier.result != v1.ResultKept || it.Leaving.Release <= earlier.Leaving.Release
		if earlier.rank() < it.rank() && concerned && q.mayBeOperator(it) && !q.mayBeUser(it, earlier) {
			return earlier
		}
	}
	return nil
}

// mayBeUser reports whether a finalizer that has not run for a while may be waiting for a leftover, as
// one does that protects an object while it is in use. That is likely if the leftover's group depends on the object's.
func (q *deletionQueue) mayBeUser(it, stuck *item) bool {
	depends := it.Leaving.Group != stuck.Leaving.Group && slices.Contains(stuck.Leaving.UsedBy, it.Leaving.Group)
	return depends && stuck.verdict == terminating && phase(stuck.ObjectID) != definitions && q.now.Sub(stuck.Leaving.DeletedAt) > finalizerPatience
}

// mayBeOperator reports whether a leftover may be the controller that finalizes another, or something that it needs.
// Nothing says which controller a finalizer belongs to. So that is whatever runs pods, what stands beside that, and all rights.
func (q *deletionQueue) mayBeOperator(it *item) bool {
	switch {
	case it.Leaving.RunsPods && !it.IsCRD() || it.APIGroup == "rbac.authorization.k8s.io" || it.Is("", "ServiceAccount"):
		return true
	case isCustom(it.ObjectID): // The finalizer may be waiting for this very object, as a GatewayClass's waits for its Gateways.
		return false
	}
	return slices.ContainsFunc(q.runners, func(runner *item) bool {
		return runner.recorded() && (it.Leaving.usedBy(runner.Leaving.Group) || it.Namespace != "" && it.Namespace == runner.Namespace)
	})
}
