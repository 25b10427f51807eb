package revision

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Move records that objects go from one unit of a cluster to another. From and To are add-ons, or "" for the cluster's template.
// It lasts until the objects are deleted or move on, so that they are kept whichever release comes first, and through an undo.
type Move struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Plan is the last that has asked for it, and Revision the old owner's newest that has the objects. A server sets both.
	Plan     string `json:"plan,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Objects are canonical.
	Objects []v1.ObjectID `json:"objects"`
	// Taken are those of them that both units have now, and Kept those that neither has.
	Taken []v1.ObjectID `json:"taken,omitempty"`
	Kept  []v1.ObjectID `json:"kept,omitempty"`
}

// Moves are those of one cluster. No object is in two of them.
type Moves []Move

// Of returns the move of an object, or nil.
func (m Moves) Of(id v1.ObjectID) *Move {
	for i := range m {
		if slices.Contains(m[i].Objects, id) {
			return &m[i]
		}
	}
	return nil
}

// Without returns the moves less some objects.
func (m Moves) Without(ids []v1.ObjectID) Moves {
	without := func(all []v1.ObjectID) []v1.ObjectID {
		return slices.DeleteFunc(slices.Clone(all), func(id v1.ObjectID) bool { return slices.Contains(ids, id) })
	}
	var rest Moves
	for _, move := range m {
		move.Objects, move.Taken, move.Kept = without(move.Objects), without(move.Taken), without(move.Kept)
		if len(move.Objects) > 0 {
			rest = append(rest, move)
		}
	}
	return rest
}

// With returns the moves and another, which takes its objects out of earlier ones.
func (m Moves) With(move Move) Moves { return append(m.Without(move.Objects), move) }

// Unfinished reports whether some object is not yet with its new owner alone.
func (m Moves) Unfinished() bool {
	return slices.ContainsFunc(m, func(move Move) bool { return len(move.Taken)+len(move.Kept) > 0 })
}

// Locate sets Taken and Kept from what the two units have.
func (m *Move) Locate(from, to Owned) {
	m.Taken, m.Kept = nil, nil
	for _, id := range m.Objects {
		switch {
		case from.Has(id) && to.Has(id):
			m.Taken = append(m.Taken, id)
		case !from.Has(id) && !to.Has(id):
			m.Kept = append(m.Kept, id)
		}
	}
}

// Track notes a revision of a unit as the one to keep objects from, for those that leave the unit and are in it.
func (m Moves) Track(from, digest string, owned Owned) Moves {
	tracked := m
	for _, move := range m {
		ids := slices.DeleteFunc(slices.Clone(move.Objects), func(id v1.ObjectID) bool { return !owned.Has(id) })
		if move.From == from && move.Revision != digest && len(ids) > 0 {
			tracked = tracked.With(Move{From: move.From, To: move.To, Plan: move.Plan, Revision: digest, Objects: ids})
		}
	}
	return tracked
}

// Add returns the moves with one more object in the one that has the same owners and plan.
func (m Moves) Add(like Move, id v1.ObjectID) Moves {
	i := slices.IndexFunc(m, func(move Move) bool {
		return move.From == like.From && move.To == like.To && move.Plan == like.Plan && move.Revision == like.Revision
	})
	if i < 0 {
		i = len(m)
		m = append(m, Move{From: like.From, To: like.To, Plan: like.Plan, Revision: like.Revision})
	}
	m[i].Objects = append(m[i].Objects, id)
	return m
}
