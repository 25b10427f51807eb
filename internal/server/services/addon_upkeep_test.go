package services_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/backup"
)

// midway returns a fleet in which the template has given the object x away, and the add-on that takes it waits at a gate.
func midway(t *testing.T) (f *fleet, taking string) {
	f = fleetOf(t, policy(allAtOnce), configMaps("t", 1, "own=1", "x=old"), cluster("a", ""), versioned("dns", 1), versioned("dns", 2), addon("dns", 1),
		strings.Replace(policy("waves: [{name: all, approval: manual}]"), "default", "gated", 1))
	f.settle("a")
	p := f.rollOut(configMaps("t", 2, "own=1"), onVersion(2, cluster("a", "")), configMaps("new", 1, "x=new"), addon("new", 1, "policy: gated"))
	return f, f.planOf(p, "new").ID
}

func TestAddonsOutliveARotationOfTheKey(t *testing.T) {
	f, taking := midway(t)
	fresh := seal.NewKey()
	f.keys = fresh + "\n" + f.keys
	f.restart()
	must(f.Maintenance.RotateKey(f.ctx))
	f.keys = fresh
	f.restart()

	delete(f.agents, "a")
	f.holds("a", "dns/dns=1 own=1 x=old(kept)")
	f.apply(onVersion(2, cluster("b", "")))
	f.ok(second(f.approve(taking)))
	f.settle("a", "b")
	f.holds("a", "dns/dns=1 new/x=new own=1")
	f.holds("b", "dns/dns=1 new/x=new own=1")
}

func TestARestoreHoldsAClusterWithItsAddons(t *testing.T) {
	f, taking := midway(t)
	file := filepath.Join(t.TempDir(), "backup")
	f.ok(backup.Write(f.ctx, f.database, file))
	f.rollOut(addon("dns", 2))
	ahead := f.agents["a"].releases["dns"]
	f.shows(must(backup.Restore(f.ctx, file, f.database, must(seal.New(f.keys)), true)).Held, "1")
	f.settle()
	f.holds("a", "dns/dns=2 own=1 x=old(kept)")

	f.shows(f.unhold().Unheld, "[a]")
	f.settle()
	f.holds("a", "dns/dns=1 own=1 x=old(kept)")
	if back := f.agents["a"].releases["dns"]; !back.After(ahead.ReleaseID) || back.Continues {
		t.Errorf("got %s", asJSON(back))
	}
	f.ok(second(f.approve(taking)))
	f.settle()
	f.holds("a", "dns/dns=1 new/x=new own=1")
}

func TestAnAddonsCertificateIsRenewed(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	generated := "generated: [{key: ca, kind: ca, days: 30}, {key: tls, kind: certificate, ca: ca, days: 3}], parameters:"
	f.rollOut(strings.Replace(configMaps("p", 1, "x={{ .tls.certificate }}"), "parameters:", generated, 1), addon("p", 1))
	before := f.textOf("dev", "p/x")
	f.renewAfter(2*day + time.Hour)
	if f.textOf("dev", "p/x") == before || f.status("dev").Release != 1 {
		t.Errorf("the add-on alone was not renewed: %s", asJSON(f.status("dev")))
	}
	f.shows(must(f.Plans.Get(f.ctx, f.newestPlan("dev/p"))).Addon, "p")
}

func TestAnAgentAsksForAReplacementInAnAddonUntilItIsAnswered(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1))
	object := v1.ObjectID{Kind: "ConfigMap", Namespace: "default", Name: "dns"}
	f.ok(f.Agents.Report(must(f.as(f.online["dev"])), v1.Report{
		Addon: "dns", Release: f.agents["dev"].releases["dns"].ReleaseID, Sync: v1.SyncFailed, Message: "it is immutable",
		Objects: []v1.ObjectStatus{{ObjectID: object, Result: v1.ResultNeedsReplacement}},
	}))
	status := f.status("dev")
	f.shows([]any{status.Message, status.OpenPlan, status.Objects[0].Addon}, "[add-on dns: it is immutable  dns]")
	first := status.Addons[0].OpenPlan

	f.now = f.now.Add(8 * day)
	f.fetch("dev")
	f.refused(second(f.approve(first)), "expired")
	waiting := f.agents["dev"].poll
	waiting.Wait = 1
	_, _, err := f.Agents.Poll(must(f.as(f.online["dev"])), waiting)
	f.ok(err)

	f.ok(second(f.ownerOf("dns", v1.RoleApprover, "default").approve(f.status("dev").Addons[0].OpenPlan)))
	f.fetch("dev")
	f.shows([]any{f.agents["dev"].releases["dns"].Grants[0].Action, f.status("dev").Release}, "[replace 1]")
}

func TestAnAgentTriesEachAddonInADryRun(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1))
	request := change(v1.ThenCheck, addon("dns", 2), addon("log", 1))
	request.Live = 60
	planned := make(chan *v1.Plan)
	go func() { planned <- must(f.Planner.Plan(f.ctx, request)) }()

	agent, poll := must(f.as(f.online["dev"])), f.agents["dev"].poll
	poll.DryRuns, poll.Wait = true, 60
	var tried []any
	for len(tried) < 4 {
		answer := must(f.poll(f.online["dev"], poll))
		if answer == nil {
			continue
		}
		poll.DryRun = answer.DryRun
		run := must(f.Agents.GetDryRun(agent, answer.DryRun))
		tried = append(tried, run.Addon, len(run.Former))
		f.ok(f.Agents.AnswerDryRun(agent, answer.DryRun, v1.DryRunResult{Refusals: []string{"no room for " + run.Addon}}))
	}
	f.shows(tried, "[dns 1 log 0]")
	refused := (<-planned).Live.Refused
	f.shows([]any{refused[0].Unit(), refused[1].Unit()}, "[dev/dns dev/log]")
}

