package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// uninstall is the delete hooks of a chart that has left, as far as grants name them. Those are spent when it ends.
type uninstall struct {
	*uninstallRecord
	id   string
	unit *unit
	// group has its unit's prefix.
	group string
	// objects holds the canonical IDs of what is deleted between the two sections.
	objects   sets.Set[v1.ObjectID]
	pre, post *hookSection
}

func newUninstall(from v1.Uninstall, owner *unit, record *uninstallRecord) *uninstall {
	u := &uninstall{uninstallRecord: record, id: from.ID, unit: owner, group: groupPrefix(owner.addon) + from.Group, objects: sets.New[v1.ObjectID]()}
	for _, id := range from.Objects {
		u.objects.Insert(revision.Canonical(id))
	}
	hooksOn := func(event string, run *hookRun) *hookSection {
		group := v1.ObjectGroup{Name: u.group + ":" + event, Mode: v1.ModeOnce, HooksOf: u.group}
		h := &hookSection{section: &section{ObjectGroup: group, unit: owner, namespaces: from.Namespaces}, run: run, fixedEvent: event}
		for _, hook := range from.Hooks {
			if revision.RunsOn(hook, event) {
				h.items = append(h.items, newItem(hook, h.section, 0))
			}
		}
		return h
	}
	u.pre = hooksOn(revision.PreDelete, &record.Pre)
	u.post = hooksOn(revision.PostDelete, &record.Post)
	if !u.isActive() {
		u.setNotRun(u.Stopped)
	}
	return u
}

func (u *uninstall) isActive() bool { return u.Stopped == "" && !u.Post.Done }

// hasBegun reports whether the agent has gone past the checks that come before the first hook.
func (u *uninstall) hasBegun() bool { return u.Pre != hookRun{} }

func (u *uninstall) hooks() []*item { return slices.Concat(u.pre.items, u.post.items) }

func (u *uninstall) hasHook(id v1.ObjectID) bool {
	return slices.ContainsFunc(u.hooks(), func(it *item) bool { return it.ObjectID == id })
}

// deletes reports whether an object is one of the chart's.
func (u *uninstall) deletes(it *item) bool { return u.objects.Has(revision.Canonical(it.ObjectID)) }

// isSkipped reports whether an approval has said to go on without the hooks.
func (u *uninstall) isSkipped() bool {
	return u.unit.grants.has(func(grant v1.Grant) bool { return grant.Action == v1.ActionSkip && u.hasHook(grant.Object) })
}

// stop gives up the hooks that have not run, for good.
func (u *uninstall) stop(reason string) {
	u.noteRunning()
	u.Stopped = "not run: " + reason
	u.setNotRun(u.Stopped)
	u.spendGrants()
}

func (u *uninstall) spendGrants() {
	u.unit.grants.spendAll(func(grant v1.Grant) bool {
		return grant.Action == v1.ActionRun && grant.Covers == u.id || grant.Action == v1.ActionSkip && u.hasHook(grant.Object)
	})
}

// setWaiting gives the hooks that have not run a reason to wait.
func (u *uninstall) setWaiting(reason string) {
	u.pre.setResults(reason)
	u.post.setResults(reason)
}

// setNotRun is setWaiting for a reason that only a person can lift. As with a kept object, no rollout waits for that.
func (u *uninstall) setNotRun(reason string) {
	u.setWaiting(reason)
	for _, it := range u.hooks() {
		if it.result == v1.ResultWaiting {
			it.setResult(v1.ResultKept, reason)
		}
	}
}

// noteRunning records which Job or Pod may be running.
func (u *uninstall) noteRunning() {
	u.Running = v1.ObjectID{}
	for _, h := range []*hookSection{u.pre, u.post} {
		if h.run.Cleared && h.run.Next < len(h.items) && h.items[h.run.Next].runsToEnd() {
			u.Running = h.items[h.run.Next].ObjectID
		}
	}
}

func (inv *inventory) activeUninstalls() []*uninstall {
	return slices.DeleteFunc(slices.Clone(inv.uninstalls), func(u *uninstall) bool { return !u.isActive() })
}

func (inv *inventory) deleteHookItems() (items []*item) {
	for _, u := range inv.uninstalls {
		items = append(items, u.hooks()...)
	}
	return items
}

// savedUninstalls returns what is to be saved.
func (inv *inventory) savedUninstalls() map[string]*uninstallRecord {
	for _, u := range inv.activeUninstalls() {
		u.noteRunning()
	}
	return inv.uninstallRecords
}

