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

// memory is what spares an object's next reconcile from writing. Only that object's worker uses it, and losing it costs writes that change nothing.
type memory struct {
	uid types.UID
	// version is the object's after the last write to it.
	version string
	// applied sums up, for each object that it has applied, what was wanted and what came of it; status does so for its status.
	applied map[key]string
	status  string
	said    []remark
	// refs are an XR's references to its resources, as they were last seen.
	refs []any
	// sawSecrets tells that what it applies may hold a secret, which the API server's refusal would quote.
	sawSecrets bool
	writes     *rate.Limiter
}

// fetch returns nil if an object is gone, or if the cache has not seen the last write to it: that will wake it again.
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
	if order, _ := resourceversion.CompareResourceVersion(o.GetResourceVersion(), m.version); order < 0 {
		return nil, nil, nil
	}
	return o, m, nil
}

// again has an object reconciled after some time, or by the queue's backoff if it has failed. A conflict is no failure.
func again(after time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: soon}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

func nameOf(o *object) string { return strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/") }

func annotate(o *object, name, value string) { control.Put(o, value, "metadata", "annotations", name) }

// edit changes the object that is being reconciled, in place, unless someone else has since or there is nothing to change.
func (p *platform) edit(ctx context.Context, o *object, m *memory, change func(*object)) error {
	before := o.DeepCopy()
	if change(o); reflect.DeepEqual(before.Object, o.Object) {
		return nil
	}
	if err := p.client.Patch(ctx, o, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		o.Object = before.Object
		return err
	}
	m.version = o.GetResourceVersion()
	return nil
}

func (p *platform) release(ctx context.Context, o *object, m *memory) error {
	return client.IgnoreNotFound(p.edit(ctx, o, m, func(next *object) { controllerutil.RemoveFinalizer(next, finalizer) }))
}

// target is an object as it should be, and as it is, which may be nil.
type target struct{ desired, live *object }

// apply writes unless the live object is as the same write last left it.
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
	if err := control.Apply(ctx, p.client, applied); apierrors.IsConflict(err) {
		return false, err
	} else if err != nil {
		return false, errors.New(kube.Explain(content, m.sawSecrets, err))
	}
	m.applied[k] = sum(applied)
	return true, nil
}

func (p *platform) delete(ctx context.Context, o *object) error {
	if o.GetDeletionTimestamp() != nil {
		return nil
	}
	err := p.client.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s %s: %w", o.GetKind(), nameOf(o), err)
	}
	return nil
}