func TestABuiltClusterGetsItsAddonsAndKeepsItsMachinesThroughTheirChanges(t *testing.T) {
	s := withMachines(t, versioned("dns", 1), versioned("dns", 2), addon("dns", 1), cluster("a", "h: [m1]"))
	f := &fleet{s, map[string]*addonAgent{}}
	f.settle("a")
	f.shows(f.textOf("a", "dns/dns"), "1")
	f.rollOut(addon("dns", 2))
	f.shows([]any{f.textOf("a", "dns/dns"), len(must(f.Tasks.List(f.ctx, "a")))}, "[2 1]")
	f.refused(second(f.try(addon("t", 1))), "has infrastructure")

	f.ok(f.Clusters.Delete(f.ctx, "a", false))
	f.rollOut(addon("dns", 1))
	f.work(builds)
	f.shows(f.addonStatus("dns").Versions, "[]")
}

func TestAPausedClusterTakesNoAddon(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev")
	f.ok(f.Clusters.SetPaused(f.ctx, "dev", true))
	id := f.start(change("", addon("dns", 1))).ID
	f.stands(id, v1.RolloutStateProgressing, "paused", "Pending")
	f.ok(f.Clusters.SetPaused(f.ctx, "dev", false))
	f.ok(f.Sweep(f.ctx, 0))
	f.holds("dev", "dns/dns=1 own=1")
}

func TestClustersAreFoundByTheStateOfTheirAddons(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod")
	f.rollOut(addon("dns", 1))
	f.sync("prod", "dns")
	found := must(f.Clusters.Search(f.ctx, v1.ClusterSearch{Health: "Degraded"})).Items
	f.shows([]any{len(found), found[0].Metadata.Name, found[0].Status.Message}, "[1 prod add-on dns: it crashes]")
}

func TestUpgradingClustersLeavesAddonsOfTheSameTemplateAlone(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1))
	if p, err := f.run(v1.Change{Upgrade: &v1.Upgrade{To: v1.TemplateRef{Name: "dns", Version: 2}}}); err == nil && !p.Empty() {
		t.Errorf("got %s", asJSON(p))
	}
	f.holds("dev", "dns/dns=1 own=1")
	f.ok(f.Library.SetWithdrawn(f.ctx, v1.TemplateRef{Name: "dns", Version: 2}, true))
	f.refused(second(f.run(promotion("dns", 2, ""))), "withdrawn")
}

func TestAPromotionMigratesValues(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod")
	renamed := strings.Replace(withParameter(configMaps("dns", 3, "dns=3{{ .w }}"), "{key: w, type: string}"),
		", {key: v, type: string, optional: true}],", "], migrations: [{from: 2, rename: {v: w}}],", 1)
	f.rollOut(renamed, addon("dns", 2, "values: {v: a}"), withSettings(member("prod", ""), "dns: {values: {v: b}}"))
	f.start(promotion("dns", 3, "env=dev"))
	f.holds("dev", "dns/dns=3a own=1")
	f.start(promotion("dns", 3, ""))
	f.holds("prod", "dns/dns=3b own=1")
	f.mentions(must(f.Addons.Get(f.ctx, "dns")).Spec, `"values":{"w":"a"}`)
}

func TestANarrowerSelectorRemovesAnAddonAfterApproval(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod")
	f.rollOut(addon("dns", 1))
	p := f.start(change("", addon("dns", 1, inEnv("dev"))))
	f.shows(p.AddonChanges, "[{dns remove 0 [prod]}]")
	f.approved(p)
	f.settle()
	f.holds("prod", "own=1")
	f.shows([]any{f.status("prod").Addons, f.status("prod").Sync}, "[[] Synced]")
	if again := f.start(change("", addon("dns", 1, inEnv("dev")), member("prod", ""))); !again.Empty() {
		t.Errorf("got %s", asJSON(again))
	}
}

func TestAClusterThatIsMadeWhileAnAddonsPlanIsProposedCatchesUp(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	id := f.propose(addon("dns", 1))
	f.apply(member("prod", ""))
	f.settle("prod")
	must(f.Plans.Start(f.ctx, id, v1.StartOptions{}))
	f.settle()
	f.holds("prod", "dns/dns=1 own=1")
}

func TestAProposedClusterGetsAnAddonThatWasMadeSince(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	id := f.propose(member("prod", ""))
	f.rollOut(addon("dns", 1))
	must(f.Plans.Start(f.ctx, id, v1.StartOptions{}))
	f.settle("prod")
	f.holds("prod", "dns/dns=1 own=1")
}

func TestAProposedClusterDoesNotKeepAnAddonThatWasRemovedSince(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1))
	id := f.propose(member("prod", ""))
	f.approved(f.start(removal("dns")))
	f.settle()
	f.refused(second(f.Plans.Start(f.ctx, id, v1.StartOptions{})), "add-on dns")
}
