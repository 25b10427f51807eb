package agent

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// entry is the agent's own record of an object that it made. Nothing else is
// proof of that: labels and annotations get copied.
type entry struct {
	v1.ObjectID
	UID types.UID `json:"uid"`
	// Prunable tells that the object goes when it leaves the release.
	Prunable bool `json:"prunable,omitempty"`
	// Adopted tells that it was there before the agent applied it. It may hold more than the release did, so it goes only by a grant.
	Adopted bool `json:"adopted,omitempty"`
	// TakenOver tells that the agent has taken the place of its installers, or is to, and so ends their claims on it.
	TakenOver bool `json:"takenOver,omitempty"`
	// HoldsSecret and Autoscaled tell that it did, or was, when it was last applied.
	HoldsSecret bool `json:"holdsSecret,omitempty"`
	Autoscaled  bool `json:"autoscaled,omitempty"`
	// Digest names what was last applied, and Fingerprint what the object was like after that.
	Digest      string `json:"digest,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// Drift tells what that apply had to leave as someone else has set it.
	Drift string `json:"drift,omitempty"`
	// Done tells that a Job has completed, or that an object which is created once has been healthy. It need not be there any more.
	Done bool `json:"done,omitempty"`
	// Work names the spec that a Job was given, and Failure tells why it has failed.
	Work    string `json:"work,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Statusless tells that the agent has given up waiting for a status, since no object of the kind has one.
	Statusless bool `json:"statusless,omitempty"`
	// Tier is its place in the order of applying. The inventory is in that order too.
	Tier int `json:"tier"`
	// Leaving is set once the object has left the release.
	Leaving departure `json:"leaving,omitzero"`
}

// departure is what the agent remembers of an object that has left the release.
type departure struct {
	// Release is the number of the first release without it.
	Release int64 `json:"release,omitempty"`
	// Group is the one that it was in, or "" if that is not known. UsedBy holds that group, and those that may need the object.
	Group  string   `json:"group,omitempty"`
	UsedBy []string `json:"usedBy,omitempty"`
	// DataKinds are those that its last release declared.
	DataKinds []v1.GroupKind `json:"dataKinds,omitempty"`
	// Unconfirmed tells that the agent may have created the object without getting to record it, at NotBefore or later.
	Unconfirmed bool      `json:"unconfirmed,omitempty"`
	NotBefore   time.Time `json:"notBefore,omitzero"`

	// RunsPods tells that pods go with it, so that it may be an operator.
	RunsPods bool `json:"runsPods,omitempty"`
	// Awaits holds the objects that go with it and that a controller must still finalize. They were deleted at DeletedAt.
	Awaits    []awaited `json:"awaits,omitempty"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	// AwaitsMore tells that there were more of them than Awaits has room for.
	AwaitsMore bool `json:"awaitsMore,omitempty"`
	// Emptied tells that those in a Namespace have been deleted ahead of it.
	Emptied bool `json:"emptied,omitempty"`
}

// awaited is an object whose finalizers have not run yet.
type awaited struct {
	ID     v1.ObjectID `json:"id"`
	Target kube.Target `json:"target"`
	UID    types.UID   `json:"uid"`
}

// recorded reports whether the entry belongs in the inventory.
func (e *entry) recorded() bool { return e.UID != "" || e.Leaving.Unconfirmed }

// forgetApply makes the next apply of the object its first.
func (e *entry) forgetApply() {
	e.Digest, e.Fingerprint, e.Drift = "", "", ""
	e.Done, e.Work, e.Failure = false, "", ""
}

// usedBy reports whether a group may need the object. Any may, if the object's own is not known.
func (d departure) usedBy(group string) bool {
	return d.Group == "" || slices.Contains(d.UsedBy, group)
}

// arrange turns the release into items, which inherit the inventory. If the release
// does not continue the former one, no plan has seen what is left over.
func (e *enforcer) arrange(former formerRelease, continues bool) {
	before := slices.Concat(e.leftovers, e.items)
	known := make(map[v1.ObjectID]*item, len(before))
	for _, it := range before {
		known[it.entry.ObjectID] = it
	}
	e.items = order(e.release.Groups)
	users := newGroupUsers(former.groups, e.release.Groups)
	for _, it := range e.items {
		old := known[it.Object.ObjectID]
		if old != nil && old.group != nil {
			users.add(old.group.Group(), it.group.Group())
		}
		it.inherit(old)
		delete(known, it.Object.ObjectID)
	}
	e.arrangeHooks(known)
	e.leftovers = nil
	for _, it := range before {
		if known[it.entry.ObjectID] == nil {
			continue
		}
		left := &item{entry: it.entry, Object: v1.Object{ObjectID: it.entry.ObjectID}, due: true}
		if it.group != nil {
			left.Leaving = departure{Release: e.release.Number, Group: it.group.Group(), DataKinds: former.dataKinds}
			if it.UID == "" && it.group.Mode == v1.ModeSync {
				left.Leaving.Unconfirmed, left.Leaving.NotBefore = true, former.acceptedAt
				left.Prunable = !it.Object.Keep
			}
		}
		left.Leaving.UsedBy = users.of(left.Leaving)
		left.Prunable = left.Prunable && continues && !e.granted(v1.ActionKeep, left.ObjectID)
		if left.recorded() {
			e.leftovers = append(e.leftovers, left)
		}
	}
	slices.SortStableFunc(e.leftovers, byTier)
	e.spendAll(func(grant v1.Grant) bool { return grant.Action == v1.ActionKeep }) // The inventory remembers them from here on.
}

// formerRelease is what arrange needs of the release before.
type formerRelease struct {
	groups     []v1.ObjectGroup
	dataKinds  []v1.GroupKind
	acceptedAt time.Time
}

// groupUsers works out which groups may need what has left another.
type groupUsers struct {
	// direct holds, for each group, those that depend on it in either release or have taken objects of it.
	direct map[string][]string
	// present holds the groups of the next release, and added those that the former did not have.
	present map[string]bool
	added   []string
}

func newGroupUsers(former, next []v1.ObjectGroup) groupUsers {
	u := groupUsers{direct: map[string][]string{}, present: map[string]bool{}}
	for _, section := range slices.Concat(former, next) {
		for _, name := range section.DependsOn {
			u.add(v1.ObjectGroup{Name: name}.Group(), section.Group())
		}
	}
	for _, section := range next {
		u.present[section.Group()] = true
		if !slices.ContainsFunc(former, func(old v1.ObjectGroup) bool { return old.Group() == section.Group() }) {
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

// of returns the groups that may need an object. A group that is gone may have been renamed, so every new one stands in for it.
func (u groupUsers) of(d departure) []string {
	if d.Group == "" {
		return nil
	}
	users := slices.Concat([]string{d.Group}, d.UsedBy)
	if !u.present[d.Group] {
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
