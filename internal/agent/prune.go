package agent

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// pruning is one pass's go at the leftovers.
type pruning struct {
	*enforcer
	now time.Time
	// wantedUIDs and leftoverUIDs hold the inventory's objects that are in the release, and those that have left it.
	wantedUIDs, leftoverUIDs map[types.UID]bool
	// holds tells, for each leftover that may not be deleted now, why not.
	holds map[*item]string
}

// prune deletes what has left the release, after all else has been applied.
// It first gives every leftover a verdict, since one's turn depends on the others.
func (e *enforcer) prune(ctx context.Context, now time.Time) error {
	if len(e.leftovers) > 0 {
		p := e.newPruning(now)
		for _, step := range []func(context.Context) error{p.inspectAll, p.findHolds, p.deleteAll} {
			err := step(ctx)
			p.dropGone()
			if err != nil {
				return err
			}
		}
		p.scheduleCensus()
	}
	if e.refusal == "" {
		e.spendDeletions()
	}
	unfinished := e.again
	for _, h := range e.hookSections {
		if h.awaitsPruning && !unfinished {
			h.pruned, h.awaitsPruning, e.again = true, false, true
		}
	}
	return nil
}

func (e *enforcer) newPruning(now time.Time) *pruning {
	e.census = e.Cluster.NewCensus() // Hooks and applies have changed the cluster.
	e.censusNumber++
	p := &pruning{enforcer: e, now: now, wantedUIDs: map[types.UID]bool{}, leftoverUIDs: map[types.UID]bool{}}
	for _, it := range e.items {
		p.wantedUIDs[it.UID] = true
	}
	for _, it := range e.leftovers {
		p.leftoverUIDs[it.UID] = true
	}
	return p
}

func (p *pruning) inspectAll(ctx context.Context) error {
	recheck := !p.nextCensus.IsZero() && !p.now.Before(p.nextCensus)
	if recheck {
		p.nextCensus = time.Time{}
	}
	for _, it := range slices.Backward(p.leftovers) {
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
		if it.take(p.now) || recheck && it.dependsOnCensus() {
			p.attempt(ctx, it, p.inspect)
		}
	}
	return ctx.Err()
}

// attempt takes a step on a leftover. One that fails is tried again from its inspection on.
func (p *pruning) attempt(ctx context.Context, it *item, step func(context.Context, *item) error) {
	if err := step(ctx, it); err != nil && ctx.Err() == nil {
		it.verdict = undecided
		it.fail(p.now, err)
	}
}

func (it *item) dependsOnCensus() bool {
	return it.verdict == keptForDependent || it.verdict == unapproved
}

// scheduleCensus has the verdicts that rest on other objects looked at again, ever less often. No watch tells of those.
func (p *pruning) scheduleCensus() {
	if p.nextCensus.IsZero() && slices.ContainsFunc(p.leftovers, (*item).dependsOnCensus) {
		p.censuses++
		p.nextCensus = p.now.Add(backoff(p.censuses+1, fullPassEvery))
	}
}

// dropGone takes what is gone out of the inventory. That may have been the data that another waits for.
func (p *pruning) dropGone() {
	before := len(p.leftovers)
	p.leftovers = slices.DeleteFunc(p.leftovers, func(it *item) bool { return !it.recorded() })
	if len(p.leftovers) == before {
		return
	}
	for _, it := range p.leftovers {
		if it.verdict == unapproved && it.census != p.censusNumber {
			it.due, p.again = true, true
		}
	}
}

// deleteAll deletes each leftover whose turn has come, and says of the others what they wait for.
func (p *pruning) deleteAll(ctx context.Context) error {
	queue := newDeletionQueue(p.leftovers, p.now)
	for _, it := range queue.order {
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
		if !p.mayDelete(it, queue) {
			continue
		}
		if it.census != p.censusNumber { // Its verdict is from an earlier pass, and may change the others' turns.
			p.recheckWaiting()
			return nil
		}
		p.attempt(ctx, it, p.delete)
		queue.add(it)
	}
	return ctx.Err()
}

// recheckWaiting asks for a pass at once, with fresh verdicts for all that wait to be deleted.
func (p *pruning) recheckWaiting() {
	for _, it := range p.leftovers {
		it.due = it.due || it.verdict == deletable
	}
	p.again = true
}

