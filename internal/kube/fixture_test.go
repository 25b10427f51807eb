package kube

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// plane is a real API server with no controllers. The tests share it, each with its own names.
var (
	plane    *lab.ControlPlane
	fixtures atomic.Int64
)

func TestMain(m *testing.M) {
	lab.RunAtOnce(16)
	os.Exit(lab.WithControlPlane(m, &plane))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(manifest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		panic(err)
	}
	return object
}

func idOf(object *unstructured.Unstructured) v1.ObjectID {
	kind := object.GroupVersionKind()
	return v1.ObjectID{APIGroup: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// released returns a manifest as a release has it, with the JSON pointers of its secrets.
func released(manifest string, secrets ...string) v1.Object {
	object := parse(manifest)
	return v1.Object{ObjectID: idOf(object), JSON: must(object.MarshalJSON()), Secrets: secrets}
}

// expectJSON checks the value at a path, which is null if there is none.
func expectJSON(t testing.TB, content map[string]any, path, want string) {
	t.Helper()
	value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(path, ".")...)
	if got := string(must(json.Marshal(value))); got != want {
		t.Errorf("%s is %s, want %s", path, got, want)
	}
}

// fixture is a client of the cluster. In its manifests, NS stands for a name that no other test uses; that namespace exists.
type fixture struct {
	*testing.T
	*Client
	ns string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{T: t, Client: must(Connect(plane.Config)), ns: fmt.Sprintf("t%02d", fixtures.Add(1))}
	f.applyAs("test", "{apiVersion: v1, kind: Namespace, metadata: {name: NS}}")
	return f
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// object returns a manifest as it is sent, and its address.
func (f *fixture) object(manifest string) (Target, *unstructured.Unstructured) {
	f.Helper()
	object := parse(strings.ReplaceAll(manifest, "NS", f.ns))
	target, err := f.Locate(idOf(object), object.GroupVersionKind().Version)
	f.ok(err)
	return target, object
}

// applyAs does a forced apply, and returns the result. It waits until a CRD is served.
func (f *fixture) applyAs(manager, manifest string) *unstructured.Unstructured {
	f.Helper()
	target, object := f.object(manifest)
	live, err := f.at(target).Apply(f.Context(), target.Name, object, metav1.ApplyOptions{FieldManager: manager, Force: true})
	f.ok(err)
	if idOf(live).IsCRD() {
		f.ok(f.AwaitServed(f.Context(), live))
	}
	return live
}

// live returns the object that a manifest names, or nil.
func (f *fixture) live(manifest string) *unstructured.Unstructured {
	f.Helper()
	target, _ := f.object(manifest)
	live, err := f.Get(f.Context(), target)
	f.ok(err)
	return live
}

func configMap(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: NS, name: %s}, data: {%s}}", name, data)
}

func deployment(app, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: NS, name: web}, spec: {%s
	  selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: a, image: a}]}}}}`, spec, app)
}

// widgetCRD takes what widgetVersion returns.
func widgetCRD(version string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.NS.example.org},
	  spec: {group: NS.example.org, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [` + version + `]}}`
}

func widgetVersion(name, properties string) string {
	return fmt.Sprintf(`{name: %s, served: true, storage: true,
	  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}`, name, properties)
}

func widget(version, spec string) string {
	return fmt.Sprintf("{apiVersion: NS.example.org/%s, kind: Widget, metadata: {namespace: NS, name: w}, spec: {%s}}", version, spec)
}
