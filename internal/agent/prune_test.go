package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestWhatLeavesTheReleaseIsPrunedLast(t *testing.T) {
	w := running(t, ballast(), configMap("old", "1"))
	w.release(ballast(), `{apiVersion: v1, kind: Service, metadata: {name: bad, namespace: NS}, spec: {ports: [{port: 99999}]}}`)
	w.awaitObject("old", v1.ResultDeleting, "not deleted until Service")
	w.expectDeleted()

	w.release(ballast(), configMap("new", "1"))
	w.await(v1.SyncSynced)
	if got := strings.Join(w.written("/NS/configmaps"), ", "); got != "PATCH /api/v1/namespaces/NS/configmaps/new, DELETE /api/v1/namespaces/NS/configmaps/old" {
		t.Errorf("got %s", got)
	}
}

func TestABadReplyIsNeverAnEmptyCluster(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]func(out http.ResponseWriter, whole string){
		"a 500":         func(out http.ResponseWriter, _ string) { out.WriteHeader(http.StatusInternalServerError) },
		"a 404":         func(out http.ResponseWriter, _ string) { out.WriteHeader(http.StatusNotFound) },
		"no content":    func(http.ResponseWriter, string) {},
		"an empty map":  func(out http.ResponseWriter, _ string) { fmt.Fprint(out, "{}") },
		"a cut-off one": func(out http.ResponseWriter, whole string) { fmt.Fprint(out, whole[:len(whole)/2]) },
		"no groups": func(out http.ResponseWriter, whole string) {
			fmt.Fprint(out, strings.Replace(whole, `"groups"`, `"other"`, 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, configMap("a", "1"), configMap("b", "1"), configMap("c", "1"))
			w.interceptServer(func(out http.ResponseWriter, in *http.Request) bool {
				if in.Method != http.MethodGet {
					return false
				}
				whole := httptest.NewRecorder()
				w.handler.ServeHTTP(whole, in)
				reply(out, whole.Body.String())
				return true
			})
			w.release(configMap("a", "2"), configMap("b", "1"), configMap("c", "1"))
			w.eventually("the error is reported", func() bool {
				message := w.status().Message
				return strings.Contains(message, "cannot fetch its release") && !strings.Contains(message, "reach ")
			})
			w.expectField("configmap/a", ".data.v", "1")

			w.interceptServer(nil)
			w.await(v1.SyncSynced)
			w.expectDeleted()
		})
	}
}

func TestABadVersionLeavesTheLastGoodOneInForce(t *testing.T) {
	const twenty = "{{ range 20 }}\n---\n" + `{apiVersion: v1, kind: ConfigMap, metadata: {name: "c{{ . }}", namespace: NS}}` + "\n{{ end }}"
	w := running(t, twenty)
	if _, err := w.propose(group("name: main", `{{ fail "broken" }}`)); err == nil {
		t.Error("a version that does not render was accepted")
	}
	p := w.waiting("{{ if false }}" + twenty + "{{ end }}")
	if changes := p.Groups[0].Changes; len(changes) != 20 || !changes[0].Destructive {
		t.Errorf("got %+v", changes)
	}
	w.kubectl("delete", "configmap/c0")
	w.awaitField("configmap/c0", ".kind", "ConfigMap")
	w.expectDeleted()

	w.approve(p.ID)
	w.await(v1.SyncSynced)
	if got := w.deleted(); len(got) != 20 {
		t.Errorf("deleted %v", got)
	}
}

func TestAnObjectThatOnlyMovesIsNotRecreated(t *testing.T) {
	autoscaler := func(version string) string {
		return `{apiVersion: autoscaling/` + version + `, kind: HorizontalPodAutoscaler, metadata: {name: h, namespace: NS}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: x}}}`
	}
	unplaced := `{apiVersion: v1, kind: ConfigMap, metadata: {name: NS}}`
	w := newWorld(t)
	w.planned(v1.PlanReleased, group("name: a", claim("fast"), autoscaler("v1"), unplaced), group("name: b"))
	w.startAgent()
	w.await(v1.SyncSynced)
	uids := w.field("pvc/data", ".metadata.uid") + w.field("hpa/h", ".metadata.uid")

	placed := strings.Replace(unplaced, "NS", "NS, namespace: default", 1)
	w.planned(v1.PlanReleased, group("name: a"), group("name: b", claim("fast"), autoscaler("v2"), placed))
	w.await(v1.SyncSynced)
	w.planned(v1.PlanReleased, group("name: a", claim("fast"), autoscaler("v1"), placed), group("name: b"))
	w.await(v1.SyncSynced)
	w.expectDeleted()
	if now := w.field("pvc/data", ".metadata.uid") + w.field("hpa/h", ".metadata.uid"); now != uids {
		t.Errorf("the UIDs were %s, and are %s", uids, now)
	}
}

