// Package control is what the operator's controllers share: objects of any
// kind, caches whose kinds come and go, queues and conditions.
package control

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// FieldManager is the operator's name on what it writes.
const FieldManager = "slipway-operator"

// Object is one of any kind.
type Object = unstructured.Unstructured

// Key names an object in a queue.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

func (k Key) String() string { return k.Kind + " " + path.Join(k.Namespace, k.Name) }

// KeyOf returns an object's.
func KeyOf(o *Object) Key {
	return Key{o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName()}
}

// Blank returns an object that has nothing but a kind.
func Blank(kind schema.GroupVersionKind) *Object {
	o := &Object{}
	o.SetGroupVersionKind(kind)
	return o
}

// CRDKind is that of CustomResourceDefinitions.
func CRDKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
}

// Text returns a field, or "".
func Text(o *Object, keys ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, keys...)
	return value
}

// Put sets a field.
func Put(o *Object, value any, keys ...string) {
	_ = unstructured.SetNestedField(o.Object, value, keys...) // The schema has maps all the way.
}

// Get returns nil for an object that does not exist.
func Get(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, namespace, name string) (*Object, error) {
	o := Blank(kind)
	if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, o); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return o, nil
}

// List returns objects that must not be changed, since they may be a cache's own.
func List(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]Object, error) {
	all := &unstructured.UnstructuredList{}
	all.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := from.List(ctx, all, append(options, client.UnsafeDisableDeepCopy)...)
	return all.Items, err
}

// Apply is a server-side apply. It leaves the result in the object.
func Apply(ctx context.Context, to client.Writer, o *Object) error {
	return to.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.ForceOwnership, client.FieldOwner(FieldManager))
}

// Queue holds the keys that wait for a controller.
type Queue[K comparable] = workqueue.TypedRateLimitingInterface[K]

// AddController returns its queue, which watches of any kind can add to. It runs only on the leader.
func AddController[K comparable](m manager.Manager, name string, workers int, run reconcile.TypedFunc[K]) (Queue[K], error) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](100*time.Millisecond, 30*time.Second))
	_, err := controller.NewTyped(name, m, controller.TypedOptions[K]{
		Reconciler: run, MaxConcurrentReconciles: workers, ReconciliationTimeout: 10 * time.Minute, SkipNameValidation: new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[K]) Queue[K] { return queue },
		LogConstructor: func(k *K) logr.Logger {
			if k == nil {
				return m.GetLogger().WithValues("controller", name)
			}
			return m.GetLogger().WithValues(name, fmt.Sprint(*k))
		},
	})
	return queue, err
}

// Brief makes a message fit for a condition or an event.
func Brief(message string) string {
	const longest = 1000
	if message = strings.ReplaceAll(message, "\n", "; "); len(message) > longest {
		return strings.ToValidUTF8(message[:longest], "") + "…"
	}
	return message
}

// Shown returns a condition as an object's status is to have it, with the time since which it has held.
func Shown(o *Object, c compose.Condition) compose.Object {
	old := compose.FindCondition(o.Object, c.Type)
	since, _ := old["lastTransitionTime"].(string)
	if old["status"] != c.Status {
		since = time.Now().UTC().Format(time.RFC3339)
	}
	c.Message = Brief(c.Message)
	condition := c.Since(since)
	condition["observedGeneration"] = o.GetGeneration()
	return condition
}

// Digest returns the raw SHA-256 of values that were read from JSON.
func Digest(values ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(values) // What came from JSON goes back to it.
	return string(sum.Sum(nil))
}
