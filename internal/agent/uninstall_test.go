package agent

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

func staying() string { return group("name: rest", ballast()) }

// withDeleteHooks returns a chart with some objects, and with the Jobs erase and sweep, which run until finishJob.
func (w *world) withDeleteHooks(objects ...string) string {
	return w.chart(append(objects, hook(job("erase"), "pre-delete", ""), hook(job("sweep"), "post-delete", ""))...)
}

// installed releases some groups beside one that stays, and waits until they are ready.
func (w *world) installed(groups ...string) {
	w.Helper()
	w.planned(v1.PlanReleased, append(groups, staying())...)
	w.startAgent()
	w.awaitReady()
}

// hooksOf returns the names of the delete hooks that a plan would run.
func hooksOf(p *v1.Plan) (names []string) {
	for _, group := range p.Groups {
		for _, change := range group.Changes {
			if change.Action == v1.ActionRun && change.Destructive {
				names = append(names, change.Name)
			}
		}
	}
	return names
}

// removal plans to leave only the group that stays, which must wait for the approval of some hooks.
func (w *world) removal(hooks ...string) *v1.Plan {
	w.Helper()
	p := w.planned(v1.PlanWaiting, staying())
	if got := hooksOf(p); !slices.Equal(got, hooks) {
		w.Fatalf("the plan runs %v, want %v; its notes are %+v", got, hooks, p.Notices)
	}
	return p
}

func (w *world) expectWithheld(p *v1.Plan, why string) {
	w.Helper()
	says := func(n v1.PlanNotice) bool {
		return strings.Contains(n.Message, "the delete hooks of app will not run: ") && strings.Contains(n.Message, w.expand(why))
	}
	if hooksOf(p) != nil || !slices.ContainsFunc(p.Notices, says) {
		w.Fatalf("the plan runs %v, and notes %+v; want no hook, since %s", hooksOf(p), p.Notices, why)
	}
}

// expectJobs waits until the agent has used up its grants, and checks which Jobs there are then.
func (w *world) expectJobs(names string) {
	w.Helper()
	w.eventually("the agent is done", func() bool { return w.status().Ready() && len(w.status().Grants) == 0 })
	w.expectField("jobs", ".items[*].metadata.name", names)
}

// forgetStandby stores the cluster's release as Slipway did before it recorded test and delete hooks.
func (w *world) forgetStandby(alter func(*revision.Revision)) {
	w.Helper()
	database := w.services.DB
	released := must(db.Query(w.asAdmin(), database, auth.Read, func(tx *db.Tx) (*revision.Revision, error) {
		return tx.Revision(must(clusterdb.Get(tx, "c")).Revision)
	}))
	released.Standby = nil
	alter(released)
	packed, spool := must((&revision.Pool{Key: database.Key()}).Pack(released)), database.NewSpool()
	for digest, content := range packed.Blobs {
		w.ok(spool.Add(digest, content))
	}
	w.ok(spool.Save(w.asAdmin(), auth.Plan))
	for _, table := range []string{"units", "releases"} {
		w.ok(database.Write(w.asAdmin(), auth.Plan, func(tx *db.Tx) error { return tx.Exec(`UPDATE `+table+` SET revision = ?`, packed.Digest) }))
	}
}

func TestDeleteHooksRunOnceAroundTheDeletionOfTheirChart(t *testing.T) {
	w := newWorld(t)
	script := hook(configMap("script", ""), "pre-delete,post-delete", revision.OnSuccess)
	script = strings.Replace(script, "annotations: {", `annotations: {helm.sh/hook-weight: "-1", `, 1)
	kept := withMetadata("annotations: {helm.sh/resource-policy: keep}", configMap("kept", ""))
	w.installed(w.withDeleteHooks(configMap("app", ""), kept, script))
	w.expectField("jobs", ".items[*].metadata.name", "")
	app := w.uid("configmap/app")

	p := w.removal("script", "erase", "sweep")
	opened := must(w.services.Plans.Objects(w.asAdmin(), p.ID, "c", "Job/erase"))
	if len(opened.Objects) != 1 || !strings.Contains(opened.Objects[0].After, "helm.sh/hook: pre-delete") {
		t.Errorf("the approver is shown %+v", opened.Objects)
	}
	w.approve(p.ID)
	w.awaitObject("erase", v1.ResultWaiting, "the pre-delete hook is running")
	erase := w.uid("job/erase")
	w.awaitUID("configmap/script")

	// Neither a restart nor another release starts over.
	w.startAgent()
	w.planned(v1.PlanReleased, staying(), group("name: other", configMap("other", "")))
	w.awaitObject("app", v1.ResultDeleting, "until the delete hooks of app have run")
	w.expectStanding("configmap/app", app)
	w.finishJob("erase", false)
	w.awaitUID("job/sweep")
	w.expectField("configmap/app", ".kind", "")
	w.startAgent()
	w.finishJob("sweep", false)
	w.expectJobs("erase sweep")
	w.expectStanding("job/erase", erase)
	w.expectField("configmap/script", ".kind", "")
	w.expectField("configmap/kept", ".kind", "ConfigMap")

	w.kubectl("delete", "jobs", "--all")
	w.startAgent()
	w.planned(v1.PlanReleased, staying())
	w.expectJobs("")
}

