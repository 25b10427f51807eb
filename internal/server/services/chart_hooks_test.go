package services_test

import (
	"encoding/base64"
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/test/lab"
)

// hookedTemplate returns a version of store, whose chart has a test, a delete hook and some more objects.
func hookedTemplate(version int, chart, more string) string {
	const hook = `{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {helm.sh/hook: %s}}, spec: {containers: [{name: a, image: a}]}}`
	archive := must(lab.Pack(fstest.MapFS{
		"store/Chart.yaml":           {Data: []byte("{apiVersion: v2, name: " + chart + ", version: 1.0.0}")},
		"store/templates/more.yaml":  {Data: []byte(more)},
		"store/templates/store.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: store}}")},
		"store/templates/ping.yaml":  {Data: fmt.Appendf(nil, hook, "ping", "test")},
		"store/templates/erase.yaml": {Data: fmt.Appendf(nil, hook, "erase", "pre-delete")},
	}))
	const template = head + `kind: Template, metadata: {name: store}, spec: {version: %d, groups: [{name: store, chart: {namespace: store, archive: %s}}]}}`
	return fmt.Sprintf(template, version, base64.StdEncoding.EncodeToString(archive))
}

// withHookedAddon returns a fleet whose cluster a has the add-on store.
func withHookedAddon(t *testing.T) *fleet {
	t.Helper()
	f := newFleet(t, "", "a")
	f.rollOut(hookedTemplate(1, "store", ""), addon("store", 1))
	f.reportChartHooks()
	return f
}

// reportChartHooks has the agent of cluster a say that it runs tests and delete hooks.
func (f *fleet) reportChartHooks() {
	facts := v1.Facts{Kubernetes: "v1.33.0", Level: v1.LevelCharts}
	report := v1.Report{Release: f.agents["a"].poll.ReleaseID, Sync: v1.SyncSynced, Health: v1.HealthHealthy, Facts: facts}
	f.ok(f.Agents.Report(must(f.as(f.online["a"])), report))
}

func TestDeleteHooksReachTheAgentOnlyWithTheirGrant(t *testing.T) {
	f := withHookedAddon(t)
	if installed := f.agents["a"].releases["store"]; len(installed.Groups) != 1 || installed.Uninstalls != nil {
		t.Fatalf("the release has %+v", installed)
	}
	p := f.start(v1.Change{Addon: &v1.AddonChange{Name: "store", Remove: true}})

	// They outlast the pruning of blobs, in a plan that waits and in a release that is not fetched.
	prune := func() {
		f.now = f.now.Add(2 * time.Hour)
		f.ok(f.Maintenance.Prune(auth.AsServer(f.ctx, auth.Everywhere), 24*time.Hour))
	}
	prune()
	f.fetch("a")
	f.approved(p)
	prune()
	f.fetch("a")
	if got := f.agents["a"].releases["store"].Uninstalls; len(got) != 1 || len(got[0].Hooks) != 1 || got[0].Hooks[0].Name != "erase" {
		t.Fatalf("the release has %+v", got)
	}
}

func TestAPlanSaysThatAChartWhichIsSwappedRunsNoDeleteHooks(t *testing.T) {
	f := withHookedAddon(t)
	p := f.start(change("", hookedTemplate(2, "other", ""), addon("store", 2)))
	f.mentions(p.Notices, "the delete hooks of store will not run: the group gets another chart")
}

func TestAnApprovalCannotNameADeleteHookWithoutItsAccount(t *testing.T) {
	f := withHookedAddon(t)
	f.rollOut(hookedTemplate(2, "store", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: eraser, annotations: {helm.sh/hook: pre-delete}}}"), addon("store", 2))
	f.reportChartHooks()
	id, only := f.start(removal("store")).ID, []string{"Pod/store/erase"}
	f.refused(second(f.Plans.Approve(f.ctx, id, v1.Approval{Only: only})), "may need the hook ServiceAccount/store/eraser")
}

func TestTestsAreStartedAndAnsweredThroughAnyReplica(t *testing.T) {
	f := withHookedAddon(t)
	other := services.New(must(f.openWith(f.keys)), f.config)
	defer func() { _ = other.DB.Close() }()
	request := v1.ChartTestRequest{Addon: "store"}
	f.refused(second(other.ChartTests.Start(f.ownerOf("store", v1.RoleOperator, "default").ctx, "a", request)), "namespace store")
	owner := f.ownerOf("store", v1.RoleAuthor, "store").ctx
	f.refused(second(other.ChartTests.Start(owner, "a", v1.ChartTestRequest{})), "its role is for add-on store")
	id := must(other.ChartTests.Start(owner, "a", request)).ID

	agent := must(f.as(f.online["a"]))
	f.shows(must(f.poll(f.online["a"], f.agents["a"].poll)).TestRun, id)
	f.shows(must(f.ChartTests.Claim(agent, id)).Charts[0].Hooks[0].Name, "ping")
	f.refused(second(other.ChartTests.Claim(agent, id)), "nobody waits")
	f.ok(f.ChartTests.Report(agent, id, v1.ChartTestProgress{Done: true, Outcomes: []v1.TestOutcome{{State: v1.TestSucceeded, Log: "pong"}}}))
	run := must(other.ChartTests.Get(owner, "a", id))
	f.shows(string(run.State)+" "+run.Tests[0].Log, "Succeeded pong")
	f.mentions(must(f.Audit.Search(f.ctx, false, v1.AuditSearch{Action: "test"}, v1.Page{})), "Pod/store/ping")

	// A run whose agent falls silent fails, and makes room for the next. Only the last few are kept.
	for range 6 {
		f.fetch("a")
		id = must(f.ChartTests.Start(f.ctx, "a", request)).ID
		must(f.ChartTests.Claim(agent, id))
		f.now = f.now.Add(time.Minute)
	}
	runs := must(f.ChartTests.List(f.ctx, "a"))
	f.shows(len(runs), "5")
	f.mentions(runs[0], "the agent has been silent")
}
