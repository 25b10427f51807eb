package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestDriftIsRepaired(t *testing.T) {
	w := running(t, configMap("a", "1"), deployment("web", "web:1", "replicas: 2,"),
		`{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {v: "1"}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: NS}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)

	w.patch("configmap/a", `{"data": {"v": "changed", "theirs": "stays"}}`)
	w.awaitField("configmap/a", ".data", `{"theirs":"stays","v":"1"}`)
	w.patch("configmap/a", `{"data": {"v": null}}`)
	w.awaitField("configmap/a", ".data.v", "1")
	w.kubectl("delete", "configmap/a")
	w.awaitField("configmap/a", ".data.v", "1")
	w.patch("secret/s", `{"stringData": {"v": "2"}}`)
	w.awaitField("secret/s", ".data.v", "MQ==")
	w.patch("service/web", `{"spec": {"selector": {"extra": "x"}}}`)
	w.awaitField("service/web", ".spec.selector", `{"app":"web"}`)
	w.kubectl("scale", "deployment/web", "--replicas=7")
	w.awaitField("deployment/web", ".spec.replicas", "2")
}

func TestAtRestItWritesNothing(t *testing.T) {
	w := running(t, configMap("a", "1"), deployment("web", "web:1", ""), crd("Widget"), custom("Widget", "v1", "w", "size: s"),
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [
		  {name: a.example.org, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: NS}}}]}`)
	w.kubectl("patch", "validatingwebhookconfiguration/NS", "--field-manager=injector", "-p", `{"webhooks": [{"name": "a.example.org", "clientConfig": {"caBundle": "Y2E="}}]}`)
	w.awaitReady()

	e := w.byHand() // A restart, too.
	w.written("")
	for i, now := 0, time.Now(); i < 10; i++ {
		e.reconcile(t.Context(), now.Add(time.Duration(i)*resyncInterval))
	}
	if report := e.report(e.template); report.Sync != v1.SyncSynced {
		t.Errorf("got %+v", report)
	}
	if writes := w.written(""); writes != nil {
		t.Errorf("ten full passes wrote %v", writes)
	}
	w.expectField("validatingwebhookconfiguration/NS", ".webhooks[0].clientConfig.caBundle", "Y2E=")
}

func TestAFullPassFindsWhatAWatchMissed(t *testing.T) {
	w := running(t, configMap("a", "1"))
	e, now := w.byHand(), time.Now()
	e.reconcile(t.Context(), now)
	e.watcher.Retain(nil)
	w.kubectl("delete", "configmap/a")

	e.reconcile(t.Context(), now.Add(time.Minute))
	w.expectField("configmap/a", ".data.v", "")
	e.reconcile(t.Context(), now.Add(resyncInterval))
	w.expectField("configmap/a", ".data.v", "1")
}

func TestReplicasAreLeftToAnAutoscaler(t *testing.T) {
	t.Parallel()
	const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: NS},
	  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	steps := func(w *world, want string) {
		for i, replicas := range []string{"replicas: 1,", ""} {
			image := fmt.Sprint("web:", i+2)
			w.release(deployment("web", image, replicas))
			w.await(v1.SyncSynced)
			w.expectField("deployment/web", ".spec.template.spec.containers[0].image", image)
			w.expectField("deployment/web", ".spec.replicas", want)
		}
	}
	t.Run("that has scaled", func(t *testing.T) {
		w := running(t, deployment("web", "web:1", "replicas: 1,"))
		w.create(autoscaler)
		w.patch("deployment/web", `{"spec": {"replicas": 4}}`, "--subresource=scale", "--field-manager=kube-controller-manager")
		steps(w, "4")

		w.release(deployment("web", "web:3", "replicas: 2,"))
		w.await(v1.SyncSynced)
		w.kubectl("delete", "hpa/web")
		w.awaitField("deployment/web", ".spec.replicas", "2")
	})
	t.Run("that has not scaled yet", func(t *testing.T) {
		w := running(t, deployment("web", "web:1", "replicas: 3,"))
		w.create(autoscaler)
		steps(w, "3")
	})
}

func TestAConflictIsReportedByNameAndBackedOff(t *testing.T) {
	w := running(t, configMap("a", "ours"))
	for range maxRepairs {
		w.patch("configmap/a", `{"data": {"v": "theirs"}}`, "--field-manager=rival-operator")
		w.awaitField("configmap/a", ".data.v", "ours")
	}
	w.patch("configmap/a", `{"data": {"v": "theirs"}}`, "--field-manager=rival-operator")
	w.awaitObject("a", v1.ResultContested, "field manager rival-operator keeps changing .data.v")
	w.await(v1.SyncDrifted)
	w.expectField("configmap/a", ".data.v", "theirs")

	w.release(configMap("a", "newer"))
	w.awaitField("configmap/a", ".data.v", "newer")
}

