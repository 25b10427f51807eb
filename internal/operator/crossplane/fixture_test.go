package crossplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// These tests check single decisions on objects in memory. Those of package operator have a real API server.

func parse(format string, args ...any) *object {
	o := &object{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), o); err != nil {
		panic(err)
	}
	return o
}

// stubCache holds some objects, and reports no change.
type stubCache struct {
	cache.Cache
	objects []*object
}

func (c stubCache) Get(_ context.Context, name client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	for _, o := range c.objects {
		if o.GetKind() == into.(*object).GetKind() && client.ObjectKeyFromObject(o) == name {
			o.DeepCopyInto(into.(*object))
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{}, name.Name)
}

func (c stubCache) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	list := into.(*unstructured.UnstructuredList)
	selector := new(client.ListOptions).ApplyOptions(options).LabelSelector
	for _, o := range c.objects {
		if o.GetKind()+"List" == list.GetKind() && (selector == nil || selector.Matches(labels.Set(o.GetLabels()))) {
			list.Items = append(list.Items, *o)
		}
	}
	return nil
}

func (stubCache) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return toolscache.NewSharedIndexInformer(nil, &object{}, 0, nil), nil
}

// stubClient records writes. It refuses an object with the name invalid.
type stubClient struct {
	client.Client
	writes []string
}

func (*stubClient) IsObjectNamespaced(o runtime.Object) (bool, error) {
	return o.(*object).GetKind() != "Namespace", nil
}

func (c *stubClient) Apply(_ context.Context, o runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
	name := o.(interface{ GetName() string }).GetName()
	if name == "invalid" {
		return errors.New("refused")
	}
	c.writes = append(c.writes, "apply "+name)
	return nil
}

func (c *stubClient) Delete(_ context.Context, o client.Object, _ ...client.DeleteOption) error {
	c.writes = append(c.writes, "delete "+o.GetName())
	return nil
}

// newInstance returns an XR or a claim of the kind App, in a cluster that has some objects. xrdSpec is added to the XRD's.
func newInstance(t *testing.T, xrdSpec string, self *object, objects ...*object) instance {
	t.Helper()
	d, err := compose.ReadDefinition(parse(`{apiVersion: apiextensions.crossplane.io/v2, kind: CompositeResourceDefinition,
	  metadata: {name: apps.example.org}, spec: {%s group: example.org, names: {kind: App, plural: apps},
	  versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}]}}`, xrdSpec).Object)
	if err != nil {
		t.Fatal(err)
	}
	cluster := stubCache{objects: objects}
	p := &platform{client: &stubClient{}, live: cluster, own: &control.Cache{Cache: cluster}, composed: &control.Cache{Cache: cluster}}
	p.definitions.Store(d.GetCompositeGroupVersionKind().GroupKind(), d)
	return instance{platform: p, d: d, self: self, m: &memory{applied: map[key]string{}, writes: rate.NewLimiter(rate.Inf, 0)}}
}

// expectWrites checks those since its last call.
func expectWrites(t *testing.T, in instance, want ...string) {
	t.Helper()
	stub := in.client.(*stubClient)
	if !slices.Equal(stub.writes, want) {
		t.Errorf("wrote %v, want %v", stub.writes, want)
	}
	stub.writes = nil
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// app returns a namespaced XR. settings are Crossplane's own fields.
func app(name, settings string) *object {
	return parse(`{apiVersion: example.org/v1, kind: App,
	  metadata: {namespace: shop, name: %s, uid: %[1]s, generation: 1}, spec: {crossplane: {%s}}}`, name, settings)
}

func composition(name string) *object {
	return parse(`{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: %s, labels: {flavour: %[1]s}},
	  spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: App}}}`, name)
}

func revisionOf(composition string, number int, channel string) *object {
	return parse(`{apiVersion: apiextensions.crossplane.io/v1, kind: CompositionRevision,
	  metadata: {name: %s-%d, resourceVersion: "1", labels: {crossplane.io/composition-name: %[1]s, channel: %[3]s}},
	  spec: {revision: %[2]d, compositeTypeRef: {apiVersion: example.org/v1, kind: App},
	    pipeline: [{step: ready, functionRef: {name: function-auto-ready}}]}}`, composition, number, channel)
}

// configMap returns one that an XR controls, unless that is "".
func configMap(name, xr string) *object {
	owners := ""
	if xr != "" {
		owners = fmt.Sprintf("{apiVersion: example.org/v1, kind: App, name: %s, uid: %[1]s, controller: true}", xr)
	}
	return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: %q, ownerReferences: [%s],
	  annotations: {crossplane.io/composition-resource-name: r}}, data: {a: b}}`, name, owners)
}