// mayDelete reports whether a leftover's turn has come. If not, it notes why, and whether others have to wait for it.
func (p *pruning) mayDelete(it *item, queue *deletionQueue) bool {
	if it.verdict != deletable && it.verdict != unapproved {
		queue.add(it)
		return false
	}
	staying := p.stayingDependent(it)
	if staying != nil && staying.verdict != unapproved && p.holds[staying] == "" {
		it.settle(v1.ResultKept, takesWithIt(staying.ObjectID.String()))
		return false
	}
	switch earlier := queue.waitsFor(it); {
	case p.paused():
		it.settle(v1.ResultDeleting, "not deleted while the agent is paused")
	case p.holds[it] != "":
		it.settle(v1.ResultDeleting, p.holds[it])
	case it.verdict == unapproved:
		it.settle(v1.ResultKept, unapprovedMessage(it))
		it.losses = it.unnamed
	case staying != nil:
		it.waitFor(staying)
	case earlier != nil:
		it.waitFor(earlier)
	default:
		return true
	}
	queue.add(it)
	return false
}

// stayingDependent returns a leftover that would go with another, and may not go now.
func (p *pruning) stayingDependent(it *item) (found *item) {
	if len(it.takes) == 0 {
		return nil
	}
	for _, other := range p.leftovers {
		switch {
		case !it.takes[other.UID] || other.verdict == terminating:
		case other.verdict == kept || other.verdict == keptForDependent:
			return other
		case other.verdict != deletable || p.holds[other] != "":
			found = other
		}
	}
	return found
}

func unapprovedMessage(it *item) string {
	what := "deleting it would also delete " + listLosses(it.unnamed) + ", which no approval has named"
	if only := it.unnamed[0]; len(it.unnamed) == 1 && only.Is(it.APIGroup, it.Kind) && only.Name == it.Name {
		what = "no approval has named its deletion, and " + only.Reason
	}
	return what
}

// waitFor notes that another leftover must go first. If that waits for an approval, neither is on its way out.
func (it *item) waitFor(other *item) {
	if other.result == v1.ResultKept || other.verdict == unapproved {
		it.settle(v1.ResultKept, "it stays until "+other.ObjectID.String()+" is deleted")
	} else {
		it.settle(v1.ResultDeleting, "waits for "+other.ObjectID.String()+" to be deleted")
	}
}

// findHolds works out which leftovers the release may still need, because some of it is not applied.
func (p *pruning) findHolds(ctx context.Context) error {
	unapplied := slices.DeleteFunc(slices.Clone(p.items), func(it *item) bool { return !it.unapplied() })
	for _, it := range unapplied {
		if err := p.readUses(ctx, it); err != nil {
			return err
		}
	}
	// A webhook or policy that has left the release cannot wait for the writes that it refuses.
	denied := kube.ByAdmission(p.unsaved) || slices.ContainsFunc(unapplied, func(it *item) bool { return it.denied && it.result == v1.ResultFailed })
	p.holds = map[*item]string{}
	for _, it := range p.leftovers {
		if it.APIGroup != admission || !denied {
			p.holds[it] = p.holdOn(it, unapplied)
		}
	}
	return nil
}

func (p *pruning) holdOn(left *item, unapplied []*item) string {
	switch {
	case p.unsaved != nil:
		return "not deleted while the agent cannot save its state"
	case p.refusal != "":
		return "not deleted while the server's release is refused"
	}
	for _, it := range unapplied {
		if it.mayNeed(left) {
			return "not deleted until " + it.ObjectID.String() + " is applied"
		}
	}
	for _, h := range p.hookSections {
		if h.before() && !h.done() && left.Leaving.usedBy(h.HooksOf) {
			return "not deleted until the hooks of " + h.Name + " have run"
		}
	}
	return ""
}

// mayNeed reports whether an object that is not applied yet makes it unsafe to delete a leftover: its group
// may use that, or its live state names that, or it may be the workload or Service that takes its place.
func (it *item) mayNeed(left *item) bool {
	nearby := left.Namespace == "" || it.Namespace == "" || left.Namespace == it.Namespace
	serves := isWorkload(left.ObjectID) || left.Is("", "Service")
	succeeds := serves && it.Fingerprint == "" && it.Is(left.APIGroup, left.Kind)
	return left.Leaving.usedBy(it.group.Group()) || nearby && (succeeds || it.uses[left.Name])
}

// readUses notes, once, which leftovers' names the live state of an object mentions.
func (p *pruning) readUses(ctx context.Context, it *item) error {
	if it.uses != nil || it.UID == "" || it.current() || phase(it.ObjectID) == definitions {
		return nil
	}
	if err := p.checkpoint(ctx); err != nil {
		return err
	}
	mentioned, err := p.Cluster.Mentions(ctx, it.ObjectID)
	it.uses = map[string]bool{}
	for _, left := range p.leftovers {
		if mentioned[left.Name] || err != nil { // What cannot be read may mention anything.
			it.uses[left.Name] = true
		}
	}
	return nil
}
