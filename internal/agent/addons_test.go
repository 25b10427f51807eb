package agent

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

// addon returns a version of a template, and the add-on of the same name that gives it to every cluster. spec is added to the add-on's.
func addon(name string, version int, spec string, groups ...string) string {
	return fmt.Sprintf(`
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: %[1]s}, spec: {version: %[2]d, groups: [%[4]s]}}
---
{apiVersion: slipway.dev/v1, kind: Addon, metadata: {name: %[1]s}, spec: {%[3]s template: {name: %[1]s, version: %[2]d}, selector: {}}}`,
		name, version, spec, strings.Join(groups, ", "))
}

func only(objects ...string) string { return group("name: main", objects...) }

// submit makes a change with further documents, and returns its plans: first the main one, and then the add-ons'.
func (w *world) submit(change v1.Change, documents ...string) []*v1.Plan {
	w.Helper()
	nodes, problems := document.Parse("addons.yaml", []byte(w.expand(strings.Join(documents, "\n---\n"))))
	if problems != nil {
		w.Fatal(problems)
	}
	for _, node := range nodes {
		change.Documents = append(change.Documents, v1.Locate(node))
	}
	p, err := w.services.Planner.Plan(w.asAdmin(), change)
	w.ok(err)
	if len(p.Blocked) > 0 {
		w.Fatal(p.Errors())
	}
	return p.Split()
}

// applyAddons applies documents, and approves what waits.
func (w *world) applyAddons(documents ...string) {
	w.Helper()
	w.approveAll(w.submit(v1.Change{Then: v1.ThenStart}, documents...))
}

func (w *world) approveAll(plans []*v1.Plan) {
	w.Helper()
	for _, p := range plans {
		if p.State == v1.PlanWaiting {
			w.approve(p.ID)
		}
	}
}

func (w *world) removeAddon(name string) {
	w.Helper()
	w.approveAll(w.submit(v1.Change{Then: v1.ThenStart, Addon: &v1.AddonChange{Name: name, Remove: true}}))
}

func (w *world) addonStatus(name string) v1.UnitStatus {
	for _, status := range w.status().Addons {
		if status.Name == name {
			return status
		}
	}
	return v1.UnitStatus{}
}

func (w *world) awaitAddon(name string, sync v1.SyncState, message string) {
	w.Helper()
	w.eventually(fmt.Sprintf("add-on %s is %s with %q", name, sync, message), func() bool {
		status := w.addonStatus(name)
		return status.Sync == sync && strings.Contains(status.Message, message)
	})
}

func (w *world) undoAddon(name string) {
	w.Helper()
	w.approveAll(w.submit(v1.Change{Then: v1.ThenStart, Undo: w.addonStatus(name).Plan}))
}

func (w *world) awaitOwner(object, addon string) {
	w.Helper()
	w.eventually(fmt.Sprintf("%s belongs to %q alone", object, addon), func() bool {
		status := w.status()
		others := slices.ContainsFunc(status.Objects, func(o v1.ObjectStatus) bool { return o.Name == object && o.Addon != addon })
		return status.Ready() && w.object(object).Result == v1.ResultApplied && !others
	})
}

const invalidService = `{apiVersion: v1, kind: Service, metadata: {name: bad, namespace: NS}, spec: {ports: [{port: 99999}]}}`

func TestABrokenAddonHoldsUpNoOther(t *testing.T) {
	w := running(t, configMap("own", "1"))
	w.applyAddons(addon("broken", 1, "", only(invalidService)), addon("sound", 1, "", only(ballast(), configMap("a", "1"), configMap("old", ""))))
	w.awaitAddon("broken", v1.SyncFailed, "bad")
	w.awaitAddon("sound", v1.SyncSynced, "")

	w.applyAddons(addon("sound", 2, "", only(ballast(), configMap("a", "2"))))
	w.awaitGone("configmap/old")
	w.awaitAddon("sound", v1.SyncSynced, "")
	w.expectField("configmap/a", ".data.v", "2")
	if status := w.status(); status.Sync != v1.SyncFailed || status.Template.Sync != v1.SyncSynced || w.object("a").Group != "main" {
		t.Errorf("got %+v", status)
	}
}

