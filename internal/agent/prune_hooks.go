package agent

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// A chart with delete hooks leaves in this order: what depends on it, its pre-delete hooks, its objects,
// its post-delete hooks, and last what those hooks may need, such as their Namespace.

// leavingChart is an active uninstall within one round of pruning.
type leavingChart struct {
	*uninstall
	// members are its objects that are not gone yet.
	members []*item
	// users are the other groups that depend on it.
	users []string
}

func (p *pruner) leavingCharts() (charts []leavingChart) {
	for _, u := range p.activeUninstalls() {
		chart := leavingChart{uninstall: u}
		for _, left := range p.leftovers {
			if u.deletes(left) {
				chart.members = append(chart.members, left)
			}
		}
		for _, member := range chart.members {
			for _, group := range member.Leaving.UsedBy {
				if group != member.Leaving.Group && !slices.Contains(chart.users, group) {
					chart.users = append(chart.users, group)
				}
			}
		}
		charts = append(charts, chart)
	}
	return charts
}

// isUsedBy reports whether a leftover's group depends on the chart.
func (c leavingChart) isUsedBy(left *item) bool { return slices.Contains(c.users, left.Leaving.Group) }

// goesWith reports whether deleting a leftover would delete an object of the chart.
func (c leavingChart) goesWith(left *item) bool {
	return slices.ContainsFunc(c.members, func(member *item) bool { return member == left || left.deletion.dependentLeftovers[member.UID] })
}

// remaining returns a member that must be gone before the post-delete hooks run, or nil. A Namespace may have to outlive them.
func (c leavingChart) remaining() *item {
	i := slices.IndexFunc(c.members, func(member *item) bool { return !member.IsNamespace() })
	if i < 0 {
		return nil
	}
	return c.members[i]
}

// hasHooksDue reports whether hooks of the chart are next, and not the deletion of its objects.
func (c leavingChart) hasHooksDue() bool { return !c.Pre.Done || c.remaining() == nil }

// runsIn reports whether a hook that is still to come is in a namespace.
func (c leavingChart) runsIn(namespace string) bool {
	hooks := c.post.items
	if !c.Pre.Done {
		hooks = c.hooks()
	}
	return slices.ContainsFunc(hooks, func(hook *item) bool { return revision.Canonical(hook.ObjectID).Namespace == namespace })
}

// waitsForHooks reports whether a leftover has to stay until hooks of a chart have run.
func (p *pruner) waitsForHooks(c leavingChart, left *item) bool {
	switch {
	case !c.Pre.Done && c.goesWith(left):
		return true
	case left.IsNamespace() && c.runsIn(left.Name): // It is emptied while the chart's operator can still finalize its contents.
		return !c.Pre.Done || left.deletion.contents == nil
	case c.deletes(left) || c.isUsedBy(left) || left.unit != c.unit:
		return false
	case c.Pre.Done && deletionRank(left) != rankNoFinalizer: // The chart may be its operator.
		return false
	case left.Leaving.mayBeUsedBy(c.group):
		return true
	}
	givesAccess := left.APIGroup == rbacGroup || phase(left.ObjectID) == phaseFoundations && c.runsIn(revision.Canonical(left.ObjectID).Namespace)
	return givesAccess && !slices.ContainsFunc(p.activeUninstalls(), func(other *uninstall) bool { return other.deletes(left) })
}

// findHookHolds stops the hooks of each chart of which something is kept, and works out what waits for the others.
func (p *pruner) findHookHolds(context.Context) error {
	for _, chart := range p.leavingCharts() {
		if i := slices.IndexFunc(chart.members, p.staysForGood); i >= 0 {
			chart.stop(chart.members[i].ObjectID.String() + " is kept")
		}
	}
	p.hookHolds = map[*item]*uninstall{}
	for _, chart := range p.leavingCharts() {
		for _, left := range p.leftovers {
			if p.hookHolds[left] == nil && p.waitsForHooks(chart, left) {
				p.hookHolds[left] = chart.uninstall
			}
		}
	}
	return nil
}

// staysForGood reports whether a leftover is kept for a reason that will not pass by itself, as a pause would.
// It does not count a Namespace that stays for the sake of other objects.
func (p *pruner) staysForGood(it *item) bool {
	if it.deletion.state == kept {
		return !it.Prunable || it.Adopted && !it.unit.grants.allows(v1.ActionDelete, it.ObjectID)
	}
	if it.IsNamespace() {
		return false
	}
	dependent := p.blockingDependent(it)
	return it.deletion.state == keptForDependent || dependent != nil && (dependent.deletion.state == kept || dependent.deletion.state == keptForDependent)
}

// runDeleteHooks takes each uninstall as far as it can go. It comes after the deletions of its round.
func (p *pruner) runDeleteHooks(ctx context.Context) error {
	charts := p.leavingCharts()
	for _, chart := range charts {
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
		if p.paused() {
			chart.setWaiting("not run while the agent is paused")
			continue
		}
		if !chart.hasBegun() {
			if p.waitsToBegin(chart, charts) {
				continue
			}
			if err := p.stopUnlessOwned(ctx, chart); err != nil {
				return err
			}
		}
		if chart.isActive() {
			p.advanceUninstall(ctx, chart)
		}
		if !chart.isActive() {
			chart.spendGrants()
			p.requeue = true
		}
	}
	return nil
}

