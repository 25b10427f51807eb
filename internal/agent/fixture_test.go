package agent

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/test/lab"
)

// plane is one real API server with its controllers, and a stand-in for the kubelet. The tests share it, each with its own names.
var (
	plane  *lab.ControlPlane
	worlds atomic.Int64
)

// agentNamespace is that of a test's agent.
const agentNamespace = "NS-agent"

func TestMain(m *testing.M) {
	lab.RunAtOnce(12)
	os.Exit(lab.WithCluster(m, &plane))
}

// world is a real server with one cluster, and an agent for it. In manifests and
// kubectl arguments, NS stands for a name that no other test uses; that namespace exists.
type world struct {
	*testing.T
	ns, dir, token string
	box            *seal.Box
	services       *services.Services
	server         *httptest.Server
	version        int
	// spec is added to the template's spec, and values to the cluster's.
	spec, values string
	stopAgent    func()

	mutex    sync.Mutex
	handler  http.Handler
	log      bytes.Buffer
	caBundle string
	writes   []string
	// atServer and atCluster, if set, may answer a request in place of the real thing.
	atServer  func(http.ResponseWriter, *http.Request) bool
	atCluster func(*http.Request) *http.Response
}

// newWorld also makes its test a parallel one.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return newExclusiveWorld(t)
}

// newExclusiveWorld is for a test that affects the whole cluster. It runs before the parallel tests.
func newExclusiveWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, ns: fmt.Sprintf("t%03d", worlds.Add(1)), dir: t.TempDir(), stopAgent: func() {}}
	empty := emptyDatabase()
	w.box = empty.box
	w.ok(os.WriteFile(w.database(), empty.content, 0o600))
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}")
	w.awaitUID("serviceaccount/default") // No pod is admitted before.
	w.server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		w.mutex.Lock()
		intercept, handler := w.atServer, w.handler
		w.mutex.Unlock()
		if intercept == nil || !intercept(out, in) {
			handler.ServeHTTP(struct{ http.ResponseWriter }{out}, in) // A poll that took the connection would outlast CloseClientConnections.
		}
	}))
	w.openServer()
	t.Cleanup(func() {
		w.stopAgent()
		w.server.Close()
		_ = w.services.DB.Close()
		if t.Failed() {
			t.Log("the agent's log:\n" + w.logged())
		}
	})
	return w
}

type database struct {
	box     *seal.Box
	content []byte
}

// emptyDatabase is migrated once. Each test starts with a copy, which is much quicker.
var emptyDatabase = sync.OnceValue(func() database {
	dir := must(os.MkdirTemp("", "slipway-agent-"))
	defer func() { _ = os.RemoveAll(dir) }()
	box, file := must(seal.New(seal.NewKey())), filepath.Join(dir, "slipway.db")
	if err := must(db.Open(context.Background(), db.Config{Location: file, Box: box})).Close(); err != nil {
		panic(err)
	}
	return database{box, must(os.ReadFile(file))}
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) locked(change func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change()
}

// expand puts the test's name in the place of NS.
func (w *world) expand(text string) string { return strings.ReplaceAll(text, "NS", w.ns) }

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) database() string { return filepath.Join(w.dir, "slipway.db") }

func (w *world) asAdmin() context.Context { return auth.AsServer(w.Context(), auth.DefaultWorkspace) }

func (w *world) servicesAt(now func() time.Time) *services.Services {
	caBundle := func() (bundle string) {
		w.locked(func() { bundle = w.caBundle })
		return bundle
	}
	database := must(db.Open(w.Context(), db.Config{Location: w.database(), Box: w.box, Now: now}))
	return services.New(database, services.Config{URL: must(url.Parse(w.server.URL)), CABundle: caBundle})
}

func (w *world) openServer() {
	w.services = w.servicesAt(time.Now)
	w.locked(func() {
		w.handler = httpapi.New(w.Context(), httpapi.Config{Services: w.services, Log: slog.New(slog.DiscardHandler)})
	})
}

// restartServer lets a function change the database file while the server is down.
func (w *world) restartServer(meanwhile func()) {
	_ = w.services.DB.Close()
	meanwhile()
	w.openServer()
	w.server.CloseClientConnections()
}

// interceptServer also ends the poll under way, so that the next one meets the function.
func (w *world) interceptServer(intercept func(http.ResponseWriter, *http.Request) bool) {
	w.locked(func() { w.atServer = intercept })
	w.server.CloseClientConnections()
}