func TestOnlyItsOwnObjectsArePruned(t *testing.T) {
	w := newWorld(t)
	w.create(configMap("adopted", "theirs"))
	w.release(ballast(), configMap("x", "1"), configMap("recreated", "1"), configMap("adopted", "1"), configMap("annotated", "1"))
	w.startAgent()
	w.approve(w.takeover().ID)
	w.await(v1.SyncSynced)
	w.stopAgent()
	w.create(w.copyOf("configmap/x", "copy"))
	w.kubectl("delete", "configmap/recreated")
	w.create(configMap("recreated", "theirs"))
	w.kubectl("annotate", "configmap/annotated", "slipway.dev/prune=false")

	w.release(ballast())
	w.byHand().reconcile(t.Context(), time.Now())
	w.expectDeleted("x")
}

// copyOf returns an object under another name, with all its labels, annotations and field managers.
func (w *world) copyOf(object, name string) string {
	var copied unstructured.Unstructured
	if err := copied.UnmarshalJSON([]byte(w.kubectl("get", object, "-o", "json", "--show-managed-fields"))); err != nil {
		w.Fatal(err)
	}
	copied.SetName(name)
	copied.SetUID("")
	copied.SetResourceVersion("")
	return string(must(copied.MarshalJSON()))
}

func TestWhatHoldsDataGoesOnlyByName(t *testing.T) {
	own := strings.NewReplacer("name: web, namespace: NS", "name: slipway-agent, namespace: "+agentNamespace).Replace(deployment("slipway-agent", "a", ""))
	w := newWorld(t)
	w.release(ballast(), configMap("more", ""), `{apiVersion: v1, kind: Namespace, metadata: {name: NS-data}}`, crd("Widget"), claim("fast"), own,
		`{apiVersion: v1, kind: Namespace, metadata: {name: `+agentNamespace+`}}`)
	w.startAgent()
	w.await(v1.SyncSynced)

	p := w.waiting(ballast(), configMap("more", ""))
	w.approve(p.ID, "PersistentVolumeClaim/NS/data", "Namespace/"+agentNamespace)
	w.awaitObject("NS-data", v1.ResultKept, "not the agent's to prune")
	w.awaitObject("widgets.NS.example.org", v1.ResultKept, "not the agent's to prune")
	w.await(v1.SyncSynced)
	w.expectDeleted("data")
	if grants := w.status().Grants; len(grants) != 0 {
		t.Errorf("not confirmed: %v", grants)
	}
}

func TestANamespaceStaysWhileItHoldsWhatIsToBeKept(t *testing.T) {
	w := running(t, ballast(), `{apiVersion: v1, kind: Namespace, metadata: {name: NS-data}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: precious, namespace: NS-data, annotations: {slipway.dev/prune: "false"}}}`)
	w.approve(w.waiting(ballast()).ID)
	w.awaitObject("NS-data", v1.ResultKept, "would take ConfigMap")
	w.expectDeleted()

	w.kubectl("delete", "configmap/precious", "-n", "NS-data")
	w.awaitGone("namespace/NS-data")
}

func TestAControllerOutlivesTheObjectsThatItMustLetGo(t *testing.T) {
	w := running(t, ballast(), crd("Widget"), deployment("operator", "operator:1", ""), custom("Widget", "v1", "w", "size: s"))
	w.patch("widgets.NS.example.org/w", `{"metadata": {"finalizers": ["example.org/clean-up"]}}`)
	w.release(ballast(), crd("Widget"))
	w.awaitObject("web", v1.ResultKept, "it stays until Widget")
	w.approve(w.question("delete Widget NS/w").ID)
	w.awaitObject("web", v1.ResultDeleting, "waits for Widget")
	w.expectDeleted("w")

	w.patch("widgets.NS.example.org/w", `{"metadata": {"finalizers": null}}`)
	w.await(v1.SyncSynced)
	w.expectDeleted("web")
}