func TestAFailedDeleteHookHoldsItsChart(t *testing.T) {
	t.Parallel()
	failed := func(t *testing.T) (*world, *v1.Plan) {
		w := newWorld(t)
		w.installed(w.withDeleteHooks(configMap("app", "")))
		w.approve(w.removal("erase", "sweep").ID)
		w.finishJob("erase", true)
		w.awaitObject("erase", v1.ResultFailed, "the pre-delete hook has failed")
		question := w.question("skip Job NS/erase")
		w.expectField("configmap/app", ".kind", "ConfigMap")
		return w, question
	}
	t.Run("until it is run again, which no release does", func(t *testing.T) {
		w, _ := failed(t)
		first := w.uid("job/erase")
		w.planned(v1.PlanReleased, staying(), group("name: other", configMap("other", "")))
		w.awaitObject("other", v1.ResultApplied, "")
		w.awaitObject("erase", v1.ResultFailed, "slipway cluster pause c")
		w.expectStanding("job/erase", first)
		w.ok(w.services.Clusters.SetPaused(w.asAdmin(), "c", true))
		w.awaitObject("erase", v1.ResultWaiting, "paused")
		w.ok(w.services.Clusters.SetPaused(w.asAdmin(), "c", false))
		w.awaitObject("erase", v1.ResultWaiting, "is running")
		w.finishJob("erase", false)
		w.finishJob("sweep", false)
		w.expectJobs("erase sweep")
		w.expectField("configmap/app", ".kind", "")
	})
	t.Run("or an approval skips it", func(t *testing.T) {
		w, question := failed(t)
		w.approve(question.ID)
		w.expectJobs("erase")
		w.expectField("configmap/app", ".kind", "")
	})
	t.Run("also if it cannot be created", func(t *testing.T) {
		w := newWorld(t)
		w.installed(w.chart(configMap("app", ""), hook(strings.Replace(job("erase"), "NS", "NS-missing", 1), "pre-delete", "")))
		w.approve(w.removal("erase").ID)
		w.approve(w.question("skip Job NS-missing/erase").ID)
		w.expectJobs("")
		w.expectField("configmap/app", ".kind", "")
	})
}

func TestAnApprovalCanLeaveDeleteHooksOut(t *testing.T) {
	t.Parallel()
	waiting := func(t *testing.T) (*world, string) {
		w := newWorld(t)
		w.installed(w.withDeleteHooks(configMap("app", ""), claim("standard")))
		return w, w.removal("erase", "sweep").ID
	}
	t.Run("all of them", func(t *testing.T) {
		w, id := waiting(t)
		must(w.services.Plans.Approve(w.asAdmin(), id, v1.Approval{NoHooks: true}))
		w.expectJobs("")
		w.expectField("configmap/app", ".kind", "")
	})
	t.Run("or some, but it cannot run one and keep the data", func(t *testing.T) {
		w, id := waiting(t)
		_, err := w.services.Plans.Approve(w.asAdmin(), id, v1.Approval{Only: []string{w.expand("Job/NS/erase")}})
		if err == nil || !strings.Contains(err.Error(), w.expand("may erase PersistentVolumeClaim/NS/data")) {
			t.Fatalf("got %v", err)
		}
		w.approve(id, "PersistentVolumeClaim/NS/data", "Job/NS/sweep")
		w.finishJob("sweep", false)
		w.expectJobs("sweep")
	})
}

