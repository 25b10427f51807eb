package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// prune deletes what has left the release: after all else has been applied, and
// in the reverse of the order of applying.
func (e *enforcer) prune(ctx context.Context, now time.Time) error {
	hold := e.pruningHeld()
	// A webhook or policy that has left the release cannot wait for the writes that it refuses.
	denied := kube.ByAdmission(e.unsaved) || slices.ContainsFunc(e.items, func(it *item) bool { return it.denied && it.result == wire.Refused })
	// blocker is the last object found to be on its way out. Earlier tiers outlive
	// it, since they may hold the controller that has to let it go.
	var blocker *item
	for _, it := range slices.Backward(e.leftovers) {
		if err := e.heedControls(ctx); err != nil {
			return err
		}
		switch {
		case it.Prunable && e.paused():
			it.postpone("not deleted while the agent is paused")
			continue
		case it.Prunable && hold != "" && (it.APIGroup != admission || !denied):
			it.postpone(hold)
			continue
		case it.Prunable && blocker != nil && blocker.Tier > it.Tier:
			it.postpone("waits for " + blocker.ID.String() + " to be deleted")
			continue
		case it.take(now):
			if err := e.remove(ctx, now, it); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				it.fail(now, err)
			}
		}
		if it.UID == "" {
			e.spend(revision.Delete, it.ID)
		} else if it.Prunable && it.result != wire.Kept {
			blocker = it
		}
	}
	before := len(e.leftovers)
	if e.leftovers = slices.DeleteFunc(e.leftovers, func(it *item) bool { return it.UID == "" }); len(e.leftovers) < before {
		// One that has gone may have been why a namespace or a CRD was kept.
		for _, it := range e.leftovers {
			it.due = it.due || it.result == wire.Kept && it.Protected()
		}
		return e.prune(ctx, now)
	}
	if hold == "" {
		e.spendNeedless()
	}
	return nil
}

func (it *item) postpone(reason string) {
	if it.result != wire.Kept {
		it.settle(wire.Deleting, reason)
		it.due = true
	}
}

// pruningHeld tells why nothing may be deleted now, or returns "".
func (e *enforcer) pruningHeld() string {
	switch {
	case e.unsaved != nil:
		return "not deleted while the agent cannot save its state"
	case e.refusal != "":
		return "not deleted while the server's release is refused"
	}
	for _, it := range e.items {
		if it.result == wire.Refused || it.result == wire.NeedsReplacement || it.result == wire.Unadopted || it.result == wire.Waiting && !it.lacksKind {
			return "not deleted until " + it.ID.String() + " is applied"
		}
	}
	for _, h := range e.hookSections {
		if h.before() && !h.done() {
			return "not deleted until the hooks of " + h.Name + " have run"
		}
	}
	return ""
}

// spendNeedless confirms the grants to delete what this agent never made.
func (e *enforcer) spendNeedless() {
	for _, grant := range e.release.Grants {
		if grant.Action == revision.Delete && !slices.ContainsFunc(e.leftovers, func(it *item) bool { return it.ID == grant.Object }) {
			e.spend(revision.Delete, grant.Object)
		}
	}
}

// remove deletes one leftover if nothing speaks against it. It clears the UID of one that is no longer the agent's concern.
func (e *enforcer) remove(ctx context.Context, now time.Time, it *item) error {
	live, err := e.read(ctx, it)
	if errors.Is(err, kube.ErrUnknownKind) {
		var removed bool
		if removed, err = e.Cluster.KindRemoved(ctx, it.ID); err == nil && !removed {
			it.retry(now, wire.Kept, "it will be looked at when the cluster serves its kind again")
			it.lacksKind = true
			return nil
		}
	}
	if err != nil {
		return err
	}
	if e.disowns(it, live) {
		it.UID = ""
		return nil
	}
	it.seenVersion = live.GetResourceVersion()
	if live.GetDeletionTimestamp() == nil {
		if reason := e.reasonToKeep(it, live); reason != "" {
			it.settle(wire.Kept, reason)
			return nil
		}
		// What is still in the inventory by now is meant to stay, or has not had its turn.
		victim, err := e.takesAlong(ctx, it, live, e.items, e.leftovers)
		if err != nil {
			return err
		}
		if victim != "" {
			it.settle(wire.Kept, "deleting it would take "+victim+" with it")
			return nil
		}
		if err := e.Cluster.Delete(ctx, it.target, it.UID); err != nil {
			return err
		}
		e.Log.Info("pruned", "object", it.ID.String())
		if live, err = e.Cluster.Get(ctx, it.target); err != nil {
			return err
		}
	}
	// A namespace or a claim goes only after what is in it or uses it, so nothing waits for those.
	if live == nil || it.Protected() || !it.Prunable {
		it.UID = ""
	}
	it.settle(wire.Deleting, "waits for its finalizers")
	return nil
}

// disowns reports whether a leftover is gone, is now another object, or is the agent's own.
func (e *enforcer) disowns(it *item, live *unstructured.Unstructured) bool {
	return live == nil || live.GetUID() != it.UID || isOwn(it.ID) ||
		// The release may name the same object in another way, such as with its namespace spelled out.
		slices.ContainsFunc(e.items, func(wanted *item) bool { return wanted.seenUID == it.UID })
}

func (e *enforcer) reasonToKeep(it *item, live *unstructured.Unstructured) string {
	switch _, granted := e.grant(revision.Delete, it.ID); {
	case annotatedKeep(live):
		it.Prunable = false
		return "it is annotated " + revision.PruneAnnotation + `: "false"`
	case !it.Prunable:
		return "it is not the agent's to prune; delete it with kubectl if it should go"
	case annotatedPaused(live):
		return "it is annotated as paused"
	case it.Adopted && !granted:
		return "it was there before Slipway applied it; delete it with kubectl if it should go"
	case it.Protected() && !granted:
		return "no approved plan names its deletion; delete it with kubectl if it should go"
	}
	return ""
}

func annotatedKeep(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[revision.PruneAnnotation] == "false"
}

// takesAlong names an object that must stay, but would go with a Namespace or a
// CRD: one of the given items, or any of the CRD's kind that is annotated.
func (e *enforcer) takesAlong(ctx context.Context, it *item, live *unstructured.Unstructured, staying ...[]*item) (string, error) {
	namespace := it.Is("", "Namespace")
	if !namespace && !it.IsCRD() {
		return "", nil
	}
	for _, other := range slices.Concat(staying...) {
		inside := namespace && other.Namespace == it.Name || !namespace && other.Is(kube.Defines(live))
		if inside && (other.group != nil || other.UID != "") {
			return other.ID.String(), nil
		}
	}
	if namespace {
		return "", nil
	}
	return e.Cluster.FindOfKind(ctx, live, func(object *unstructured.Unstructured) bool { return annotatedKeep(object) || annotatedPaused(object) })
}
