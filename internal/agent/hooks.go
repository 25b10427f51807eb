package agent

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// hookSection holds the hooks that run before or after a change of a chart's group.
// As with Helm, its objects are not in the saved inventory: they are neither repaired nor pruned.
type hookSection struct {
	*section
	items []*item
	// fixedEvent is set for hooks that run for no change of the group, but for its deletion or its tests.
	fixedEvent string
	// run is nil until the agent knows whether the chart is installed.
	run *hookRun
	// awaitsPruning means that the section waits only for a round of pruning, and pruned that there has been one since.
	awaitsPruning, pruned bool
}

// isPre reports whether the section runs before its group is applied.
func (h *hookSection) isPre() bool { return strings.HasSuffix(h.Name, revision.HooksBefore) }

// done reports whether the section has run for the release's content.
func (h *hookSection) done() bool { return h.run != nil && h.run.Change == h.change && h.run.Done }

// event returns Helm's name for what the section is to run.
func (h *hookSection) event() string {
	prefix := "post-"
	if h.isPre() {
		prefix = "pre-"
	}
	switch {
	case h.fixedEvent != "":
		return h.fixedEvent
	case !h.run.Installed:
		return prefix + "install"
	case h.run.Rollback:
		return prefix + "rollback"
	}
	return prefix + "upgrade"
}

// keepPosition keeps a run at its current hook. Hooks that are only for a rollback may come and go within one change.
func (h *hookSection) keepPosition(previous []*item) {
	if previous == nil { // The run has just been loaded.
		h.run.Next = min(h.run.Next, len(h.items))
		return
	}
	for i := h.run.Next; i < len(previous); i++ {
		position := slices.IndexFunc(h.items, func(it *item) bool { return it.ObjectID == previous[i].ObjectID })
		if position < 0 {
			continue
		}
		if i == h.run.Next {
			h.run.Next = position
		} else {
			h.run.goTo(position)
		}
		return
	}
	h.run.Next = len(h.items)
	h.run.Failure = ""
}

// setResults marks the hooks that have run as succeeded, and gives the others a reason to wait.
func (h *hookSection) setResults(reason string) {
	for i, it := range h.items {
		if h.done() || h.run != nil && i < h.run.Next {
			it.setHookSucceeded()
		} else {
			it.setResult(v1.ResultWaiting, reason)
			it.health = v1.HealthUnknown
		}
	}
}

// hookRuns returns the runs by their sections' names.
func (inv *inventory) hookRuns() map[string]*hookRun {
	runs := map[string]*hookRun{}
	for _, h := range inv.hookSections {
		if h.run != nil {
			runs[h.Name] = h.run
		}
	}
	return runs
}

func (inv *inventory) hookItems() []*item {
	var items []*item
	for _, h := range inv.hookSections {
		items = append(items, h.items...)
	}
	return items
}

// rebuildHooks replaces the sections of hooks with those of the releases. Each keeps its run.
func (inv *inventory) rebuildHooks() {
	previous := map[string]*hookSection{}
	for _, h := range inv.hookSections {
		previous[h.Name] = h
	}
	inv.hookSections = nil
	for _, s := range inv.groups {
		if s.HooksOf == "" {
			continue
		}
		h := &hookSection{section: s}
		for _, object := range s.Objects {
			h.items = append(h.items, newItem(object, s, 0))
		}
		old := previous[h.Name]
		if old != nil && old.run != nil {
			h.run = old.run
			h.keepPosition(old.items)
		}
		inv.hookSections = append(inv.hookSections, h)
	}
}

// resetFailedHooks lets a section in which a hook has failed start over, since the hooks before that one may have been deleted.
func (inv *inventory) resetFailedHooks(units ...*unit) {
	for _, h := range inv.hookSections {
		isAmong := h.unit == nil || slices.Contains(units, h.unit) // One that has only been loaded has no unit yet.
		if isAmong && h.run != nil && h.run.Failure != "" {
			h.run.goTo(0)
		}
	}
}

// hasAppliedAny reports whether the agent has applied some object of a group.
func (inv *inventory) hasAppliedAny(group string) bool {
	return slices.ContainsFunc(inv.items, func(it *item) bool { return it.group.Name == group && !it.neverApplied() })
}

