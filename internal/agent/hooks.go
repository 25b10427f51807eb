package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// hooks is a section that runs before or after a change of a chart's group.
// As with Helm, its objects are not in the inventory: they are neither repaired nor pruned.
type hooks struct {
	*v1.ObjectGroup
	items []*item
	// change names the content of the group and of all its hooks.
	change string
	// created tells that an older agent has taken the section for one of mode once, and has created objects of it.
	created bool
	// run is nil until the agent knows whether the chart is installed.
	run *hookRun
	// awaitsPruning tells that the section waits only for pruning to have a go, and pruned that it has had one since.
	pruned, awaitsPruning bool
}

// hookRun is how far a section has come with one change. It is saved before each step that must not be repeated.
type hookRun struct {
	Change string `json:"change"`
	// Installed tells that the section's install is over, or was another tool's: a change is an upgrade from then on.
	Installed bool `json:"installed,omitempty"`
	// Rollback tells that the change is an undo's.
	Rollback bool `json:"rollback,omitempty"`
	Done     bool `json:"done,omitempty"`
	// Next is the index of the hook whose turn it is. Cleared tells that any
	// earlier object of its name is gone, and Started that this attempt's has been created.
	Next    int  `json:"next,omitempty"`
	Cleared bool `json:"cleared,omitempty"`
	Started bool `json:"started,omitempty"`
	// Failure tells why it has failed, if it has.
	Failure string `json:"failure,omitempty"`
}

func (h *hooks) before() bool { return strings.HasSuffix(h.Name, revision.HooksBefore) }

func (h *hooks) done() bool { return h.run != nil && h.run.Change == h.change && h.run.Done }

// event returns Helm's name for what the section is to run.
func (h *hooks) event() string {
	prefix := "post-"
	if h.before() {
		prefix = "pre-"
	}
	switch {
	case !h.run.Installed:
		return prefix + "install"
	case h.run.Rollback:
		return prefix + "rollback"
	}
	return prefix + "upgrade"
}

// goTo makes it a hook's turn, from its start.
func (r *hookRun) goTo(next int) {
	*r = hookRun{Change: r.Change, Installed: r.Installed, Rollback: r.Rollback, Next: next}
}

// hookRuns returns the runs by their sections' names.
func (e *enforcer) hookRuns() map[string]*hookRun {
	runs := map[string]*hookRun{}
	for _, h := range e.hookSections {
		if h.run != nil {
			runs[h.Name] = h.run
		}
	}
	return runs
}

// arrangeHooks lists the release's sections of hooks, and takes their objects out of the inventory.
func (e *enforcer) arrangeHooks(inventory map[v1.ObjectID]*item) {
	runs, former := e.hookRuns(), e.hookSections
	e.hookSections = nil
	for i, section := range e.release.Groups {
		if section.HooksOf == "" {
			continue
		}
		h := &hooks{ObjectGroup: &e.release.Groups[i], change: revision.ChartDigest(section.HooksOf, e.release.Groups), run: runs[section.Name]}
		for _, object := range section.Objects {
			h.items = append(h.items, newItem(object, h.ObjectGroup, 0))
			h.created = h.created || inventory[object.ObjectID] != nil
		}
		if i := slices.IndexFunc(former, func(old *hooks) bool { return old.Name == h.Name }); i >= 0 && h.run != nil {
			h.keepPlace(former[i].items)
		}
		e.hookSections = append(e.hookSections, h)
	}
	for _, it := range e.hookItems() {
		delete(inventory, it.ObjectID)
	}
}

// keepPlace keeps a run at its hook. Those that are only for a rollback may come and go within one change.
func (h *hooks) keepPlace(former []*item) {
	if former == nil { // The run has just been loaded.
		h.run.Next = min(h.run.Next, len(h.items))
		return
	}
	for i := h.run.Next; i < len(former); i++ {
		place := slices.IndexFunc(h.items, func(it *item) bool { return it.ObjectID == former[i].ObjectID })
		switch {
		case place < 0:
			continue
		case i == h.run.Next:
			h.run.Next = place
		default:
			h.run.goTo(place)
		}
		return
	}
	h.run.Next, h.run.Failure = len(h.items), ""
}

func (e *enforcer) hookItems() (items []*item) {
	for _, h := range e.hookSections {
		items = append(items, h.items...)
	}
	return items
}

