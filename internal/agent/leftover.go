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

// verdict is what the last look at a leftover has found.
type verdict int

const (
	// undecided has not been looked at, or the look has failed.
	undecided verdict = iota
	// kept stays for a reason of its own, and keptForDependent for the sake of something that would go with it.
	kept
	keptForDependent
	// unapproved would take data that no grant names.
	unapproved
	// deletable goes when its turn comes.
	deletable
	// terminating has been deleted, and is not gone yet, or something that goes with it is not.
	terminating
)

// removal is what deleting a leftover takes.
type removal struct {
	verdict verdict
	// census is the one that the verdict rests on. A deletion needs that of its own pass.
	census int
	// unnamed is the data that makes the verdict unapproved.
	unnamed []v1.DataLoss
	// takes holds the inventory's other leftovers that would go with it.
	takes map[types.UID]bool
	// finalized holds the objects that a controller must finalize when it is deleted, itself included.
	finalized []*kube.Metadata
	// contents holds what is deleted ahead of a Namespace, so that an operator inside it is still there for that.
	contents []*kube.Metadata
	// unobstructed tells that only Kubernetes' own clean-up is left, with nothing in its way. No rollout waits for that.
	unobstructed bool
}

// inspect gives a leftover its verdict. It deletes nothing. It takes one that is no longer the agent's concern out of the inventory.
func (p *pruning) inspect(ctx context.Context, it *item) error {
	it.removal = removal{census: p.censusNumber}
	live, err := p.read(ctx, it)
	if errors.Is(err, kube.ErrUnknownKind) {
		var removed bool
		if removed, err = p.Cluster.KindRemoved(ctx, it.ObjectID); err == nil && !removed {
			it.verdict = kept
			it.retry(p.now, v1.ResultKept, "it will be looked at when the cluster serves its kind again")
			it.lacksKind = true
			return nil
		}
	}
	if err != nil {
		return err
	}
	if it.Leaving.Unconfirmed && kube.AppliedSince(live, it.Leaving.NotBefore) {
		it.UID = live.GetUID()
		p.leftoverUIDs[it.UID] = true
	}
	it.Leaving.Unconfirmed = false
	if p.disowns(it, live) {
		live = nil
	}
	if live == nil || isTerminating(live) || len(it.Leaving.Awaits) > 0 {
		return p.follow(ctx, it, live)
	}
	it.seenVersion = live.GetResourceVersion()
	self := it.metadata(live)
	if reason := p.reasonToKeep(it, self); reason != "" {
		it.verdict = kept
		it.settle(v1.ResultKept, reason)
		return nil
	}
	return p.weigh(ctx, it, self, live)
}

// disowns reports whether a leftover is gone, is now another object, or is the agent's own.
func (e *enforcer) disowns(it *item, live *unstructured.Unstructured) bool {
	return live == nil || live.GetUID() != it.UID || e.isOwn(it.ObjectID) ||
		// The release may name the same object in another way, such as with its namespace spelled out.
		slices.ContainsFunc(e.items, func(wanted *item) bool { return wanted.seenUID == it.UID })
}

func (p *pruning) reasonToKeep(it *item, self *kube.Metadata) string {
	switch mark := keepMark(self); {
	case mark != "":
		it.Prunable = false
		return "it is annotated " + mark
	case !it.Prunable:
		return "it is not the agent's to prune; delete it with kubectl if it should go"
	case self.Marks[PausedAnnotation] == "true":
		return "it is annotated as paused"
	case it.Adopted && !p.granted(v1.ActionDelete, it.ObjectID):
		return "it was there before Slipway applied it; delete it with kubectl if it should go"
	}
	return ""
}

// weigh works out what would go with a leftover that may itself be pruned.
func (p *pruning) weigh(ctx context.Context, it *item, self *kube.Metadata, live *unstructured.Unstructured) error {
	dependents, err := p.dependents(ctx, self)
	if err != nil && phase(it.ObjectID) != webhooks { // A webhook or an API service may be the very cause, and owns nothing.
		return err
	}
	if victim := p.victim(it, live, dependents); victim != "" {
		it.verdict = keptForDependent
		it.settle(v1.ResultKept, takesWithIt(victim))
		return nil
	}
	going := append([]*kube.Metadata{self}, dependents...)
	it.takes = map[types.UID]bool{}
	for _, object := range dependents {
		if p.leftoverUIDs[object.UID] {
			it.takes[object.UID] = true
		}
	}
	it.Leaving.RunsPods = slices.ContainsFunc(going, func(object *kube.Metadata) bool { return isWorkload(object.ObjectID) })
	it.finalized = slices.DeleteFunc(slices.Clone(going), func(object *kube.Metadata) bool { return !needsController(object) })
	if it.IsNamespace() && !it.Leaving.Emptied {
		it.contents = contentsToFinalize(dependents)
	}
	it.verdict, it.unnamed = deletable, p.unnamedLosses(it, going)
	if it.unnamed != nil {
		it.verdict = unapproved
	}
	return nil
}

func takesWithIt(victim string) string { return "deleting it would take " + victim + " with it" }

// victim names an object that must stay, but would go with a leftover: one of the release, or one that is annotated.
// Other leftovers have verdicts of their own.
func (p *pruning) victim(it *item, live *unstructured.Unstructured, dependents []*kube.Metadata) string {
	if it.IsNamespace() || it.IsCRD() {
		for _, wanted := range p.items { // It need not exist yet.
			if it.IsNamespace() && wanted.Namespace == it.Name || it.IsCRD() && wanted.Is(kube.Defines(live)) {
				return wanted.ObjectID.String()
			}
		}
	}
	for _, object := range dependents {
		if p.wantedUIDs[object.UID] || p.isOwn(object.ObjectID) || mustStay(object) && !p.leftoverUIDs[object.UID] {
			return object.ObjectID.String()
		}
	}
	return ""
}

// needsController reports whether deleting an object waits for a controller other than Kubernetes' own.
// A volume or a claim goes only after the pods that use it, so no workload may wait for those.
func needsController(object *kube.Metadata) bool {
	isStorage := object.Is("", "PersistentVolume") || object.Is("", "PersistentVolumeClaim")
	return !isStorage && len(controllerFinalizers(object.Finalizers)) > 0
}

// contentsToFinalize returns the objects that need a controller, and the custom resources that own those and would make them again.
func contentsToFinalize(objects []*kube.Metadata) (contents []*kube.Metadata) {
	unlisted := map[types.UID]*kube.Metadata{}
	for _, object := range objects {
		if needsController(object) {
			contents = append(contents, object)
		} else if isCustom(object.ObjectID) {
			unlisted[object.UID] = object
		}
	}
	for i := 0; i < len(contents); i++ {
		for _, reference := range contents[i].Owners {
			if owner := unlisted[reference.UID]; owner != nil {
				delete(unlisted, owner.UID)
				contents = append(contents, owner)
			}
		}
	}
	slices.Reverse(contents) // Owners go first.
	return contents
}