func TestAPlanRunsNoDeleteHookOfAChartThatMovesOrIsKept(t *testing.T) {
	t.Parallel()
	renamed := func(chart string) string { return strings.Replace(chart, "name: app", "name: new", 1) }
	for name, test := range map[string]struct {
		object string
		next   func(chart string) string
		why    string
	}{
		"a renamed group":             {configMap("app", ""), renamed, "ConfigMap NS/app has another owner"},
		"objects with the group name": {configMap(`"{{ .Release.Name }}"`, ""), renamed, "the chart moves to group new"},
		"plain manifests":             {configMap("app", ""), func(string) string { return only(configMap("app", "")) }, "has another owner"},
		"kept data":                   {withMetadata("annotations: {helm.sh/resource-policy: keep}", claim("standard")), nil, "resource-policy: keep"},
		"pruning that is turned off":  {withMetadata(`annotations: {slipway.dev/prune: "false"}`, configMap("app", "")), nil, "slipway.dev/prune"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			chart := w.withDeleteHooks(test.object, configMap(`"{{ .Release.Name }}-more"`, ""))
			w.planned(v1.PlanReleased, staying(), chart)
			next := []string{staying()}
			if test.next != nil {
				next = append(next, test.next(chart))
			}
			w.expectWithheld(w.planned(v1.PlanReleased, next...), test.why)
		})
	}
	for _, mode := range []string{"once", "report"} {
		t.Run("mode "+mode, func(t *testing.T) {
			w := newWorld(t)
			w.planned(v1.PlanReleased, staying(), strings.Replace(w.withDeleteHooks(configMap("app", "")), "name: app", "name: app, mode: "+mode, 1))
			w.expectWithheld(w.planned(v1.PlanReleased, staying()), "mode is "+mode)
		})
	}
	t.Run("an undo", func(t *testing.T) {
		w := newWorld(t)
		w.installed()
		added := w.planned(v1.PlanReleased, staying(), w.withDeleteHooks(configMap("app", "")))
		w.awaitReady()
		w.expectWithheld(must(w.services.Planner.Plan(w.asAdmin(), v1.Change{Undo: added.ID, Then: v1.ThenStart})), "an undo runs none")
		w.awaitGone("configmap/app")
		w.expectJobs("")
	})
	t.Run("an older agent", func(t *testing.T) {
		w := newWorld(t)
		w.planned(v1.PlanReleased, staying(), w.withDeleteHooks(configMap("app", "")))
		w.reportLevel(v1.LevelAddons)
		w.expectWithheld(w.planned(v1.PlanReleased, staying()), "too old")
	})
}

// reportLevel has an agent of some level apply the release, and report once.
func (w *world) reportLevel(level int) {
	w.Helper()
	agent := w.byHand()
	agent.reconcile(w.Context(), time.Now())
	report := agent.report(agent.template)
	report.Facts.Level = level
	w.ok(agent.Server.Agent().Report(w.Context(), report))
}

func TestAChartThatMovesToAnAddonRunsItsDeleteHooksOnlyWhenThatGoes(t *testing.T) {
	w := newWorld(t)
	chart := w.withDeleteHooks(configMap("app", ""))
	w.installed(chart)
	app := w.uid("configmap/app")
	for _, p := range w.submit(w.change(staying()), addon("a", 1, "", chart)) {
		if p.State == v1.PlanWaiting || len(p.Groups) > 0 {
			t.Fatalf("the move is %s, and changes %+v", p.State, p.Groups)
		}
	}
	w.awaitAddon("a", v1.SyncSynced, "")
	w.expectJobs("")
	w.expectStanding("configmap/app", app)

	w.removeAddon("a")
	w.finishJob("erase", false)
	w.finishJob("sweep", true)
	w.expectField("configmap/app", ".kind", "")
	var question string
	w.eventually("the agent asks", func() bool {
		question = w.addonStatus("a").OpenPlan
		return question != ""
	})
	w.approve(question)
	w.expectJobs("erase sweep")
}