// beginHooks starts a run of each section whose group has changed. It comes before anything of that change is applied.
func (p *pass) beginHooks(context.Context) error {
	for _, h := range p.hookSections {
		at := slices.IndexFunc(p.groups, func(group *section) bool { return group.Name == h.HooksOf })
		switch {
		case at < 0 || p.groups[at].Mode == v1.ModeReport:
			h.run = &hookRun{Change: h.change, Installed: true, Done: true}
		case h.run == nil:
			h.run = p.firstHookRun(h)
		case h.run.Change != h.change:
			once := p.groups[at].Mode == v1.ModeOnce
			h.run = &hookRun{Change: h.change, Installed: h.run.Installed, Rollback: h.isRollback(), Done: once && h.run.Installed}
		}
		// While a takeover waits, someone may make the live objects match. Then there is no upgrade to run hooks for.
		unstartedUpgrade := hookRun{Change: h.change, Installed: true}
		if h.run != nil && *h.run == unstartedUpgrade && !p.hasAppliedAny(h.HooksOf) {
			again := p.firstHookRun(h)
			h.run.Done = again != nil && again.Done
		}
	}
	for _, it := range p.items {
		it.moved = false
	}
	return nil
}

func (h *hookSection) isRollback() bool {
	return slices.Contains(h.unit.release.RolledBack, strings.TrimPrefix(h.HooksOf, groupPrefix(h.unit.addon)))
}

// firstHookRun tells an install from an upgrade by whether objects of the group exist, and returns nil while
// that is not known. A chart that is taken over or moved without a change is neither, and runs no hook.
func (p *pass) firstHookRun(h *hookSection) *hookRun {
	installed, changes := false, false
	for _, it := range p.items {
		if it.group.Name != h.HooksOf {
			continue
		}
		if it.neverApplied() && (!it.existing.checked || it.existing.failed) {
			return nil
		}
		// Namespaces and CRDs are shared between Helm releases. They outlive those, as claims and kept objects do.
		outlivesChart := phase(it.ObjectID) == phaseDefinitions || it.Object.Keep || it.Is("", "PersistentVolumeClaim")
		if (it.existing.found || !it.neverApplied()) && !outlivesChart {
			installed = true
		}
		unchanged := it.existing.takeover != nil && !it.existing.takeover.Changes() || it.moved && it.isApplied()
		if !unchanged && it.group.Mode == v1.ModeSync {
			changes = true
		}
	}
	return &hookRun{Change: h.change, Installed: installed, Rollback: h.isRollback(), Done: installed && !changes}
}

// runHooks takes each section as far as it can go.
func (p *pass) runHooks(ctx context.Context) {
	// A section that ends may unblock an earlier one, so the search starts again.
	for p.runUntilASectionEnds(ctx) {
		continue
	}
}

func (p *pass) runUntilASectionEnds(ctx context.Context) (ended bool) {
	for _, h := range p.hookSections {
		if ctx.Err() != nil {
			return false
		}
		if h.done() {
			h.setResults("")
			continue
		}
		if p.holdHooks(h) {
			continue
		}
		runner := &hookRunner{pass: p, section: h}
		runner.advance(ctx)
		if h.done() {
			return true
		}
	}
	return false
}

// holdHooks reports whether a section has to wait, and if so records why.
func (p *pass) holdHooks(h *hookSection) bool {
	blocker := p.blockers()[h.Name]
	leftItsGroup := func(it *item) bool { return it.Leaving.Group == h.HooksOf }
	switch {
	case p.paused():
		h.setResults("not run while the agent is paused")
	case blocker == h.HooksOf && !h.isPre():
		h.setResults("waits for group " + blocker + " to be applied")
	case blocker != "":
		h.setResults("waits for " + describeBlocker(blocker) + " to be applied and healthy")
	case h.run == nil || p.awaitingTakeover[h.HooksOf]:
		h.setResults("waits for the objects of group " + h.HooksOf + " to be taken over")
	case !h.isPre() && !h.pruned && slices.ContainsFunc(p.leftovers, leftItsGroup): // Helm deletes those before these hooks.
		h.setResults("waits for what has left group " + h.HooksOf + " to be pruned")
		h.awaitsPruning = true
	default:
		return false
	}
	return true
}
