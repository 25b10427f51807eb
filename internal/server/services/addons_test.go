package services_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const gatedProd = "waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {name: prod, approval: manual}]"

func TestAnAddonReachesTheClustersThatItSelects(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod", "lab")
	doc := addon("dns", 1, "selector: {matchExpressions: [{key: env, operator: In, values: [dev, prod]}]}", "values: {v: a}",
		"overrides: [{"+inEnv("dev")+", version: 2, values: {v: b}}, {"+inEnv("dev")+", values: {v: c}}]")
	p := f.apply(doc)
	f.shows([]any{p.Addon, p.Addons, p.AddonChanges}, "[dns [dns] [{dns install 2 [dev]} {dns install 1 [prod]}]]")
	f.shows(f.status("dev").Addons[0].Sync, "Pending")

	if answer := f.fetch("dev"); len(answer.Groups) > 0 || f.fetch("dev") != nil {
		t.Errorf("the agent is sent what it has: %s", asJSON(answer))
	}
	f.settle()
	f.holds("dev", "dns/dns=2c own=1")
	f.holds("prod", "dns/dns=1a own=1")
	f.holds("lab", "own=1")
	f.stands(p.ID, v1.RolloutStateCompleted, "", "Passed Passed")

	status := f.status("dev")
	f.shows([]any{status.Release, status.Sync, status.Health, status.Addons}, "[1 Synced Healthy [{dns 2 Synced Healthy 1 "+p.ID+"   }]]")
	f.shows(f.addonStatus("dns").Versions, "[{1 1 1 0} {2 1 1 0}]")
	f.shows(len(f.addonStatus("dns").Clusters), "2")
	if lab := f.status("lab"); lab.Addons != nil || lab.Template != nil {
		t.Errorf("a cluster with no add-on has %s", asJSON(lab))
	}
	if again := f.start(change("", doc, member("dev", ""))); !again.Empty() {
		t.Errorf("the same documents give %s", asJSON(again))
	}
	if again := f.start(change("", must(f.Addons.Document(f.ctx, "dns")).YAML)); !again.Empty() {
		t.Errorf("the stored document gives %s", asJSON(again))
	}
}

func TestOneRequestCreatesClustersWithTheirAddons(t *testing.T) {
	f := fleetOf(t, policy(gatedProd), configMaps("t", 1, "own=1"), versioned("dns", 1), versioned("log", 1), addon("dns", 1),
		addon("log", 1, inEnv("prod"), "dependsOn: [dns]"), member("dev", ""), member("prod", ""))
	f.holds("dev", "dns/dns=1 own=1")
	f.holds("prod", "dns/dns=1 log/log=1 own=1")
	f.shows(f.agents["prod"].releases["log"].DependsOn, "[dns]")
	f.settle()
	f.shows(len(must(f.Clusters.History(f.ctx, "prod/log"))), "1")
	f.shows(len(must(f.Clusters.Search(f.ctx, v1.ClusterSearch{})).Items), "2")
}

func TestOneAddonHaltsAndIsUndoneWhileAnotherCompletes(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev", "prod")
	f.rollOut(addon("dns", 1), addon("log", 1))
	both := f.start(change("", addon("dns", 2), addon("log", 2)))
	dns, log := f.planOf(both, "dns").ID, f.planOf(both, "log").ID
	f.holds("dev", "dns/dns=2 log/log=2 own=1")
	f.holds("prod", "dns/dns=1 log/log=1 own=1")

	f.sync("dev", "dns")
	f.pass(time.Minute)
	f.sync("prod")
	f.stands(dns, v1.RolloutStateHalted, "it crashes", "Failed Pending")
	f.stands(log, v1.RolloutStateCompleted, "", "Passed Passed")
	f.shows([]any{f.status("dev").Health, f.status("dev").Template.Health, f.addonStatus("dns").Versions}, "[Degraded Healthy [{1 1 1 0} {2 1 0 1}]]")

	f.rollOut(member("prod", "v: unrelated")) // It carries no add-on along.
	f.holds("prod", "dns/dns=1 log/log=2 own=1")
	f.start(v1.Change{Undo: dns})
	f.settle()
	f.holds("dev", "dns/dns=1 log/log=2 own=1")
	f.holds("prod", "dns/dns=1 log/log=2 own=1")
	f.shows(must(f.Addons.Get(f.ctx, "dns")).Spec.Template.Version, "1")
	for unit, want := range map[string]string{"dev": "1", "dev/dns": "3", "dev/log": "2", "prod/dns": "1"} {
		f.shows(len(must(f.Clusters.History(f.ctx, unit))), want)
	}
	f.mentions(must(f.Clusters.ReleaseChanges(f.ctx, "dev/dns", 3)), `"after":"1"`)
}

