package kube

import (
	"bytes"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// fieldsOf returns an entry's fields. Like the API server, it treats a set that cannot be read as empty.
func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil || fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return fieldpath.NewSet()
	}
	return fields
}

func withFields(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) metav1.ManagedFieldsEntry {
	text, _ := fields.ToJSON() // Its paths were read from JSON.
	entry.FieldsType = "FieldsV1"
	entry.FieldsV1 = metav1.NewFieldsV1(string(text))
	return entry
}

// ourEntry returns the entry that says that Slipway has applied some fields of an object.
func ourEntry(live *unstructured.Unstructured, fields *fieldpath.Set) metav1.ManagedFieldsEntry {
	entry := metav1.ManagedFieldsEntry{Manager: Manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion()}
	return withFields(entry, fields)
}

// isApplyOf reports whether an entry records a manager's server-side apply of the object itself.
func isApplyOf(manager string, entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func isOurs(entry metav1.ManagedFieldsEntry) bool { return isApplyOf(Manager, entry) }

// IsForeign reports whether a live object holds something, and Slipway has never
// written to it. One that holds nothing has no field manager to say who made it.
func IsForeign(live *unstructured.Unstructured) bool {
	if live == nil {
		return false
	}
	managers := live.GetManagedFields()
	empty := len(managers) == 0 && len(live.Object) <= len([]string{"apiVersion", "kind", "metadata"})
	return !empty && !slices.ContainsFunc(managers, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == Manager
	})
}

// AppliedSince reports whether Slipway has applied a live object, which may be nil. One that
// holds nothing has no field manager, and counts if it was created at the given time or later.
func AppliedSince(live *unstructured.Unstructured, since time.Time) bool {
	if live == nil || IsForeign(live) {
		return false
	}
	return len(live.GetManagedFields()) > 0 || !live.GetCreationTimestamp().Time.Before(since)
}

func fieldSet(object *typed.TypedValue) *fieldpath.Set {
	set, err := object.ToFieldSet()
	if err != nil { // The object has passed its schema already.
		return fieldpath.NewSet()
	}
	return set
}

// childNames returns the keys of the map at a path.
func childNames(set *fieldpath.Set, path fieldpath.Path) (names []string) {
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	for _, element := range slices.AppendSeq(slices.Collect(set.Members.All()), set.Children.All()) {
		if element.FieldName != nil {
			names = append(names, *element.FieldName)
		}
	}
	return names
}

func paths(set *fieldpath.Set) (all []fieldpath.Path) {
	for path := range set.All() {
		all = append(all, path.Copy()) // The iterator reuses its slice.
	}
	return all
}

func without(object *typed.TypedValue, fields []fieldpath.Path) *unstructured.Unstructured {
	content, _ := object.RemoveItems(fieldpath.NewSet(fields...)).AsValue().Unstructured().(map[string]any)
	return (&unstructured.Unstructured{Object: content}).DeepCopy()
}
