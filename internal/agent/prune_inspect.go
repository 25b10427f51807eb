package agent

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// deletionState is the result of a leftover's last inspection.
type deletionState int

const (
	// uninspected has not been inspected, or its last step has failed.
	uninspected deletionState = iota
	// kept stays for a reason of its own.
	kept
	// keptForDependent stays because something that would be deleted with it must stay.
	keptForDependent
	// unapproved would delete data that no grant names.
	unapproved
	// deletable is deleted once those before it in the queue are gone.
	deletable
	// terminating has been deleted, and it or one of its dependents is not gone yet.
	terminating
)

// deletion is what an inspection has found out about deleting a leftover.
type deletion struct {
	state deletionState
	// round is the round of pruning that made the inspection. A delete is sent only in that same round.
	round int
	// unapprovedLosses is the data that makes the state unapproved.
	unapprovedLosses []v1.DataLoss
	// dependentLeftovers holds the other leftovers that would be deleted with it.
	dependentLeftovers map[types.UID]bool
	// toFinalize holds the objects that a controller must finalize when it is deleted, itself included.
	toFinalize []*kube.Metadata
	// contents holds what is deleted ahead of a Namespace, so that an operator inside it can still finalize that.
	contents []*kube.Metadata
	// awaitsAddon means that its add-on is removed only after another, which depends on it.
	awaitsAddon bool
	// unobstructed means that only Kubernetes' own clean-up is left, and nothing blocks it. No rollout waits for that.
	unobstructed bool
}

// inspect sets a leftover's deletion state, and deletes nothing.
// It takes a leftover that is gone, or is no longer the agent's, out of the inventory.
func (p *pruner) inspect(ctx context.Context, it *item) error {
	it.deletion = deletion{round: p.pruneRound}
	live, err := p.read(ctx, it)
	if errors.Is(err, kube.ErrUnknownKind) {
		removed, err := p.Cluster.KindRemoved(ctx, it.ObjectID)
		if err != nil {
			return err
		}
		if !removed {
			it.deletion.state = kept
			it.retry(p.now, v1.ResultKept, "it will be looked at when the cluster serves its kind again")
			it.kindMissing = true
			return nil
		}
	} else if err != nil {
		return err
	}
	if it.Leaving.Unconfirmed && kube.AppliedSince(live, it.Leaving.NotBefore) {
		it.UID = live.GetUID()
		p.leftoverUIDs[it.UID] = true
	}
	it.Leaving.Unconfirmed = false
	if !p.isStillLeftover(it, live) {
		live = nil
	}
	if live == nil || isTerminating(live) || len(it.Leaving.Awaits) > 0 {
		return p.trackDeletion(ctx, it, live)
	}
	it.seenVersion = live.GetResourceVersion()
	self := it.metadata(live)
	reason := p.reasonToKeep(it, self)
	if reason != "" {
		it.deletion.state = kept
		it.setResult(v1.ResultKept, reason)
		return nil
	}
	return p.inspectDependents(ctx, it, self, live)
}

// isStillLeftover reports false if the live object is gone, is another object, is the agent's own, or is in the release.
func (p *pruner) isStillLeftover(it *item, live *unstructured.Unstructured) bool {
	if live == nil || live.GetUID() != it.UID || p.isOwn(it.ObjectID) {
		return false
	}
	// The release may name the same object in another way, such as with its namespace spelled out.
	return !slices.ContainsFunc(p.items, func(wanted *item) bool { return wanted.seenUID == it.UID })
}

// reasonToKeep returns "" if the leftover itself may be deleted. An annotation to keep it is remembered in the inventory.
func (p *pruner) reasonToKeep(it *item, self *kube.Metadata) string {
	annotation := keepAnnotation(self)
	switch {
	case annotation != "":
		it.Prunable = false
		return "it is annotated " + annotation
	case !it.Prunable:
		return "it is not the agent's to prune; delete it with kubectl if it should go"
	case self.Annotations[PausedAnnotation] == "true":
		return "it is annotated as paused"
	case it.Adopted && !it.unit.grants.allows(v1.ActionDelete, it.ObjectID):
		return "it was there before Slipway applied it; delete it with kubectl if it should go"
	}
	return ""
}

// inspectDependents works out what would be deleted with a leftover that may itself be pruned.
func (p *pruner) inspectDependents(ctx context.Context, it *item, self *kube.Metadata, live *unstructured.Unstructured) error {
	dependents, err := p.dependents(ctx, self)
	if err != nil && phase(it.ObjectID) != phaseWebhooks { // A webhook or an API service may be the very cause, and owns nothing.
		return err
	}
	protected := p.protectedDependent(it, live, dependents)
	if protected != "" {
		it.deletion.state = keptForDependent
		it.setResult(v1.ResultKept, keptForDependentMessage(protected))
		return nil
	}
	it.deletion.dependentLeftovers = map[types.UID]bool{}
	for _, object := range dependents {
		if p.leftoverUIDs[object.UID] {
			it.deletion.dependentLeftovers[object.UID] = true
		}
	}
	deleted := append([]*kube.Metadata{self}, dependents...)
	it.Leaving.RunsPods = slices.ContainsFunc(deleted, func(object *kube.Metadata) bool { return isWorkload(object.ObjectID) })
	for _, object := range deleted {
		if needsController(object) {
			it.deletion.toFinalize = append(it.deletion.toFinalize, object)
		}
	}
	if it.IsNamespace() && !it.Leaving.Emptied {
		it.deletion.contents = contentsToFinalize(dependents)
	}
	it.deletion.unapprovedLosses = p.unapprovedLosses(it, deleted)
	it.deletion.state = deletable
	if it.deletion.unapprovedLosses != nil {
		it.deletion.state = unapproved
	}
	return nil
}

// protectedDependent names an object that must stay, but would be deleted with a leftover: one of
// the release, or one that is annotated. It skips other leftovers, which have inspections of their own.
func (p *pruner) protectedDependent(it *item, live *unstructured.Unstructured, dependents []*kube.Metadata) string {
	if it.IsNamespace() || it.IsCRD() {
		for _, wanted := range p.items { // It need not exist yet.
			if it.IsNamespace() && wanted.Namespace == it.Name || it.IsCRD() && wanted.Is(kube.Defines(live)) {
				return wanted.ObjectID.String()
			}
		}
	}
	for _, object := range dependents {
		if p.wantedUIDs[object.UID] || p.isOwn(object.ObjectID) || isProtected(object) && !p.leftoverUIDs[object.UID] {
			return object.ObjectID.String()
		}
	}
	return ""
}

func keptForDependentMessage(dependent string) string {
	return "deleting it would take " + dependent + " with it"
}