func TestAPolicyRollsBackOneAddon(t *testing.T) {
	f := newFleet(t, "", "dev", "prod")
	f.rollOut(strings.Replace(policy("onFailure: rollback, "+canaryFirst), "default", "careful", 1), addon("dns", 1, "policy: careful"))
	id := f.start(promotion("dns", 2, "")).ID
	f.sync("dev", "dns")
	f.pass(time.Minute)
	f.stands(id, v1.RolloutStateUndone, "it crashes", "Failed Dropped")
	f.holds("dev", "dns/dns=1 own=1")
	f.refused(f.Library.Delete(f.ctx, v1.DocumentRef{Kind: v1.KindPolicy, Name: "careful"}), "is used by add-on dns")
}

func TestUndoingAnInstallationRemovesTheAddon(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev", "prod")
	id := f.start(change("", addon("dns", 1))).ID
	f.holds("dev", "dns/dns=1 own=1")
	f.start(v1.Change{Undo: id})
	f.settle()
	f.holds("dev", "own=1")
	f.holds("prod", "own=1")
	f.shows(must(f.Addons.List(f.ctx, labels.Everything())), "[]")
	f.rollOut(addon("dns", 1))
	f.holds("prod", "dns/dns=1 own=1")
}

func TestABrokenAddonBlocksNoOther(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1), addon("log", 1))
	p := f.start(change("", configMaps("dns", 3, "dns={{ fail `no luck` }}"), addon("dns", 3), addon("log", 2), member("dev", "v: x")))
	f.mentions(f.planOf(p, "dns").Blocked, "no luck")
	f.shows([]any{f.planOf(p, "").State, f.planOf(p, "log").State, f.planOf(p, "dns").State}, "[Released Released ]")
	f.holds("dev", "dns/dns=1 log/log=2 own=1")
}

func TestStartingAProposedPlanStartsThoseOfItsAddons(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	docs := []string{configMaps("t", 2, "own=2"), onVersion(2, member("dev", "")), versioned("dns", 3), addon("dns", 3), addon("log", 1)}
	rejected := must(f.Planner.Plan(f.ctx, change(v1.ThenPropose, docs...)))
	must(f.Plans.Discard(f.ctx, rejected.ID, "not now"))
	f.shows(must(f.Plans.Get(f.ctx, f.planOf(rejected, "log").ID)).State, "Discarded")

	started := must(f.Plans.Start(f.ctx, f.propose(docs...), v1.StartOptions{}))
	f.shows(len(started.AddonPlans), "2")
	f.holds("dev", "dns/dns=3 log/log=1 own=2")
}

func TestAPromotionMovesOnlyTheSelectedClusters(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod")
	f.rollOut(addon("dns", 1, "values: {v: a}"))
	f.start(promotion("dns", 2, "env=dev"))
	f.holds("dev", "dns/dns=2a own=1")
	f.holds("prod", "dns/dns=1a own=1")
	f.mentions(must(f.Addons.Get(f.ctx, "dns")).Spec.Overrides, `{"selector":{"matchLabels":{"env":"dev"}},"version":2`)

	f.settle()
	f.shows(f.start(promotion("dns", 2, "")).AddonChanges, "[{dns update 2 [prod]}]")
	f.shows(len(must(f.Addons.Get(f.ctx, "dns")).Spec.Overrides), "0")
	f.refused(second(f.run(promotion("dns", 2, "env=lab"))), "is for no cluster that matches env=lab")
	f.refused(second(f.run(promotion("dns", 7, ""))), "7")
	f.refused(second(f.run(promotion("dsn", 2, ""))), `"dsn"`)
}

func TestAClusterPinsAnAddonOrTurnsItOff(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod")
	f.rollOut(addon("dns", 1))
	f.start(setting("dns", "prod", v1.AddonSettings{Version: 1, Reason: "Waits for the audit"}))
	f.settle()
	f.mentions(f.start(promotion("dns", 2, "")).Notices, "Waits for the audit")
	f.settle()
	f.holds("dev", "dns/dns=2 own=1")
	f.holds("prod", "dns/dns=1 own=1")
	f.mentions(f.addonStatus("dns").Exceptions, `{"cluster":"prod","version":1,"reason":"Waits for the audit"}`)
	f.shows(f.status("prod").Addons[0].Reason, "Waits for the audit")
	f.mentions(must(f.Clusters.Search(f.ctx, v1.ClusterSearch{})), "Waits for the audit")
	if p := f.start(change("", asJSON(must(f.Clusters.Get(f.ctx, "prod"))))); !p.Empty() {
		t.Errorf("what was read does not apply as it is: %s", asJSON(p))
	}

	off := f.start(change("", withSettings(member("dev", ""), "dns: {enabled: false, reason: Has its own}")))
	f.holds("dev", "dns/dns=2 own=1")
	f.approved(off)
	f.settle()
	f.holds("dev", "own=1")
	f.shows(len(f.addonStatus("dns").Exceptions), "2")

	f.rollOut(withSettings(member("dev", ""), "dns: {values: {v: x}}"), member("prod", ""))
	f.holds("dev", "dns/dns=2x own=1")
	f.holds("prod", "dns/dns=2 own=1")
	f.refused(second(f.try(withSettings(member("dev", ""), "dns: {values: {v: x}}, dsn: {version: 1}"))), `did you mean "dns"`)
}