func (w *world) Write(text []byte) (n int, err error) {
	w.locked(func() { n, err = w.log.Write(text) })
	return n, err
}

func (w *world) logged() (text string) {
	w.locked(func() { text = w.log.String() })
	return text
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *world) config() Config {
	if w.token == "" {
		w.token = must(w.services.Clusters.CreateAgentToken(w.asAdmin(), "c", v1.AgentTokenRequest{})).Token
	}
	cluster, token := rest.CopyConfig(plane.Config), w.token
	cluster.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			var intercept func(*http.Request) *http.Response
			w.locked(func() {
				if intercept = w.atCluster; r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
					w.writes = append(w.writes, r.Method+" "+r.URL.Path)
				}
			})
			if intercept != nil {
				if response := intercept(r); response != nil {
					return response, nil
				}
			}
			return next.RoundTrip(r)
		})
	})
	return Config{
		Server:  must(client.New(client.Config{Server: w.server.URL, Token: func() (string, error) { return token, nil }})),
		Cluster: must(kube.Connect(cluster)), Log: slog.New(slog.NewTextHandler(w, nil)), Version: "test",
		namespace: w.expand(agentNamespace),
	}
}

func (w *world) startAgent() { w.runAgent(w.config()) }

func (w *world) runAgent(config Config) {
	w.stopAgent()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, config) }()
	w.stopAgent = sync.OnceFunc(func() {
		if cancel(); <-ended != nil {
			w.Error("the agent failed")
		}
	})
}

// byHand returns a reconciler that has the current release, for a test that makes the passes and keeps the clock.
func (w *world) byHand() *reconciler {
	w.stopAgent()
	e := newReconciler(w.config())
	w.Cleanup(e.watcher.Close)
	if err := e.load(w.Context()); err != nil {
		w.Fatal(err)
	}
	if release := must(e.Server.Agent().Poll(w.Context(), e.poll())); release != nil {
		e.receive(release)
	}
	return e
}

// written returns the agent's writes since the last call that match a pattern, with NS for the test's name.
func (w *world) written(pattern string) (matches []string) {
	w.locked(func() {
		for _, write := range w.writes {
			if write = strings.ReplaceAll(write, w.ns, "NS"); regexp.MustCompile(pattern).MatchString(write) {
				matches = append(matches, write)
			}
		}
		w.writes = nil
	})
	return matches
}

// deleted returns the names of what the agent has deleted since the last look at its writes, other than its own state.
func (w *world) deleted() (names []string) {
	for _, write := range w.written("^DELETE") {
		if !strings.Contains(write, agentNamespace+"/secrets") {
			names = append(names, filepath.Base(write))
		}
	}
	return names
}

func (w *world) expectDeleted(want ...string) {
	w.Helper()
	if got := w.deleted(); !slices.Equal(got, want) {
		w.Fatalf("deleted %v, want %v", got, want)
	}
}

// group returns a group of a template. head is its other fields, as in "name: a, mode: once".
func group(head string, objects ...string) string {
	return fmt.Sprintf("{%s, body: %q}", head, strings.Join(objects, "\n---\n"))
}

// change moves the cluster to a new version that has these groups.
func (w *world) change(groups ...string) v1.Change {
	w.version++
	text := fmt.Sprintf(`
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: %[1]d, %[2]s groups: [%[3]s]}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c}, spec: {template: {name: t, version: %[1]d}, values: {%[4]s}}}`,
		w.version, w.spec, strings.Join(groups, ", "), w.values)
	nodes, problems := document.Parse("test.yaml", []byte(strings.ReplaceAll(text, "NS", w.ns)))
	if problems != nil {
		w.Fatal(problems)
	}
	return v1.Change{Then: v1.ThenStart, Documents: []v1.LocatedNode{v1.Locate(nodes[0]), v1.Locate(nodes[1])}}
}

func (w *world) propose(groups ...string) (*v1.Plan, error) {
	return w.services.Planner.Plan(w.asAdmin(), w.change(groups...))
}

func (w *world) planned(want v1.PlanState, groups ...string) *v1.Plan {
	w.Helper()
	p, err := w.propose(groups...)
	if err != nil || p.State != want {
		w.Fatalf("got %+v, %v; want a plan that is %s", p, err, want)
	}
	return p
}

// release releases objects, in one group, with no approval.
func (w *world) release(objects ...string) {
	w.Helper()
	w.planned(v1.PlanReleased, group("name: main", objects...))
}

// waiting makes a plan of one group that must wait for approval.
func (w *world) waiting(objects ...string) *v1.Plan {
	w.Helper()
	return w.planned(v1.PlanWaiting, group("name: main", objects...))
}

