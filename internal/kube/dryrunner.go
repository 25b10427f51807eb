package kube

import (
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

// DryRunner tries takeovers and refused applies without writing. It caches the schemas that it reads,
// which are large and go stale, so use a new one for each pass. It is safe for concurrent use.
type DryRunner struct {
	client  *Client
	mutex   sync.Mutex
	schemas map[schema.GroupVersion]managedfields.TypeConverter
}

// NewDryRunner sends no request.
func NewDryRunner(c *Client) *DryRunner {
	return &DryRunner{client: c, schemas: map[schema.GroupVersion]managedfields.TypeConverter{}}
}

func (r *DryRunner) schema(version schema.GroupVersion) (managedfields.TypeConverter, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.schemas[version] != nil {
		return r.schemas[version], nil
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
	if err != nil {
		return nil, err
	}
	r.schemas[version] = types
	return types, nil
}

// merged returns the result of a forced server-side apply, which it works out locally.
func merged(types managedfields.TypeConverter, desired, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	version := fieldpath.APIVersion(live.GetAPIVersion())
	owners := fieldpath.ManagedFields{}
	for i, entry := range live.GetManagedFields() {
		name := strconv.Itoa(i)
		if isOurs(entry) {
			name = Manager
		}
		owners[name] = fieldpath.NewVersionedSet(fieldsOf(entry), version, entry.Operation == metav1.ManagedFieldsOperationApply)
	}
	current, err := types.ObjectToTyped(&unstructured.Unstructured{Object: comparableContent(live)}, typed.AllowDuplicates)
	if err != nil {
		return nil, SchemaError{err}
	}
	wanted, err := types.ObjectToTyped(desired)
	if err != nil {
		return nil, SchemaError{err}
	}
	updater := (&merge.UpdaterBuilder{Converter: oneVersion{}, ReturnInputOnNoop: true}).BuildUpdater()
	result, _, err := updater.Apply(current, wanted, version, owners, Manager, true)
	if err != nil {
		return nil, SchemaError{err}
	}
	content, _ := result.AsValue().Unstructured().(map[string]any)
	return &unstructured.Unstructured{Object: content}, nil
}

// SchemaError means that an object does not fit the schema that the cluster has for its kind. It may quote the object.
type SchemaError struct{ error }

// oneVersion converts nothing: all owners are read at the version of the object.
type oneVersion struct{}

func (oneVersion) Convert(object *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return object, nil
}

func (oneVersion) IsMissingVersionError(error) bool { return false }
