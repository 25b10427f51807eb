package agent

import (
	"context"

	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// applyAll applies the release tier by tier. Between the tiers it runs the hooks that have become due.
func (p *pass) applyAll(ctx context.Context) error {
	remaining := p.items
	for {
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
		p.runHooks(ctx)
		if len(remaining) == 0 {
			return ctx.Err()
		}
		end := 1
		for end < len(remaining) && remaining[end].Tier == remaining[0].Tier {
			end++
		}
		p.applyTier(ctx, remaining[:end])
		remaining = remaining[end:]
	}
}

// applyTier syncs the objects of one tier that are due, side by side.
func (p *pass) applyTier(ctx context.Context, tier []*item) {
	blockers := p.blockers()
	if phase(tier[0].ObjectID) == phaseCustomResources {
		p.noteUnhealthyWorkloads(tier[0].Tier)
	}
	var workers errgroup.Group
	workers.SetLimit(maxWorkers)
	for _, it := range tier {
		if p.superseded.Load() {
			break
		}
		blocker := blockerOf(it, blockers)
		switch {
		case it.existing.failed && !p.paused(): // findExisting tries again.
		// A dependency blocks only new content: drift is repaired even while an earlier stage is unhealthy.
		case blocker != "" && !it.isApplied() && !p.paused():
			it.due = true
			if !p.holdForTakeover(it) {
				it.setResult(v1.ResultWaiting, "waits for "+describeBlocker(blocker)+" to be applied and healthy")
			}
		case it.takeDue(p.now):
			workers.Go(func() error {
				p.syncObject(ctx, it)
				return nil
			})
		}
	}
	_ = workers.Wait() // Each item keeps its own error.
	for _, it := range tier {
		if (it.result == v1.ResultApplied || it.result == v1.ResultDiffers) && it.Digest == it.desiredDigest {
			it.unit.grants.spend(v1.ActionReplace, it.ObjectID)
			it.unit.grants.spend(v1.ActionAdopt, it.ObjectID)
		}
	}
}

// blockerOf returns the group that an object has to wait for, or "".
// A chart's new Namespace or CRD does not wait for the chart's own hooks, which may need it.
func blockerOf(it *item, blockers map[string]string) string {
	if it.isShared() {
		return ""
	}
	blocker := blockers[it.group.Name]
	isNew := it.existing.checked && !it.existing.found && it.UID == ""
	if blocker == it.group.Name+revision.HooksBefore && phase(it.ObjectID) == phaseDefinitions && isNew {
		return blockers[blocker]
	}
	return blocker
}

// blockers returns, for each group that has to wait, the group or the add-on that it waits for.
func (r *reconciler) blockers() map[string]string {
	unapplied, unready := r.groupProgress()
	blockers := map[string]string{}
	for _, h := range r.hookSections {
		if h.run == nil { // Applying now would make an install look like an upgrade.
			blockers[h.HooksOf] = h.Name
		}
	}
	awaited := r.awaitedAddons(unready)
	for _, group := range r.groups {
		if addon := awaited[group.unit]; addon != "" {
			blockers[group.Name] = groupPrefix(addon)
		}
	}
	for range r.groups { // Each round follows the dependencies one link further.
		for _, group := range r.groups {
			for _, name := range group.DependsOn {
				waits := unready[name]
				if group.HooksOf == name { // As in Helm, these hooks do not wait for health: the pods may need what they make.
					waits = unapplied[name]
				}
				if blockers[group.Name] == "" && (waits || blockers[name] != "") {
					blockers[group.Name] = name
				}
			}
		}
	}
	return blockers
}

// groupProgress returns the groups that are not applied yet, and those that are not both applied and healthy.
func (inv *inventory) groupProgress() (unapplied, unready map[string]bool) {
	unapplied, unready = map[string]bool{}, map[string]bool{}
	for _, it := range inv.items {
		if it.IsCRD() && it.terminating { // It is still served, and may be waiting for an operator that depends on it.
			continue
		}
		applied := it.result == v1.ResultApplied || it.result == v1.ResultContested || it.result == v1.ResultDiffers && it.isApplied()
		if !applied {
			unapplied[it.group.Name] = true
		}
		if !applied || it.health != v1.HealthHealthy {
			unready[it.group.Name] = true
		}
	}
	for _, h := range inv.hookSections {
		unready[h.Name] = !h.done()
	}
	return unapplied, unready
}