// waitsToBegin reports whether the first hook has to wait, and if so records why. Nothing runs until all of the chart may be deleted.
func (p *pruner) waitsToBegin(c leavingChart, all []leavingChart) bool {
	for _, left := range p.leftovers {
		needsApproval := left.losses != nil && (c.goesWith(left) || c.isUsedBy(left))
		if needsApproval || c.deletes(left) && left.deletion.state == kept {
			p.keepUntilDeletable(c, left)
			return true
		}
	}
	reason := p.reasonToDelayHooks(c, all)
	if reason != "" {
		c.setWaiting(reason)
		return true
	}
	isStale := func(member *item) bool {
		return member.deletion.state == deletable && member.deletion.round != p.pruneRound
	}
	if slices.ContainsFunc(c.members, isStale) { // It may have gained data since.
		p.reinspectDeletable()
	}
	return p.requeue
}

// keepUntilDeletable reports the hooks, and all that waits for them, as kept until a person decides on a leftover.
func (p *pruner) keepUntilDeletable(c leavingChart, undecided *item) {
	c.setNotRun("not run until " + undecided.ObjectID.String() + " may be deleted")
	for left, u := range p.hookHolds {
		if u == c.uninstall && left.deletion.state == deletable {
			left.setResult(v1.ResultKept, "it stays until "+undecided.ObjectID.String()+" may be deleted")
		}
	}
}

func (p *pruner) reasonToDelayHooks(c leavingChart, all []leavingChart) string {
	for _, member := range c.members {
		undecided := member.deletion.state == uninspected || member.deletion.state == unapproved && !member.IsNamespace()
		if undecided || p.holds[member] != "" {
			return "waits for " + member.ObjectID.String() + ": " + member.message
		}
	}
	for _, left := range p.leftovers {
		isGoing := left.deletion.state == terminating && p.now.Sub(left.Leaving.DeletedAt) < finalizerTimeout
		if isGoing && c.isUsedBy(left) {
			return "waits for " + left.ObjectID.String() + " to be deleted"
		}
	}
	for _, other := range all {
		dependsOnIt := slices.Contains(c.users, other.group) && !slices.Contains(other.users, c.group)
		if dependsOnIt && other.isActive() && other.hasHooksDue() {
			return "waits for the delete hooks of " + other.group
		}
	}
	return ""
}

// stopUnlessOwned stops the hooks of a chart that the agent has not installed, or of which it will not delete everything.
func (p *pruner) stopUnlessOwned(ctx context.Context, c leavingChart) error {
	if c.remaining() == nil {
		c.stop("the agent has none of the chart's objects")
		return nil
	}
	others := c.objects.Clone()
	for _, member := range c.members {
		others.Delete(revision.Canonical(member.ObjectID))
	}
	for id := range others {
		_, live, err := p.findLive(ctx, id)
		if err != nil {
			return fmt.Errorf("read %s before the delete hooks of %s run: %w", id, c.group, err)
		}
		if live != nil && !isTerminating(live) && !id.IsNamespace() {
			c.stop(id.String() + " is not the agent's to delete")
			return nil
		}
	}
	return nil
}

// advanceUninstall runs the section that is due.
func (p *pruner) advanceUninstall(ctx context.Context, c leavingChart) {
	if !c.Pre.Done {
		c.post.setResults("waits for the pre-delete hooks")
		p.advanceDeleteHooks(ctx, c.pre)
		c.Post.Done = c.Pre.Done && len(c.post.items) == 0
		p.requeue = p.requeue || c.Pre.Done // That is saved before any object is deleted.
		return
	}
	remaining := c.remaining()
	switch {
	case remaining == nil:
		c.pre.setResults("")
		p.advanceDeleteHooks(ctx, c.post)
	case slices.ContainsFunc(c.members, func(member *item) bool { return member.result == v1.ResultKept && !member.IsNamespace() }):
		c.setNotRun("not run until " + remaining.ObjectID.String() + " is deleted")
	default:
		c.setWaiting("waits for " + remaining.ObjectID.String() + " to be deleted")
	}
}

func (p *pruner) advanceDeleteHooks(ctx context.Context, h *hookSection) {
	runner := &hookRunner{pass: p.pass, section: h}
	runner.advance(ctx)
	for _, it := range h.items {
		if it.result == v1.ResultWaiting && it.attempts > 0 { // No release will bring the namespace or the kind that it lacks.
			it.result = v1.ResultFailed
		}
		it.skippable = it.result == v1.ResultFailed
	}
}

// howToGoOn is the advice for a delete hook that has failed.
func howToGoOn(cluster string) string {
	return "to run the hooks again: slipway cluster pause " + cluster + ", then slipway cluster resume " + cluster +
		"; to go on without them, approve the plan that the agent raises"
}
