package plan

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Owners tells which objects the units of stored clusters have. All IDs are canonical.
type Owners interface {
	// Moves returns those that have been recorded for a cluster.
	Moves(ctx context.Context, cluster string) (revision.Moves, error)
	// Neighbours returns at least those of a cluster's units that have or wait for one of some objects, but for the planned ones.
	Neighbours(ctx context.Context, cluster string, planned []string, ids []v1.ObjectID) ([]Neighbour, error)
	// OldOwner returns the unit that a move takes objects from, with a revision that has them as the released one.
	OldOwner(ctx context.Context, cluster string, move revision.Move) (Neighbour, error)
}

// Neighbour is a stored unit of a cluster.
type Neighbour struct {
	Spec *render.Spec
	// Released is nil if it has none yet, and Waiting unless an open plan has another.
	Released, Waiting *revision.Revision
}

// owner is a unit with the objects that it has, and those that it will have.
type owner struct {
	Neighbour
	addon     string
	has, will revision.Owned
	// unit is nil unless the change reaches it.
	unit *plannedUnit
}

func newOwner(n Neighbour) *owner {
	o := &owner{Neighbour: n, addon: n.Spec.AddonName(), has: n.Released.Owned()}
	o.will = o.has
	if n.Waiting != nil {
		o.will = n.Waiting.Owned()
	}
	return o
}

// handover works out which objects of one cluster change their owner, and refuses those that would have two.
type handover struct {
	*maker
	cluster string
	isNew   bool
	moves   revision.Moves
	// planned are the units that have rendered, and all has their neighbours too.
	planned, all []*owner
	// unrendered is a unit that may have been meant to take objects, or nil.
	unrendered *plannedUnit
}

