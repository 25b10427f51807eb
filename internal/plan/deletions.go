package plan

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// deletions lists the objects that are left over. Only those of a sync group are really deleted.
func deletions(before []placed, left map[revision.ID]placed, dataKinds []revision.Kind) (changes []objectDiff) {
	going, managed := 0, 0
	for _, object := range before {
		if !object.pruned() {
			continue
		}
		managed++
		if _, gone := left[object.ID]; gone {
			going++
		}
	}
	for _, object := range before {
		if _, gone := left[object.ID]; !gone {
			continue
		}
		object.Keep = revision.KeepMark(object.annotation) != "" // A stored revision may have noted fewer marks than the agent follows.
		change := deletion(object, dataKinds)
		if object.pruned() && !change.Destructive && 2*going > managed {
			change.Destructive, change.Note = true, "more than half of the cluster's objects go"
		}
		changes = append(changes, change)
		if object.pruned() {
			changes = append(changes, claimsLost(object, nil)...)
		}
	}
	return changes
}

func (p placed) pruned() bool { return p.mode == revision.Sync && !p.Keep }

func deletion(object placed, dataKinds []revision.Kind) objectDiff {
	change := newDiff(revision.Delete, object.ID, notEnforced(object.mode, revision.Once, revision.Report))
	change.forDriver = object.mode == ""
	change.spared = !object.pruned() && !change.forDriver
	if object.pruned() {
		change.before = &object
	}
	switch {
	case object.Keep:
		change.Note = "not carried out: it is annotated " + revision.KeepMark(object.annotation)
	case change.spared:
	case isMachine(object.ID):
		change.Destructive, change.Note, change.irreversible = true, "it removes a machine", machinesGo
	case change.forDriver:
	case object.IsStatefulSet():
		change.Destructive, change.holdsData, change.Note = true, true, "its pods stop, and its claims stay"
		if len(claimsLost(object, nil)) > 0 {
			change.Note = "its pods stop, and its retention policy deletes its claims"
		}
	case object.HoldsData(dataKinds):
		change.Destructive, change.holdsData, change.Note = true, true, object.Loss(dataKinds)
		change.irreversible = comesBackEmpty(object.ID)
	}
	return change
}

func comesBackEmpty(id revision.ID) string {
	return "deleting a " + id.Kind + " cannot be undone: it would come back empty"
}

func (p placed) annotation(key string) string {
	return gjson.GetBytes(p.JSON, "metadata.annotations."+gjson.Escape(key)).Str
}

// claimsLost lists the claims that Kubernetes deletes when a StatefulSet shrinks to its next state, or goes if it has none.
func claimsLost(object placed, next []byte) (changes []objectDiff) {
	if !object.IsStatefulSet() {
		return nil
	}
	for _, claim := range revision.ClaimsLost(object.ID, object.JSON, next) {
		change := newDiff(revision.Delete, claim, "the retention policy of its StatefulSet deletes it, and "+claim.Loss(nil))
		change.Destructive, change.holdsData = true, true
		change.irreversible = comesBackEmpty(claim)
		change.goesWith = object.ID
		changes = append(changes, change)
	}
	return changes
}

// dataKinds returns the kinds that either revision declares to hold data. A version that drops an object may drop that too.
func dataKinds(current, next *revision.Revision) []revision.Kind {
	return slices.Concat(current.DataKinds, next.DataKinds)
}

// allowForOlderAgent makes the changes say what an agent does that does not look at what goes with an object.
// It replaces a StatefulSet by an ordinary deletion, and shrinks one without asking.
func (o *outcome) allowForOlderAgent(current *revision.Revision) {
	for i := range o.changes {
		change := &o.changes[i]
		if change.goesWith != (revision.ID{}) {
			change.unstoppable = !o.has(revision.Delete, change.goesWith) && !o.has(revision.Replace, change.goesWith)
		}
		if change.Action == revision.Replace && change.IsStatefulSet() {
			cause, _, _ := strings.Cut(change.Note, ";")
			change.Note = cause + "; its pods restart, since the cluster's agent is too old to orphan them"
		}
	}
	for _, object := range revision.Objects(current.Groups) {
		if !object.IsStatefulSet() || !o.has(revision.Replace, object.ID) {
			continue
		}
		for _, claim := range claimsLost(placed{Object: object}, nil) {
			if !o.has(revision.Delete, claim.ID) {
				o.changes = append(o.changes, claim)
			}
		}
	}
}

func (o *outcome) has(action revision.Action, id revision.ID) bool {
	return slices.ContainsFunc(o.changes, func(c objectDiff) bool { return c.Action == action && c.ID == id })
}
