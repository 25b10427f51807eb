package plan

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// objectDiff is a change together with what only the planner needs to know about it.
type objectDiff struct {
	v1.ObjectChange
	// fieldDiffs has the details of Fields.
	fieldDiffs []fieldDiff
	// before and after are the object as it was in force and as it will be, until the risks have been found. Either may be nil.
	before, after *placedObject
	// cached is its entry in the cache, until the risks have been found. It may be nil.
	cached *cachedChange
	// kept tells that the object leaves the revision but must stay in the cluster.
	kept, forDriver bool
	// holdsData tells that the object is of a kind that no undo deletes.
	holdsData bool
	// unstoppable tells that the change happens with or without a grant.
	unstoppable bool
	// goesWith is the object whose change deletes this one, if that is not in the revision itself.
	goesWith v1.ObjectID
	// irreversible tells what no undo can bring back.
	irreversible string
	// uninstall is, for a delete hook, the digest under which the baseline has saved its v1.Uninstall.
	uninstall string
}

type placedObject struct {
	v1.Object
	mode v1.GroupMode
}

// Diff lists the changes from one revision to the next: in the next one's order, then the deletions, then the hooks.
func Diff(current, next *revision.Revision) []v1.ObjectChange {
	return changesOf(new(updateCache).diff(current, next, upgrade))
}

// newDiff returns a change that has no fields yet.
func newDiff(action v1.Action, id v1.ObjectID, note string) objectDiff {
	return objectDiff{ObjectChange: v1.ObjectChange{Action: action, ObjectID: id, Fields: []v1.FieldChange{}, Note: note}}
}

// compareFields sets the fields in which two states of the object differ.
func (c *objectDiff) compareFields(before, after v1.Object) {
	c.setFields(diffFields(before.JSON, after.JSON, before.Hidden(), after.Hidden()))
}

func (c *objectDiff) setFields(diffs []fieldDiff) {
	c.fieldDiffs = diffs
	c.Fields = fieldChanges(diffs)
}

// changesOf returns the part of each diff that a plan shows. It is nil if there are none.
func changesOf(diffs []objectDiff) []v1.ObjectChange {
	changes := slices.Grow([]v1.ObjectChange(nil), len(diffs))
	for i := range diffs {
		changes = append(changes, diffs[i].ObjectChange)
	}
	return changes
}

func (m *updateCache) diff(current, next *revision.Revision, event hookEvent) []objectDiff {
	changes := slices.Concat(
		m.diffSections(current.Infrastructure, next.Infrastructure, nil),
		m.diffSections(withoutHooks(current.Groups), withoutHooks(next.Groups), dataKinds(current, next)),
		diffHooks(current.Groups, next.Groups, event),
		diffStandby(current, next),
	)
	findRisks(changes, current, next)
	return changes
}

// place lists objects. A driver's documents may have no name, and then go by their host or their number.
func place(sections []v1.ObjectGroup) []placedObject {
	count := 0
	for _, section := range sections {
		count += len(section.Objects)
	}
	objects := make([]placedObject, 0, count)
	numbers := make(map[v1.ObjectID]int, count)
	for section, object := range revision.Objects(sections) {
		if object.Name == "" {
			object.Name = hostOf(object)
		}
		numbers[object.ObjectID]++
		if object.Name == "" || numbers[object.ObjectID] > 1 {
			object.Name += "#" + strconv.Itoa(numbers[object.ObjectID])
		}
		if section.Name == revision.PlatformSection {
			section.Mode = v1.ModeOnce
		}
		objects = append(objects, placedObject{object, section.Mode})
	}
	return objects
}

func (m *updateCache) diffSections(current, next []v1.ObjectGroup, dataKinds []v1.GroupKind) (changes []objectDiff) {
	before := place(current)
	left := make(map[v1.ObjectID]placedObject, len(before))
	for _, object := range before {
		left[object.ObjectID] = object
	}
	for _, object := range place(next) {
		old, existed := left[object.ObjectID]
		delete(left, object.ObjectID)
		first := len(changes)
		switch {
		case !existed:
			changes = append(changes, m.creation(object, before))
		case !bytes.Equal(old.JSON, object.JSON):
			change := m.update(old, object)
			changes = append(changes, change)
			if object.mode == v1.ModeSync && !revision.Ignores(object.Object, "/spec/replicas") {
				changes = append(changes, claimsLost(old, object.JSON)...)
			}
		case old.mode != object.mode && object.mode == v1.ModeSync:
			changes = append(changes, newDiff(v1.ActionUpdate, object.ObjectID, "enforced from now on"))
		case !slices.Equal(old.Ignore, object.Ignore):
			note := "ignored from now on: " + cmp.Or(strings.Join(object.Ignore, ", "), "no field")
			changes = append(changes, newDiff(v1.ActionUpdate, object.ObjectID, note))
		}
		if len(changes) > first {
			changes[first].setStates(old, object)
		}
	}
	return append(changes, deletions(before, left, dataKinds)...)
}

