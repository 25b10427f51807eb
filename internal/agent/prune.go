package agent

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// pruner deletes the leftovers, within one pass.
type pruner struct {
	*pass
	// wantedUIDs and leftoverUIDs hold the inventory's objects that are in the release, and those that have left it.
	wantedUIDs, leftoverUIDs map[types.UID]bool
	// holds says, for each leftover that may not be deleted now, why not.
	holds map[*item]string
	// hookHolds has, for each leftover that must stay until some delete hooks have run, their uninstall.
	hookHolds map[*item]*uninstall
}

// prune deletes what has left the release, after all else has been applied.
func (p *pass) prune(ctx context.Context) error {
	if len(p.leftovers) > 0 || len(p.activeUninstalls()) > 0 {
		if err := newPruner(p).run(ctx); err != nil {
			return err
		}
	}
	for _, u := range p.units() {
		if u.refusal == "" {
			u.grants.spendDeletions(&p.inventory)
		}
	}
	if p.requeue { // Pruning goes on in the next pass.
		return nil
	}
	for _, h := range p.hookSections {
		if h.awaitsPruning {
			h.awaitsPruning = false
			h.pruned = true
			p.requeue = true
		}
	}
	return nil
}

// newPruner starts a round of pruning.
func newPruner(current *pass) *pruner {
	current.owners = kube.NewOwnerGraph(current.Cluster) // Hooks and applies have changed the cluster.
	current.pruneRound++
	p := &pruner{pass: current, wantedUIDs: map[types.UID]bool{}, leftoverUIDs: map[types.UID]bool{}}
	for _, it := range p.items {
		p.wantedUIDs[it.UID] = true
	}
	for _, it := range p.leftovers {
		p.leftoverUIDs[it.UID] = true
	}
	return p
}

// run inspects every leftover before it deletes any, since the order of deletion depends on all of them.
func (p *pruner) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{p.inspectAll, p.findHookHolds, p.findHolds, p.deleteAll, p.runDeleteHooks} {
		err := step(ctx)
		p.forgetDeleted()
		if err != nil {
			return err
		}
	}
	// No watch reports a change in a leftover's dependents, so those are checked again, ever less often.
	if p.nextDependentsCheck.IsZero() && slices.ContainsFunc(p.leftovers, isKeptByDependents) {
		p.nextDependentsCheck = p.now.Add(p.dependentsBackoff.Step())
	}
	return nil
}

// newDependentsBackoff starts at twice the usual delay, since each check reads the metadata of a namespace or of the cluster.
func newDependentsBackoff() wait.Backoff {
	backoff := newBackoff(resyncInterval)
	backoff.Duration *= 2
	return backoff
}

func isKeptByDependents(it *item) bool {
	return it.deletion.state == keptForDependent || it.deletion.state == unapproved
}

func (p *pruner) inspectAll(ctx context.Context) error {
	checkDependents := !p.nextDependentsCheck.IsZero() && !p.now.Before(p.nextDependentsCheck)
	if checkDependents {
		p.nextDependentsCheck = time.Time{}
	}
	for _, it := range slices.Backward(p.leftovers) {
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
		if it.takeDue(p.now) || checkDependents && isKeptByDependents(it) {
			p.try(ctx, it, p.inspect)
		}
	}
	return ctx.Err()
}

// try takes a step on a leftover. If that fails, the retry starts from the inspection.
func (p *pruner) try(ctx context.Context, it *item, step func(context.Context, *item) error) {
	if err := step(ctx, it); err != nil && ctx.Err() == nil {
		it.deletion.state = uninspected
		it.fail(p.now, err)
	}
}

// forgetDeleted takes what is gone out of the inventory.
// That may have been the data for which another leftover awaits approval, or the last of an add-on that it waits for.
func (p *pruner) forgetDeleted() {
	before := len(p.leftovers)
	p.leftovers = slices.DeleteFunc(p.leftovers, func(it *item) bool { return !it.isRecorded() })
	if len(p.leftovers) == before {
		return
	}
	for _, it := range p.leftovers {
		if it.deletion.awaitsAddon || it.deletion.state == unapproved && it.deletion.round != p.pruneRound {
			it.due = true
			p.requeue = true
		}
	}
}

