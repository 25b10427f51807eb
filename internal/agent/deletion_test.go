package agent

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

const (
	widgets   = "widgets.NS.example.org"
	databases = "databases.NS.example.org"
	namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: NS-data}}`
	finalizer = "example.org/clean-up"
)

// withMetadata adds fields to an object's own metadata.
func withMetadata(fields, object string) string {
	return strings.Replace(object, "metadata: {", "metadata: {"+fields+", ", 1)
}

// ownedBy gives an object references to live owners.
func (w *world) ownedBy(object string, owners ...string) string {
	w.Helper()
	var references []string
	for _, owner := range owners {
		references = append(references, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q}",
			w.field(owner, ".apiVersion"), w.field(owner, ".kind"), w.field(owner, ".metadata.name"), w.uid(owner)))
	}
	return withMetadata("ownerReferences: ["+strings.Join(references, ", ")+"]", object)
}

func finalized(object string) string { return withMetadata("finalizers: ["+finalizer+"]", object) }

// finalize does an operator's part.
func (w *world) finalize(object string, flags ...string) {
	w.Helper()
	w.patch(object, `{"metadata": {"finalizers": null}}`, flags...)
}

func inDataNamespace(object string) string {
	return strings.Replace(object, "namespace: NS", "namespace: NS-data", 1)
}

func TestAnOwnerStaysWhileWhatItOwnsIsToBeKept(t *testing.T) {
	t.Parallel()
	for _, mark := range []string{`slipway.dev/prune: "false"`, "helm.sh/resource-policy: keep"} {
		t.Run(mark, func(t *testing.T) {
			w := running(t, ballast(), crd("Database"), custom("Database", "v1", "db", ""))
			w.create(withMetadata("annotations: {"+mark+"}", w.ownedBy(claim("standard"), databases+"/db")))
			w.release(ballast(), crd("Database"))
			w.awaitObject("db", v1.ResultKept, "would take PersistentVolumeClaim")
			w.expectDeleted()
		})
	}
}

func TestDataThatGoesWithAnOwnerComesBackAsAPlan(t *testing.T) {
	t.Parallel()
	t.Run("a CRD that a definition owns, with a tenant's object", func(t *testing.T) {
		definitions := strings.Replace(crd("Definition"), "Namespaced", "Cluster", 1)
		w := running(t, ballast(), definitions, `{apiVersion: NS.example.org/v1, kind: Definition, metadata: {name: d}}`)
		w.create(w.ownedBy(crd("Widget"), "definitions.NS.example.org/d"))
		w.awaitEstablished(widgets)
		w.create(custom("Widget", "v1", "tenant", ""))
		w.release(ballast(), definitions)
		p := w.question("delete Definition d", "delete CustomResourceDefinition "+widgets, "delete Widget NS/tenant")
		w.expectDeleted()

		w.approve(p.ID, "Definition/d", "CustomResourceDefinition/"+widgets)
		p = w.question("delete Definition d", "delete Widget NS/tenant")
		w.expectDeleted()
		w.approve(p.ID)
		w.awaitGone("definitions.NS.example.org/d")
		w.eventually("the grants are used up", func() bool { return len(w.status().Grants) == 0 })
	})
	t.Run("a claim, through a chain of owners", func(t *testing.T) {
		w := running(t, ballast(), configMap("owner", ""))
		w.create(w.ownedBy(configMap("between", ""), "configmap/owner"))
		w.create(w.ownedBy(claim("standard"), "configmap/between"))
		w.release(ballast())
		p := w.question("delete ConfigMap NS/owner", "delete PersistentVolumeClaim NS/data")
		if status := w.status(); !strings.Contains(status.Message, "would also delete PersistentVolumeClaim") {
			t.Errorf("the status says: %s", status.Message)
		}
		w.expectDeleted()
		w.approve(p.ID)
		w.awaitGone("pvc/data")
	})
	t.Run("a claim of two owners, only when both go", func(t *testing.T) {
		w := running(t, ballast(), configMap("a", ""), configMap("b", ""), configMap("c", ""))
		w.create(w.ownedBy(claim("standard"), "configmap/a", "configmap/b", "configmap/c"))
		w.release(ballast(), configMap("a", ""), configMap("b", ""))
		w.await(v1.SyncSynced)
		w.expectDeleted("c")
		w.release(ballast())
		w.awaitObject("a", v1.ResultKept, "would also delete")
		w.expectDeleted()
	})
	t.Run("a claim in a namespace whose deletion was approved", func(t *testing.T) {
		w := running(t, ballast(), namespace, inDataNamespace(statefulSet("1Gi", "")))
		w.awaitReady()
		w.approve(w.waiting(ballast()).ID)
		p := w.question("delete Namespace NS-data", "delete PersistentVolumeClaim NS-data/data-db-0")
		w.expectDeleted("db")
		w.approve(p.ID)
		w.await(v1.SyncSynced)
		w.awaitGone("namespace/NS-data")
	})
	t.Run("but not a claim that the plan has named with its StatefulSet", func(t *testing.T) {
		w := running(t, ballast(), namespace, inDataNamespace(statefulSet("1Gi", deletesClaims)))
		w.awaitReady()
		w.approve(w.waiting(ballast()).ID)
		w.awaitGone("namespace/NS-data")
		if plans := must(w.services.Plans.List(w.asAdmin(), v1.PlanSearch{})); len(plans.Items) != 2 {
			t.Errorf("there are %d plans", len(plans.Items))
		}
	})
	t.Run("many objects of one kind, named as a whole", func(t *testing.T) {
		w := running(t, ballast(), crd("Widget"))
		var tenants []string
		for i := range 60 {
			tenants = append(tenants, custom("Widget", "v1", fmt.Sprint("tenant-", i), ""))
		}
		w.create(tenants...)
		w.approve(w.waiting(ballast()).ID)
		p := w.question("delete CustomResourceDefinition "+widgets, "delete Widget *")
		if note := p.Groups[0].Changes[1].Note; !strings.Contains(note, "all 60 of them") {
			t.Errorf("the plan says: %s", note)
		}
		w.approve(p.ID)
		w.awaitGone("crd/" + widgets)
	})
}

func TestAnUnknownKindWithAFinalizerGoesOnlyByName(t *testing.T) {
	t.Parallel()
	asked := func(t *testing.T) (*world, *v1.Plan) {
		w := running(t, ballast(), crd("Database"), custom("Database", "v1", "db", ""))
		w.patch(databases+"/db", `{"metadata": {"finalizers": ["`+finalizer+`"]}}`)
		w.release(ballast(), crd("Database"))
		return w, w.question("delete Database NS/db")
	}
	t.Run("and stays if that is turned down", func(t *testing.T) {
		w, p := asked(t)
		must(w.services.Plans.Discard(w.asAdmin(), p.ID, ""))
		w.startAgent()
		w.kubectl("delete", "configmap/ballast-0")
		w.awaitUID("configmap/ballast-0")
		if status := w.status(); status.OpenPlan != "" || status.Sync != v1.SyncSynced {
			t.Errorf("got %+v", status)
		}
		w.expectDeleted()
	})
	t.Run("and is not asked about once it is annotated to stay", func(t *testing.T) {
		w, p := asked(t)
		w.kubectl("annotate", databases+"/db", "slipway.dev/prune=false")
		w.eventually("the plan is withdrawn", func() bool { return must(w.services.Plans.Get(w.asAdmin(), p.ID)).State == v1.PlanSuperseded })
		w.expectDeleted()
	})
}

func TestAKindThatTheTemplateDeclaresHoldsData(t *testing.T) {
	w := newWorld(t)
	w.spec = "dataKinds: [{apiGroup: NS.example.org, kind: Database}],"
	w.release(ballast(), crd("Database"), configMap("owner", ""), custom("Database", "v1", "direct", ""), custom("Database", "v1", "spared", ""))
	w.startAgent()
	w.await(v1.SyncSynced)
	w.create(w.ownedBy(custom("Database", "v1", "owned", ""), "configmap/owner"))

	w.spec = "" // The version that drops the objects drops the declaration too.
	w.approve(w.waiting(ballast(), crd("Database")).ID, "Database/NS/direct")
	w.question("delete ConfigMap NS/owner", "delete Database NS/owned")
	w.awaitObject("spared", v1.ResultKept, "")
	w.expectDeleted("direct")
}

func TestNothingIsDeletedWhileItsDependentsCannotBeListed(t *testing.T) {
	w := running(t, ballast(), configMap("owner", ""))
	w.locked(func() {
		w.atCluster = func(r *http.Request) *http.Response {
			if strings.HasSuffix(r.URL.Path, "/persistentvolumeclaims") {
				return answer(http.StatusInternalServerError, "")
			}
			return nil
		}
	})
	w.release(ballast())
	w.awaitObject("owner", v1.ResultFailed, "list persistentvolumeclaims")
	w.expectDeleted()
	w.locked(func() { w.atCluster = nil })
	w.await(v1.SyncSynced)
	w.expectDeleted("owner")
}

func TestADeploymentThatWasOnceAnnotatedIsPrunedWithItsPods(t *testing.T) {
	const scratch = `volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}], containers:`
	w := running(t, ballast(), strings.Replace(deployment("web", "web:1", ""), "containers:", scratch, 1))
	w.awaitReady()
	w.kubectl("annotate", "deployment/web", "slipway.dev/paused=true")
	w.awaitField("replicasets", `.items[*].metadata.annotations.slipway\.dev/paused`, "true")
	w.kubectl("annotate", "deployment/web", "slipway.dev/paused-")
	w.release(ballast())
	w.awaitField("pods,pvc", ".items[*].kind", "")
}

func TestHelmsMarkToKeepIsReadFromTheLiveObject(t *testing.T) {
	w := running(t, ballast(), `{apiVersion: v1, kind: Secret, metadata: {name: signing, namespace: NS}, stringData: {key: a}}`)
	w.kubectl("annotate", "secret/signing", "helm.sh/resource-policy=keep")
	w.release(ballast())
	w.awaitObject("signing", v1.ResultKept, "helm.sh/resource-policy: keep")
	w.expectDeleted()
}

// operatorGroups are a CRD, and an operator with its rights in a group that depends on that.
func operatorGroups() []string {
	account := `{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: NS}}`
	return []string{group("name: crds", crd("Widget")), group("name: operator, dependsOn: [crds]", account, deployment("operator", "operator:1", ""))}
}

func TestAnOperatorOutlivesWhatItMustFinalize(t *testing.T) {
	t.Parallel()
	rest := group("name: rest", ballast())
	// dropped returns a cluster in which the CRD has been deleted, and the tenant's object waits for the operator.
	dropped := func(t *testing.T) *world {
		w := newWorld(t)
		w.planned(v1.PlanReleased, append(operatorGroups(), rest)...)
		w.startAgent()
		w.awaitReady()
		w.create(finalized(custom("Widget", "v1", "tenant", "")))
		w.approve(w.planned(v1.PlanWaiting, rest).ID)
		p := w.question("delete CustomResourceDefinition "+widgets, "delete Widget NS/tenant")
		w.expectDeleted()
		w.approve(p.ID)
		w.awaitObject(widgets, v1.ResultDeleting, "/tenant, which is Terminating with the finalizer "+finalizer)
		w.expectDeleted(strings.ReplaceAll(widgets, w.ns, "NS"))
		return w
	}
	t.Run("when its CRD goes", func(t *testing.T) {
		w := dropped(t)
		w.startAgent()
		w.kubectl("delete", "configmap/ballast-0")
		w.awaitUID("configmap/ballast-0")
		if status := w.status(); status.Sync != v1.SyncProgressing || status.Health == v1.HealthHealthy || !strings.Contains(status.Message, finalizer) {
			t.Errorf("got %+v", status)
		}
		w.expectDeleted()
		w.finalize(widgets + "/tenant")
		w.awaitReady()
		w.expectDeleted("web", "operator")
	})
	t.Run("and an undo meanwhile brings all back", func(t *testing.T) {
		w := dropped(t)
		w.kubectl("delete", "deployment/web") // The CRD cannot go before the operator is back.
		w.planned(v1.PlanReleased, append(operatorGroups(), rest)...)
		w.awaitField("deployment/web", ".status.readyReplicas", "1")
		w.finalize(widgets + "/tenant")
		w.awaitReady()
		w.expectField("crd/"+widgets, ".metadata.deletionTimestamp", "")
	})
	t.Run("when the namespace of both goes", func(t *testing.T) {
		w := running(t, ballast(), crd("Widget"), namespace, inDataNamespace(deployment("operator", "operator:1", "")))
		w.applyAs(finalized(inDataNamespace(custom("Widget", "v1", "tenant", ""))), "-n", "NS-data")
		w.approve(w.waiting(ballast(), crd("Widget")).ID)
		w.approve(w.question("delete Namespace NS-data", "delete Widget NS-data/tenant").ID)
		w.awaitObject("NS-data", v1.ResultDeleting, finalizer)
		w.expectDeleted("tenant")
		w.finalize(widgets+"/tenant", "-n", "NS-data")
		w.awaitReady()
		w.expectDeleted("web", "NS-data")
	})
	t.Run("when that goes through an owner, in a group that says nothing of the operator", func(t *testing.T) {
		w := newWorld(t)
		service := `{apiVersion: v1, kind: Service, metadata: {name: balanced, namespace: NS}, spec: {ports: [{port: 80}]}}`
		w.planned(v1.PlanReleased, rest, group("name: app", configMap("owner", "")), group("name: operator", deployment("operator", "operator:1", "")))
		w.startAgent()
		w.await(v1.SyncSynced)
		w.create(finalized(w.ownedBy(service, "configmap/owner")))
		w.planned(v1.PlanReleased, rest)
		w.awaitObject("owner", v1.ResultDeleting, "/balanced, which is Terminating")
		w.expectDeleted("owner")
		w.finalize("service/balanced")
		w.awaitReady()
		w.expectDeleted("web")
	})
}

func TestAnOperatorOutlivesMoreObjectsThanTheAgentNotes(t *testing.T) {
	rest := group("name: rest", ballast())
	w := newWorld(t)
	w.planned(v1.PlanReleased, append(operatorGroups(), rest)...)
	w.startAgent()
	w.awaitReady()
	tenants := []string{finalized(custom("Widget", "v1", "z-last", ""))}
	for i := range maxAwaited {
		tenants = append(tenants, finalized(custom("Widget", "v1", fmt.Sprint("tenant-", i), "")))
	}
	w.create(tenants...)
	w.approve(w.planned(v1.PlanWaiting, rest).ID)
	w.approve(w.question("delete CustomResourceDefinition "+widgets, "delete Widget *").ID)
	w.awaitObject(widgets, v1.ResultDeleting, finalizer)
	for i := range maxAwaited {
		w.finalize(fmt.Sprint(widgets, "/tenant-", i))
	}
	w.awaitObject(widgets, v1.ResultDeleting, "z-last")
	w.expectField("deployment/web", ".kind", "Deployment")
}

func TestAFinalizerThatWaitsForItsUsersDoesNotDeadlock(t *testing.T) {
	rest := group("name: rest", ballast())
	w := newWorld(t)
	w.planned(v1.PlanReleased, rest, group("name: storage", finalized(configMap("pool", ""))), group("name: app, dependsOn: [storage]", deployment("web", "web:1", "")))
	w.startAgent()
	w.awaitReady()
	w.planned(v1.PlanReleased, rest)
	w.awaitObject("web", v1.ResultDeleting, "waits for ConfigMap")
	w.byHand().reconcile(t.Context(), time.Now().Add(2*finalizerTimeout))
	w.expectDeleted("pool", "web")
}

func TestAnEmptyObjectThatTheAgentNeverWroteIsNotPruned(t *testing.T) {
	w := newWorld(t)
	w.kubectl("create", "serviceaccount", "theirs")
	created := must(time.Parse(time.RFC3339, w.field("serviceaccount/theirs", ".metadata.creationTimestamp")))
	w.eventually("the clock has moved on", func() bool { return time.Since(created) > time.Second })
	stuck := group("name: stuck", ballast(), deployment("web", "web"+lab.ImageMissing, ""))
	w.planned(v1.PlanReleased, stuck, group("name: later, dependsOn: [stuck]", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: theirs, namespace: NS}}`))
	w.startAgent()
	w.awaitObject("theirs", v1.ResultWaiting, "waits for group stuck")
	w.planned(v1.PlanReleased, stuck)
	w.await(v1.SyncSynced)
	w.expectDeleted()
}