// creation shows a template of Cluster API that has a new name as a change to its predecessor.
func creation(object placedObject, before []placedObject) objectDiff {
	change := newDiff(v1.ActionCreate, object.ObjectID, notEnforced(object.mode, v1.ModeReport))
	if object.mode != "" {
		return change
	}
	i := slices.IndexFunc(before, func(old placedObject) bool { return blueprint.Succeeds(object.ObjectID, old.ObjectID) })
	if i >= 0 {
		fields := diffFields(before[i].JSON, object.JSON, before[i].Hidden(), object.Hidden())
		change.setFields(slices.DeleteFunc(fields, func(field fieldDiff) bool { return field.Path == "/metadata/name" }))
		change.Note = "it takes the place of " + before[i].Name + ", so Cluster API replaces the machines that use it"
	}
	return change
}

// notEnforced returns a note if the group has one of the modes.
func notEnforced(mode v1.GroupMode, modes ...v1.GroupMode) string {
	if slices.Contains(modes, mode) {
		return "not carried out: its group's mode is " + string(mode)
	}
	return ""
}

const machineLossNote = "removing a machine cannot be undone: what is on it is lost"

func update(old, object placedObject) objectDiff {
	change := newDiff(v1.ActionUpdate, object.ObjectID, notEnforced(object.mode, v1.ModeOnce, v1.ModeReport))
	change.forDriver = object.mode == ""
	change.compareFields(old.Object, object.Object)
	enforced, ignored := object.splitIgnored(change.Fields)
	field := immutableField(old.Object, enforced)
	switch {
	case change.Note != "":
	case (change.forDriver || isMachine(object.ObjectID)) && shrinks(old.Object, object.Object):
		change.Destructive, change.Note, change.irreversible = true, "it asks for fewer machines", machineLossNote
	case change.forDriver && replacesControlPlane(change.ObjectChange):
		change.Note = "Cluster API replaces the control plane's machines"
	case change.forDriver:
	case field != "":
		change.replace(field)
	case object.IsCRD() && storageVersion(old.Object) != storageVersion(object.Object):
		change.irreversible = "storing " + object.Name + " in another version cannot be undone in full: objects are converted, and lose what only one version has"
	}
	if change.Note == "" && ignored != nil {
		change.Note = "not carried out for what the template ignores: " + strings.Join(ignored, ", ")
	}
	return change
}

// splitIgnored returns the changed fields that the agent will set, and the labels of the others.
func (p placedObject) splitIgnored(fields []v1.FieldChange) (enforced []v1.FieldChange, ignored []string) {
	if p.Ignore == nil {
		return fields, nil
	}
	for _, field := range fields {
		if revision.Ignores(p.Object, field.Path) {
			ignored = append(ignored, field.Label)
		} else {
			enforced = append(enforced, field)
		}
	}
	return enforced, ignored
}

// replace turns an update into the replacement that a field forces, and says what that costs.
func (c *objectDiff) replace(field string) {
	c.Action, c.Destructive, c.Note = v1.ActionReplace, true, field+" cannot be updated"
	switch {
	case c.IsStatefulSet():
		c.Note += "; " + statefulSetReplacement(c.Fields)
	case c.Is("batch", "Job"):
		c.Note += ", so it runs again"
	case revision.HoldsData(c.ObjectChange.ObjectID, nil):
		c.Note += ", and what it holds is lost"
		c.irreversible = "replacing a " + c.Kind + " cannot be undone: what it holds is lost"
	}
}

// statefulSetReplacement says what becomes of the pods and claims, which the agent orphans for the new StatefulSet to adopt.
func statefulSetReplacement(changed []v1.FieldChange) string {
	if statefulSetRestarts(changed) {
		return "its pods restart, and its existing claims stay as they are"
	}
	return "its pods keep running, and its existing claims stay as they are"
}

func statefulSetRestarts(changed []v1.FieldChange) bool {
	return slices.ContainsFunc(changed, func(f v1.FieldChange) bool {
		newClaim := path.Dir(f.Path) == "/spec/volumeClaimTemplates" || tree.WithinPattern(f.Path, "/spec/volumeClaimTemplates/*/metadata/name")
		return newClaim ||
			slices.ContainsFunc(
				[]string{"/spec/selector", "/spec/serviceName", "/spec/template"},
				func(outer string) bool { return tree.Within(f.Path, outer) },
			)
	})
}

func storageVersion(crd v1.Object) string {
	return gjson.GetBytes(crd.JSON, "spec.versions.#(storage==true).name").Str
}
