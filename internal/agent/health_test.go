package agent

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// reporting returns a CRD that declares status.conditions.
func reporting(kind string) string {
	return strings.NewReplacer(
		"status: {type: object, x-kubernetes-preserve-unknown-fields: true}",
		"status: {type: object, properties: {conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}",
		"served: true,", "served: true, subresources: {status: {}},",
	).Replace(crd(kind))
}

func (w *world) setReady(object, generation string) {
	w.Helper()
	w.patch(object, `{"status": {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": `+generation+`}]}}`, "--subresource=status")
}

func TestAStatusThatIsMissingOrStaleIsNotHealthy(t *testing.T) {
	w := newWorld(t)
	release := func(size string) {
		w.planned(v1.PlanReleased,
			group("name: base", reporting("Widget"), custom("Widget", "v1", "w", "size: "+size)),
			group("name: app, dependsOn: [base]", configMap("app", size)))
	}
	release("s")
	w.startAgent()
	w.awaitObject("w", v1.ResultApplied, "no controller has given it a status yet")
	w.expectField("configmap/app", ".data.v", "")
	w.setReady(widgets+"/w", "1")
	w.awaitReady()

	release("l")
	w.awaitObject("w", v1.ResultApplied, "has not seen the latest change")
	w.awaitHealth(v1.HealthProgressing)
	w.expectField("configmap/app", ".data.v", "s")
	w.setReady(widgets+"/w", "2")
	w.awaitReady()
}

func TestAKindThatNeverGetsAStatusDoesNotHang(t *testing.T) {
	t.Parallel()
	// healthAt makes a pass at a later time, and returns the health of the object w.
	healthAt := func(w *world, e *reconciler, later time.Duration) v1.Health {
		e.reconcile(w.Context(), time.Now().Add(later))
		report := e.report(e.template)
		return report.Objects[len(report.Objects)-1].Health
	}
	for name, test := range map[string]struct {
		beside, other string
		want          v1.Health
	}{
		"once nothing suggests that it will":       {want: v1.HealthHealthy},
		"but waits if another of its kind has one": {other: "other", want: v1.HealthProgressing},
		"but waits while its operator is starting": {beside: deployment("operator", "operator"+lab.ImageMissing, ""), want: v1.HealthProgressing},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.release(reporting("Widget"), test.beside, custom("Widget", "v1", "w", ""))
			e := w.byHand()
			if got := healthAt(w, e, 0); got != v1.HealthProgressing {
				t.Errorf("at first it is %s", got)
			}
			if test.other != "" {
				w.create(custom("Widget", "v1", test.other, ""))
				w.setReady(widgets+"/"+test.other, "1")
			}
			if got := healthAt(w, e, 3*time.Minute); got != test.want {
				t.Errorf("later it is %s", got)
			}
		})
	}
}

func TestWhatHasFailedIsNotHealthy(t *testing.T) {
	t.Run("a Pod", func(t *testing.T) {
		w := running(t, `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: NS}, spec: {restartPolicy: Never, containers: [{name: a, image: "a`+lab.ImageFails+`"}]}}`)
		w.awaitHealth(v1.HealthDegraded)
	})
	t.Run("an APIService", func(t *testing.T) {
		w := newExclusiveWorld(t) // No namespace can be deleted while an API is down.
		w.release(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.NS.example.org},
  spec: {group: NS.example.org, version: v1, groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true, service: {name: missing, namespace: NS}}}`, ballast())
		t.Cleanup(func() { w.kubectl("delete", "apiservice/v1.NS.example.org", "--ignore-not-found") })
		w.startAgent()
		w.awaitObject("v1.NS.example.org", v1.ResultApplied, "Available is False")
		w.awaitHealth(v1.HealthProgressing)

		w.release(ballast()) // An API that is down does not keep anything from being pruned.
		w.awaitReady()
	})
}

func TestWhatIsIdleOnPurposeHoldsNothingUp(t *testing.T) {
	w := newWorld(t)
	w.planned(v1.PlanReleased,
		group("name: idle",
			claim("NS"), `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NS}, provisioner: `+lab.Provisioner+`, volumeBindingMode: WaitForFirstConsumer}`,
			jobOf("later", "a", "suspend: true,"), deployment("paused", "web:1", "paused: true,")),
		group("name: app, dependsOn: [idle]",
			`{apiVersion: v1, kind: Pod, metadata: {name: user, namespace: NS}, spec: {containers: [{name: a, image: a}], volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]}}`))
	w.startAgent()
	w.awaitReady()
	w.expectField("pvc/data", ".status.phase", "Bound")
	w.awaitObject("later", v1.ResultApplied, "it is suspended")
}

func TestAJobRunsOnce(t *testing.T) {
	t.Parallel()
	const expiring = "ttlSecondsAfterFinished: 0,"
	// settled has the agent make a pass, and checks that it has not created the Job again.
	settled := func(w *world) {
		w.Helper()
		w.written("")
		w.byHand().reconcile(w.Context(), time.Now())
		if writes := w.written("/jobs"); writes != nil {
			w.Fatalf("wrote %v", writes)
		}
		w.startAgent()
	}
	t.Run("and its failure stays visible after its TTL", func(t *testing.T) {
		w := running(t, jobOf("migrate", "a"+lab.ImageFails, expiring))
		w.awaitObject("migrate", v1.ResultApplied, "it has failed (BackoffLimitExceeded), and has been deleted")
		settled(w)
		w.awaitHealth(v1.HealthDegraded)

		w.stopAgent()
		e := w.byHand()
		e.reconcile(t.Context(), time.Now())
		for _, paused := range []bool{true, false} {
			if err := w.services.Clusters.SetPaused(w.asAdmin(), "c", paused); err != nil {
				t.Fatal(err)
			}
			e.receive(must(e.Server.Agent().Poll(t.Context(), e.poll())))
			e.reconcile(t.Context(), time.Now())
		}
		if w.uid("job/migrate") == "" {
			t.Error("a pause and a resume have not run it again")
		}
	})
	for _, mode := range []string{"sync", "once"} {
		t.Run("when it completes while the agent is down, in mode "+mode, func(t *testing.T) {
			w := newWorld(t)
			w.planned(v1.PlanReleased, group("name: main, mode: "+mode, jobOf("migrate", "a"+lab.ImageWaits, expiring)))
			w.startAgent()
			w.await(v1.SyncSynced)
			w.stopAgent()
			w.finishJob("migrate", false)
			w.startAgent()
			w.awaitGone("job/migrate")
			w.awaitReady()
			settled(w)
		})
	}
	t.Run("unless a replacement is approved", func(t *testing.T) {
		w := running(t, jobOf("migrate", "a:1", expiring))
		w.awaitReady()
		w.awaitGone("job/migrate")
		w.written("")
		w.release(withMetadata("labels: {chart: newer}", jobOf("migrate", "a:1", expiring+"activeDeadlineSeconds: 600,")))
		w.awaitReady()
		if writes := w.written("/jobs"); writes != nil {
			t.Fatalf("wrote %v", writes)
		}
		w.approve(w.waiting(jobOf("migrate", "a"+lab.ImageFails, expiring)).ID)
		w.awaitObject("migrate", v1.ResultApplied, "has been deleted")

		// The old one is not run again by an undo, unless that is approved.
		w.written("")
		w.undo()
		p := w.question("replace Job NS/migrate")
		if writes := w.written("/jobs"); writes != nil {
			t.Fatalf("wrote %v", writes)
		}
		w.approve(p.ID)
		w.awaitReady()
	})
}