func TestAddonsAreEnforcedWhileTheServerIsOffline(t *testing.T) {
	w := running(t, configMap("own", "1"))
	w.applyAddons(addon("first", 1, "", only(configMap("a", "1"))), addon("second", 1, "", only(configMap("b", "1"))))
	w.awaitOwner("b", "second")
	w.interceptServer(func(out http.ResponseWriter, _ *http.Request) bool {
		out.WriteHeader(http.StatusBadGateway)
		return true
	})
	w.stopAgent()
	w.kubectl("delete", "configmap/a")
	w.startAgent()
	w.awaitField("configmap/a", ".data.v", "1")
	w.expectDeleted()

	// An add-on whose stored objects are lost is fetched again.
	w.stopAgent()
	w.kubectl("delete", "secrets", "-n", agentNamespace, "-l", chunkLabel)
	w.kubectl("delete", "configmap/b")
	w.interceptServer(nil)
	w.startAgent()
	w.awaitField("configmap/b", ".data.v", "1")
	w.awaitReady()
	w.expectDeleted()
}

func TestDependenciesOrderInstallingAndRemoving(t *testing.T) {
	w := running(t, configMap("own", "1"))
	finalized := withMetadata("finalizers: [example.org/hold]", configMap("user", ""))
	w.applyAddons(addon("storage", 1, "", only(job("setup"), configMap("driver", ""))), addon("app", 1, "dependsOn: [storage],", only(finalized)))
	w.awaitAddon("app", v1.SyncProgressing, "waits for add-on storage")
	w.expectField("configmap/user", ".kind", "")
	w.finishJob("setup", false)
	w.awaitOwner("user", "app")

	w.stopAgent()
	w.removeAddon("app")
	w.removeAddon("storage")
	w.startAgent()
	w.awaitObject("driver", v1.ResultDeleting, "until add-on app")
	w.expectDeleted("user")
	w.patch("configmap/user", `{"metadata": {"finalizers": null}}`)
	w.awaitGone("configmap/driver")
}

func TestAnUpgradeDoesNotWaitForABrokenDependency(t *testing.T) {
	w := running(t, configMap("own", "1"))
	app := func(version int) string {
		return addon("app", version, "dependsOn: [storage],", only(configMap("app", fmt.Sprint(version))))
	}
	w.applyAddons(addon("storage", 1, "", only(configMap("driver", ""))), app(1))
	w.awaitOwner("app", "app")
	w.applyAddons(addon("storage", 2, "", only(configMap("driver", ""), invalidService)))
	w.awaitAddon("storage", v1.SyncFailed, "bad")
	w.applyAddons(app(2))
	w.awaitField("configmap/app", ".data.v", "2")
}

func TestADependencyThatRendersNothingIsNotWaitedFor(t *testing.T) {
	w := running(t, configMap("own", "1"))
	w.applyAddons(addon("storage", 1, "", only("")), addon("app", 1, "dependsOn: [storage],", only(configMap("app", ""))))
	w.awaitOwner("app", "app")
}

func TestASharedNamespaceStaysUntilItsLastOwnerGoes(t *testing.T) {
	w := running(t, configMap("own", "1"))
	in := func(name string) string {
		return only(`{apiVersion: v1, kind: Namespace, metadata: {name: NS-shared}}`, strings.Replace(configMap(name, ""), "NS", "NS-shared", 1))
	}
	// The first by name waits for the second, which needs the namespace.
	w.applyAddons(addon("a", 1, "dependsOn: [b],", in("of-a")), addon("b", 1, "", in("of-b")))
	w.awaitOwner("of-a", "a")
	uid := w.uid("namespace/NS-shared")

	w.removeAddon("a")
	w.eventually("the first add-on is gone", func() bool { return w.field("configmap/of-a", ".kind", "-n", "NS-shared") == "" })
	w.awaitReady()
	w.expectStanding("namespace/NS-shared", uid)
	w.removeAddon("b")
	w.awaitGone("namespace/NS-shared")
}