func (m *maker) settleOwners(ctx context.Context, units []*plannedUnit) (err error) {
	first := units[0]
	h := &handover{maker: m, cluster: first.Spec.Cluster(), isNew: first.prior == nil && first.Spec.Addon == nil}
	if h.isNew && len(units) == 1 {
		return nil
	}
	if h.moves, err = m.baseline.Moves(ctx, h.cluster); err != nil {
		return err
	}
	if len(h.moves) == 0 && len(units) == 1 && first.keepsRevision() {
		return nil
	}
	for _, u := range units {
		switch {
		case u.next != nil:
			o := newOwner(Neighbour{Spec: cmp.Or(u.prior, u.Spec), Released: u.current, Waiting: u.next})
			o.unit = u
			h.planned = append(h.planned, o)
		case u.mayTakeObjects():
			h.unrendered = u
		}
	}
	if err := h.readNeighbours(ctx); err != nil {
		return err
	}

	h.refusePlannedPairs()
	for _, o := range h.planned {
		if err := h.take(ctx, o); err != nil {
			return err
		}
	}
	for _, o := range h.planned {
		h.giveUp(o)
		if err := h.deleteKept(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// mayTakeObjects reports whether the unit's documents change in a way that can give it further objects.
func (u *plannedUnit) mayTakeObjects() bool {
	if !u.prior.Installed() || u.prior.Template != u.Spec.Template {
		return true
	}
	was, is := u.prior.Addon, u.Spec.Addon
	return is != nil && (was.Choice != is.Choice || !document.Same(was.Settings.Values, is.Settings.Values))
}

func (h *handover) readNeighbours(ctx context.Context) error {
	var names []string
	var ids []v1.ObjectID
	for _, o := range h.planned {
		names = append(names, o.addon)
		ids = slices.Concat(ids, h.claimedBy(o), o.has.Lacking(o.will))
	}
	for _, move := range h.moves {
		ids = append(ids, move.Kept...)
	}
	h.all = slices.Clone(h.planned)
	if len(ids) == 0 {
		return nil
	}

	neighbours, err := h.baseline.Neighbours(ctx, h.cluster, names, ids)
	for _, n := range neighbours {
		h.all = append(h.all, newOwner(n))
	}
	return err
}

// claimedBy returns the objects that a unit would take from any other that has them. That includes one
// which the unit has given up but still renders, as soon as it changes.
func (h *handover) claimedBy(o *owner) []v1.ObjectID {
	ids := o.has.Claimed(o.will)
	for _, move := range h.moves {
		for _, id := range move.Taken {
			if move.From == o.addon && o.will.Has(id) && !revision.Shareable(id) && !bytes.Equal(o.has[id].JSON, o.will[id].JSON) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// other returns the first unit but one for which a condition holds, or nil.
func (h *handover) other(o *owner, holds func(*owner) bool) *owner {
	i := slices.IndexFunc(h.all, func(other *owner) bool { return other != o && holds(other) })
	if i < 0 {
		return nil
	}
	return h.all[i]
}

// refusePlannedPairs blocks whichever of two planned units is at fault, so that the other goes on.
func (h *handover) refusePlannedPairs() {
	for _, o := range h.planned {
		for _, other := range h.planned {
			if other == o {
				continue
			}
			ids := slices.DeleteFunc(o.will.Contested(other.will), func(id v1.ObjectID) bool { return h.isRightful(o, id) })
			if len(ids) > 0 {
				o.unit.problems.Merge(o.unit.c.RefuseContested(other.addon, ids))
			}
		}
	}
}

// isRightful reports whether a unit has an object already, has not lost it to another, and leaves it alone if it may be shared.
func (h *handover) isRightful(o *owner, id v1.ObjectID) bool {
	if revision.Shareable(id) {
		return o.has.Shares(o.will, id)
	}
	move := h.moves.Of(id)
	return o.has.Has(id) && (move == nil || move.From != o.addon || !slices.Contains(move.Taken, id))
}

// take finds the objects that come to a unit from others.
func (h *handover) take(ctx context.Context, o *owner) error {
	u, untouched := o.unit, *o.unit
	contested := map[string][]v1.ObjectID{}
	var arriving revision.Moves
	for _, id := range h.claimedBy(o) {
		if !h.isNew { // A new cluster has no other plan.
			u.Claimed = append(u.Claimed, id)
		}
		holder := h.other(o, func(other *owner) bool { return other.has.Has(id) && other.will.Has(id) })
		giver := h.other(o, func(other *owner) bool { return other.has.Has(id) })
		move := h.moves.Of(id)
		switch {
		case holder != nil && holder.unit == nil && !o.will.Shares(holder.will, id):
			contested[holder.addon] = append(contested[holder.addon], id)
		case holder != nil || o.has.Has(id):
		case giver != nil:
			arriving = arriving.Add(revision.Move{From: giver.addon, To: o.addon}, id)
		case move != nil && slices.Contains(move.Kept, id):
			arriving = arriving.Add(revision.Move{From: move.From, To: o.addon, Revision: move.Revision}, id)
		}
	}
	for _, other := range slices.Sorted(maps.Keys(contested)) {
		u.problems.Merge(u.c.RefuseContested(other, contested[other]))
	}
	if u.problems.Failed() {
		return nil
	}

	inherited := false
	for _, move := range arriving {
		from, err := h.oldOwner(ctx, move)
		if err != nil {
			return err
		}
		before := selectObjects(from.Released, move.Objects)
		u.incoming = append(u.incoming, before...)
		if move.From == o.addon { // They have never left.
			continue
		}
		u.Moves = append(u.Moves, move)
		u.noteMove("takes over %s from %s; nothing is created again", move.Objects, move.From)
		inherited = u.c.Inherit(from.Spec, before, selectObjects(u.next, move.Objects)) || inherited
		inherited = u.c.InheritCharts(from.Spec, from.Released.Groups, before) || inherited
	}
	if !inherited {
		return nil
	}
	if err := h.render(ctx, u); err != nil || u.next == nil {
		return err
	}

	// A chart may print further objects now that it no longer finds them as another's.
	will := u.next.Owned()
	if len(will.Lacking(o.will)) == 0 {
		return nil
	}
	o.will = will
	u.Claimed, u.Moves, u.incoming, u.notices = untouched.Claimed, untouched.Moves, untouched.incoming, untouched.notices
	return h.take(ctx, o)
}

func (h *handover) oldOwner(ctx context.Context, move revision.Move) (Neighbour, error) {
	if move.Revision != "" {
		return h.baseline.OldOwner(ctx, h.cluster, move)
	}
	return h.other(nil, func(o *owner) bool { return o.addon == move.From }).Neighbour, nil
}

func selectObjects(r *revision.Revision, ids []v1.ObjectID) []v1.ObjectGroup {
	return revision.Select(r.Groups, sets.New(ids...).Has)
}

// giveUp finds the objects that a unit no longer renders and does not delete.
func (h *handover) giveUp(o *owner) {
	u := o.unit
	u.spared = sets.New[v1.ObjectID]()
	var leaving, kept revision.Moves
	var deleted []v1.ObjectID
	for _, id := range o.has.Lacking(o.will) {
		taker := h.other(o, func(other *owner) bool { return other.will.Has(id) })
		move := h.moves.Of(id)
		switch {
		case taker != nil:
			leaving = leaving.Add(revision.Move{From: o.addon, To: taker.addon}, id)
		case h.other(o, func(other *owner) bool { return other.has.Has(id) && other.unit == nil }) != nil:
			if move != nil && move.To == o.addon && revision.Shareable(id) { // Both owners are giving it up, so neither is to keep it.
				u.EndedMoves = u.EndedMoves.Add(*move, id)
			}
		case move != nil && move.From == o.addon && u.c.Wants(move.To):
			kept = kept.Add(*move, id)
		default:
			deleted = append(deleted, id)
			if move != nil {
				u.EndedMoves = u.EndedMoves.Add(*move, id)
			}
			continue
		}
		u.spared.Insert(id)
	}

	u.Moves = append(u.Moves, leaving...)
	for _, move := range slices.Concat(leaving, kept) {
		u.noteMove("gives %s to %s, and keeps that until the new owner has applied it", move.Objects, move.To)
	}
	if u.c.Withheld != "" && len(deleted) > 0 {
		u.approvalReason = "it deletes objects that may be meant for add-on " + u.c.Withheld + ", which the cluster gets only later"
	}
	if h.unrendered != nil && len(deleted) > 0 {
		const message = "it would delete %s, which may be meant to move to %s; fix that first, or apply without it"
		refusal := v1.NewProblem(u.c.At(), "", message, deleted[0], revision.OwnerName(h.unrendered.Spec.AddonName()))
		u.problems.Merge(u.Spec.Attribute(v1.Problems{refusal}))
	}
}

// deleteKept has a unit delete the objects that it has kept for another, once the documents say that nobody is to have them.
func (h *handover) deleteKept(ctx context.Context, o *owner) error {
	u := o.unit
	for _, move := range h.moves {
		if move.From != o.addon || !u.c.Stated() || h.unrendered != nil || u.c.Wants(move.To) {
			continue
		}
		move.Objects = slices.DeleteFunc(slices.Clone(move.Kept), func(id v1.ObjectID) bool {
			return h.other(nil, func(other *owner) bool { return other.will.Has(id) }) != nil
		})
		if len(move.Objects) == 0 {
			continue
		}
		from, err := h.baseline.OldOwner(ctx, h.cluster, move)
		if err != nil {
			return err
		}
		kept := slices.DeleteFunc(selectObjects(from.Released, move.Objects), isHooks)
		u.incoming = append(u.incoming, kept...)
		u.withholdDeleteHooks(&revision.Revision{Groups: kept, Standby: from.Released.Standby}, u.next, "the chart was kept for an add-on")
		u.EndedMoves = append(u.EndedMoves, move)
		u.incomingKinds = append(u.incomingKinds, from.Released.DataKinds...)
		u.approvalReason = "it deletes objects that were kept for an add-on"
		u.noteMove("has kept %s for %s, which is no longer to get that", move.Objects, move.To)
	}
	return nil
}

func (o *outcome) noteMove(format string, ids []v1.ObjectID, other string) {
	message := revision.OwnerName(o.Spec.AddonName()) + " " + fmt.Sprintf(format, CountKinds(ids), revision.OwnerName(other))
	o.notices = append(slices.Clip(o.notices), v1.Notice{Kind: v1.NoticeMove, Message: message})
}
