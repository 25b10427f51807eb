package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// charted is an agent that is driven by hand, with one chart whose hooks are the groups named before and after.
type charted struct {
	*world
	agent         *reconciler
	before, after []string
}

// hook annotates an object as Helm's hook for some events.
func hook(object, events string, policies revision.HookPolicy) string {
	return strings.Replace(object, "metadata: {", fmt.Sprintf("metadata: {annotations: {%s: %q, %s: %q}, ", revision.HookEvents, events, revision.HookPolicies, policies), 1)
}

// install releases the chart's objects, and has the agent make a pass.
func (c *charted) install(objects ...string) {
	c.Helper()
	const before, after = "app" + revision.HooksBefore, "app" + revision.HooksAfter
	c.planned(v1.PlanReleased, group("name: before", c.before...), group("name: app", objects...), group("name: after", c.after...))
	if c.agent == nil {
		c.agent = newReconciler(c.config())
		c.Cleanup(c.agent.watcher.Close)
		if err := c.agent.load(c.Context()); err != nil {
			c.Fatal(err)
		}
	}
	release := must(c.agent.Server.Agent().Poll(c.Context(), c.agent.poll()))
	release.Groups = []v1.ObjectGroup{
		{Name: before, Mode: v1.ModeOnce, HooksOf: "app", Objects: release.Groups[0].Objects},
		{Name: "app", Mode: v1.ModeSync, DependsOn: []string{before}, Objects: release.Groups[1].Objects},
		{Name: after, Mode: v1.ModeOnce, HooksOf: "app", DependsOn: []string{"app"}, Objects: release.Groups[2].Objects},
	}
	release.Checksum = release.ComputeChecksum()
	c.agent.receive(release)
	c.pass()
}

// pass reads every object, as a resync does.
func (c *charted) pass() v1.Report {
	c.agent.nextResync = time.Time{}
	c.agent.reconcile(c.Context(), time.Now())
	return c.agent.report(c.agent.template)
}

func (c *charted) restart() {
	c.agent = c.byHand()
	c.pass()
}

// expectState makes a pass, and checks the report and which Jobs there are.
func (c *charted) expectState(sync v1.SyncState, message string, jobs ...string) {
	c.Helper()
	report := c.pass()
	if got := strings.Fields(c.field("jobs", ".items[*].metadata.name")); report.Sync != sync || !strings.Contains(report.Message, message) || !slices.Equal(got, jobs) {
		c.Fatalf("got %s (%s) with Jobs %v\nwant %s (%s) with Jobs %v", report.Sync, report.Message, got, sync, message, jobs)
	}
}

func TestHooksRunOnceForEachChangeOfTheirGroup(t *testing.T) {
	c := &charted{
		world:  newWorld(t),
		before: []string{hook(job("create"), "pre-install", ""), hook(job("migrate"), "pre-install,pre-upgrade", "")},
		after:  []string{hook(job("notify"), "post-upgrade", revision.OnSuccess)},
	}
	c.install(configMap("a", "1"))
	c.expectState(v1.SyncProgressing, "the pre-install hook is running", "create")
	c.finishJob("create", false)
	c.expectState(v1.SyncProgressing, "migrate: the pre-install hook is running", "create", "migrate")
	c.expectField("configmap/a", ".data.v", "")
	migration := c.field("job/migrate", ".metadata.uid")
	c.restart()
	c.finishJob("migrate", false)
	c.expectState(v1.SyncSynced, "", "create", "migrate")
	c.expectField("job/migrate", ".metadata.uid", migration)
	c.expectField("configmap/a", ".data.v", "1")

	// Neither drift, a restart nor a release that leaves the group as it is runs them again.
	c.kubectl("delete", "job/create", "configmap/a")
	c.restart()
	c.install(configMap("a", "1"))
	c.expectState(v1.SyncSynced, "", "migrate")
	c.expectField("job/migrate", ".metadata.uid", migration)
	c.expectField("configmap/a", ".data.v", "1")

	c.install(configMap("a", "2"))
	c.expectState(v1.SyncProgressing, "the pre-upgrade hook is running", "migrate")
	c.expectField("configmap/a", ".data.v", "1")
	c.finishJob("migrate", false)
	c.expectState(v1.SyncProgressing, "the post-upgrade hook is running", "migrate", "notify")
	c.expectField("configmap/a", ".data.v", "2")
	c.finishJob("notify", false)
	c.expectState(v1.SyncSynced, "", "migrate")
	c.restart()
	c.expectState(v1.SyncSynced, "", "migrate")
}

