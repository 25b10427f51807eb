package agent

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestOneSyncOrdersAGroupAndAMissingKindBlocksNothing(t *testing.T) {
	w := newWorld(t)
	widget := strings.Replace(custom("Widget", "v1", "w", "size: s"), "namespace: NS", "namespace: NS-new", 1)
	namespace := `{apiVersion: v1, kind: Namespace, metadata: {name: NS-new}}`
	w.release(widget, custom("Gadget", "v1", "g", "size: s"), crd("Widget"), namespace, ballast())

	e := w.byHand()
	e.reconcile(t.Context(), time.Now())
	report := e.report(e.template)
	for _, status := range report.Objects {
		if (status.Result == v1.ResultApplied) == (status.Name == "g") || status.Result == v1.ResultFailed {
			t.Errorf("after one pass %s is %s: %s", status.ObjectID, status.Result, status.Message)
		}
	}

	w.startAgent()
	w.awaitObject("g", v1.ResultWaiting, "does not serve Gadget")
	w.create(crd("Gadget"))
	w.await(v1.SyncSynced)

	w.written("")
	w.approve(w.waiting(ballast()).ID)
	w.await(v1.SyncSynced)
	w.expectDeleted("g", "w", "NS-new", "widgets.NS.example.org")
}

// needing makes a workload's pods need a Secret, without which they do not start.
func needing(secret, workload string) string {
	return strings.Replace(workload, "containers: [{", "containers: [{envFrom: [{secretRef: {name: "+secret+"}}], ", 1)
}

func TestStagesWaitForHealthAndJobs(t *testing.T) {
	w := newWorld(t)
	w.planned(v1.PlanReleased,
		group("name: app, dependsOn: [migrate]", configMap("app", "1")),
		group("name: migrate, dependsOn: [database]", job("migrate")),
		group("name: database", needing("password", deployment("db", "db:1", "replicas: 1,"))),
		group("name: unrelated", configMap("unrelated", "1")))
	w.startAgent()
	w.awaitObject("migrate", v1.ResultWaiting, "waits for group database")
	w.awaitObject("unrelated", v1.ResultApplied, "")
	w.expectField("job/migrate", ".kind", "")

	w.kubectl("create", "secret", "generic", "password")
	w.awaitObject("migrate", v1.ResultApplied, "")
	w.awaitObject("migrate", v1.ResultApplied, "has not completed")
	w.expectField("configmap/app", ".kind", "")

	w.finishJob("migrate", false)
	w.eventually("all is ready", func() bool { return w.status().Ready() })

	w.kubectl("delete", "job/migrate") // As its TTL would.
	w.kubectl("delete", "secret/password")
	w.kubectl("delete", "pods", "-l", "app=db")
	w.awaitHealth(v1.HealthProgressing)
	w.kubectl("delete", "configmap/app")
	w.awaitField("configmap/app", ".data.v", "1")
	w.expectField("job/migrate", ".kind", "")
	if got := w.status().Sync; got != v1.SyncSynced {
		t.Errorf("an unhealthy object made the cluster %s", got)
	}
}

func TestAFailedJobKeepsItsGateShutAfterItIsCleanedUp(t *testing.T) {
	w := newWorld(t)
	w.planned(v1.PlanReleased, group("name: migrate, mode: once", job("migrate")), group("name: app, dependsOn: [migrate]", configMap("app", "1")))
	w.startAgent()
	w.awaitObject("migrate", v1.ResultApplied, "")
	w.finishJob("migrate", true)
	w.awaitHealth(v1.HealthDegraded)
	w.kubectl("delete", "job/migrate")
	w.awaitObject("migrate", v1.ResultApplied, "it has failed (BackoffLimitExceeded), and has been deleted")
	w.expectField("configmap/app", ".kind", "")
}

func TestATemplatesRuleJudgesACustomKind(t *testing.T) {
	objects := []string{crd("Widget"), custom("Widget", "v1", "w", "size: s")}
	w := running(t, objects...)
	w.awaitHealth(v1.HealthHealthy)

	w.spec = `health: [{apiGroup: NS.example.org, kind: Widget, healthy: "self.status.phase == 'Up'", failed: "self.status.phase == 'Broken'"}],`
	w.release(objects...)
	w.await(v1.SyncSynced)
	if got := w.status().Health; got != v1.HealthProgressing {
		t.Fatalf("the old release's health passed for the new one: %s", got)
	}
	w.patch("widgets.NS.example.org/w", `{"status": {"phase": "Broken"}}`)
	w.awaitHealth(v1.HealthDegraded)
	w.patch("widgets.NS.example.org/w", `{"status": {"phase": "Up"}}`)
	w.awaitHealth(v1.HealthHealthy)
}

