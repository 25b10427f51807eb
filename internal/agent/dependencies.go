package agent

import (
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// An add-on is installed after those that it depends on, and removed before them.
// Its upgrades wait for nothing, so that one which is broken holds up no other.

// isShared reports whether several units have the object. It then waits for none of them.
func (it *item) isShared() bool { return it.group.shared.Has(revision.Canonical(it.ObjectID)) }

// awaitedAddons returns, for each add-on that may not be installed yet, the one that it waits for.
// It takes the groups that are not both applied and healthy.
func (r *reconciler) awaitedAddons(unready map[string]bool) map[*unit]string {
	installed, unfinished := map[*unit]bool{}, map[*unit]bool{}
	for _, it := range r.items {
		written := !it.neverApplied() || it.UID != "" && !it.Adopted
		if written && !it.isShared() {
			installed[it.unit] = true
		}
	}
	for _, s := range r.groups {
		if unready[s.Name] {
			unfinished[s.unit] = true
		}
	}

	awaited := map[*unit]string{}
	for _, u := range r.addons {
		for _, name := range u.release.DependsOn {
			dependency := r.addons[name]
			if !installed[u] && (dependency == nil || dependency.release.Removed || unfinished[dependency]) {
				awaited[u] = name
				break
			}
		}
	}
	return awaited
}

// describeBlocker completes "waits for". A blocker is a group, or the groupPrefix of a whole add-on.
func describeBlocker(blocker string) string {
	if addon, whole := strings.CutSuffix(blocker, "/"); whole {
		return "add-on " + addon
	}
	return "group " + blocker
}

// remainingDependents returns, for each removed add-on, one that depends on it and is not gone yet.
func (p *pruner) remainingDependents() map[*unit]string {
	remaining := map[*unit]string{}
	for _, u := range p.units() {
		for _, name := range u.release.DependsOn {
			removed := p.addons[name]
			if removed != nil && removed.release.Removed && p.hasRemains(u, removed) {
				remaining[removed] = u.addon
			}
		}
	}
	return remaining
}

// hasRemains reports whether a unit has objects that are to stay, or that can be deleted before its dependency's.
func (p *pruner) hasRemains(u, dependency *unit) bool {
	remains := func(it *item) bool {
		state := it.deletion.state
		goesWithIt := func(other *item) bool { return other.unit == dependency && it.deletion.dependentLeftovers[other.UID] }
		outlivesIt := slices.ContainsFunc(p.leftovers, goesWithIt) || p.hookHolds[it] != nil && p.hookHolds[it].unit == dependency
		return it.unit == u && it.Prunable && state != kept && state != keptForDependent && !outlivesIt
	}
	runsHooks := func(chart leavingChart) bool { return chart.unit == u && chart.remaining() == nil }
	return !u.release.Removed || slices.ContainsFunc(p.leftovers, remains) || slices.ContainsFunc(p.leavingCharts(), runsHooks)
}