// deleteAll deletes each leftover that may be deleted now, and records what the others wait for.
func (p *pruner) deleteAll(ctx context.Context) error {
	queue := newDeletionQueue(p.leftovers, p.now)
	for _, it := range queue.order {
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
		if !p.mayDelete(it, queue) {
			continue
		}
		if it.deletion.round != p.pruneRound { // It was inspected in an earlier pass, and a new result may change the order.
			p.reinspectDeletable()
			return nil
		}
		p.try(ctx, it, p.delete)
		queue.add(it)
	}
	return ctx.Err()
}

// reinspectDeletable asks for a pass at once, which inspects again all that wait to be deleted.
func (p *pruner) reinspectDeletable() {
	for _, it := range p.leftovers {
		if it.deletion.state == deletable {
			it.due = true
		}
	}
	p.requeue = true
}

// mayDelete reports whether a leftover may be deleted now. If not, it records why, and whether others have to wait for it.
func (p *pruner) mayDelete(it *item, queue *deletionQueue) bool {
	if it.deletion.state != deletable && it.deletion.state != unapproved {
		queue.add(it)
		return false
	}
	dependent := p.blockingDependent(it)
	if dependent != nil && dependent.deletion.state != unapproved && p.holds[dependent] == "" {
		it.setResult(v1.ResultKept, keptForDependentMessage(dependent.ObjectID.String()))
		return false
	}
	earlier := queue.waitsFor(it)
	switch {
	case p.paused():
		it.setResult(v1.ResultDeleting, "not deleted while the agent is paused")
	case p.holds[it] != "":
		it.setResult(v1.ResultDeleting, p.holds[it])
	case it.deletion.state == unapproved:
		it.setResult(v1.ResultKept, unapprovedMessage(it))
		it.losses = it.deletion.unapprovedLosses
	case p.hookHolds[it] != nil:
		it.setResult(v1.ResultDeleting, "not deleted until the delete hooks of "+p.hookHolds[it].group+" have run")
		if p.hookHolds[it].Pre.Done { // The post-delete hooks wait for the chart's objects, so those must not wait for it.
			return false
		}
	case dependent != nil:
		it.waitForDeletionOf(dependent)
	case earlier != nil:
		it.waitForDeletionOf(earlier)
	default:
		return true
	}
	queue.add(it)
	return false
}

// blockingDependent returns a leftover that would be deleted with another and may not be deleted now, or nil.
// It prefers one that is kept for good.
func (p *pruner) blockingDependent(it *item) *item {
	if len(it.deletion.dependentLeftovers) == 0 {
		return nil
	}
	var blocking *item
	for _, other := range p.leftovers {
		state := other.deletion.state
		switch {
		case !it.deletion.dependentLeftovers[other.UID] || state == terminating:
		case state == kept || state == keptForDependent:
			return other
		case state != deletable || p.holds[other] != "":
			blocking = other
		}
	}
	return blocking
}

func unapprovedMessage(it *item) string {
	losses := it.deletion.unapprovedLosses
	if len(losses) == 1 && losses[0].Is(it.APIGroup, it.Kind) && losses[0].Name == it.Name {
		return "no approval has named its deletion, and " + losses[0].Reason
	}
	return "deleting it would also delete " + describeLosses(losses) + ", which no approval has named"
}

// waitForDeletionOf records that another leftover must be deleted first. If that waits for an approval, both count as kept.
func (it *item) waitForDeletionOf(other *item) {
	if other.result == v1.ResultKept || other.deletion.state == unapproved {
		it.setResult(v1.ResultKept, "it stays until "+other.ObjectID.String()+" is deleted")
	} else {
		it.setResult(v1.ResultDeleting, "waits for "+other.ObjectID.String()+" to be deleted")
	}
}