func TestAContestedObjectIsRepairedLessAndLessOften(t *testing.T) {
	var f conflictBackoff
	start := time.Now()
	for now := start; now.Sub(start) < 24*time.Hour; now = now.Add(time.Second) {
		if !f.shouldWait(now) {
			f.recordRepair(now, f.conflict)
		}
	}
	if fewest := int(24 * time.Hour / maxConflictDelay); f.repairs < fewest || f.repairs > fewest+maxRepairs+10 {
		t.Errorf("%d repairs in a day of conflicts", f.repairs)
	}
}

func TestModes(t *testing.T) {
	w := newWorld(t)
	w.create(configMap("watched", "live"))
	groups := func(value string) []string {
		return []string{group("name: a, mode: once", configMap("seed", value)), group("name: b, mode: report", configMap("watched", "wanted"), configMap("missing", ""))}
	}
	w.planned(v1.PlanReleased, groups("first")...)
	w.startAgent()
	w.awaitObject("watched", v1.ResultDiffers, "it differs in /data/v")
	w.awaitObject("missing", v1.ResultDiffers, "it does not exist")
	w.await(v1.SyncDrifted)
	w.expectField("configmap/seed", ".data.v", "first")
	w.written("")

	w.patch("configmap/watched", `{"data": {"v": "wanted"}}`)
	w.create(configMap("missing", ""))
	w.planned(v1.PlanReleased, groups("second")...)
	w.await(v1.SyncSynced)
	w.expectField("configmap/seed", ".data.v", "first")

	w.kubectl("delete", "configmap/seed")
	w.startAgent()
	w.planned(v1.PlanReleased, groups("third")...)
	w.await(v1.SyncSynced)
	w.release()
	w.await(v1.SyncSynced)
	if writes := w.written("/NS/"); writes != nil {
		t.Errorf("wrote %v", writes)
	}
}

func TestPausingStopsEnforcement(t *testing.T) {
	t.Parallel()
	annotate := func(target ...string) func(*world, bool) {
		return func(w *world, paused bool) {
			w.kubectl(append([]string{"annotate", "--overwrite"}, append(target, fmt.Sprint(PausedAnnotation, "=", paused))...)...)
		}
	}
	for name, test := range map[string]struct {
		set   func(*world, bool)
		whole bool
	}{
		"from the server": {func(w *world, paused bool) {
			w.kubectl("label", "--overwrite", "secret", stateSecret, "-n", agentNamespace, fmt.Sprint("touched=", paused)) // This must not lose it.
			if err := w.services.Clusters.SetPaused(w.asAdmin(), "c", paused); err != nil {
				w.Fatal(err)
			}
		}, true},
		"on the agent's namespace":  {annotate("namespace", agentNamespace), true},
		"on the agent's deployment": {annotate("deployment", agentName, "-n", agentNamespace), true},
		"on one object":             {annotate("configmap/a"), false},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, configMap("a", "1"), configMap("b", "1"), configMap("old", "1"))
			w.kubectl("create", "deployment", "slipway-agent", "--image=a", "-n", agentNamespace)
			test.set(w, true)
			w.release(configMap("a", "2"), configMap("b", "2"))
			w.awaitObject("a", v1.ResultDiffers, "paused")
			w.await(v1.SyncDrifted)
			w.patch("configmap/a", `{"data": {"v": "hotfix"}}`)

			w.byHand().reconcile(t.Context(), time.Now()) // It outlasts a restart.
			w.expectField("configmap/a", ".data.v", "hotfix")
			if untouched := w.field("configmap/b", ".data.v")+w.field("configmap/old", ".data.v") == "11"; untouched != test.whole {
				t.Errorf("the other objects are untouched: %t", untouched)
			}

			w.startAgent()
			test.set(w, false)
			w.await(v1.SyncSynced)
			w.expectField("configmap/a", ".data.v", "2")
			w.expectField("configmap/old", ".data.v", "")
		})
	}
}

func TestRetriesSlowDownAndNothingPilesUp(t *testing.T) {
	w := newWorld(t)
	w.release(`{apiVersion: v1, kind: Service, metadata: {name: bad, namespace: NS}, spec: {ports: [{port: 99999}]}}`)
	e, start := w.byHand(), time.Now()
	now, lastTry := start, start
	var gap time.Duration
	for attempts := 0; now.Sub(start) < 8*time.Hour; {
		e.nextProbe = start.AddDate(1, 0, 0) // Only to spare the test 1,000 idle passes.
		e.reconcile(t.Context(), now)
		if it := e.items[0]; it.attempts > attempts {
			attempts, gap, lastTry = it.attempts, now.Sub(lastTry), now
		}
		now = e.items[0].retryAt
	}
	report := e.report(e.template)
	tries := len(w.written("PATCH .*/services/bad"))
	if most := int(8*time.Hour/(maxRetryDelay/2)) + 10; gap < maxRetryDelay/2 || gap > maxRetryDelay || tries > most {
		t.Errorf("%d tries, the last after %s", tries, gap)
	}
	if len(report.Objects) != 1 || report.Objects[0].Attempts != tries || !strings.Contains(report.Message, "must be between 1 and 65535") {
		t.Errorf("after %d tries: %+v", tries, report)
	}
	if secrets := w.agentSecrets(); len(secrets) != 2 {
		t.Errorf("the agent keeps %v", secrets)
	}
}