func TestApprovedDeleteHooksDoNotRunIfTheChartStaysAfterAll(t *testing.T) {
	t.Parallel()
	prepare := func(t *testing.T) (*world, string) {
		w := newWorld(t)
		chart := w.withDeleteHooks(configMap("app", ""), configMap("more", ""))
		w.installed(chart)
		return w, chart
	}
	t.Run("as an add-on has taken it in a second plan", func(t *testing.T) {
		w, chart := prepare(t)
		app := w.uid("configmap/app")
		w.stopAgent()
		w.approve(w.removal("erase", "sweep").ID)
		w.applyAddons(addon("a", 1, "", chart))
		w.startAgent()
		w.awaitAddon("a", v1.SyncSynced, "")
		w.expectJobs("")
		w.expectStanding("configmap/app", app)
	})
	t.Run("as an add-on has taken it while the plan waited", func(t *testing.T) {
		w, chart := prepare(t)
		app := w.uid("configmap/app")
		p := w.removal("erase", "sweep")
		w.applyAddons(addon("a", 1, "", chart))
		w.approve(p.ID)
		w.awaitAddon("a", v1.SyncSynced, "")
		w.expectJobs("")
		w.expectStanding("configmap/app", app)
	})
	t.Run("as someone has annotated a live object", func(t *testing.T) {
		w, _ := prepare(t)
		w.kubectl("annotate", "configmap/app", "helm.sh/resource-policy=keep")
		w.approve(w.removal("erase", "sweep").ID)
		w.awaitObject("erase", v1.ResultKept, w.expand("not run: ConfigMap NS/app is kept"))
		w.expectJobs("")
	})
	t.Run("and an offline agent does not run those of an earlier removal", func(t *testing.T) {
		w, chart := prepare(t)
		w.stopAgent()
		w.approve(w.removal("erase", "sweep").ID)
		w.planned(v1.PlanReleased, staying(), chart)
		must(w.services.Plans.Approve(w.asAdmin(), w.removal("erase", "sweep").ID, v1.Approval{NoHooks: true}))
		w.startAgent()
		w.awaitGone("configmap/app")
		w.expectJobs("")
	})
	t.Run("and an undo stops the one that is running", func(t *testing.T) {
		w, _ := prepare(t)
		app := w.uid("configmap/app")
		w.approve(w.removal("erase", "sweep").ID)
		w.awaitUID("job/erase")
		w.stopAgent()
		w.undo()
		w.startAgent()
		w.expectJobs("")
		w.expectStanding("configmap/app", app)
	})
	t.Run("as its takeover was never approved", func(t *testing.T) {
		w := newWorld(t)
		w.applyAs(configMap("app", "helm's"), "--server-side", "--field-manager=helm")
		w.planned(v1.PlanReleased, w.withDeleteHooks(configMap("app", "")))
		w.startAgent()
		w.await(v1.SyncDrifted)
		w.approve(w.removal("erase", "sweep").ID)
		w.awaitObject("erase", v1.ResultKept, "not run")
		w.expectField("jobs", ".items[*].metadata.name", "")
		w.expectField("configmap/app", ".data.v", "helm's")
	})
}

func TestDeleteHooksWaitUntilAllDataOfTheChartMayGo(t *testing.T) {
	w := newWorld(t)
	w.installed(w.withDeleteHooks(configMap("app", ""), crd("Volume")))
	w.awaitEstablished("volumes.NS.example.org")
	w.create(custom("Volume", "v1", "precious", ""))
	w.approve(w.removal("erase", "sweep").ID)
	question := w.question("delete CustomResourceDefinition volumes.NS.example.org", "delete Volume NS/precious")
	w.awaitObject("erase", v1.ResultKept, "may be deleted")
	w.awaitObject("app", v1.ResultKept, "may be deleted")
	w.expectField("jobs", ".items[*].metadata.name", "")
	w.approve(question.ID)
	w.finishJob("erase", false)
	w.finishJob("sweep", false)
	w.expectJobs("erase sweep")
}

func TestWhatDeleteHooksNeedOutlivesThemAndWhatUsesTheChartGoesFirst(t *testing.T) {
	w := newWorld(t)
	own := func(object string) string { return strings.Replace(object, "namespace: NS", "namespace: NS-own", 1) }
	account := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: NS-own}}", name)
	}
	as := func(account, name string) string {
		return own(strings.Replace(jobOf(name, name, ""), "restartPolicy:", "serviceAccountName: "+account+", restartPolicy:", 1))
	}
	chart := w.chart(account("charts"), hook(as("charts", "erase"), "pre-delete", ""), hook(as("shared", "sweep"), "post-delete", ""))
	w.installed(
		group("name: base", "{apiVersion: v1, kind: Namespace, metadata: {name: NS-own}}", account("shared")),
		strings.Replace(chart, "name: app", "name: app, dependsOn: [base]", 1),
		group("name: user, dependsOn: [app]", configMap("user", "")),
	)
	w.written("")
	w.approve(w.removal("erase", "sweep").ID)
	w.eventually("the Namespace is deleted", func() bool {
		return w.uid("namespace/NS-own") == "" || w.field("namespace/NS-own", ".status.phase") == "Terminating"
	})
	got := w.written("^DELETE .*/(user|charts|shared|NS-own)$|/jobs/")
	want := []string{
		"DELETE /api/v1/namespaces/NS/configmaps/user",
		"PATCH /apis/batch/v1/namespaces/NS-own/jobs/erase",
		"DELETE /api/v1/namespaces/NS-own/serviceaccounts/charts",
		"PATCH /apis/batch/v1/namespaces/NS-own/jobs/sweep",
		"DELETE /api/v1/namespaces/NS-own/serviceaccounts/shared",
		"DELETE /api/v1/namespaces/NS-own",
	}
	if !slices.Equal(got, want) {
		t.Errorf("wrote\n%s", strings.Join(got, "\n"))
	}
}