func TestANewClusterGetsWhatHasBeenReleasedForItsLabels(t *testing.T) {
	f := newFleet(t, gatedProd, "dev1", "prod1")
	f.ok(second(f.approve(f.rollOut(addon("dns", 1)).ID)))
	f.settle()
	id := f.rollOut(addon("dns", 2)).ID
	f.stands(id, v1.RolloutStateWaiting, "", "Passed Pending")

	f.mentions(f.apply(member("dev2", ""), member("prod2", "")).Notices, "has not been released")
	f.settle("dev2", "prod2")
	f.holds("dev2", "dns/dns=2 own=1")
	f.holds("prod2", "dns/dns=1 own=1")
	f.rollOut(addon("dns", 2), member("prod2", "")) // The same files again open no gate.
	f.holds("prod2", "dns/dns=1 own=1")

	f.ok(second(f.approve(id)))
	f.settle()
	f.holds("prod1", "dns/dns=2 own=1")
	f.holds("prod2", "dns/dns=2 own=1")
}

func TestAClusterThatAGatedPlanHasMissedCatchesUp(t *testing.T) {
	f := newFleet(t, gatedProd, "dev1", "prod1")
	id := f.rollOut(addon("dns", 1)).ID
	f.apply(member("prod2", ""))
	f.settle("prod2")
	f.holds("prod2", "own=1")
	f.ok(second(f.approve(id)))
	f.settle()
	f.holds("prod2", "dns/dns=1 own=1")
}

func TestRemovingAnAddonEndsThePlanThatWaitsToInstallIt(t *testing.T) {
	f := newFleet(t, gatedProd, "dev", "prod")
	id := f.rollOut(addon("dns", 1)).ID
	f.approved(f.start(removal("dns")))
	f.settle()
	f.refused(second(f.approve(id)), id)
	f.holds("dev", "own=1")
	f.holds("prod", "own=1")
}

func TestANewClusterDoesNotGetAVersionThatHasHalted(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev1", "prod1")
	f.rollOut(addon("dns", 1))
	id := f.start(promotion("dns", 2, "")).ID
	f.sync("dev1", "dns")
	f.pass(time.Minute)
	f.apply(member("dev2", ""))
	f.holds("dev2", "dns/dns=1 own=1")

	must(f.Rollouts.Abort(f.ctx, id, v1.AbortOptions{}))
	f.apply(member("prod2", ""))
	f.holds("prod2", "dns/dns=1 own=1")
	f.settle()
	f.holds("prod2", "dns/dns=1 own=1")
	f.rollOut(addon("dns", 2))
	f.holds("prod2", "dns/dns=2 own=1")
}

func TestNewLabelsShowWhichAddonsComeAndGo(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1, inEnv("dev")), addon("log", 1, inEnv("prod")))
	p := f.start(change("", relabeled("dev", "prod")))
	f.shows([]any{p.AddonChanges, len(p.AddonPlans), p.ApprovalReason}, "[[{dns remove 0 [dev]} {log install 1 [dev]}] 0 it removes add-on dns]")
	f.holds("dev", "dns/dns=1 own=1")
	f.approved(p)
	f.settle()
	f.holds("dev", "log/log=1 own=1")
	f.shows(len(f.status("dev").Addons), "1")

	f.start(v1.Change{Undo: p.ID})
	f.settle()
	f.holds("dev", "dns/dns=1 own=1")
}

func TestRemovingAnAddonWaitsAndRespectsThoseThatDependOnIt(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1), addon("log", 1, "dependsOn: [dns]"))
	f.refused(second(f.run(removal("dns"))), "add-on log depends on it")
	f.refused(second(f.run(setting("dns", "dev", v1.AddonSettings{Enabled: new(false)}))), "add-on log depends on it")
	f.refused(second(f.try(addon("dns", 1, "dependsOn: [log]"))), "makes a cycle")
	f.refused(f.Library.DeleteTemplate(f.ctx, "log", 1), "is used by")

	p := f.start(removal("log"))
	f.holds("dev", "dns/dns=1 log/log=1 own=1")
	f.approved(p)
	f.holds("dev", "dns/dns=1 own=1")
	f.shows(f.agents["dev"].releases["log"].DependsOn, "[dns]")
	f.settle()
	f.refused(second(f.Addons.Get(f.ctx, "log")), `"log"`)

	f.start(v1.Change{Undo: p.ID})
	f.holds("dev", "dns/dns=1 log/log=1 own=1")
	f.shows(f.addonStatus("log").Deleted, "false")
}