func TestAnAgentThatWasOfflineSkipsToTheLatestRelease(t *testing.T) {
	handedOver := strings.Replace(configMap("handed-over", "1"), "namespace: NS", `namespace: NS, annotations: {slipway.dev/prune: "false"}`, 1)
	namespace := `{apiVersion: v1, kind: Namespace, metadata: {name: NS-data}}`
	w := running(t, ballast(), claim("fast"), namespace, configMap("handed-over", "1"))
	w.stopAgent()

	w.approve(w.waiting(ballast(), handedOver, configMap("passing", "1")).ID)
	w.release(ballast(), namespace, configMap("latest", "1"))
	w.written("")
	w.startAgent()
	w.await(v1.SyncSynced)
	w.expectField("configmap/latest", ".data.v", "1")
	got := strings.Join(w.written("/NS(/|-data)"), ", ")
	if want := "PATCH /api/v1/namespaces/NS/configmaps/latest, DELETE /api/v1/namespaces/NS/persistentvolumeclaims/data"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestARestartOfBothChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.spec, w.values = "parameters: [{key: app, type: string}],", "app: shop"
	w.release(configMap(`"{{ .app }}"`, "1"))
	w.startAgent()
	w.await(v1.SyncSynced)
	w.stopAgent()
	w.written("")

	w.restartServer(func() {})
	seen := *w.status().LastSeen
	w.startAgent()
	w.eventually("the agent is back", func() bool { return w.status().LastSeen.After(seen) })
	w.byHand().reconcile(t.Context(), time.Now())
	if writes := w.written(""); writes != nil {
		t.Errorf("wrote %v", writes)
	}
}

func TestAReplacementIsApprovedObjectByObject(t *testing.T) {
	w := running(t, deployment("old", "web:1", ""), claim("slow"))
	p := w.waiting(deployment("new", "web:1", ""), claim("fast"))
	if changes := p.Groups[0].Changes; len(changes) != 2 || changes[0].Action != "replace" || changes[1].Action != "replace" {
		t.Fatalf("got %+v", changes)
	}
	w.expectDeleted()

	w.approve(p.ID, "Deployment/NS/web")
	w.awaitField("deployment/web", ".spec.selector.matchLabels.app", "new")
	w.awaitObject("data", v1.ResultNeedsReplacement, "immutable")
	w.expectDeleted("web")

	// What no grant covers comes back as a plan of its own, and an unchanged apply leaves that alone.
	w.eventually("a plan waits", func() bool { return w.status().OpenPlan != "" })
	asked := w.status().OpenPlan
	w.version--
	if p, err := w.propose(group("name: main", deployment("new", "web:1", ""), claim("fast"))); err != nil || !p.Empty() || w.status().OpenPlan != asked {
		t.Fatalf("got %+v, %v", p, err)
	}
	w.approve(asked)
	w.await(v1.SyncSynced)
	w.expectField("pvc/data", ".spec.storageClassName", "fast")
	w.expectDeleted("data")

	// The grant is used up.
	w.stopAgent()
	w.kubectl("delete", "pvc/data")
	w.create(claim("by-hand"))
	w.startAgent()
	w.awaitObject("data", v1.ResultDiffers, "storageClassName, which cannot be changed back")
	w.expectDeleted()
}

func TestAnInvalidObjectIsNotReplacedEvenWithAGrant(t *testing.T) {
	w := running(t, deployment("old", "web:1", ""))
	w.approve(w.waiting(deployment("new", "web:1", "replicas: -1,")).ID)
	w.awaitObject("web", v1.ResultFailed, "replicas")
	w.expectDeleted()
}

func TestAServerThatHasLostDataPrunesNothing(t *testing.T) {
	w := running(t, ballast(), deployment("a", "web:1", ""))
	w.stopAgent()
	w.approve(w.waiting(ballast(), deployment("b", "web:1", "")).ID)
	var backup []byte
	w.restartServer(func() { backup = must(os.ReadFile(w.database())) }) // It has a grant that is not yet confirmed.
	w.startAgent()
	w.await(v1.SyncSynced)
	w.approve(w.waiting(ballast(), deployment("c", "web:1", ""), configMap("newer", "1")).ID)
	w.await(v1.SyncSynced)
	w.expectDeleted("web", "web")

	w.restartServer(func() {
		if err := os.WriteFile(w.database(), backup, 0o600); err != nil {
			t.Fatal(err)
		}
	})
	w.eventually("the agent refuses", func() bool { return strings.Contains(w.status().Message, "the server has lost data") })
	w.kubectl("delete", "configmap/newer")
	w.awaitField("configmap/newer", ".data.v", "1")

	w.release(ballast(), deployment("b", "web:1", ""), configMap("unrelated", "1"))
	w.awaitObject("web", v1.ResultNeedsReplacement, "")
	w.awaitObject("newer", v1.ResultKept, "")
	w.expectField("configmap/unrelated", ".data.v", "1")
	w.expectDeleted()
}

