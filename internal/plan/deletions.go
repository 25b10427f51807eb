package plan

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

const mostObjectsGo = "more than half of the cluster's objects go"

// deletions lists the objects that are left over. Only those of a sync group are really deleted.
func deletions(before []placedObject, left map[v1.ObjectID]placedObject, dataKinds []v1.GroupKind) (changes []objectDiff) {
	going, managed := 0, 0
	for _, object := range before {
		if !object.pruned() {
			continue
		}
		managed++
		_, gone := left[object.ObjectID]
		if gone {
			going++
		}
	}
	for _, object := range before {
		_, gone := left[object.ObjectID]
		if !gone {
			continue
		}
		object.Keep = revision.KeepMark(object.annotation) != "" // A stored revision may have noted fewer marks than the agent follows.
		change := deletion(object, dataKinds)
		if object.pruned() && !change.Destructive && 2*going > managed {
			change.Destructive, change.Note = true, mostObjectsGo
		}
		changes = append(changes, change)
		if object.pruned() {
			changes = append(changes, claimsLost(object, nil)...)
		}
	}
	return changes
}

func (p placedObject) pruned() bool { return p.mode == v1.ModeSync && !p.Keep }

func deletion(object placedObject, dataKinds []v1.GroupKind) objectDiff {
	change := newDiff(v1.ActionDelete, object.ObjectID, notEnforced(object.mode, v1.ModeOnce, v1.ModeReport))
	change.forDriver = object.mode == ""
	change.kept = !object.pruned() && !change.forDriver
	if object.pruned() {
		change.before = &object
	}
	switch {
	case object.Keep:
		change.Note = "not carried out: it is annotated " + revision.KeepMark(object.annotation)
	case change.kept:
	case isMachine(object.ObjectID):
		change.Destructive, change.Note, change.irreversible = true, "it removes a machine", machineLossNote
	case change.forDriver:
	case object.IsStatefulSet():
		change.Destructive, change.holdsData, change.Note = true, true, "its pods stop, and its claims stay"
		if len(claimsLost(object, nil)) > 0 {
			change.Note = "its pods stop, and its retention policy deletes its claims"
		}
	case revision.HoldsData(object.Object.ObjectID, dataKinds):
		change.Destructive, change.holdsData, change.Note = true, true, revision.Loss(object.Object.ObjectID, dataKinds)
		change.irreversible = comesBackEmpty(object.ObjectID)
	}
	return change
}

func comesBackEmpty(id v1.ObjectID) string {
	return "deleting a " + id.Kind + " cannot be undone: it would come back empty"
}

func (p placedObject) annotation(key string) string {
	return gjson.GetBytes(p.JSON, "metadata.annotations."+gjson.Escape(key)).Str
}

// claimsLost lists the claims that Kubernetes deletes when a StatefulSet shrinks to its next state, or goes if it has none.
func claimsLost(object placedObject, next []byte) (changes []objectDiff) {
	if !object.IsStatefulSet() {
		return nil
	}
	for _, claim := range revision.ClaimsLost(object.ObjectID, object.JSON, next) {
		change := newDiff(v1.ActionDelete, claim, "the retention policy of its StatefulSet deletes it, and "+revision.Loss(claim, nil))
		change.Destructive, change.holdsData = true, true
		change.irreversible = comesBackEmpty(claim)
		change.goesWith = object.ObjectID
		changes = append(changes, change)
	}
	return changes
}

// dataKinds returns the kinds that either revision declares to hold data. A version that drops an object may drop that too.
func dataKinds(current, next *revision.Revision) []v1.GroupKind {
	return slices.Concat(current.DataKinds, next.DataKinds)
}

// allowForOlderAgent makes the changes say what an agent does that does not look at what goes with an object.
// It replaces a StatefulSet by an ordinary deletion, and shrinks one without asking.
func (o *outcome) allowForOlderAgent(current *revision.Revision) {
	for i := range o.changes {
		change := &o.changes[i]
		if change.goesWith != (v1.ObjectID{}) {
			change.unstoppable = !o.has(v1.ActionDelete, change.goesWith) && !o.has(v1.ActionReplace, change.goesWith)
		}
		if change.Action == v1.ActionReplace && change.IsStatefulSet() {
			cause, _, _ := strings.Cut(change.Note, ";")
			change.Note = cause + "; its pods restart, since the cluster's agent is too old to orphan them"
		}
	}
	for _, object := range revision.Objects(current.Groups) {
		if !object.IsStatefulSet() || !o.has(v1.ActionReplace, object.ObjectID) {
			continue
		}
		for _, claim := range claimsLost(placedObject{Object: object}, nil) {
			if !o.has(v1.ActionDelete, claim.ObjectID) {
				o.changes = append(o.changes, claim)
			}
		}
	}
}

func (o *outcome) has(action v1.Action, id v1.ObjectID) bool {
	return slices.ContainsFunc(o.changes, func(c objectDiff) bool { return c.Action == action && c.ObjectID == id })
}
