package crossplane

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// definitionController reconciles XRDs: it applies their CRDs, and starts and stops the watches of their kinds.
type definitionController struct{ *platform }

// definedBy is the annotation that names the XRD of a CRD.
const definedBy = "slipway.dev/xrd"

func kindsOf(d *compose.Definition) []schema.GroupVersionKind {
	if d.OffersClaim() {
		return []schema.GroupVersionKind{d.GetCompositeGroupVersionKind(), d.GetClaimGroupVersionKind()}
	}
	return []schema.GroupVersionKind{d.GetCompositeGroupVersionKind()}
}

func (c definitionController) reconcile(ctx context.Context, k key) (reconcile.Result, error) {
	xrd, m, err := c.fetch(ctx, crossplaneKind(definitionKind), k)
	if xrd == nil {
		return reconcile.Result{}, err
	}
	deleting := xrd.GetDeletionTimestamp() != nil
	if deleting {
		retired, err := c.retire(ctx, xrd, m)
		if retired || err != nil {
			return requeue(0, err)
		}
	} else if err := c.edit(ctx, xrd, m, func(next *object) { controllerutil.AddFinalizer(next, finalizer) }); err != nil {
		return requeue(0, err)
	}
	d, err := compose.ReadDefinition(xrd.Object)
	if err == nil {
		err = c.establish(ctx, d, m)
	}
	if err != nil {
		failed := verdict{reason: "NotEstablished", message: err.Error(), stalled: true}
		if err := c.setVerdict(ctx, xrd, m, nil, failed); err != nil {
			return requeue(0, err)
		}
		return requeue(0, err)
	}
	inUse := false
	for _, kind := range kindsOf(d) {
		some, err := control.List(ctx, c.own, kind, client.Limit(1))
		if err != nil {
			return requeue(0, err)
		}
		inUse = inUse || len(some) > 0
	}
	v := verdict{
		ready:  true,
		reason: "Established",
		more:   []compose.Condition{{Type: "Established", Status: "True", Reason: "WatchingCompositeResource"}},
	}
	if d.OffersClaim() {
		v.more = append(v.more, compose.Condition{
			Type: "Offered", Status: "True", Reason: "WatchingCompositeResourceClaim",
		})
	}
	if deleting {
		v.ready = false
		v.reason = "InUse"
		v.message = "it is deleted once it has no XRs or claims"
	}
	return requeue(resyncInterval, c.setVerdict(ctx, xrd, m, compose.Object{"inUse": inUse}, v))
}

// establish applies the CRDs of an XRD, and starts to reconcile their objects. If a CRD cannot be updated, it returns
// that error, but the objects are still reconciled under the existing CRD.
func (c definitionController) establish(ctx context.Context, d *compose.Definition, m *memory) error {
	crds, err := d.CRDs()
	if err != nil {
		return err
	}
	var firstErr error
	for _, crd := range crds {
		served, err := c.define(ctx, d, &object{Object: crd}, m)
		firstErr = cmp.Or(firstErr, err)
		if !served {
			return firstErr
		}
	}
	err = c.serve(ctx, d)
	return cmp.Or(firstErr, err)
}