// retryDeleteHooks lets a section in which a hook has failed start over. Unlike with other hooks, a new release does not.
func (inv *inventory) retryDeleteHooks() {
	for _, u := range inv.activeUninstalls() {
		for _, run := range []*hookRun{&u.Pre, &u.Post} {
			if run.Failure != "" {
				run.goTo(0)
			}
		}
	}
}

// rebuildUninstalls replaces the uninstalls with those of the releases. Each keeps its record.
func (r *reconciler) rebuildUninstalls() {
	previous := r.uninstallRecords
	r.uninstalls = nil
	r.uninstallRecords = map[string]*uninstallRecord{}
	for _, owner := range r.units() {
		for _, from := range owner.release.Uninstalls {
			covers := func(grant v1.Grant) bool { return grant.Action == v1.ActionRun && grant.Covers == from.ID }
			first := slices.IndexFunc(owner.grants.all, covers)
			if first < 0 {
				continue
			}
			// A chart may come back and leave again.
			key := fmt.Sprintf("%s%s@%d", groupPrefix(owner.addon), shortHash(from.ID), owner.grants.all[first].Since)
			record := previous[key]
			if record == nil {
				record = &uninstallRecord{}
			}
			u := newUninstall(from, owner, record)
			if u.isActive() && !owner.grants.has(covers) {
				u.stop("the server has lost data, and cannot tell whether it has run before")
			}
			r.uninstalls = append(r.uninstalls, u)
			r.uninstallRecords[key] = record
		}
		owner.grants.spendAll(func(grant v1.Grant) bool {
			inUse := func(u *uninstall) bool { return u.unit == owner && u.hasHook(grant.Object) }
			return grant.Action == v1.ActionSkip && !slices.ContainsFunc(r.activeUninstalls(), inUse)
		})
	}
	for key, record := range previous {
		if r.uninstallRecords[key] == nil {
			record.Stopped = "its grants have lapsed"
			r.uninstallRecords[key] = record
		}
	}
}

// stopUninstalls gives up the delete hooks that are no longer wanted. It comes before anything is applied.
func (p *pass) stopUninstalls(ctx context.Context) error {
	for _, u := range p.activeUninstalls() {
		wanted := slices.IndexFunc(p.items, func(it *item) bool { return u.deletes(it) && !it.IsNamespace() })
		if wanted >= 0 {
			u.stop(p.items[wanted].ObjectID.String() + " stays in the cluster")
		} else if u.isSkipped() {
			u.stop("an approval has skipped the hooks")
		}
	}
	for _, record := range p.uninstallRecords {
		if record.Stopped == "" || record.Running == (v1.ObjectID{}) || p.paused() {
			continue
		}
		// The next pass tries again. A failure must not keep the chart from coming back.
		if err := p.deleteRunningHook(ctx, record.Running); err != nil {
			p.Log.Warn("cannot stop a delete hook", "object", record.Running.String(), "error", err)
		} else {
			record.Running = v1.ObjectID{}
		}
	}
	maps.DeleteFunc(p.uninstallRecords, func(_ string, record *uninstallRecord) bool {
		inUse := slices.ContainsFunc(p.uninstalls, func(u *uninstall) bool { return u.uninstallRecord == record })
		return !inUse && record.Running == v1.ObjectID{}
	})
	return ctx.Err()
}

// deleteRunningHook keeps a Job or a Pod that has not ended from erasing a chart that stays after all.
func (p *pass) deleteRunningHook(ctx context.Context, id v1.ObjectID) error {
	target, live, err := p.findLive(ctx, id)
	if live == nil || live.GetAnnotations()[revision.HookEvents] == "" {
		return err
	}
	if ended, _ := health.Ended(live); ended {
		return nil
	}
	if err := p.Cluster.Delete(ctx, target, live.GetUID()); err != nil {
		return err
	}
	p.Log.Info("delete hook stopped", "object", id.String())
	return nil
}

// findLive reads an object that is not in the inventory. It returns nil if that, or its kind, does not exist.
func (p *pass) findLive(ctx context.Context, id v1.ObjectID) (kube.Target, *unstructured.Unstructured, error) {
	target, err := p.Cluster.Locate(id)
	if errors.Is(err, kube.ErrUnknownKind) {
		return target, nil, nil
	}
	if err != nil {
		return target, nil, err
	}
	live, err := p.Cluster.Get(ctx, target)
	return target, live, err
}
