package syncer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
)

// workspaceLabel is on the CRD of a template. None is ever deleted, since its objects would go with it.
const workspaceLabel = "slipway.dev/workspace"

// storedKind returns the kind of a CRD in the version that its objects are stored in.
func storedKind(definition *object) (kind schema.GroupVersionKind) {
	kind.Group, kind.Kind = kube.Defines(definition)
	field, _, _ := unstructured.NestedFieldNoCopy(definition.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, item := range versions {
		version, _ := item.(crd.Object)
		if version["storage"] == true {
			kind.Version, _ = version["name"].(string)
		}
	}
	return kind
}

func established(definition *object) bool {
	return health.Condition(definition, "Established") &&
		control.StringField(definition, "status", "acceptedNames", "kind") == control.StringField(definition, "spec", "names", "kind")
}

// reconcileKinds does for the templates' CRDs what needs no server: it points them at the webhook, and watches their objects.
func (m *controller) reconcileKinds(ctx context.Context, _ string) (reconcile.Result, error) {
	definitions, err := control.List(ctx, m.definitions, control.CRDKind())
	next := pollInterval
	for i := range definitions {
		definition, kind := &definitions[i], storedKind(&definitions[i])
		if !established(definition) { // Its kind may be another CRD's.
			continue
		}
		watchErr := m.resources.Watch(ctx, kind, m.enqueue)
		if meta.IsNoMatchError(watchErr) { // It is not served yet.
			next, watchErr = 500*time.Millisecond, nil
		}
		// The three are independent, and so are the CRDs: one failure must not hold up the rest.
		pointErr := m.pointAtWebhook(ctx, definition)
		forgetErr := m.resources.Forget(ctx, kind.GroupKind(), kind.Version)
		err = errors.Join(err, watchErr, pointErr, forgetErr)
		m.queue.Add(m.workspaceOf(definition))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

func (m *controller) workspaceOf(definition *object) string {
	return cmp.Or(m.workspaces[definition.GetLabels()[workspaceLabel]], m.workspaces[""]).name
}

func (m *controller) pointAtWebhook(ctx context.Context, definition *object) error {
	has, _, _ := unstructured.NestedFieldNoCopy(definition.Object, "spec", "conversion", "webhook", "clientConfig")
	wanted := m.webhook.clientConfig(definition.GetName())
	if reflect.DeepEqual(has, wanted) {
		return nil
	}
	complete := crd.Object{"url": nil, "service": nil}
	maps.Copy(complete, wanted)
	patch, _ := json.Marshal(crd.WithWebhook(crd.Object{}, complete)) // It holds only text and numbers.
	return m.client.Patch(ctx, definition.DeepCopy(), kubeclient.RawPatch(types.MergePatchType, patch))
}

// serveAPIs gives each template that has an API its CRD.
func (p *pass) serveAPIs(ctx context.Context) {
	var versions []crd.Published
	for _, t := range p.templates {
		versions = append(versions, crd.Published{TemplateDocument: &t.TemplateDocument, Withdrawn: t.Status.Withdrawn})
	}
	p.unserved = map[string]error{}
	for _, api := range crd.APIs(versions) {
		if err := p.define(ctx, api); err != nil && ctx.Err() == nil {
			p.unserved[api.Template] = err
			p.log.Error("serve a template's API", "workspace", p.workspace.name, "template", api.Template, "error", err)
			p.requeueWithin(10 * time.Second)
		}
	}
}

func (p *pass) define(ctx context.Context, api crd.API) error {
	name := document.APIResource(api.TemplateAPI).String()
	sum := func(live *object) string {
		state := []any{live.GetUID(), live.GetGeneration(), live.GetAnnotations(), live.GetLabels()}
		for _, version := range api.Versions { // They cannot change.
			state = append(state, version.Spec.Version, version.Withdrawn)
		}
		return digest(state)
	}
	cached, _ := control.Get(ctx, p.definitions, control.CRDKind(), "", name)
	if cached != nil && p.defined[name] == sum(cached) {
		return nil
	}
	live, err := control.Get(ctx, p.live, control.CRDKind(), "", name)
	if err != nil {
		return err
	}
	if live != nil &&
		(live.GetAnnotations()[crd.TemplateAnnotation] != api.Template || cmp.Or(live.GetLabels()[workspaceLabel], p.workspace.name) != p.workspace.name) {
		return fmt.Errorf("the CRD %s exists, and is not this template's", name)
	}
	if live == nil {
		if err := p.checkKindIsFree(ctx, api); err != nil {
			return err
		}
	}
	desired := func(bridge bool) *object {
		o := &object{Object: crd.WithWebhook(api.CRD(cmp.Or(live, &object{}).Object, bridge), p.webhook.clientConfig(name))}
		control.SetField(o, p.workspace.name, "metadata", "labels", workspaceLabel)
		return o
	}
	// The bridge has the old versions and the new. On it, objects are rewritten before any version goes.
	bridge := desired(true)
	final := desired(false)
	for _, step := range []func() error{
		func() error { return control.Apply(ctx, p.client, bridge) },
		func() error { return p.cluster.AwaitServed(ctx, bridge) },
		func() error { return p.cluster.MigrateCRD(ctx, final, bridge) },
		func() error { return control.Apply(ctx, p.client, final) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("CRD %s: %w", name, err)
		}
	}
	p.defined[name] = sum(final)
	return nil
}

func (p *pass) checkKindIsFree(ctx context.Context, api crd.API) error {
	all := &metav1.PartialObjectMetadataList{}
	all.SetGroupVersionKind(control.CRDKind().GroupVersion().WithKind(control.CRDKind().Kind + "List"))
	if err := p.live.List(ctx, all); err != nil {
		return fmt.Errorf("list the CRDs: %w", err)
	}
	for _, item := range all.Items {
		_, group, _ := strings.Cut(item.Name, ".")
		if group != api.Group {
			continue
		}
		other, err := control.Get(ctx, p.live, control.CRDKind(), "", item.Name)
		if err != nil {
			return fmt.Errorf("read the CRD %s: %w", item.Name, err)
		}
		if other != nil && storedKind(other).Kind == api.Kind {
			return fmt.Errorf("the CRD %s has the kind %s, and is not this template's", other.GetName(), api.Kind)
		}
	}
	return nil
}
