// Package control is what the operator's controllers share: objects of any
// kind, caches whose kinds come and go, queues and conditions.
package control

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldManager is the operator's name in managedFields and in events.
const FieldManager = "slipway-operator"

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// Key identifies an object in a queue. It has no version, so it stays valid when a kind's version changes.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// String returns "Kind namespace/name", or "Kind name" for a cluster-scoped object.
func (k Key) String() string { return k.Kind + " " + path.Join(k.Namespace, k.Name) }

// KeyOf returns an object's key.
func KeyOf(o *Object) Key {
	return Key{o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName()}
}

// NewObject returns an object that has only an apiVersion and a kind.
func NewObject(kind schema.GroupVersionKind) *Object {
	o := &Object{}
	o.SetGroupVersionKind(kind)
	return o
}

// CRDKind returns the kind of CustomResourceDefinitions.
func CRDKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
}

// StringField returns a string field, or "" if it is missing or has another type.
func StringField(o *Object, keys ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, keys...)
	return value
}

// SetField sets a field, and creates the maps that lead to it. The value must be of a type that JSON decodes to.
func SetField(o *Object, value any, keys ...string) {
	_ = unstructured.SetNestedField(o.Object, value, keys...) // The schema has maps all the way.
}

// Get returns an object, or nil and no error if it does not exist.
func Get(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, namespace, name string) (*Object, error) {
	o := NewObject(kind)
	if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, o); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return o, nil
}

// List returns the objects of a kind. The caller must not change them, since they may be a cache's own.
func List(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]Object, error) {
	all := &unstructured.UnstructuredList{}
	all.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := from.List(ctx, all, append(options, client.UnsafeDisableDeepCopy)...)
	return all.Items, err
}

// Apply does a forced server-side apply, and leaves the result in the object.
func Apply(ctx context.Context, to client.Writer, o *Object) error {
	return to.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.ForceOwnership, client.FieldOwner(FieldManager))
}

// Digest returns the raw SHA-256 of values that can be encoded as JSON.
func Digest(values ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(values) // Callers pass what was decoded from JSON.
	return string(sum.Sum(nil))
}