// serve watches the XRs and claims of an XRD, and enqueues them and all Compositions, unless that XRD is served
// already.
func (c definitionController) serve(ctx context.Context, d *compose.Definition) error {
	xrKind := d.GetCompositeGroupVersionKind().GroupKind()
	old := c.definition(xrKind)
	own := key{GroupKind: crossplaneKind(definitionKind).GroupKind(), Name: d.Name}
	if old != nil && old.UID == d.UID && old.Generation == d.Generation && c.own.Has(d.GetCompositeGroupVersionKind()) {
		return nil
	}
	for _, kind := range kindsOf(d) {
		err := c.own.Watch(ctx, kind, func(o *object, gone bool) {
			c.xrQueue.Add(control.KeyOf(o))
			if gone {
				c.definitionQueue.Add(own)
				c.enqueueClaim(o)
			} else {
				c.enqueueIfUnused(ctx, own)
			}
		})
		if err != nil {
			return err
		}
		if err := c.own.Forget(ctx, kind.GroupKind(), kind.Version); err != nil {
			return err
		}
	}
	for _, kind := range kindsOf(d) {
		c.definitions.Store(kind.GroupKind(), d)
		instances, err := control.List(ctx, c.own, kind)
		if err != nil {
			c.definitions.Delete(xrKind) // So that the next attempt gets here again.
			return err
		}
		for i := range instances {
			c.xrQueue.Add(control.KeyOf(&instances[i]))
		}
	}
	compositions, err := control.List(ctx, c.own, crossplaneKind(compositionKind))
	if err != nil {
		return err
	}
	for i := range compositions {
		c.compositionQueue.Add(control.KeyOf(&compositions[i]))
	}
	return nil
}

// enqueueIfUnused enqueues an XRD whose status does not say yet that it is in use.
func (c definitionController) enqueueIfUnused(ctx context.Context, k key) {
	xrd := control.NewObject(crossplaneKind(definitionKind))
	err := c.own.Get(ctx, client.ObjectKey{Name: k.Name}, xrd, client.UnsafeDisableDeepCopy)
	status, _ := xrd.Object["status"].(compose.Object)
	if err == nil && status["inUse"] != true {
		c.definitionQueue.Add(k)
	}
}

// define applies one CRD. served is true if the CRD is the XRD's and has its referenceable version, even with an error.
func (c definitionController) define(
	ctx context.Context, d *compose.Definition, crd *object, m *memory,
) (served bool, err error) {
	live, err := control.Get(ctx, c.live, control.CRDKind(), "", crd.GetName())
	if err != nil {
		return false, err
	}
	annotate(crd, definedBy, d.Name)
	if live != nil {
		if live.GetAnnotations()[definedBy] != d.Name {
			return false, fmt.Errorf("the CRD %s exists, and is not this XRD's", crd.GetName())
		}
		served = kube.Serves(live, d.GetCompositeGroupVersionKind().Version)
		if err := c.cluster.MigrateCRD(ctx, crd, live); err != nil {
			return served, fmt.Errorf("CRD %s: %w", crd.GetName(), err)
		}
	}
	wrote, err := c.apply(ctx, m, target{desired: crd, live: live})
	if err != nil {
		return served, err
	}
	if wrote {
		if err := c.cluster.AwaitServed(ctx, crd); err != nil {
			clear(m.applied) // So that the next attempt waits again.
			return served, err
		}
	}
	return true, nil
}

// retire deletes the CRDs of an XRD that is being deleted, and removes its finalizer. It does nothing while they have
// objects.
func (c definitionController) retire(ctx context.Context, xrd *object, m *memory) (retired bool, err error) {
	var crds []*object
	for _, names := range []string{"names", "claimNames"} {
		name := control.StringField(xrd, "spec", names, "plural") + "." + control.StringField(xrd, "spec", "group")
		crd, err := control.Get(ctx, c.live, control.CRDKind(), "", name)
		if err != nil {
			return false, err
		}
		if crd == nil || crd.GetAnnotations()[definedBy] != xrd.GetName() {
			continue
		}
		found, err := c.cluster.FindOfKind(ctx, crd, func(*object) bool { return true })
		if err != nil || found != "" {
			return false, err
		}
		crds = append(crds, crd)
	}
	for _, crd := range crds {
		var kind schema.GroupKind
		kind.Group, kind.Kind = kube.Defines(crd)
		c.definitions.Delete(kind)
		if err := c.own.Forget(ctx, kind, ""); err != nil {
			return false, err
		}
		if err := c.composed.Forget(ctx, kind, ""); err != nil {
			return false, err
		}
		if err := c.delete(ctx, crd); err != nil {
			return false, err
		}
	}
	if err := c.removeFinalizer(ctx, xrd, m); err != nil {
		return false, err
	}
	return true, nil
}
