package agent

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/test/lab"
)

// chart returns the group app, with a chart that prints some objects.
func (w *world) chart(objects ...string) string {
	packed := must(lab.Pack(fstest.MapFS{
		"app/Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"app/templates/all.yaml": {Data: []byte(strings.ReplaceAll(strings.Join(objects, "\n---\n"), "NS", w.ns))},
	}))
	encoded := strings.ReplaceAll(base64.StdEncoding.EncodeToString(packed), "NS", "N S") // The fixture would put the namespace there.
	return fmt.Sprintf("{name: app, chart: {namespace: NS, archive: %s}}", encoded)
}

// started returns a function that lists the images of the pods that have started in the test's namespace since its last call.
func (w *world) started(also func(image string)) func() []string {
	var images []string
	plane.Node.OnStart(w.ns, func(pod *corev1.Pod) {
		image := pod.Spec.Containers[0].Image
		w.locked(func() { images = append(images, image) })
		if also != nil {
			also(image)
		}
	})
	return func() (got []string) {
		w.locked(func() { got, images = slices.Compact(images), nil })
		return got
	}
}

func TestAnUndoRunsRollbackHooksAndNoUpgradeHook(t *testing.T) {
	w := newWorld(t)
	version := func(n string) string {
		return w.chart(configMap("app", n),
			hook(jobOf("migrate", "migrate:"+n, ""), "pre-upgrade", ""), hook(jobOf("notify", "notify:"+n, ""), "post-upgrade", ""),
			hook(jobOf("restore", "restore:"+n, ""), "pre-rollback", ""), hook(jobOf("verify", "verify:"+n, ""), "post-rollback", ""))
	}
	started := w.started(nil)
	expect := func(value string, images ...string) {
		t.Helper()
		w.awaitReady()
		w.expectField("configmap/app", ".data.v", value)
		if got := started(); !slices.Equal(got, images) {
			t.Fatalf("%v have run, want %v", got, images)
		}
	}
	w.planned(v1.PlanReleased, version("1"))
	w.startAgent()
	expect("1")
	w.planned(v1.PlanReleased, version("2"))
	expect("2", "migrate:2", "notify:2")
	w.undo()
	expect("1", "restore:1", "verify:1")

	// Undoing the undo is an upgrade again.
	w.undo()
	expect("2", "migrate:2", "notify:2")

	// An agent that misses an undo still takes it for one.
	w.planned(v1.PlanReleased, version("3"))
	expect("3", "migrate:3", "notify:3")
	w.stopAgent()
	w.undo()
	w.planned(v1.PlanReleased, version("2"), group("name: other", configMap("other", "")))
	w.startAgent()
	expect("2", "restore:2", "verify:2")
}

func TestAnUndoIsNotForgottenWhenAnotherReleaseFollowsAtOnce(t *testing.T) {
	w := newWorld(t)
	version := func(n string) string {
		return w.chart(configMap("app", n), hook(jobOf("migrate", "migrate:"+n, ""), "pre-upgrade", ""))
	}
	w.planned(v1.PlanReleased, version("1"))
	w.startAgent()
	w.awaitReady()
	w.planned(v1.PlanReleased, version("2"))
	w.awaitReady()
	w.stopAgent()
	w.undo()
	e := w.byHand()
	w.planned(v1.PlanReleased, version("1"), group("name: other", configMap("other", "")))
	e.receive(must(e.Server.Agent().Poll(t.Context(), e.poll())))
	e.reconcile(t.Context(), time.Now())
	w.expectField("configmap/app", ".data.v", "1")
	w.expectField("job/migrate", ".spec.template.spec.containers[0].image", "migrate:2")
}

func TestRollbackHooksMayComeAndGoWhileAnUpgradeHookRuns(t *testing.T) {
	w := newWorld(t)
	version := func(n string, rollbackHooks ...string) string {
		objects := []string{configMap("app", n), hook(job("migrate"), "pre-upgrade", "")}
		for _, name := range rollbackHooks {
			objects = append(objects, hook(job(name), "pre-rollback", ""))
		}
		return w.chart(objects...)
	}
	w.planned(v1.PlanReleased, version("1"))
	w.startAgent()
	w.awaitReady()
	w.planned(v1.PlanReleased, version("2", "a", "b"))
	migration := w.awaitUID("job/migrate")
	for _, rollbackHooks := range [][]string{nil, {"a"}} {
		w.planned(v1.PlanReleased, version("2", rollbackHooks...))
		w.awaitObject("migrate", v1.ResultWaiting, "the pre-upgrade hook is running")
	}
	w.finishJob("migrate", false)
	w.awaitReady()
	w.expectStanding("job/migrate", migration)
}

func TestUndoingTheRemovalOfAChartInstallsIt(t *testing.T) {
	w := newWorld(t)
	kept := withMetadata("annotations: {helm.sh/resource-policy: keep}", configMap("kept", ""))
	rest, started := group("name: rest", ballast()), w.started(nil)
	w.planned(v1.PlanReleased, rest, w.chart(configMap("app", ""), kept, hook(jobOf("prepare", "prepare", ""), "pre-install", revision.OnSuccess)))
	w.startAgent()
	w.awaitReady()
	w.planned(v1.PlanReleased, rest)
	w.awaitReady()
	started()
	w.undo()
	w.awaitReady()
	if got := started(); !slices.Equal(got, []string{"prepare"}) {
		t.Errorf("%v have run", got)
	}
}

func TestPodsMayNeedWhatAPostInstallHookMakes(t *testing.T) {
	w := newWorld(t)
	w.started(func(image string) {
		if image == "generate" {
			_, _ = w.run("", "create", "secret", "generic", "certificate")
		}
	})
	w.planned(v1.PlanReleased,
		w.chart(needing("certificate", deployment("web", "web:1", "")), hook(jobOf("generate", "generate", ""), "post-install", "")),
		group("name: after, dependsOn: [app]", configMap("after", "")))
	w.startAgent()
	w.awaitReady()
}

func TestWhatLeavesAChartIsPrunedBeforeItsPostUpgradeHooks(t *testing.T) {
	w := newWorld(t)
	notify := hook(jobOf("notify", "notify", "ttlSecondsAfterFinished: 0,"), "post-upgrade", "")
	w.planned(v1.PlanReleased, w.chart(ballast(), configMap("old", ""), notify))
	w.startAgent()
	w.awaitReady()
	w.written("")
	w.planned(v1.PlanReleased, w.chart(ballast(), hook(jobOf("migrate", "migrate", ""), "pre-upgrade", ""), notify))
	w.awaitReady()
	w.awaitGone("job/notify")
	if got := w.written("/old|/notify"); len(got) == 0 || got[0] != "DELETE /api/v1/namespaces/NS/configmaps/old" {
		t.Errorf("wrote %v", got)
	}
}

func TestAHookIsDeletedWithoutTheDataThatItOwns(t *testing.T) {
	w := newWorld(t)
	w.planned(v1.PlanReleased, w.chart(configMap("app", ""), hook(jobOf("seed", "a"+lab.ImageWaits, ""), "pre-install", revision.OnSuccess)))
	w.startAgent()
	w.awaitUID("job/seed")
	w.create(w.ownedBy(claim("standard"), "job/seed"))
	data := w.uid("pvc/data")
	w.finishJob("seed", false)
	w.awaitGone("job/seed")
	w.awaitField("pvc/data", ".metadata.ownerReferences", "")
	w.expectStanding("pvc/data", data)
}
