package agent

import (
	"cmp"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// inventory holds all objects that the agent manages.
type inventory struct {
	// groups are the sections of all units.
	groups []*section
	// items are the release's objects, in the order of applying.
	items []*item
	// leftovers are the objects that have left the release, and still exist or may.
	leftovers    []*item
	hookSections []*hookSection
	// uninstalls are those of the releases. uninstallRecords also has earlier ones, until their hooks have been stopped.
	uninstalls       []*uninstall
	uninstallRecords map[string]*uninstallRecord
}

// restoreInventory returns a saved inventory. Every object is a leftover until rebuildInventory has matched it with the release.
func restoreInventory(saved *state) inventory {
	inv := inventory{uninstallRecords: saved.Uninstalls}
	for _, known := range saved.Inventory {
		inv.leftovers = append(inv.leftovers, &item{entry: *known})
	}
	for name, run := range saved.Hooks {
		inv.hookSections = append(inv.hookSections, &hookSection{section: &section{ObjectGroup: v1.ObjectGroup{Name: name}}, run: run})
	}
	return inv
}

// all returns the items and the leftovers.
func (inv *inventory) all() []*item { return slices.Concat(inv.items, inv.leftovers) }

// entries returns what is to be saved.
func (inv *inventory) entries() []*entry {
	var entries []*entry
	for _, it := range inv.all() {
		if it.isRecorded() {
			entries = append(entries, &it.entry)
		}
	}
	return entries
}

func (inv *inventory) recheckAll() {
	for _, it := range inv.all() {
		it.recheck()
	}
}

// createdByAgent reports whether the agent has created a live object. It reads only what no worker of a tier changes.
func (inv *inventory) createdByAgent(object *kube.Metadata) bool {
	inRelease := func(it *item) bool {
		return isSameObject(it.Object.ObjectID, object.ObjectID) && it.group.Mode == v1.ModeSync
	}
	isLeftover := func(it *item) bool { return it.UID == object.UID && !it.Adopted }
	return slices.ContainsFunc(inv.items, inRelease) || slices.ContainsFunc(inv.leftovers, isLeftover)
}

// rebuildInventory turns the releases into items, and all else in the inventory into leftovers.
func (r *reconciler) rebuildInventory() {
	before := slices.Concat(r.leftovers, r.items)
	unmatched := make(map[v1.ObjectID]*item, len(before))
	for _, it := range before {
		unmatched[it.ObjectID] = it
	}
	previous := r.groups
	r.groups = r.sections()
	r.items = orderedItems(r.groups)
	users := newGroupUsers(previous, r.groups)
	for _, it := range r.items {
		old := unmatched[it.ObjectID]
		if old == nil {
			continue
		}
		if old.group != nil {
			users.add(old.group.Group(), it.group.Group())
		}
		it.inherit(old)
		delete(unmatched, it.ObjectID)
	}
	r.rebuildHooks()
	r.rebuildUninstalls()
	for _, it := range r.hookItems() { // An object that has become a hook is not pruned.
		delete(unmatched, it.ObjectID)
	}
	r.leftovers = nil
	for _, it := range before {
		if unmatched[it.ObjectID] == nil {
			continue
		}
		left := r.newLeftover(it)
		left.Leaving.UsedBy = users.of(left)
		if left.isRecorded() {
			r.leftovers = append(r.leftovers, left)
		}
	}
	slices.SortStableFunc(r.leftovers, byTier)
	// From here on the inventory remembers what is to be kept.
	for _, u := range r.units() {
		u.discontinued = false
		u.grants.spendAll(func(grant v1.Grant) bool { return grant.Action == v1.ActionKeep })
	}
}

// newLeftover returns the leftover for an item that no release has. It is not pruned unless a plan has shown that:
// so not if its unit's release does not continue the previous one, and not if its unit is unknown.
func (r *reconciler) newLeftover(it *item) *item {
	left := &item{entry: it.entry, Object: v1.Object{ObjectID: it.ObjectID}, unit: r.unit(it.Addon), due: true}
	if it.group != nil { // Otherwise it was a leftover already.
		left.Leaving = leavingRecord{Release: r.sequence(), Group: it.group.Group(), DataKinds: it.group.dataKinds}
		if it.UID == "" && it.group.Mode == v1.ModeSync {
			left.Leaving.Unconfirmed = true
			left.Leaving.NotBefore = it.group.acceptedAt
			left.Prunable = !it.Object.Keep
		}
	}
	keeps := func(u *unit) bool { return u.grants.allows(v1.ActionKeep, left.ObjectID) } // It may have moved while the agent was offline.
	if left.unit == nil || left.unit.discontinued || slices.ContainsFunc(r.units(), keeps) {
		left.Prunable = false
	}
	left.unit = cmp.Or(left.unit, r.template)
	return left
}

// groupUsers works out which groups may need what has left another.
type groupUsers struct {
	// direct holds, for each group, those that depend on it in either release or have taken objects from it.
	direct map[string][]string
	// present holds the groups of the next release, and added, by unit, those of them that the previous one did not have.
	present map[string]bool
	added   map[*unit][]string
}

func newGroupUsers(previous, next []*section) groupUsers {
	u := groupUsers{direct: map[string][]string{}, present: map[string]bool{}, added: map[*unit][]string{}}
	for _, s := range slices.Concat(previous, next) {
		for _, name := range s.DependsOn {
			u.add(v1.ObjectGroup{Name: name}.Group(), s.Group())
		}
	}
	for _, s := range next {
		u.present[s.Group()] = true
		if !slices.ContainsFunc(previous, func(old *section) bool { return old.Group() == s.Group() }) {
			u.added[s.unit] = append(u.added[s.unit], s.Group())
		}
	}
	return u
}

func (u groupUsers) add(group, user string) {
	if !slices.Contains(u.direct[group], user) {
		u.direct[group] = append(u.direct[group], user)
	}
}

// of returns the groups that may need an object. A group that is gone may have been renamed, so every new one counts as that.
func (u groupUsers) of(left *item) []string {
	leaving := left.Leaving
	if leaving.Group == "" {
		return nil
	}
	users := slices.Concat([]string{leaving.Group}, leaving.UsedBy)
	if !u.present[leaving.Group] {
		users = append(users, u.added[left.unit]...)
	}
	for i := 0; i < len(users); i++ {
		for _, user := range u.direct[users[i]] {
			if !slices.Contains(users, user) {
				users = append(users, user)
			}
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}
