package agent

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// section is a group of objects as the agent applies it. In those of an add-on, all names of groups begin with groupPrefix.
type section struct {
	v1.ObjectGroup
	unit *unit
	// acceptedAt, health and dataKinds are those of the release that it is from.
	acceptedAt time.Time
	health     []v1.HealthRule
	dataKinds  []v1.GroupKind
	// namespaces, unless there are none, are the only ones that its objects may be in.
	namespaces []string
	// after names the sections of the add-ons that its own depends on.
	after []string
	// shared holds the canonical IDs of the objects that several units have.
	shared sets.Set[v1.ObjectID]
	// kept means that its objects have left the release, and wait for their new owner.
	kept bool
	// change is, for hooks, the hash of their chart as it was released. It stays the same when objects move away.
	change string
}

// sections returns what all units hold together. Each object is in one section:
// that of its new owner if it moves, and otherwise that of the first unit that has it.
func (r *releases) sections() []*section {
	var all []*section
	owned, shared := sets.New[v1.ObjectID](), sets.New[v1.ObjectID]()
	for _, u := range r.units() {
		taken, has := r.takenFrom(u), sets.New[v1.ObjectID]()
		owns := func(id v1.ObjectID) bool {
			switch {
			case taken.Has(id):
				return false
			case owned.Has(id):
				shared.Insert(id)
				return false
			}
			has.Insert(id)
			return true
		}
		for _, group := range revision.Select(u.release.Groups, owns) {
			all = append(all, newSection(u, group))
		}
		owned = owned.Union(has)
	}
	all = append(all, r.keptSections(owned)...)

	names := map[string][]string{}
	for _, s := range all {
		names[s.unit.addon] = append(names[s.unit.addon], s.Name)
	}
	for _, s := range all {
		s.shared = shared
		for _, addon := range s.unit.release.DependsOn {
			s.after = append(s.after, names[addon]...)
		}
	}
	return all
}

// takenFrom returns the objects of a unit's release that their new owner has too.
func (r *releases) takenFrom(u *unit) sets.Set[v1.ObjectID] {
	taken := sets.New[v1.ObjectID]()
	for _, move := range r.moves {
		if move.From == u.addon && r.unit(move.To) != nil {
			taken.Insert(move.Taken...)
		}
	}
	return taken
}

// keptSections returns the moving objects that no release has. They stay as they are, so none of their hooks has to run.
func (r *releases) keptSections(owned sets.Set[v1.ObjectID]) (sections []*section) {
	unowned := func(id v1.ObjectID) bool { return !owned.Has(id) }
	for _, move := range r.moves {
		for _, group := range revision.Select(move.Kept, unowned) {
			if from := r.unit(move.From); from != nil && group.HooksOf == "" {
				s := newSection(from, group)
				s.kept = true
				s.DependsOn = nil
				sections = append(sections, s)
			}
		}
	}
	return sections
}

func newSection(u *unit, group v1.ObjectGroup) *section {
	prefix := groupPrefix(u.addon)
	s := &section{ObjectGroup: group, unit: u, acceptedAt: u.acceptedAt, health: u.release.Health, dataKinds: u.release.DataKinds}
	s.Name = prefix + group.Name
	s.namespaces = u.release.Namespaces
	s.DependsOn = slices.Clone(group.DependsOn)
	for i, name := range group.DependsOn {
		s.DependsOn[i] = prefix + name
	}
	if group.HooksOf != "" {
		s.HooksOf = prefix + group.HooksOf
		s.change = revision.ChartDigest(group.HooksOf, u.release.Groups)
	}
	return s
}