func TestADeletedClusterLeavesNoAddonBehind(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev", "prod", "lab")
	f.rollOut(addon("dns", 1))
	id := f.start(promotion("dns", 2, "")).ID
	f.ok(f.Clusters.Delete(f.ctx, "prod", true))
	delete(f.agents, "prod")
	delete(f.online, "prod")
	f.settle()
	f.stands(id, v1.RolloutStateCompleted, "", "Passed Passed Dropped")
	f.shows(f.addonStatus("dns").Versions, "[{2 2 2 0}]")
	f.apply(member("prod", ""))
	f.holds("prod", "dns/dns=2 own=1")
}

func TestAnOlderAgentBlocksAnAddon(t *testing.T) {
	f := fleetOf(t, simple, versioned("dns", 1), cluster("a", "v: 1"))
	f.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthHealthy, Facts: v1.Facts{Kubernetes: "v1.33.0", Level: v1.LevelGuardsData}}, "a")
	f.refused(second(f.try(addon("dns", 1))), "too old for add-ons")
}

func TestAddonsOutliveARestartAndPruning(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1))
	f.rollOut(addon("dns", 2))
	f.pruneAfter(48*time.Hour, time.Hour)
	f.restart()
	delete(f.agents, "dev")
	f.holds("dev", "dns/dns=2 own=1")
	f.rollOut(addon("dns", 1))
	f.holds("dev", "dns/dns=1 own=1")
}

func TestAHotfixOfAnAddonGoesAheadOfItsGatedUpgrade(t *testing.T) {
	f := newFleet(t, gatedProd, "dev", "prod")
	f.ok(second(f.approve(f.rollOut(addon("dns", 1)).ID)))
	f.settle()
	id := f.rollOut(addon("dns", 2)).ID

	hotfix := setting("dns", "prod", v1.AddonSettings{Values: node("{apiVersion: slipway.dev/v1, kind: Cluster, spec: {v: fixed}}").Get("spec")})
	hotfix.Emergency = true
	f.start(hotfix)
	f.settle()
	f.holds("prod", "dns/dns=1fixed own=1")
	f.ok(second(f.approve(id)))
	f.settle()
	f.holds("prod", "dns/dns=2fixed own=1")
}

func TestSettingsDoNotTakeAClusterPastAGate(t *testing.T) {
	f := newFleet(t, "", "dev", "prod")
	f.rollOut(strings.Replace(policy(gatedProd), "default", "gated", 1), addon("dns", 1, "policy: gated"))
	f.ok(second(f.approve(f.addonStatus("dns").Plans[0])))
	f.settle()
	f.rollOut(addon("dns", 2, "policy: gated"))

	f.rollOut(withSettings(member("prod", ""), "dns: {values: {v: x}}"))
	f.holds("prod", "dns/dns=1 own=1")
	for _, id := range f.addonStatus("dns").Plans {
		f.ok(second(f.approve(id)))
	}
	f.settle()
	f.holds("prod", "dns/dns=2x own=1")
}

func TestTheBuiltInPolicyTriesAnAddonOnACanary(t *testing.T) {
	f := newFleet(t, "", "dev", "lab", "prod")
	f.rollOut(addon("dns", 1))
	id := f.start(promotion("dns", 2, "")).ID
	f.stands(id, v1.RolloutStateProgressing, "", "Released Pending Pending")
	for range 3 {
		f.settle()
		f.pass(5 * time.Minute)
	}
	f.stands(id, v1.RolloutStateCompleted, "", "Passed Passed Passed")
	f.mentions(must(f.Plans.Objects(f.ctx, id, "prod/dns", "*")), "v: \\\"2\\\"")
	f.mentions(must(f.Plans.Objects(f.ctx, id, "prod", "*")), "v: \\\"2\\\"")
}

func TestAnAddonThatReadsLabelsFollowsThem(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(configMaps("p", 1, "x={{ .Cluster.Labels.env }}-{{ .ClusterName }}"), addon("p", 1))
	f.holds("dev", "own=1 p/x=dev-dev")
	f.rollOut(relabeled("dev", "lab"))
	f.holds("dev", "own=1 p/x=lab-dev")
}