func TestAChartThatMovesIntoAnAddonKeepsItsObjectsAndRunsNoHook(t *testing.T) {
	const gated = `{apiVersion: slipway.dev/v1, kind: RolloutPolicy, metadata: {name: default}, spec: {waves: [{name: all, approval: manual}]}}`
	for _, order := range []string{"the add-on first", "the template first"} {
		t.Run(order, func(t *testing.T) {
			w := newWorld(t)
			chart := w.chart(configMap("app", "1"), claim("fast"), hook(jobOf("migrate", "migrate:1", ""), "pre-install,pre-upgrade", ""))
			own := group("name: own", ballast())
			w.planned(v1.PlanReleased, own, chart)
			w.startAgent()
			w.awaitUID("configmap/app")
			uid, data, migration := w.uid("configmap/app"), w.awaitUID("pvc/data"), w.uid("job/migrate")
			await := func(owner string) {
				t.Helper()
				w.eventually("the owner is "+owner, func() bool {
					status := w.object("app")
					return w.status().Sync == v1.SyncSynced && status.Addon == owner && status.Result == v1.ResultApplied
				})
				w.expectStanding("configmap/app", uid)
				w.expectStanding("pvc/data", data)
				w.expectStanding("job/migrate", migration)
			}
			await("")

			plans := w.submit(w.change(own), gated, addon("app", 1, "", chart))
			first, second, between := plans[1], plans[0], "app"
			if order == "the template first" {
				first, second, between = second, first, ""
			}
			w.approve(first.ID)
			await(between)
			w.startAgent()
			await(between)
			w.approve(second.ID)
			await("app")

			w.undoAddon("app") // The template no longer has the chart, and still keeps it.
			await("")
			w.expectDeleted()
		})
	}
}

func TestAnAddonThatARestoredServerDoesNotKnowStays(t *testing.T) {
	w := running(t, configMap("own", "1"))
	var backup []byte
	w.restartServer(func() { backup = must(os.ReadFile(w.database())) })
	w.applyAddons(addon("later", 1, "", only(configMap("a", "1"))))
	w.awaitOwner("a", "later")

	w.restartServer(func() { w.ok(os.WriteFile(w.database(), backup, 0o600)) })
	w.release(configMap("own", "2"))
	w.awaitField("configmap/own", ".data.v", "2")
	w.awaitReady()
	w.kubectl("delete", "configmap/a")
	w.awaitField("configmap/a", ".data.v", "1")
	w.expectDeleted()
}

func TestAReleaseThatIsLimitedToNamespacesCannotReachTheCluster(t *testing.T) {
	w := newWorld(t)
	w.create(strings.Replace(crd("Issuer"), "Namespaced", "Cluster", 1))
	w.awaitEstablished(w.expand("issuers.NS.example.org"))
	w.release(configMap("own", "1"))
	w.applyAddons(addon("team", 1, "", only(configMap("a", "1"), custom("Issuer", "v1", "everywhere", ""))))

	e := newReconciler(w.config())
	defer e.watcher.Close()
	w.ok(e.load(t.Context()))
	answer := must(e.Server.Agent().Poll(t.Context(), e.poll()))
	answer.Addons[0].Release.Namespaces = []string{w.ns}
	e.receive(answer)
	e.reconcile(t.Context(), time.Now())

	if report := e.report(e.addons["team"]); report.Sync != v1.SyncFailed || !strings.Contains(report.Message, "not in one of the namespaces") {
		t.Errorf("got %+v", report)
	}
	w.expectField("configmap/a", ".data.v", "1")
	w.expectField("issuers.NS.example.org/everywhere", ".kind", "")

	tried := dryRun(t.Context(), e.Config, &v1.DryRun{Groups: answer.Addons[0].Release.Groups, Namespaces: []string{w.ns}})
	if len(tried.Refusals) != 1 || len(tried.Changes) != 0 {
		t.Errorf("a dry run gives %+v", tried)
	}
}

func TestADryRunOfAMoveShowsNoDeletionAndNoSecret(t *testing.T) {
	w := newWorld(t)
	w.spec, w.values = "parameters: [{key: pw, type: string, format: password}],", "pw: MarkerPassw0rd"
	w.release(ballast(), configMap("moving", "{{ .pw }}"))
	w.startAgent()
	w.awaitReady()

	change := w.change(only(ballast()))
	change.Then, change.Live = v1.ThenCheck, 60
	live := w.submit(change, addon("app", 1, "", only(configMap("moving", "plain"))))[0].Live
	if len(live.Groups) != 1 || live.Groups[0].Addon != "app" || live.Groups[0].Changes[0].Action != v1.ActionUpdate {
		t.Errorf("got %+v", live)
	}
	if text := string(must(json.Marshal(live))); strings.Contains(text, "MarkerPassw0rd") {
		t.Errorf("a secret is shown: %s", text)
	}
}