func (w *world) approve(id string, only ...string) {
	w.Helper()
	for i := range only {
		only[i] = strings.ReplaceAll(only[i], "NS", w.ns)
	}
	if _, err := w.services.Plans.Approve(w.asAdmin(), id, v1.Approval{Only: only}); err != nil {
		w.Fatal(err)
	}
}

// running releases objects, starts the agent and waits until they are synced.
func running(t *testing.T, objects ...string) *world {
	t.Helper()
	w := newWorld(t)
	w.release(objects...)
	w.startAgent()
	w.await(v1.SyncSynced)
	return w
}

func (w *world) status() v1.ClusterStatus {
	return must(w.services.Clusters.Get(w.asAdmin(), "c")).Status
}

// object returns the reported status of the object with a name.
func (w *world) object(name string) v1.ObjectStatus {
	for _, status := range w.status().Objects {
		if status.Name == strings.ReplaceAll(name, "NS", w.ns) {
			return status
		}
	}
	return v1.ObjectStatus{}
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	if !lab.Eventually(holds) {
		w.Fatalf("never saw that %s; the status is %+v", what, w.status())
	}
}

func (w *world) await(sync v1.SyncState) {
	w.Helper()
	w.eventually("the cluster is "+string(sync), func() bool { return w.status().Sync == sync })
}

func (w *world) awaitObject(name string, result v1.ObjectResult, message string) {
	w.Helper()
	w.eventually(fmt.Sprintf("%s is %s with %q", name, result, message), func() bool {
		status := w.object(name)
		return status.Result == result && strings.Contains(status.Message, message)
	})
}

func (w *world) run(input string, args ...string) (string, error) {
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "NS", w.ns)
	}
	cmd := plane.Kubectl(context.Background(), append([]string{"-n", w.ns}, args...)...)
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(input, "NS", w.ns))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *world) kubectl(args ...string) string {
	w.Helper()
	out, err := w.run("", args...)
	if err != nil {
		w.Fatalf("kubectl %v: %s", args, out)
	}
	return out
}

// create makes objects as someone other than the agent.
func (w *world) create(objects ...string) {
	w.Helper()
	w.ok(plane.Objects.Create(w.Context(), w.ns, w.expand(strings.Join(objects, "\n---\n"))))
}

// field returns a JSONPath of an object, such as configmap/a, or "" if the object is missing.
func (w *world) field(object, path string, flags ...string) string {
	w.Helper()
	value, err := plane.Objects.Get(w.Context(), path, w.arguments(object, flags)...)
	w.ok(err)
	return value
}

// arguments names an object as kubectl takes it. It is in the test's namespace, unless a flag says otherwise.
func (w *world) arguments(object string, flags []string) []string {
	args := []string{w.expand(object), "-n", w.ns}
	for _, flag := range flags {
		args = append(args, w.expand(flag))
	}
	return args
}

// agentSecrets returns the names of the Secrets that hold the agent's state.
func (w *world) agentSecrets() []string {
	w.Helper()
	return strings.Fields(w.field("secrets", ".items[*].metadata.name", "-n", agentNamespace))
}

// uid returns an object's UID, or "" if it is missing.
func (w *world) uid(object string) string {
	w.Helper()
	return w.field(object, ".metadata.uid")
}

// awaitUID waits until an object is there.
func (w *world) awaitUID(object string) (uid string) {
	w.Helper()
	w.eventually(object+" is there", func() bool {
		uid = w.uid(object)
		return uid != ""
	})
	return uid
}

// expectStanding checks that an object is still the one with a UID, and is not being deleted.
func (w *world) expectStanding(object, uid string) {
	w.Helper()
	w.expectField(object, ".metadata['uid','deletionTimestamp']", uid)
}

// awaitEstablished waits until the API server serves a CRD's kind, and lists it in discovery.
func (w *world) awaitEstablished(crd string) {
	w.Helper()
	// Until its names are accepted its conditions are null, which cannot be filtered.
	w.eventually(crd+" has its names", func() bool { return w.field("crd/"+crd, ".status.acceptedNames.kind") != "" })
	w.awaitField("crd/"+crd, `.status.conditions[?(@.type=="Established")].status`, "True")
	w.field(crd, ".items")
}

func (w *world) awaitGone(object string) {
	w.Helper()
	w.awaitField(object, ".metadata.uid", "")
}

