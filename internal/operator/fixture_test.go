package operator_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/operator"
	"github.com/slipway-fleet/slipway/test/lab"
)

// An operator acts on its whole cluster, so each test has a control plane to itself. The tests take turns on a few.
var (
	// crdPlanes is for the tests that define kinds. Every later operator there has to watch those, which slows its start.
	crdPlanes = make(chan *lab.ControlPlane, 1)
	// plainPlanes is for the others.
	plainPlanes = make(chan *lab.ControlPlane, 2)
	worlds      atomic.Int64
)

func TestMain(m *testing.M) {
	lab.RunAtOnce(100) // A test that waits for a control plane counts as running.
	os.Exit(lab.WithControlPlanes(cap(crdPlanes)+cap(plainPlanes), func(planes []*lab.ControlPlane) int {
		crdPlanes <- planes[0]
		for _, plane := range planes[1:] {
			plainPlanes <- plane
		}
		return m.Run()
	}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is a running operator. In manifests and names, NS stands for a word that no other test uses; that namespace exists.
// An object is named as "KIND NAME" or "KIND NAMESPACE/NAME", with the kind as kubectl takes it.
type world struct {
	*testing.T
	plane  *lab.ControlPlane
	ns     string
	client client.Client
	config operator.Config
	stop   func()

	mutex sync.Mutex
	log   bytes.Buffer
	// writes are the operator's, but for those in its own namespace.
	writes []string
}

// newWorld makes its test a parallel one, which may define kinds.
func newWorld(t *testing.T) *world {
	t.Helper()
	return newWorldOn(t, crdPlanes)
}

func newWorldOn(t *testing.T, planes chan *lab.ControlPlane) *world {
	t.Helper()
	t.Parallel()
	plane := <-planes
	t.Cleanup(func() { planes <- plane })
	w := &world{T: t, plane: plane, ns: fmt.Sprintf("t%02d", worlds.Add(1)), client: must(client.New(plane.Config, client.Options{})), stop: func() {}}
	w.config = operator.Config{Cluster: rest.CopyConfig(plane.Config), Namespace: w.ns + "-operator", Log: slog.New(slog.NewTextHandler(w, nil))}
	w.config.Cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{w, next} })
	w.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}")
	t.Cleanup(func() {
		if w.stop(); t.Failed() {
			t.Log("the operator's log:\n" + w.log.String())
		}
	})
	return w
}

func (w *world) Write(line []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if bytes.Contains(line, []byte(w.ns)) || bytes.Contains(line, []byte("workspace=")) {
		w.log.Write(line)
	}
	return len(line), nil
}

type counting struct {
	*world
	next http.RoundTripper
}

func (c counting) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet && strings.Contains(r.URL.Path, c.ns) && !strings.Contains(r.URL.Path, c.ns+"-operator/") {
		c.mutex.Lock()
		c.writes = append(c.writes, r.Method+" "+r.URL.Path)
		c.mutex.Unlock()
	}
	return c.next.RoundTrip(r)
}

// written returns the writes since it was last called.
func (w *world) written() (writes []string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	writes, w.writes = w.writes, nil
	return writes
}

// start starts the operator, or starts it anew.
func (w *world) start() *world {
	w.stop()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- operator.Run(ctx, w.config) }()
	w.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			w.Errorf("the operator ended with: %v", err)
		}
	})
	w.expect("lease NS-operator/slipway-operator", "spec.leaseDurationSeconds", "15") // One that has been let go has 1.
	return w
}

// together applies manifests while the operator is down, so that it sees them at once, however slow the machine.
func (w *world) together(manifests ...string) {
	w.Helper()
	w.stop()
	w.apply(documents(manifests...))
	w.start()
}

var standIn = regexp.MustCompile(`\bNS\b`)

func (w *world) own(text string) string { return standIn.ReplaceAllString(text, w.ns) }

// await waits until a check stops complaining.
func (w *world) await(check func() (complaint string)) {
	w.Helper()
	var complaint string
	satisfied := func() bool {
		complaint = check()
		return complaint == ""
	}
	if !lab.Eventually(satisfied) {
		w.Fatal(complaint)
	}
}

// try applies manifests, each once its kind is served.
func (w *world) try(manifests string) (err error) {
	w.Helper()
	for doc := range strings.SplitSeq(w.own(manifests), "\n---\n") {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(doc), o); err != nil {
			w.Fatal(err, doc)
		}
		w.await(func() string {
			err = w.client.Apply(w.Context(), client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("test"), client.ForceOwnership)
			if meta.IsNoMatchError(err) || err != nil && strings.Contains(err.Error(), "could not find the requested resource") {
				return err.Error()
			}
			return ""
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) apply(manifests string) {
	w.Helper()
	w.ok(w.try(manifests))
}

func (w *world) refused(err error, why string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), w.own(why)) {
		w.Fatalf("got %v, want a refusal with %q", err, why)
	}
}

// named returns a blank object, or nil if its kind is not served.
func (w *world) named(object string) *unstructured.Unstructured {
	resource, name, _ := strings.Cut(w.own(object), " ")
	kind, err := w.client.RESTMapper().KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	if exact, _ := schema.ParseResourceArg(resource); exact != nil && strings.HasPrefix(exact.Version, "v") {
		kind, err = w.client.RESTMapper().KindFor(*exact)
	}
	if err != nil {
		return nil
	}
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	if namespace, short, found := strings.Cut(name, "/"); found {
		o.SetNamespace(namespace)
		name = short
	}
	o.SetName(name)
	return o
}

// get returns what a gjson path finds in an object. An empty name stands for the list of all.
func (w *world) get(object, path string) string {
	w.Helper()
	value, err := w.read(object, path)
	w.ok(err)
	return value
}

func (w *world) read(object, path string) (_ string, err error) {
	o := w.named(object)
	if o == nil {
		return "", nil
	}
	var found any = o
	if list := (&unstructured.UnstructuredList{Object: o.Object}); o.GetName() == "" {
		found, err = list, w.client.List(w.Context(), list, client.InNamespace(o.GetNamespace()))
	} else {
		err = w.client.Get(w.Context(), client.ObjectKeyFromObject(o), o)
	}
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	return gjson.GetBytes(must(json.Marshal(found)), path).String(), nil
}

// expect waits until a path has a value. One that starts with "~" need only be within it.
func (w *world) expect(object, path, want string) {
	w.Helper()
	w.await(func() string {
		part, within := strings.CutPrefix(w.own(want), "~")
		if got, err := w.read(object, path); err != nil || got != part && (!within || !strings.Contains(got, part)) {
			status, _ := w.read(object, "status")
			return fmt.Sprintf("%s has %s=%q, want %q (%v)\nits status: %s", object, path, got, want, err, status)
		}
		return ""
	})
}

func (w *world) gone(object string) {
	w.Helper()
	w.expect(object, "metadata.name", "")
}

func condition(name, field string) string {
	return fmt.Sprintf("status.conditions.#(type==%q).%s", name, field)
}

// patch merges YAML into an object.
func (w *world) patch(object, patch string) {
	w.Helper()
	w.ok(w.tryPatch(object, patch))
}

func (w *world) tryPatch(object, patch string) error {
	merge := client.RawPatch(types.MergePatchType, must(yaml.YAMLToJSON([]byte(w.own(patch)))))
	if strings.HasPrefix(patch, "status:") {
		return w.client.Status().Patch(w.Context(), w.named(object), merge)
	}
	return w.client.Patch(w.Context(), w.named(object), merge)
}

func (w *world) delete(object string) {
	w.Helper()
	w.ok(w.client.Delete(w.Context(), w.named(object)))
}
