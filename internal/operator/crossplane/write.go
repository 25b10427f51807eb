package crossplane

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/operator/control"
)

// memory lets an object's next reconcile skip writes. Only that object's worker uses it, and losing it costs only
// writes that change nothing.
type memory struct {
	uid types.UID
	// version is the object's resourceVersion after the last write to it.
	version string
	// applied holds, for each applied object, a digest of the desired and the resulting state. status does the same for
	// the status.
	applied    map[key]string
	status     string
	lastEvents []event
	// refs are an XR's references to its resources, as they were last seen.
	refs []any
	// sawSecrets is true if what it applies may hold a secret, which the API server's errors would quote.
	sawSecrets bool
	// writes slows down a reconcile whose writes something keeps undoing.
	writes *rate.Limiter
}

// fetch returns an object from the cache, with its memory. It returns nil if the object is gone, or if the cache has
// not seen the last write to it yet: that write will enqueue it again.
func (p *platform) fetch(ctx context.Context, kind schema.GroupVersionKind, k key) (*object, *memory, error) {
	o, err := control.Get(ctx, p.own, kind, k.Namespace, k.Name)
	if o == nil {
		p.memories.Delete(k)
		return nil, nil, err
	}
	kept, _ := p.memories.Load(k)
	m, _ := kept.(*memory)
	if m == nil || m.uid != o.GetUID() {
		const burst = 20
		m = &memory{uid: o.GetUID(), applied: map[key]string{}, writes: rate.NewLimiter(1, burst)}
		p.memories.Store(k, m)
	}
	order, _ := resourceversion.CompareResourceVersion(o.GetResourceVersion(), m.version)
	if order < 0 {
		return nil, nil, nil
	}
	return o, m, nil
}

// requeue requeues an object after a delay, or with the queue's backoff after an error. A conflict does not count as an
// error.
func requeue(after time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: shortDelay}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

func nameOf(o *object) string { return strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/") }

func annotate(o *object, name, value string) {
	control.SetField(o, value, "metadata", "annotations", name)
}

// edit patches the reconciled object with an optimistic lock, and updates it in place. It writes nothing if change has
// no effect.
func (p *platform) edit(ctx context.Context, o *object, m *memory, change func(*object)) error {
	before := o.DeepCopy()
	change(o)
	if reflect.DeepEqual(before.Object, o.Object) {
		return nil
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	if err := p.client.Patch(ctx, o, patch); err != nil {
		o.Object = before.Object
		return err
	}
	m.version = o.GetResourceVersion()
	return nil
}

func (p *platform) removeFinalizer(ctx context.Context, o *object, m *memory) error {
	err := p.edit(ctx, o, m, func(next *object) { controllerutil.RemoveFinalizer(next, finalizer) })
	return client.IgnoreNotFound(err)
}

// target is an object's desired state, and its live state, which may be nil.
type target struct{ desired, live *object }

// apply applies a target, unless the live object is still as the same write left it.
func (p *platform) apply(ctx context.Context, m *memory, t target) (wrote bool, err error) {
	k := control.KeyOf(t.desired)
	content := v1.Object{ObjectID: v1.ObjectID{APIGroup: k.Group, Kind: k.Kind}}
	if content.JSON, err = t.desired.MarshalJSON(); err != nil {
		return false, err
	}
	desired, err := kube.Decode(content, kube.Target{Namespace: k.Namespace})
	if err != nil {
		return false, err
	}
	sum := func(live *object) string {
		return control.Digest(content.JSON, live.GetUID(), kube.Fingerprint(control.FieldManager, desired, live))
	}
	applied := desired.DeepCopy()
	switch { // Either way, it is not applied to another object that has just taken its name.
	case t.live == nil:
		applied.SetResourceVersion("1") // No object has that, and a creation ignores it.
	case m.applied[k] == sum(t.live):
		return false, nil
	default:
		applied.SetUID(t.live.GetUID())
	}
	err = control.Apply(ctx, p.client, applied)
	if apierrors.IsConflict(err) {
		return false, err
	}
	if err != nil {
		return false, errors.New(kube.Explain(content, m.sawSecrets, err))
	}
	m.applied[k] = sum(applied)
	return true, nil
}

func (p *platform) delete(ctx context.Context, o *object) error {
	if o.GetDeletionTimestamp() != nil {
		return nil
	}
	err := p.client.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())},
		client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s %s: %w", o.GetKind(), nameOf(o), err)
	}
	return nil
}