// question waits for a plan from the agent, and checks which objects it names.
func (w *world) question(want ...string) *v1.Plan {
	w.Helper()
	w.eventually("the agent has raised a plan", func() bool { return w.status().OpenPlan != "" })
	p := must(w.services.Plans.Get(w.asAdmin(), w.status().OpenPlan))
	var got []string
	for _, change := range p.Groups[0].Changes {
		got = append(got, strings.ReplaceAll(fmt.Sprint(change.Action, " ", change.ObjectID), w.ns, "NS"))
	}
	if !slices.Equal(got, want) || p.State != v1.PlanWaiting {
		w.Fatalf("the plan is %s, and has %q; want %q", p.State, got, want)
	}
	return p
}

func (w *world) undo() {
	w.Helper()
	history := must(w.services.Clusters.History(w.asAdmin(), "c"))
	newest := slices.MaxFunc(history, func(a, b v1.PastRelease) int { return int(a.Number - b.Number) })
	must(w.services.Planner.Plan(w.asAdmin(), v1.Change{Undo: newest.Plan, Then: v1.ThenStart}))
}

func (w *world) awaitHealth(want v1.Health) {
	w.Helper()
	w.eventually("the cluster is "+string(want), func() bool { return w.status().Health == want })
}

func (w *world) awaitReady() {
	w.Helper()
	w.eventually("the cluster is synced and healthy", func() bool { return w.status().Ready() })
}

func (w *world) awaitField(object, path, want string) {
	w.Helper()
	w.eventually(object+" has "+path+"="+want, func() bool { return w.field(object, path) == want })
}

func (w *world) expectField(object, path, want string) {
	w.Helper()
	if got := w.field(object, path); got != want {
		w.Fatalf("%s has %s=%q, want %q", object, path, got, want)
	}
}

func (w *world) patch(object, patch string, flags ...string) {
	w.Helper()
	w.ok(plane.Objects.Patch(w.Context(), patch, w.arguments(object, flags)...))
}

func configMap(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NS}, data: {v: "%s"}}`, name, value)
}

// ballast is objects that stay, so that dropping a few others is not a mass deletion.
func ballast() string {
	var objects []string
	for i := range 4 {
		objects = append(objects, configMap(fmt.Sprint("ballast-", i), ""))
	}
	return strings.Join(objects, "\n---\n")
}

func deployment(app, image, extra string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: NS}, spec: {%s
  selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: web, image: "%s"}]}}}}`, extra, app, image)
}

func claim(class string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: NS},
  spec: {storageClassName: ` + class + `, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
}

// job returns one that runs until finishJob.
func job(name string) string { return jobOf(name, "a"+lab.ImageWaits, "") }

func jobOf(name, image, extra string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: NS},
  spec: {%s backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: "%s"}]}}}}`, name, extra, image)
}

// finishJob ends a Job's pod, and waits until the Job's controller has seen that.
func (w *world) finishJob(name string, failed bool) {
	w.Helper()
	selector, pod := "batch.kubernetes.io/controller-uid="+w.awaitUID("job/"+name), ""
	w.eventually("its pod runs", func() bool {
		pod = w.field("pods", `.items[?(@.status.phase=="Running")].metadata.name`, "-l", selector)
		return pod != ""
	})
	phase, condition := "Succeeded", "Complete"
	if failed {
		phase, condition = "Failed", "Failed"
	}
	w.patch("pod/"+pod, `{"status": {"phase": "`+phase+`"}}`, "--subresource=status")
	w.eventually("the Job has ended", func() bool {
		return w.uid("job/"+name) == "" || slices.Contains(strings.Fields(w.field("job/"+name, ".status.conditions[*].type")), condition)
	})
}

// version returns a served version of a CRD whose spec has these string fields.
func version(name string, storage bool, fields ...string) string {
	properties := ""
	for _, field := range fields {
		properties += field + ": {type: string}, "
	}
	return fmt.Sprintf(`{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {
  spec: {type: object, properties: {%s}}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}`, name, storage, properties)
}

func crd(kind string, versions ...string) string {
	if versions == nil {
		versions = []string{version("v1", true, "size")}
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.NS.example.org},
  spec: {group: NS.example.org, scope: Namespaced, names: {kind: %s, plural: %[1]ss}, versions: [%[3]s]}}`, strings.ToLower(kind), kind, strings.Join(versions, ", "))
}

func custom(kind, version, name, spec string) string {
	return fmt.Sprintf(`{apiVersion: NS.example.org/%s, kind: %s, metadata: {name: %s, namespace: NS}, spec: {%s}}`, version, kind, name, spec)
}