func TestAKindThatIsNotServedForAWhileIsStillPruned(t *testing.T) {
	w := running(t, ballast())
	w.create(crd("Widget"))
	w.release(ballast(), custom("Widget", "v1", "w", "size: s"))
	w.await(v1.SyncSynced)
	w.stopAgent()
	serve := func(served string) {
		w.kubectl("patch", "crd/widgets.NS.example.org", "--type=json", "-p", `[{"op": "replace", "path": "/spec/versions/0/served", "value": `+served+`}]`)
	}
	serve("false")
	w.eventually("it is not served", func() bool { return !strings.Contains(w.kubectl("api-versions"), w.ns+".example.org") })
	w.release(ballast())
	e := w.byHand()
	e.reconcile(t.Context(), time.Now())
	w.startAgent()
	w.awaitObject("w", v1.ResultKept, "when the cluster serves its kind again")

	serve("true")
	w.eventually("it is pruned", func() bool { return w.object("w").Name == "" })
	w.expectDeleted("w")
}

func TestAPauseStopsAPruneThatIsUnderWay(t *testing.T) {
	w := running(t, ballast(), configMap("a", ""), configMap("b", ""), configMap("c", ""))
	w.stopAgent()
	w.release(ballast())
	e := w.byHand()
	w.written("")
	w.locked(func() {
		w.atCluster = func(r *http.Request) *http.Response {
			if r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "configmaps") {
				e.superseded.Store(true) // As the connection does when it hears of one.
			}
			return nil
		}
	})
	e.reconcile(t.Context(), time.Now())
	w.expectDeleted("c")
}

func TestWhatIsToBeKeptDoesNotGoWithItsKind(t *testing.T) {
	t.Parallel()
	const definition = "widgets.NS.example.org"
	t.Run("an object that is only reported on", func(t *testing.T) {
		w := newWorld(t)
		w.planned(v1.PlanReleased, group("name: main", ballast(), crd("Widget")), group("name: watch, mode: report", custom("Widget", "v1", "theirs", "size: s")))
		w.startAgent()
		w.await(v1.SyncDrifted)
		w.create(custom("Widget", "v1", "theirs", "size: s"))
		w.await(v1.SyncSynced)
		w.approve(w.waiting(ballast()).ID)
		w.awaitObject(definition, v1.ResultKept, "would take Widget")
		w.expectDeleted()
	})
	for name, next := range map[string]string{"pruned": "", "replaced": strings.Replace(crd("Widget"), "Namespaced", "Cluster", 1)} {
		t.Run("someone's annotated object, when the CRD is to be "+name, func(t *testing.T) {
			w := running(t, ballast(), crd("Widget"))
			w.create(custom("Widget", "v1", "theirs", "size: s"))
			w.kubectl("annotate", definition+"/theirs", "slipway.dev/prune=false")
			w.approve(w.waiting(ballast(), next).ID)
			w.eventually("it says why", func() bool { return strings.Contains(w.object(definition).Message, "would take Widget") })
			w.expectDeleted()
		})
	}
}

func TestAnObjectThatIsToBeKeptIsNotReplaced(t *testing.T) {
	w := running(t, claim("slow"))
	w.kubectl("annotate", "pvc/data", "slipway.dev/prune=false")
	w.approve(w.waiting(claim("fast")).ID)
	w.awaitObject("data", v1.ResultFailed, "remove that to allow it")
	w.expectDeleted()
}

func TestAnObjectThatSomeoneElseMadeAnewIsNotPruned(t *testing.T) {
	w := running(t, ballast(), configMap("x", "ours"))
	w.stopAgent()
	w.kubectl("delete", "configmap/x")
	w.create(configMap("x", "theirs"))
	w.startAgent()
	w.awaitField("configmap/x", ".data.v", "ours")
	w.release(ballast())
	w.awaitObject("x", v1.ResultKept, "it was there before")
	w.expectDeleted()
}