func TestWhatIsStuckInTerminatingIsReported(t *testing.T) {
	t.Parallel()
	t.Run("with its finalizer", func(t *testing.T) {
		w := running(t, ballast(), finalized(configMap("stuck", "")))
		w.release(ballast())
		w.awaitObject("stuck", v1.ResultDeleting, "Terminating with the finalizer "+finalizer)
		w.awaitHealth(v1.HealthProgressing)
		w.finalize("configmap/stuck")
		w.awaitReady()
	})
	t.Run("with the pod that uses it", func(t *testing.T) {
		w := running(t, ballast(), claim("standard"))
		w.create(`{apiVersion: v1, kind: Pod, metadata: {name: user}, spec: {containers: [{name: a, image: a}], volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]}}`)
		w.awaitField("pod/user", ".status.phase", "Running")
		w.approve(w.waiting(ballast()).ID)
		w.awaitObject("data", v1.ResultDeleting, "kubernetes.io/pvc-protection; pod user still uses it")
		w.await(v1.SyncProgressing)
		w.kubectl("delete", "pod/user")
		w.awaitReady()
	})
}

func TestAFailingGroupStopsPruningOnlyWhereThatIsUnsafe(t *testing.T) {
	mounting := func(configMap, image string) string {
		return strings.Replace(deployment("web", image, ""), "containers:", "volumes: [{name: v, configMap: {name: "+configMap+"}}], containers:", 1)
	}
	const refused = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: refused, namespace: NS},
  spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: b}}, spec: {containers: [{name: a, image: a}]}}}}`
	w := newWorld(t)
	w.planned(v1.PlanReleased,
		group("name: base", ballast(), configMap("in-base", "")),
		group("name: failing, dependsOn: [base]", configMap("in-failing", ""), mounting("mounted", "web:1")),
		group("name: other", configMap("stays", ""), configMap("stays-too", ""), configMap("in-other", ""), configMap("mounted", "")),
		group("name: dropped", configMap("in-dropped", "")))
	w.startAgent()
	w.await(v1.SyncSynced)

	next := func(failing ...string) {
		w.planned(v1.PlanReleased,
			group("name: base", ballast()), group("name: failing, dependsOn: [base]", failing...),
			group("name: other", configMap("stays", ""), configMap("stays-too", "")))
	}
	next(refused, mounting("stays", ""))
	for _, name := range []string{"in-base", "in-failing", "mounted"} {
		w.awaitObject(name, v1.ResultDeleting, "not deleted until")
	}
	w.expectDeleted("in-dropped", "in-other")

	next(mounting("stays", "web:1"))
	w.await(v1.SyncSynced)
	w.expectDeleted("in-failing", "mounted", "in-base")
}

func TestWhatARenamedGroupHadStaysUntilItsSuccessorIsApplied(t *testing.T) {
	rest := group("name: rest", ballast())
	w := newWorld(t)
	w.planned(v1.PlanReleased, rest, group("name: old", configMap("old", "")))
	w.startAgent()
	w.await(v1.SyncSynced)
	w.planned(v1.PlanReleased, rest, group("name: new", deployment("web", "", "")))
	w.awaitObject("old", v1.ResultDeleting, "not deleted until Deployment")
	w.expectDeleted()
}

func TestAnUndoLeavesADatabaseItsPassword(t *testing.T) {
	w := running(t, ballast())
	w.release(ballast(), configMap("unrelated", ""), needing("password", statefulSet("1Gi", "")),
		`{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: NS}, stringData: {a: b}}`)
	w.awaitReady()
	w.undo()
	w.awaitObject("password", v1.ResultKept, "")
	w.awaitReady()
	w.expectDeleted("unrelated")
}

func TestTheAgentsPlanFollowsItsQuestions(t *testing.T) {
	w := running(t, ballast(), configMap("a", ""), configMap("b", ""))
	w.create(w.ownedBy(claim("standard"), "configmap/a"), w.ownedBy(strings.Replace(claim("standard"), "name: data", "name: more", 1), "configmap/b"))
	w.kubectl("annotate", "configmap/b", "slipway.dev/paused=true")
	w.release(ballast())
	first := w.question("delete ConfigMap NS/a", "delete PersistentVolumeClaim NS/data")

	w.kubectl("annotate", "configmap/b", "slipway.dev/paused-")
	w.eventually("the plan is replaced", func() bool { return w.status().OpenPlan != first.ID })
	second := w.question("delete ConfigMap NS/a", "delete PersistentVolumeClaim NS/data", "delete ConfigMap NS/b", "delete PersistentVolumeClaim NS/more")
	if message := w.status().Message; !strings.Contains(message, "slipway approve "+second.ID) {
		t.Errorf("the status says: %s", message)
	}
	must(w.services.Plans.Discard(w.asAdmin(), second.ID, ""))
	if message := w.status().Message; !strings.Contains(message, "turned down") {
		t.Errorf("the status says: %s", message)
	}
}
