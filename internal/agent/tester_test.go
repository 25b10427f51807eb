package agent

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/test/lab"
)

func testPod(name, image, container string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: NS},
  spec: {restartPolicy: Never, containers: [{%s name: a, image: "%s"}]}}`, name, container, image)
}

// logs answers in the place of the kubelet, since the lab's node runs no container.
func (w *world) logs(text string) {
	w.locked(func() {
		w.atCluster = func(r *http.Request) *http.Response {
			if !strings.HasSuffix(r.URL.Path, "/log") {
				return nil
			}
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(text)), Request: r}
		}
	})
}

// tested runs tests to their end, and checks each one's state.
func (w *world) tested(request v1.ChartTestRequest, want ...v1.TestState) *v1.ChartTestRun {
	w.Helper()
	run, err := w.services.ChartTests.Start(w.asAdmin(), "c", request)
	w.ok(err)
	w.eventually("the tests have ended", func() bool {
		run = must(w.services.ChartTests.Get(w.asAdmin(), "c", run.ID))
		return run.State.Ended()
	})
	var got []v1.TestState
	for _, test := range run.Tests {
		got = append(got, test.State)
	}
	if !slices.Equal(got, want) || slices.Contains(want, v1.TestFailed) != (run.State == v1.TestFailed) {
		w.Fatalf("got %+v, want %v", run, want)
	}
	return run
}

func (w *world) expectNoTests(request v1.ChartTestRequest, message string) {
	w.Helper()
	if _, err := w.services.ChartTests.Start(w.asAdmin(), "c", request); err == nil || !strings.Contains(err.Error(), message) {
		w.Fatalf("got %v, want a refusal with %q", err, message)
	}
}

func TestTheTestsOfAChartRunWhenTheyAreAskedFor(t *testing.T) {
	w := newWorld(t)
	w.logs("connected with released-password and outside-password\n> Authorization: Basic YTpi\n")
	w.create(`{apiVersion: v1, kind: Secret, metadata: {name: outside, namespace: NS}, stringData: {key: outside-password}}`)
	w.installed(w.chart(
		`{apiVersion: v1, kind: Secret, metadata: {name: app, namespace: NS}, stringData: {key: released-password}}`,
		hook(configMap("a-script", ""), "test", revision.OnSuccess),
		hook(testPod(`"b-{{ randAlphaNum 8 | lower }}"`, "random", ""), "test-success", revision.OnSuccess),
		hook(testPod("c-ping", "ping", "envFrom: [{secretRef: {name: outside}}],"), "test", ""),
		hook(jobOf("d-job", "job", ""), "test", revision.OnSuccess),
	))
	w.expectField("pods", ".items[*].metadata.name", "")

	passes := slices.Repeat([]v1.TestState{v1.TestSucceeded}, 4)
	run := w.tested(v1.ChartTestRequest{}, passes...)
	if got := run.Tests[2].Log; got != "connected with (hidden) and (hidden)\n> Authorization: Basic (hidden)\n" || run.Tests[3].Log == "" {
		t.Errorf("the logs are %q and %q", got, run.Tests[3].Log)
	}
	w.awaitField("pods", ".items[*].metadata.name", "c-ping")
	w.expectField("configmap/a-script", ".kind", "")
	first := w.uid("pod/c-ping")
	w.tested(v1.ChartTestRequest{Group: "app"}, passes...)
	if w.uid("pod/c-ping") == first {
		t.Error("the second run has taken the result of the first")
	}

	viewer := auth.WithCaller(w.Context(), auth.Caller{Name: "v", Workspace: auth.DefaultWorkspace, Roles: []v1.Role{v1.RoleViewer}})
	if shown := must(w.services.ChartTests.Get(viewer, "c", run.ID)); shown.State != v1.TestSucceeded || shown.Tests[2].Log != "" {
		t.Errorf("a viewer is shown %+v", shown)
	}
	w.expectNoTests(v1.ChartTestRequest{Group: "ap"}, `did you mean "app"`)
	w.expectNoTests(v1.ChartTestRequest{Addon: "other"}, `no add-on "other"`)
}

func TestAFailedTestSkipsOnlyTheRestOfItsChart(t *testing.T) {
	w := newWorld(t)
	w.logs("connection refused\n")
	w.installed(w.chart(hook(testPod("a", "a"+lab.ImageFails, ""), "test", revision.OnFailure), hook(testPod("b", "b", ""), "test", "")))
	w.applyAddons(
		addon("good", 1, "", w.chart(configMap("good", ""), hook(testPod("c", "c", ""), "test", ""))),
		addon("slow", 1, "", w.chart(configMap("slow", ""), hook(testPod("d", "d"+lab.ImageWaits, ""), "test", ""))),
	)
	w.awaitAddon("good", v1.SyncSynced, "")
	w.awaitAddon("slow", v1.SyncSynced, "")

	run := w.tested(v1.ChartTestRequest{Addon: "slow", Timeout: 1}, v1.TestFailed)
	if got := run.Tests[0].Message; got != "it has not ended within 1s" {
		t.Errorf("got %q", got)
	}
	w.removeAddon("slow")
	run = w.tested(v1.ChartTestRequest{}, v1.TestFailed, v1.TestSkipped, v1.TestSucceeded)
	if run.Tests[0].Log != "connection refused\n" {
		t.Errorf("the log is %q", run.Tests[0].Log)
	}
	w.awaitGone("pod/a")
}

func TestATestNeverTakesThePlaceOfAnotherObject(t *testing.T) {
	w := newWorld(t)
	w.create(configMap("settings", "theirs"))
	w.installed(w.chart(hook(configMap("settings", "test's"), "test", revision.OnFailure)))
	w.tested(v1.ChartTestRequest{}, v1.TestFailed)
	w.expectField("configmap/settings", ".data.v", "theirs")
}

func TestTestsNeedAnAgentThatCanRunThem(t *testing.T) {
	w := newWorld(t)
	w.planned(v1.PlanReleased, w.chart(configMap("app", ""), hook(testPod("a", "a", ""), "test", "")))
	w.expectNoTests(v1.ChartTestRequest{}, "offline: no agent has called yet")
	w.reportLevel(v1.LevelAddons)
	w.expectNoTests(v1.ChartTestRequest{}, "too old to run tests")
	w.reportLevel(v1.AgentLevel)
	w.ok(w.services.Clusters.SetPaused(w.asAdmin(), "c", true))
	w.expectNoTests(v1.ChartTestRequest{}, "is paused")
	w.ok(w.services.Clusters.SetPaused(w.asAdmin(), "c", false))

	run := must(w.services.ChartTests.Start(w.asAdmin(), "c", v1.ChartTestRequest{}))
	w.expectNoTests(v1.ChartTestRequest{}, "try again when they have ended")
	later := w.servicesAt(func() time.Time { return time.Now().Add(time.Minute) })
	defer func() { _ = later.DB.Close() }()
	if run = must(later.ChartTests.Get(w.asAdmin(), "c", run.ID)); run.State != v1.TestFailed || !strings.Contains(run.Message, "has not begun") {
		t.Errorf("a run that no agent has claimed is %+v", run)
	}
}

func TestAChartThatWasReleasedWithoutItsTestsCanBeTested(t *testing.T) {
	w := newWorld(t)
	w.logs("")
	w.planned(v1.PlanReleased, w.chart(configMap("app", "{{ randAlphaNum 9 }}"), hook(testPod("a", "a", ""), "test", "")))
	w.forgetStandby(func(*revision.Revision) {})
	w.startAgent()
	w.awaitReady()
	w.tested(v1.ChartTestRequest{}, v1.TestSucceeded)
}