func TestAChartThatWasReleasedWithoutItsDeleteHooks(t *testing.T) {
	t.Parallel()
	t.Run("needs no plan, and still runs them", func(t *testing.T) {
		w := newWorld(t)
		chart := w.withDeleteHooks(configMap("app", "{{ randAlphaNum 9 }}"))
		w.planned(v1.PlanReleased, staying(), chart)
		w.forgetStandby(func(*revision.Revision) {})
		w.version--
		if p := must(w.propose(staying(), chart)); !p.Empty() {
			t.Fatalf("the same files make a plan: %+v", p.PlanSummary)
		}
		w.startAgent()
		w.awaitReady()
		w.approve(w.removal("erase", "sweep").ID)
		w.finishJob("erase", false)
		w.finishJob("sweep", false)
		w.expectJobs("erase sweep")
	})
	t.Run("unless it no longer renders as it was", func(t *testing.T) {
		w := newWorld(t)
		w.planned(v1.PlanReleased, w.withDeleteHooks(configMap("app", "now")), staying())
		w.forgetStandby(func(r *revision.Revision) {
			object := &r.Groups[0].Objects[0]
			object.JSON = []byte(strings.Replace(string(object.JSON), "now", "then", 1))
		})
		w.expectWithheld(w.planned(v1.PlanReleased, staying()), "no longer renders")
	})
}

func TestAChartLeavesWholeBeforeTheDeleteHooksOfOneThatItDependsOn(t *testing.T) {
	t.Parallel()
	chart := func(w *world, name, head string) string {
		before, after := hook(jobOf(name+"-pre", "a", ""), "pre-delete", ""), hook(jobOf(name+"-post", "a", ""), "post-delete", "")
		return strings.Replace(w.chart(configMap(name, ""), before, after), "name: app", head, 1)
	}
	expectOrder := func(w *world) {
		w.expectJobs("db-post db-pre storage-post storage-pre")
		var got []string
		for _, write := range w.written("^DELETE .*/(db|storage)$|/jobs/") {
			got = append(got, filepath.Base(write))
		}
		if want := []string{"db-pre", "db", "db-post", "storage-pre", "storage", "storage-post"}; !slices.Equal(got, want) {
			w.Errorf("wrote %v, want %v", got, want)
		}
	}
	t.Run("as groups", func(t *testing.T) {
		w := newWorld(t)
		w.installed(chart(w, "storage", "name: storage"), chart(w, "db", "name: db, dependsOn: [storage]"))
		w.approve(w.removal("storage-post", "storage-pre", "db-post", "db-pre").ID)
		expectOrder(w)
	})
	t.Run("as add-ons", func(t *testing.T) {
		w := newWorld(t)
		w.installed()
		w.applyAddons(addon("storage", 1, "", chart(w, "storage", "name: app")), addon("db", 1, "dependsOn: [storage],", chart(w, "db", "name: app")))
		w.awaitAddon("db", v1.SyncSynced, "")
		w.stopAgent()
		w.removeAddon("db")
		w.removeAddon("storage")
		w.startAgent()
		expectOrder(w)
	})
}

func TestAChartThatWasTakenOverRunsItsDeleteHooksIfItsObjectsAreGranted(t *testing.T) {
	w := newWorld(t)
	w.applyAs(configMap("app", "1"), "--server-side", "--field-manager=helm")
	w.installed()
	w.applyAddons(addon("a", 1, "", w.withDeleteHooks(configMap("app", "1"))))
	w.awaitAddon("a", v1.SyncSynced, "")
	w.removeAddon("a")
	w.finishJob("erase", false)
	w.finishJob("sweep", false)
	w.expectJobs("erase sweep")
	w.expectField("configmap/app", ".kind", "")
}
