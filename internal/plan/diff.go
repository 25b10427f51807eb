package plan

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/slipway-fleet/slipway/internal/revision"
)

// Change is what happens to one object.
type Change struct {
	Action revision.Action `json:"action" enum:"create,update,replace,delete"`
	revision.ID
	Destructive bool    `json:"destructive"`
	Fields      []Field `json:"fields"`
	Note        string  `json:"note,omitempty" doc:"Why the change is destructive, or why the agent will not carry it out."`
	// spared tells that the object leaves the revision but must stay in the cluster.
	spared bool
}

type placed struct {
	revision.Object
	mode revision.Mode
}

// Diff lists the changes from one revision to the next: in the next one's order, then the deletions.
func Diff(current, next *revision.Revision) []Change {
	return slices.Concat(diffSections(current.Infrastructure, next.Infrastructure), diffSections(current.Groups, next.Groups))
}

// place lists objects. A driver's documents may have no name, and then go by their number.
func place(sections []revision.Section) []placed {
	var objects []placed
	numbers := map[revision.ID]int{}
	for section, object := range revision.Objects(sections) {
		if object.Name == "" {
			numbers[object.ID]++
			object.Name = "#" + strconv.Itoa(numbers[object.ID])
		}
		objects = append(objects, placed{object, section.Mode})
	}
	return objects
}

func diffSections(current, next []revision.Section) (changes []Change) {
	before := place(current)
	left := make(map[revision.ID]placed, len(before))
	for _, object := range before {
		left[object.ID] = object
	}
	for _, object := range place(next) {
		old, existed := left[object.ID]
		delete(left, object.ID)
		switch {
		case !existed:
			changes = append(changes, Change{Action: revision.Create, ID: object.ID, Fields: []Field{}, Note: notEnforced(object.mode, revision.Report)})
		case !bytes.Equal(old.JSON, object.JSON):
			changes = append(changes, update(old, object))
		case old.mode != object.mode && object.mode == revision.Sync:
			changes = append(changes, Change{Action: revision.Update, ID: object.ID, Fields: []Field{}, Note: "enforced from now on"})
		}
	}
	return append(changes, deletions(before, left)...)
}

// notEnforced returns a note if the group has one of the modes.
func notEnforced(mode revision.Mode, modes ...revision.Mode) string {
	if slices.Contains(modes, mode) {
		return "not carried out: its group's mode is " + string(mode)
	}
	return ""
}

func update(old, object placed) Change {
	d := differ{hiddenBefore: old.Hidden(), hiddenAfter: object.Hidden()}
	before := decode(old.JSON)
	d.values(before, decode(object.JSON), "", "")
	change := Change{Action: revision.Update, ID: object.ID, Fields: d.fields, Note: notEnforced(object.mode, revision.Once, revision.Report)}
	if field := immutableField(object.ID, before, d.fields); field != "" && object.mode == revision.Sync {
		change.Action, change.Destructive, change.Note = revision.Replace, true, field+" cannot be updated"
		if object.Protected() {
			change.Note += ", and what it holds is lost"
		}
	}
	return change
}

// deletions lists the objects that are left over. Only those of a sync group are really deleted.
func deletions(before []placed, left map[revision.ID]placed) (changes []Change) {
	pruned := func(object placed) bool { return object.mode == revision.Sync && !object.Keep }
	going, managed := 0, 0
	for _, object := range before {
		if _, gone := left[object.ID]; pruned(object) {
			if managed++; gone {
				going++
			}
		}
	}
	for _, object := range before {
		if _, gone := left[object.ID]; !gone {
			continue
		}
		change := Change{Action: revision.Delete, ID: object.ID, Fields: []Field{}, Note: notEnforced(object.mode, revision.Once, revision.Report)}
		change.spared = !pruned(object) && object.mode != ""
		switch {
		case object.Keep:
			change.Note = "not carried out: it is annotated " + revision.PruneAnnotation + `: "false"`
		case !pruned(object):
		case object.Protected():
			change.Destructive, change.Note = true, "what it holds is lost"
		case 2*going > managed:
			change.Destructive, change.Note = true, "more than half of the cluster's objects go"
		}
		changes = append(changes, change)
	}
	return changes
}