func TestAReportDescribesTheCluster(t *testing.T) {
	w := newExclusiveWorld(t)
	for _, node := range []string{"NS-a", "NS-b"} { // They are beside the lab's own.
		w.create(`{apiVersion: v1, kind: Node, metadata: {name: ` + node + `}, status: {allocatable: {cpu: 1500m, memory: 1Gi}}}`)
		t.Cleanup(func() { w.kubectl("delete", "node", node) })
	}
	w.release()
	w.startAgent()
	w.await(v1.SyncSynced)
	if f := w.status().Facts; f.Nodes != 3 || f.CPUMillis != 67_000 || f.MemoryBytes != 258<<30 || !strings.HasPrefix(f.Kubernetes, "v1.") {
		t.Errorf("got %+v", f)
	}
}

func TestStoredObjectsAreMigratedBeforeAVersionIsDropped(t *testing.T) {
	t.Parallel()
	const definition, widgets = "crd/widgets.NS.example.org", "widgets.NS.example.org/"
	for name, before := range map[string]string{
		"with a version in common": crd("Widget", version("v1alpha1", true, "size"), version("v1", false, "size")),
		"with none":                crd("Widget", version("v1alpha1", true, "size")),
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, before, custom("Widget", "v1alpha1", "ours", "size: s"))
			w.create(custom("Widget", "v1alpha1", "theirs", "size: l"))
			uid := w.field(widgets+"ours", ".metadata.uid")

			w.release(crd("Widget", version("v1", true, "size")), custom("Widget", "v1", "ours", "size: m"))
			w.await(v1.SyncSynced)
			w.expectField(definition, ".status.storedVersions", `["v1"]`)
			w.expectField(definition, ".spec.versions[*].name", "v1")
			w.expectField(widgets+"theirs", ".spec.size", "l")
			w.expectField(widgets+"ours", ".spec.size", "m")
			w.expectField(widgets+"ours", ".metadata.uid", uid)
			w.expectDeleted()
			if out, err := w.run(custom("Widget", "v1", "theirs", "size: l"), "apply", "--server-side", "-f", "-"); err != nil {
				t.Errorf("its owner can no longer apply it: %s", out)
			}
		})
	}
	t.Run("unless an object would lose a field", func(t *testing.T) {
		w := running(t, crd("Widget", version("v1alpha1", true, "size", "colour")))
		w.create(custom("Widget", "v1alpha1", "theirs", "colour: red"))
		w.release(crd("Widget", version("v1", true, "size")))
		w.awaitObject("widgets.NS.example.org", v1.ResultFailed, "theirs would lose spec.colour")
		w.expectField(definition, ".spec.versions[*].name", "v1alpha1")
		w.expectField(widgets+"theirs", ".spec.colour", "red")
	})
	t.Run("even a field that only the kept version drops", func(t *testing.T) {
		w := running(t, crd("Widget", version("v1", true, "size", "colour"), version("v1beta1", false, "size", "colour")))
		w.create(custom("Widget", "v1", "theirs", "colour: red"))
		w.release(crd("Widget", version("v1", true, "size")))
		w.awaitObject("widgets.NS.example.org", v1.ResultFailed, "theirs would lose spec.colour")
		w.expectField(widgets+"theirs", ".spec.colour", "red")
	})
	t.Run("unless a field changes its type", func(t *testing.T) {
		w := running(t, crd("Widget", version("v1alpha1", true, "size")), custom("Widget", "v1alpha1", "ours", `size: "1"`))
		w.release(strings.Replace(crd("Widget", version("v1", true, "size")), "type: string", "type: integer", 1), custom("Widget", "v1", "ours", "size: 1"))
		w.awaitObject("widgets.NS.example.org", v1.ResultFailed, "another type in spec.size")
		w.expectField(definition, ".status.storedVersions", `["v1alpha1"]`)
	})
	t.Run("unless only a webhook could convert", func(t *testing.T) {
		w := running(t, crd("Widget", version("v1alpha1", true, "size")))
		w.release(strings.Replace(crd("Widget", version("v1", true, "size")), "scope:",
			"conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: NS}}}}, scope:", 1))
		w.awaitObject("widgets.NS.example.org", v1.ResultFailed, "share no version")
	})
}
