package crossplane

import (
	"context"

	xpv1 "github.com/crossplane/crossplane/apis/v2/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-fleet/slipway/internal/operator/control"
)

func (p *platform) watchOwnKinds(ctx context.Context) error {
	onDefinition := func(o *object, _ bool) { p.definitionQueue.Add(control.KeyOf(o)) }
	onComposition := func(o *object, gone bool) {
		p.compositionQueue.Add(control.KeyOf(o))
		if gone {
			p.enqueueXRs(ctx, compositeOf(o).GroupKind())
		}
	}
	onRevision := func(o *object, gone bool) {
		if gone {
			p.pipelines.Delete(o.GetName())
		}
		name := o.GetLabels()[xpv1.LabelCompositionName]
		p.compositionQueue.Add(key{GroupKind: crossplaneKind(compositionKind).GroupKind(), Name: name})
		p.enqueueXRs(ctx, compositeOf(o).GroupKind())
	}
	if err := p.own.Watch(ctx, crossplaneKind(definitionKind), onDefinition); err != nil {
		return err
	}
	if err := p.own.Watch(ctx, crossplaneKind(compositionKind), onComposition); err != nil {
		return err
	}
	return p.own.Watch(ctx, crossplaneKind(revisionKind), onRevision)
}

// compositeOf returns the kind that a Composition, or a revision of one, is for.
func compositeOf(o *object) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(control.StringField(o, "spec", "compositeTypeRef", "apiVersion"),
		control.StringField(o, "spec", "compositeTypeRef", "kind"))
}

// enqueueXRs enqueues every XR of a kind.
func (p *platform) enqueueXRs(ctx context.Context, kind schema.GroupKind) {
	d := p.definition(kind)
	if d == nil || !p.own.Has(d.GetCompositeGroupVersionKind()) { // They are all enqueued when the watch starts.
		return
	}
	xrs, _ := control.List(ctx, p.own, d.GetCompositeGroupVersionKind()) // Only a kind that has just gone fails.
	for i := range xrs {
		p.xrQueue.Add(control.KeyOf(&xrs[i]))
	}
}

// watchComposed watches a kind, so that a change to an object enqueues the XR or claim that controls it.
func (p *platform) watchComposed(ctx context.Context, kind schema.GroupVersionKind) error {
	return p.composed.Watch(ctx, kind, func(o *object, _ bool) {
		owner := metav1.GetControllerOfNoCopy(o)
		if owner == nil {
			return
		}
		k := key{
			GroupKind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(),
			Namespace: o.GetNamespace(),
			Name:      owner.Name,
		}
		if d := p.definition(k.GroupKind); d != nil {
			if k.Kind == d.Spec.Names.Kind && !d.Namespaced() {
				k.Namespace = ""
			}
			p.xrQueue.Add(k)
		}
	})
}
