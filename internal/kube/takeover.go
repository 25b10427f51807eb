package kube

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/openapi3"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// spared returns the fields that a takeover never removes, even if only an installer has set them.
// Without replicas a workload falls to one pod, and without a label of its pods they all restart.
func spared() *fieldpath.Set {
	return fieldpath.NewSet(
		fieldpath.MakePathOrDie("status"),
		fieldpath.MakePathOrDie("metadata", "finalizers"),
		fieldpath.MakePathOrDie("metadata", "ownerReferences"),
		fieldpath.MakePathOrDie("spec", "replicas"),
		fieldpath.MakePathOrDie("spec", "template", "metadata"),
	)
}

// inherited returns an object's owners with Slipway in the place of its installers. The next apply then
// removes their marks, and what they set and the release does not, as an upgrade by one of them would.
func inherited(live *unstructured.Unstructured, spared *fieldpath.Set) (entries []metav1.ManagedFieldsEntry) {
	ours := fieldpath.NewSet()
	for _, m := range marks(live) {
		ours.Insert(fieldpath.MakePathOrDie("metadata", m.in, m.key))
	}
	for _, entry := range live.GetManagedFields() {
		if isOurs(entry) || installed(entry) {
			ours = ours.Union(fieldsOf(entry))
		} else {
			entries = append(entries, entry)
		}
	}
	return append(entries, ourEntry(live, ours.RecursiveDifference(spared)))
}

// Inherit makes Slipway the owner of what an object's installers have set. It changes no value.
// A Deployment that is to stay as it is keeps their annotations, since it would count losing them as a new generation.
func (c *Client) Inherit(ctx context.Context, t Target, live *unstructured.Unstructured, changes bool) (*unstructured.Unstructured, error) {
	staying := spared()
	if !changes && t.GroupResource() == (schema.GroupResource{Group: "apps", Resource: "deployments"}) {
		staying.Insert(fieldpath.MakePathOrDie("metadata", "annotations"))
	}
	return c.setOwners(ctx, t, live, inherited(live, staying))
}

// Rehearsal tries takeovers and refused applies without writing. It keeps the schemas that it reads,
// which are large and go stale, so it is for one round of work. It is safe for concurrent use.
type Rehearsal struct {
	client  *Client
	mutex   sync.Mutex
	schemas map[schema.GroupVersion]managedfields.TypeConverter
}

// NewRehearsal makes no call.
func (c *Client) NewRehearsal() *Rehearsal {
	return &Rehearsal{client: c, schemas: map[schema.GroupVersion]managedfields.TypeConverter{}}
}

// TakeOver returns an object as it is, and as Inherit and Apply would leave it, both without the
// installers' marks. If the API server refuses the result, that comes with the error, but lacks its defaults.
//
// No one request can try both steps. So they are merged here, by the API server's
// own library and schema, and a dry run of the outcome adds defaults and admission.
func (r *Rehearsal) TakeOver(ctx context.Context, t Target, desired, live *unstructured.Unstructured) (before, after map[string]any, err error) {
	taken := live.DeepCopy()
	taken.SetManagedFields(inherited(live, spared()))
	if desired, _, err = r.client.YieldReplicas(ctx, t, desired, taken); err != nil {
		return nil, nil, err
	}
	types, err := r.schema(t.GroupVersion())
	if err != nil {
		return nil, nil, fmt.Errorf("read the schema of %s: %w", t.GroupVersion(), err)
	}
	if taken, err = merged(types, desired, taken); err != nil {
		return nil, nil, err
	}
	taken.SetResourceVersion(live.GetResourceVersion())
	tried, err := r.client.at(t).Update(ctx, taken, metav1.UpdateOptions{
		FieldManager: Manager, DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict,
	})
	if err == nil {
		taken = tried
	}
	return unmarked(live), unmarked(taken), err
}

func (r *Rehearsal) schema(version schema.GroupVersion) (managedfields.TypeConverter, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if types := r.schemas[version]; types != nil {
		return types, nil
	}
	document, err := openapi3.NewRoot(r.client.discovery.OpenAPIV3()).GVSpec(version)
	if err != nil {
		return nil, err
	}
	if document.Components == nil {
		return managedfields.NewDeducedTypeConverter(), nil
	}
	const keepUnknown = true // It is for the dry run to refuse those.
	types, err := managedfields.NewTypeConverter(document.Components.Schemas, keepUnknown)
	if err == nil {
		r.schemas[version] = types
	}
	return types, err
}

// merged is a forced server-side apply.
func merged(types managedfields.TypeConverter, desired, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	version, owners := fieldpath.APIVersion(live.GetAPIVersion()), fieldpath.ManagedFields{}
	for i, entry := range live.GetManagedFields() {
		name := strconv.Itoa(i)
		if isOurs(entry) {
			name = Manager
		}
		owners[name] = fieldpath.NewVersionedSet(fieldsOf(entry), version, entry.Operation == metav1.ManagedFieldsOperationApply)
	}
	current, err := types.ObjectToTyped(&unstructured.Unstructured{Object: declared(live)}, typed.AllowDuplicates)
	if err != nil {
		return nil, UnfitError{err}
	}
	wanted, err := types.ObjectToTyped(desired)
	if err != nil {
		return nil, UnfitError{err}
	}
	updater := (&merge.UpdaterBuilder{Converter: oneVersion{}, ReturnInputOnNoop: true}).BuildUpdater()
	result, _, err := updater.Apply(current, wanted, version, owners, Manager, true)
	if err != nil {
		return nil, UnfitError{err}
	}
	content, _ := result.AsValue().Unstructured().(map[string]any)
	return &unstructured.Unstructured{Object: content}, nil
}

// UnfitError tells that an object does not fit the schema that the cluster has for its kind. It may quote the object.
type UnfitError struct{ error }

// oneVersion converts nothing: all owners are read at the version of the object.
type oneVersion struct{}

func (oneVersion) Convert(object *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return object, nil
}

func (oneVersion) IsMissingVersionError(error) bool { return false }

// unmarked keeps both maps, however empty, so that a difference in them goes by its key.
func unmarked(object *unstructured.Unstructured) map[string]any {
	content := declared(object)
	for _, m := range marks(object) {
		unstructured.RemoveNestedField(content, "metadata", m.in, m.key)
	}
	metadata, _ := content["metadata"].(map[string]any)
	for _, in := range []string{"labels", "annotations"} {
		if metadata[in] == nil {
			metadata[in] = map[string]any{}
		}
	}
	return content
}
