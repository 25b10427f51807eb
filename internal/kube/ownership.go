package kube

import (
	"context"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Ownership changes which field managers own the fields of a live object. Its methods change no value,
// return the updated object, and fail with a conflict if the object has changed since it was read.
type Ownership struct {
	client *Client
	target Target
}

// Ownership returns the editor of an object's managedFields.
func (c *Client) Ownership(t Target) Ownership { return Ownership{client: c, target: t} }

// TakeFromInstallers makes Slipway the owner of what the object's installers have set. changes says whether the next
// apply changes the object. If not, a Deployment keeps their annotations, since losing them would be a new generation.
func (o Ownership) TakeFromInstallers(
	ctx context.Context, live *unstructured.Unstructured, changes bool,
) (*unstructured.Unstructured, error) {
	preserved := preservedFields()
	if !changes && o.target.GroupResource() == (schema.GroupResource{Group: "apps", Resource: "deployments"}) {
		preserved.Insert(fieldpath.MakePathOrDie("metadata", "annotations"))
	}
	return o.set(ctx, live, ownersAfterTakeover(live, preserved))
}

// RemoveCoOwners makes Slipway the only owner of the fields that it has applied, so that each is really removed
// when a release drops it. The installers are left owning nothing. It writes only if it must.
func (o Ownership) RemoveCoOwners(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	entries := live.GetManagedFields()
	at := slices.IndexFunc(entries, isOurs)
	if at < 0 {
		return live, nil
	}
	ours := fieldsOf(entries[at])
	remaining := []metav1.ManagedFieldsEntry{}
	for _, entry := range entries {
		fields := fieldsOf(entry)
		switch {
		case isInstaller(entry) || entry.Manager == "before-first-apply":
		case isOurs(entry) || fields.Intersection(ours).Empty():
			remaining = append(remaining, entry)
		case !fields.Difference(ours).Empty():
			remaining = append(remaining, withFields(entry, fields.Difference(ours)))
		}
	}
	if reflect.DeepEqual(remaining, entries) {
		return live, nil
	}
	return o.set(ctx, live, remaining)
}

// TakeFields makes Slipway the only owner of some fields. Its next apply then
// removes them, in the same write that sets the fields which they exclude.
func (o Ownership) TakeFields(
	ctx context.Context, live *unstructured.Unstructured, fields []fieldpath.Path,
) (*unstructured.Unstructured, error) {
	taken := fieldpath.NewSet(fields...)
	ours := taken
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range live.GetManagedFields() {
		if isOurs(entry) {
			ours = ours.Union(fieldsOf(entry))
			continue
		}
		rest := fieldsOf(entry).RecursiveDifference(taken)
		if !rest.Empty() {
			entries = append(entries, withFields(entry, rest))
		}
	}
	return o.set(ctx, live, append(entries, ourEntry(live, ours)))
}

func (o Ownership) set(
	ctx context.Context, live *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry,
) (*unstructured.Unstructured, error) {
	metadata := map[string]any{"resourceVersion": live.GetResourceVersion(), "managedFields": entries}
	return o.client.mergePatch(ctx, o.target, map[string]any{"metadata": metadata})
}

// preservedFields returns the fields that a takeover never removes, even if only an installer has set them.
// Without replicas a workload falls to one pod, and without a label of its pods they all restart.
func preservedFields() *fieldpath.Set {
	return fieldpath.NewSet(
		fieldpath.MakePathOrDie("status"),
		fieldpath.MakePathOrDie("metadata", "finalizers"),
		fieldpath.MakePathOrDie("metadata", "ownerReferences"),
		fieldpath.MakePathOrDie("spec", "replicas"),
		fieldpath.MakePathOrDie("spec", "template", "metadata"),
	)
}

// ownersAfterTakeover returns an object's owners with Slipway in the place of its installers. The next apply then
// removes their markers, and what they set and the release does not, as an upgrade by one of them would.
func ownersAfterTakeover(live *unstructured.Unstructured, preserved *fieldpath.Set) (entries []metav1.ManagedFieldsEntry) {
	ours := fieldpath.NewSet()
	for _, m := range markersOf(live) {
		ours.Insert(fieldpath.MakePathOrDie("metadata", m.section, m.key))
	}
	for _, entry := range live.GetManagedFields() {
		if isOurs(entry) || isInstaller(entry) {
			ours = ours.Union(fieldsOf(entry))
		} else {
			entries = append(entries, entry)
		}
	}
	return append(entries, ourEntry(live, ours.RecursiveDifference(preserved)))
}