// forgiveHooks lets a section in which a hook has failed start over, since the hooks before that one may have been tidied away.
func (e *enforcer) forgiveHooks() {
	for _, h := range e.hookSections {
		if h.run != nil && h.run.Failure != "" {
			h.run.goTo(0)
		}
	}
}

// beginHooks starts a run of each section whose group has changed. It comes before anything of that change is applied.
func (e *enforcer) beginHooks(context.Context, time.Time) error {
	for _, h := range e.hookSections {
		at := slices.IndexFunc(e.release.Groups, func(group v1.ObjectGroup) bool { return group.Name == h.HooksOf })
		switch {
		case at < 0 || e.release.Groups[at].Mode == v1.ModeReport:
			h.run = &hookRun{Change: h.change, Installed: true, Done: true}
		case h.run == nil:
			h.run = e.firstRun(h)
		case h.run.Change != h.change:
			once := e.release.Groups[at].Mode == v1.ModeOnce
			h.run = &hookRun{Change: h.change, Installed: h.run.Installed, Rollback: e.rolledBack(h), Done: once && h.run.Installed}
		}
		// While a takeover waits, someone may make the two sides match.
		if h.run != nil && *h.run == (hookRun{Change: h.change, Installed: true}) && e.untouched(h.HooksOf) {
			again := e.firstRun(h)
			h.run.Done = again != nil && again.Done
		}
	}
	return nil
}

func (e *enforcer) rolledBack(h *hooks) bool { return slices.Contains(e.release.RolledBack, h.HooksOf) }

// untouched reports whether the agent has applied no object of a group.
func (e *enforcer) untouched(group string) bool {
	return !slices.ContainsFunc(e.items, func(it *item) bool { return it.group.Name == group && it.Fingerprint != "" })
}

// firstRun tells an install from an upgrade by whether objects of the group are
// there. A chart that is adopted as it stands is neither, and runs no hook.
func (e *enforcer) firstRun(h *hooks) *hookRun {
	installed, changes := false, false
	for _, it := range e.items {
		if it.group.Name != h.HooksOf {
			continue
		}
		if it.Fingerprint == "" && (!it.found.fresh || it.found.failed) {
			return nil
		}
		// Namespaces and CRDs are shared between releases. They outlive those, as claims and kept objects do.
		outlives := phase(it.ObjectID) == definitions || it.Object.Keep || it.Is("", "PersistentVolumeClaim")
		installed = installed || (it.found.exists || it.Fingerprint != "") && !outlives
		asItStands := it.found.takeover != nil && !it.found.takeover.Changes() || h.created && it.current()
		changes = changes || !asItStands && it.group.Mode == v1.ModeSync
	}
	return &hookRun{Change: h.change, Installed: installed, Rollback: e.rolledBack(h), Done: installed && !changes}
}

// runHooks takes each section as far as it can go. One that ends may let another start.
func (e *enforcer) runHooks(ctx context.Context, now time.Time) {
	for i := 0; i < len(e.hookSections) && ctx.Err() == nil; i++ {
		h := e.hookSections[i]
		if h.done() {
			h.show("")
			continue
		}
		switch holdup := e.holdups()[h.Name]; {
		case e.paused():
			h.show("not run while the agent is paused")
		case holdup == h.HooksOf && !h.before():
			h.show("waits for group " + holdup + " to be applied")
		case holdup != "":
			h.show("waits for group " + holdup + " to be applied and healthy")
		case h.run == nil || e.withheld[h.HooksOf]:
			h.show("waits for the objects of group " + h.HooksOf + " to be taken over")
		case !h.before() && !h.pruned && slices.ContainsFunc(e.leftovers, func(it *item) bool { return it.Leaving.Group == h.HooksOf }):
			h.show("waits for what has left group " + h.HooksOf + " to be pruned") // Helm deletes that before these hooks.
			h.awaitsPruning = true
		default:
			if (&hookLook{enforcer: e, hooks: h, now: now}).advance(ctx); h.done() {
				i = -1
			}
		}
	}
}

// show gives each hook the result that the run's progress tells, with a reason for those that wait.
func (h *hooks) show(reason string) {
	for i, it := range h.items {
		if h.done() || h.run != nil && i < h.run.Next {
			it.pass()
		} else {
			it.settle(v1.ResultWaiting, reason)
			it.health = v1.HealthUnknown
		}
	}
}
