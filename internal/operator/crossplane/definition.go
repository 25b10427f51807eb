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

// definedBy is the annotation that names the XRD of a CRD.
const definedBy = "slipway.dev/xrd"

func kindsOf(d *compose.Definition) []schema.GroupVersionKind {
	if d.OffersClaim() {
		return []schema.GroupVersionKind{d.GetCompositeGroupVersionKind(), d.GetClaimGroupVersionKind()}
	}
	return []schema.GroupVersionKind{d.GetCompositeGroupVersionKind()}
}

func (p *platform) reconcileDefinition(ctx context.Context, k key) (reconcile.Result, error) {
	xrd, m, err := p.fetch(ctx, crossplaneKind(definitionKind), k)
	if xrd == nil {
		return reconcile.Result{}, err
	}
	leaving := xrd.GetDeletionTimestamp() != nil
	if leaving {
		if retired, err := p.retire(ctx, xrd, m); retired || err != nil {
			return again(0, err)
		}
	} else if err := p.edit(ctx, xrd, m, func(next *object) { controllerutil.AddFinalizer(next, finalizer) }); err != nil {
		return again(0, err)
	}
	d, err := compose.ReadDefinition(xrd.Object)
	if err == nil {
		err = p.establish(ctx, d, m)
	}
	if err != nil {
		return again(0, cmp.Or(p.judge(ctx, xrd, m, nil, verdict{reason: "NotEstablished", message: err.Error(), stalled: true}), err))
	}
	inUse := false
	for _, kind := range kindsOf(d) {
		some, err := control.List(ctx, p.own, kind, client.Limit(1))
		if inUse = inUse || len(some) > 0; err != nil {
			return again(0, err)
		}
	}
	v := verdict{ready: true, reason: "Established", more: []compose.Condition{{Type: "Established", Status: "True", Reason: "WatchingCompositeResource"}}}
	if d.OffersClaim() {
		v.more = append(v.more, compose.Condition{Type: "Offered", Status: "True", Reason: "WatchingCompositeResourceClaim"})
	}
	if leaving {
		v.ready, v.reason, v.message = false, "InUse", "it is deleted once it has no XRs or claims"
	}
	return again(poll, p.judge(ctx, xrd, m, compose.Object{"inUse": inUse}, v))
}

// establish makes the CRDs of an XRD, and has their objects reconciled. Where a CRD cannot be updated, those go on under the one that there is.
func (p *platform) establish(ctx context.Context, d *compose.Definition, m *memory) error {
	crds, refused := d.CRDs()
	for _, crd := range crds {
		served, err := p.define(ctx, d, &object{Object: crd}, m)
		if refused = cmp.Or(refused, err); !served {
			return refused
		}
	}
	if crds == nil {
		return refused
	}
	return cmp.Or(refused, p.serve(ctx, d))
}

func (p *platform) serve(ctx context.Context, d *compose.Definition) error {
	xrKind := d.GetCompositeGroupVersionKind().GroupKind()
	old, own := p.definition(xrKind), key{GroupKind: crossplaneKind(definitionKind).GroupKind(), Name: d.Name}
	if old != nil && old.UID == d.UID && old.Generation == d.Generation && p.own.Has(d.GetCompositeGroupVersionKind()) {
		return nil
	}
	for _, kind := range kindsOf(d) {
		err := p.own.Watch(ctx, kind, func(o *object, gone bool) {
			if p.xrQueue.Add(control.KeyOf(o)); gone {
				p.definitionQueue.Add(own)
				p.wakeClaim(o)
			} else {
				p.noteUse(ctx, own)
			}
		})
		if err := cmp.Or(err, p.own.Forget(ctx, kind.GroupKind(), kind.Version)); err != nil {
			return err
		}
	}
	for _, kind := range kindsOf(d) {
		p.definitions.Store(kind.GroupKind(), d)
		instances, err := control.List(ctx, p.own, kind)
		for i := range instances {
			p.xrQueue.Add(control.KeyOf(&instances[i]))
		}
		if err != nil {
			p.definitions.Delete(xrKind) // So that the next attempt gets here again.
			return err
		}
	}
	compositions, err := control.List(ctx, p.own, crossplaneKind(compositionKind))
	for i := range compositions {
		p.compositionQueue.Add(control.KeyOf(&compositions[i]))
	}
	return err
}

// noteUse wakes an XRD that does not say yet that it is in use.
func (p *platform) noteUse(ctx context.Context, k key) {
	xrd := control.Blank(crossplaneKind(definitionKind))
	err := p.own.Get(ctx, client.ObjectKey{Name: k.Name}, xrd, client.UnsafeDisableDeepCopy)
	if status, _ := xrd.Object["status"].(compose.Object); err == nil && status["inUse"] != true {
		p.definitionQueue.Add(k)
	}
}

// define also reports whether the CRD is the XRD's and has its referenceable version, even if it cannot be updated.
func (p *platform) define(ctx context.Context, d *compose.Definition, crd *object, m *memory) (served bool, err error) {
	live, err := control.Get(ctx, p.live, control.CRDKind(), "", crd.GetName())
	if err != nil {
		return false, err
	}
	annotate(crd, definedBy, d.Name)
	if live != nil {
		if live.GetAnnotations()[definedBy] != d.Name {
			return false, fmt.Errorf("the CRD %s exists, and is not this XRD's", crd.GetName())
		}
		served = kube.Serves(live, d.GetCompositeGroupVersionKind().Version)
		if err := p.cluster.MigrateCRD(ctx, crd, live); err != nil {
			return served, fmt.Errorf("CRD %s: %w", crd.GetName(), err)
		}
	}
	wrote, err := p.apply(ctx, m, target{desired: crd, live: live})
	if wrote && err == nil {
		if err = p.cluster.AwaitServed(ctx, crd); err != nil {
			clear(m.applied) // So that the next attempt waits again.
		}
	}
	return served || err == nil, err
}

// retire deletes the CRDs of an XRD that is being deleted, and lets it go, unless they have objects.
func (p *platform) retire(ctx context.Context, xrd *object, m *memory) (retired bool, err error) {
	var crds []*object
	for _, names := range []string{"names", "claimNames"} {
		crd, err := control.Get(ctx, p.live, control.CRDKind(), "", control.Text(xrd, "spec", names, "plural")+"."+control.Text(xrd, "spec", "group"))
		if err != nil {
			return false, err
		}
		if crd == nil || crd.GetAnnotations()[definedBy] != xrd.GetName() {
			continue
		}
		if found, err := p.cluster.FindOfKind(ctx, crd, func(*object) bool { return true }); found != "" || err != nil {
			return false, err
		}
		crds = append(crds, crd)
	}
	for _, crd := range crds {
		var kind schema.GroupKind
		kind.Group, kind.Kind = kube.Defines(crd)
		p.definitions.Delete(kind)
		if err := cmp.Or(p.own.Forget(ctx, kind, ""), p.composed.Forget(ctx, kind, ""), p.delete(ctx, crd)); err != nil {
			return false, err
		}
	}
	return true, p.release(ctx, xrd, m)
}
