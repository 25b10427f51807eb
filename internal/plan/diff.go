package plan

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/revision"
)

// Change is what happens to one object.
type Change struct {
	Action revision.Action `json:"action" enum:"create,update,replace,delete"`
	revision.ID
	Destructive bool              `json:"destructive"`
	Fields      []Field           `json:"fields"`
	Note        string            `json:"note,omitempty" doc:"Why the change is destructive, or why the agent will not carry it out."`
	Elsewhere   map[string]string `json:"elsewhere,omitempty" doc:"By cluster, the object's name where that differs: all of them if the change is destructive, else one."`

	// spared tells that the object leaves the revision but must stay in the cluster.
	spared, forDriver bool
	// irreversible tells what no undo can bring back.
	irreversible string
}

type placed struct {
	revision.Object
	mode revision.Mode
}

// Diff lists the changes from one revision to the next: in the next one's order, then the deletions, then the hooks.
func Diff(current, next *revision.Revision) []Change { return new(memory).diff(current, next) }

func (m *memory) diff(current, next *revision.Revision) []Change {
	return slices.Concat(m.diffSections(current.Infrastructure, next.Infrastructure),
		m.diffSections(withoutHooks(current.Groups), withoutHooks(next.Groups)), diffHooks(current.Groups, next.Groups))
}

// place lists objects. A driver's documents may have no name, and then go by their host or their number.
func place(sections []revision.Section) []placed {
	count := 0
	for _, section := range sections {
		count += len(section.Objects)
	}
	objects, numbers := make([]placed, 0, count), make(map[revision.ID]int, count)
	for section, object := range revision.Objects(sections) {
		if object.Name == "" {
			object.Name = hostOf(object)
		}
		if numbers[object.ID]++; object.Name == "" || numbers[object.ID] > 1 {
			object.Name += "#" + strconv.Itoa(numbers[object.ID])
		}
		if section.Name == revision.PlatformSection {
			section.Mode = revision.Once
		}
		objects = append(objects, placed{object, section.Mode})
	}
	return objects
}

func (m *memory) diffSections(current, next []revision.Section) (changes []Change) {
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
			changes = append(changes, m.update(old, object))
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

const machinesGo = "removing a machine cannot be undone: what is on it is lost"

func update(old, object placed) Change {
	change := Change{
		Action: revision.Update, ID: object.ID, Fields: Fields(old.JSON, object.JSON, old.Hidden(), object.Hidden()),
		Note: notEnforced(object.mode, revision.Once, revision.Report), forDriver: object.mode == "",
	}
	switch field := immutableField(old.Object, change.Fields); {
	case change.Note != "":
	case (change.forDriver || isMachine(object.ID)) && shrinks(old.Object, object.Object):
		change.Destructive, change.Note, change.irreversible = true, "it asks for fewer machines", machinesGo
	case change.forDriver:
	case field != "":
		change.Action, change.Destructive, change.Note = revision.Replace, true, field+" cannot be updated"
		if object.Protected() {
			change.Note += ", and what it holds is lost"
			change.irreversible = "replacing a " + object.Kind + " cannot be undone: what it holds is lost"
		}
	case object.IsCRD() && storageVersion(old.Object) != storageVersion(object.Object):
		change.irreversible = "storing " + object.Name + " in another version cannot be undone in full: objects are converted, and lose what only one version has"
	}
	return change
}

func storageVersion(crd revision.Object) string {
	return gjson.GetBytes(crd.JSON, "spec.versions.#(storage==true).name").Str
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
		change.forDriver = object.mode == ""
		change.spared = !pruned(object) && !change.forDriver
		switch {
		case object.Keep && gjson.GetBytes(object.JSON, `metadata.annotations.helm\.sh/resource-policy`).Exists():
			change.Note = "not carried out: it is annotated helm.sh/resource-policy: keep"
		case object.Keep:
			change.Note = "not carried out: it is annotated " + revision.PruneAnnotation + `: "false"`
		case change.spared:
		case isMachine(object.ID):
			change.Destructive, change.Note, change.irreversible = true, "it removes a machine", machinesGo
		case change.forDriver:
		case object.Kind == "Kustomization" && object.Protected():
			change.Destructive, change.Note = true, "Flux then deletes all that it has applied from it"
			change.irreversible = "deleting a Kustomization cannot be undone: Flux deletes its workloads, and their data with them"
		case object.Kind == "FluxInstance" && object.Protected():
			change.Destructive, change.Note = true, "Flux Operator then uninstalls Flux"
			change.irreversible = "deleting a FluxInstance cannot be undone: every custom resource of Flux is lost"
		case object.Protected():
			change.Destructive, change.Note = true, "what it holds is lost"
			change.irreversible = "deleting a " + object.Kind + " cannot be undone: it would come back empty"
		case 2*going > managed:
			change.Destructive, change.Note = true, "more than half of the cluster's objects go"
		}
		changes = append(changes, change)
	}
	return changes
}
