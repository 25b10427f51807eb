package kube

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// OmitUnmanagedFields changes desired so that applying it leaves alone the fields that controllers fill, and
// those that a template ignores. An ignored field is set only with the object or list item that holds it.
//
// It reports whether the outcome depends on live, which may be nil. If so, it is right only while live stays as it is.
func OmitUnmanagedFields(desired, live *unstructured.Unstructured, ignore []string) (dependsOnLive bool) {
	for _, filled := range filledFields(desired) {
		for _, f := range fieldsAt(desired, live, filled.pointer) {
			if filled.isPlaceholder(f) {
				delete(f.parent, f.key)
			} else {
				dependsOnLive = true
			}
		}
	}
	for _, pointer := range ignore {
		for _, f := range fieldsAt(desired, live, pointer) {
			dependsOnLive = true
			switch {
			case f.isNew:
			case f.live() == nil || len(f.managers()) > 0:
				delete(f.parent, f.key)
			default: // Leaving it out would remove it: nobody else owns it, or it lies in a list that is owned as a whole.
				f.parent[f.key] = runtime.DeepCopyJSONValue(f.live())
			}
		}
	}
	return dependsOnLive && live != nil
}

// objectField is one field of a desired object, with its counterpart in the live one.
type objectField struct {
	parent, liveParent map[string]any
	key                string
	// isNew means that the live object is missing, or its counterpart of a list item on the way.
	isNew bool
	// route leads to the field in liveObject: a key for each map, and the item itself for each list.
	route      []any
	liveObject *unstructured.Unstructured
}

func (f objectField) desired() any { return f.parent[f.key] }

func (f objectField) live() any { return f.liveParent[f.key] }

// fieldsAt returns the fields that desired has at a JSON pointer, in which a step of * stands for any.
func fieldsAt(desired, live *unstructured.Unstructured, pointer string) []objectField {
	root := objectField{parent: desired.Object, isNew: live == nil, liveObject: live}
	if live != nil {
		root.liveParent = live.Object
	}
	return root.descend(strings.Split(pointer, "/")[1:])
}

// descend follows steps from the maps that f has as its parents.
func (f objectField) descend(steps []string) (found []objectField) {
	keys := []string{tree.Unescape(steps[0])}
	if steps[0] == "*" {
		keys = slices.Sorted(maps.Keys(f.parent))
	}
	for _, key := range keys {
		if _, set := f.parent[key]; !set {
			continue
		}
		child := f
		child.key = key
		child.route = append(slices.Clip(f.route), key)
		found = append(found, child.follow(steps[1:])...)
	}
	return found
}

// follow returns the fields that further steps lead to from f. Steps that end at a list's items stand for the whole list.
func (f objectField) follow(steps []string) (found []objectField) {
	list, isList := f.desired().([]any)
	if len(steps) == 0 || isList && len(steps) == 1 {
		return []objectField{f}
	}
	if !isList {
		inner := f
		inner.parent, _ = f.desired().(map[string]any)
		inner.liveParent, _ = f.live().(map[string]any)
		return inner.descend(steps)
	}
	liveList, _ := f.live().([]any)
	for i, item := range list {
		if steps[0] != "*" && steps[0] != strconv.Itoa(i) {
			continue
		}
		inner := f
		inner.parent, _ = item.(map[string]any)
		inner.liveParent = counterpart(inner.parent, i, liveList)
		inner.isNew = f.isNew || inner.liveParent == nil
		inner.route = append(slices.Clip(f.route), inner.liveParent)
		found = append(found, inner.descend(steps[1:])...)
	}
	return found
}

// counterpart finds an item in the live list: by its name if it has one, and otherwise by its place.
func counterpart(item map[string]any, index int, live []any) map[string]any {
	name, named := item["name"].(string)
	for i, other := range live {
		other, _ := other.(map[string]any)
		if named && other["name"] == name || !named && i == index {
			return other
		}
	}
	return nil
}

// managers returns the field managers that own the live field itself, other than Slipway and the installers that it takes over from.
func (f objectField) managers() (names []string) {
	if f.isNew {
		return nil
	}
	for _, entry := range f.liveObject.GetManagedFields() {
		if entry.Manager != Manager && !isInstaller(entry) && contains(fieldsOf(entry), f.route) {
			names = append(names, entry.Manager)
		}
	}
	return names
}

// contains reports whether a set has the field at the end of a route.
func contains(set *fieldpath.Set, route []any) bool {
	if len(route) == 1 {
		return slices.ContainsFunc(slices.Collect(set.Members.All()), func(element fieldpath.PathElement) bool {
			return leadsTo(element, route[0])
		})
	}
	for _, element := range slices.Collect(set.Children.All()) { // The library's iterator cannot be left early.
		if leadsTo(element, route[0]) {
			return contains(set.WithPrefix(element), route[1:])
		}
	}
	return false
}

func leadsTo(element fieldpath.PathElement, step any) bool {
	item, isItem := step.(map[string]any)
	switch {
	case element.FieldName != nil:
		return !isItem && step == *element.FieldName
	case element.Key != nil && isItem:
		return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
			return !value.Equals(key.Value, value.NewValueInterface(item[key.Name]))
		})
	}
	return false
}
