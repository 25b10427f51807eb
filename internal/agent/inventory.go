package agent

import (
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// inventory holds all objects that the agent manages.
type inventory struct {
	// items are the release's objects, in the order of applying.
	items []*item
	// leftovers are the objects that have left the release, and still exist or may.
	leftovers    []*item
	hookSections []*hookSection
}

// restoreInventory returns a saved inventory. Every object is a leftover until rebuildInventory has matched it with the release.
func restoreInventory(saved *state) inventory {
	var inv inventory
	for _, known := range saved.Inventory {
		inv.leftovers = append(inv.leftovers, &item{entry: *known})
	}
	for name, run := range saved.Hooks {
		inv.hookSections = append(inv.hookSections, &hookSection{ObjectGroup: &v1.ObjectGroup{Name: name}, run: run})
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

// previousRelease is what rebuildInventory needs of the release before.
type previousRelease struct {
	groups     []v1.ObjectGroup
	dataKinds  []v1.GroupKind
	acceptedAt time.Time
}

// rebuildInventory turns the release into items, and all else in the inventory into leftovers.
// If the release does not continue the previous one, no plan has shown those, so none of them is pruned.
func (r *reconciler) rebuildInventory(previous previousRelease, continues bool) {
	before := slices.Concat(r.leftovers, r.items)
	unmatched := make(map[v1.ObjectID]*item, len(before))
	for _, it := range before {
		unmatched[it.ObjectID] = it
	}
	r.items = orderedItems(r.release.Groups)
	users := newGroupUsers(previous.groups, r.release.Groups)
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
	r.rebuildHooks(r.release.Groups)
	for _, it := range r.hookItems() { // An object that has become a hook is not pruned.
		delete(unmatched, it.ObjectID)
	}
	r.leftovers = nil
	for _, it := range before {
		if unmatched[it.ObjectID] == nil {
			continue
		}
		left := newLeftover(it, r.release.Number, previous)
		left.Leaving.UsedBy = users.of(left.Leaving)
		left.Prunable = left.Prunable && continues && !r.grants.allows(v1.ActionKeep, left.ObjectID)
		if left.isRecorded() {
			r.leftovers = append(r.leftovers, left)
		}
	}
	slices.SortStableFunc(r.leftovers, byTier)
	// From here on the inventory remembers what is to be kept.
	r.grants.spendAll(func(grant v1.Grant) bool { return grant.Action == v1.ActionKeep })
}

// newLeftover returns the leftover for an item that a release does not have.
func newLeftover(it *item, release int64, previous previousRelease) *item {
	left := &item{entry: it.entry, Object: v1.Object{ObjectID: it.ObjectID}, due: true}
	if it.group == nil { // It was a leftover already.
		return left
	}
	left.Leaving = leavingRecord{Release: release, Group: it.group.Group(), DataKinds: previous.dataKinds}
	if it.UID == "" && it.group.Mode == v1.ModeSync {
		left.Leaving.Unconfirmed = true
		left.Leaving.NotBefore = previous.acceptedAt
		left.Prunable = !it.Object.Keep
	}
	return left
}

// groupUsers works out which groups may need what has left another.
type groupUsers struct {
	// direct holds, for each group, those that depend on it in either release or have taken objects from it.
	direct map[string][]string
	// present holds the groups of the next release, and added those of them that the previous one did not have.
	present map[string]bool
	added   []string
}

func newGroupUsers(previous, next []v1.ObjectGroup) groupUsers {
	u := groupUsers{direct: map[string][]string{}, present: map[string]bool{}}
	for _, section := range slices.Concat(previous, next) {
		for _, name := range section.DependsOn {
			u.add(v1.ObjectGroup{Name: name}.Group(), section.Group())
		}
	}
	for _, section := range next {
		u.present[section.Group()] = true
		if !slices.ContainsFunc(previous, func(old v1.ObjectGroup) bool { return old.Group() == section.Group() }) {
			u.added = append(u.added, section.Group())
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
func (u groupUsers) of(leaving leavingRecord) []string {
	if leaving.Group == "" {
		return nil
	}
	users := slices.Concat([]string{leaving.Group}, leaving.UsedBy)
	if !u.present[leaving.Group] {
		users = append(users, u.added...)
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