func TestAFailedHookStopsItsGroupUntilSomeoneActs(t *testing.T) {
	c := &charted{world: newWorld(t), before: []string{hook(configMap("script", ""), "pre-install", revision.OnSuccess), hook(job("migrate"), "pre-install", revision.OnFailure)}}
	c.install(configMap("a", "1"))
	c.expectField("configmap/script", ".kind", "ConfigMap")
	c.finishJob("migrate", true)
	c.expectState(v1.SyncFailed, "the pre-install hook has failed")
	c.restart()
	c.expectState(v1.SyncFailed, "slipway cluster pause c")
	c.expectField("configmaps", ".items[*].metadata.name", "kube-root-ca.crt")

	for _, paused := range []bool{true, false} {
		if err := c.services.Clusters.SetPaused(c.asAdmin(), "c", paused); err != nil {
			t.Fatal(err)
		}
		c.agent.receive(must(c.agent.Server.Agent().Poll(c.Context(), c.agent.poll())))
	}
	c.expectState(v1.SyncProgressing, "the pre-install hook is running", "migrate")
	c.finishJob("migrate", false)
	c.expectState(v1.SyncSynced, "", "migrate")
	c.expectField("configmaps", ".items[*].metadata.name", "a kube-root-ca.crt")
}

func TestANewChangeWaitsForTheHookOfTheLast(t *testing.T) {
	c := &charted{world: newWorld(t), before: []string{hook(job("migrate"), "pre-install,pre-upgrade", "")}}
	c.install(configMap("a", "1"))
	first := c.field("job/migrate", ".metadata.uid")
	c.install(configMap("a", "2"))
	c.expectState(v1.SyncProgressing, "an earlier run of it has not ended", "migrate")
	c.expectField("job/migrate", ".metadata.uid", first)
	c.finishJob("migrate", false)
	c.expectState(v1.SyncProgressing, "hook is running", "migrate")
	if c.field("job/migrate", ".metadata.uid") == first {
		t.Error("the hook has not run for the new change")
	}
}

func TestAnObjectMayBecomeAHook(t *testing.T) {
	c := &charted{world: newWorld(t), before: []string{hook(configMap("first", ""), "pre-install", "")}}
	c.install(configMap("a", "1"), configMap("script", "1"))
	c.before = []string{hook(configMap("script", "2"), "pre-upgrade", "")}
	c.install(configMap("a", "2"))
	c.expectState(v1.SyncSynced, "")
	c.expectField("configmap/script", ".data.v", "2")
}

func TestAPodThatIsAHookIsWaitedFor(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: check, namespace: NS}, spec: {restartPolicy: Never, containers: [{name: a, image: "a:waits"}]}}`
	c := &charted{world: newWorld(t), after: []string{hook(pod, "post-install", "")}}
	c.install(configMap("a", "1"))
	c.expectState(v1.SyncProgressing, "check: the post-install hook is running")
	c.awaitField("pod/check", ".status.phase", "Running")
	c.patch("pod/check", `{"status": {"phase": "Succeeded"}}`, "--subresource=status")
	c.expectState(v1.SyncSynced, "")
}

func TestTheHooksOfAChartThatIsAdopted(t *testing.T) {
	t.Parallel()
	adopted := func(t *testing.T, value string) *charted {
		c := &charted{world: newWorld(t), before: []string{hook(job("create"), "pre-install", ""), hook(job("migrate"), "pre-upgrade", "")}}
		c.applyAs(configMap("a", "1"), "--server-side", "--field-manager=helm")
		c.install(configMap("a", value))
		return c
	}
	t.Run("do not run if it stays as it is", func(t *testing.T) {
		adopted(t, "1").expectState(v1.SyncSynced, "")
	})
	t.Run("do not run if it is made to match while the takeover waits", func(t *testing.T) {
		c := adopted(t, "2")
		c.expectState(v1.SyncDrifted, "1 object of helm would change")
		c.install(configMap("a", "1"))
		c.expectState(v1.SyncSynced, "")
	})
	t.Run("replace what the old tool's hooks have made only with approval", func(t *testing.T) {
		c := &charted{world: newWorld(t), before: []string{hook(configMap("key", "new"), "pre-upgrade", "")}}
		c.applyAs(configMap("a", "1")+"\n---\n"+hook(configMap("key", "old"), "pre-upgrade", ""), "--server-side", "--field-manager=helm")
		c.install(configMap("a", "1"))
		c.expectState(v1.SyncSynced, "")
		c.install(configMap("a", "2"))
		c.expectState(v1.SyncDrifted, "1 object of helm would change")
		c.expectField("configmaps", ".items[*].data.v", "1 old")
		if err := c.agent.Server.Agent().Report(c.Context(), c.pass()); err != nil {
			t.Fatal(err)
		}
		c.approve(c.takeover().ID)
		c.install(configMap("a", "2"))
		c.expectState(v1.SyncSynced, "")
		c.expectField("configmaps", ".items[*].data.v", "2 new")
	})
	t.Run("are those of an upgrade if it changes, and wait for the approval", func(t *testing.T) {
		c := adopted(t, "2")
		c.expectState(v1.SyncDrifted, "1 object of helm would change")
		if err := c.agent.Server.Agent().Report(c.Context(), c.pass()); err != nil {
			t.Fatal(err)
		}
		c.approve(c.takeover().ID)
		c.install(configMap("a", "2"))
		c.expectState(v1.SyncProgressing, "the pre-upgrade hook is running", "migrate")
		c.expectField("configmap/a", ".data.v", "1")
		c.finishJob("migrate", false)
		c.expectState(v1.SyncSynced, "", "migrate")
		c.expectField("configmap/a", ".data.v", "2")
	})
}
