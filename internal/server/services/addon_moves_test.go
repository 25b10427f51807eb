package services_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// handover is a cluster in manual mode whose object x is about to move to the add-on new.
type handover struct {
	*fleet
	// giving and taking are the plans of the two owners, which wait.
	giving, taking *v1.Plan
	// prefix is that of the old owner's objects.
	prefix string
}

// onHandovers runs a test for a move out of the cluster's template, and for one out of another add-on.
func onHandovers(t *testing.T, test func(*handover)) {
	t.Parallel()
	for name, giver := range map[string]string{"from the template": "", "from an add-on": "old"} {
		t.Run(name, func(t *testing.T) {
			site := manual(cluster("a", ""))
			before := []string{configMaps("t", 1, "own=1", "x=old"), site}
			after := []string{configMaps("t", 2, "own=1"), onVersion(2, site)}
			if giver != "" {
				before = []string{configMaps("t", 1, "own=1"), site, configMaps("old", 1, "stays=1", "x=old"), addon("old", 1)}
				after = []string{configMaps("old", 2, "stays=1"), addon("old", 2)}
			}
			f := fleetOf(t, policy(allAtOnce))
			f.approved(f.start(change("", before...)))
			f.settle("a")

			p := f.start(change("", append(after, configMaps("new", 1, "x=new"), addon("new", 1))...))
			test(&handover{f, f.planOf(p, giver), f.planOf(p, "new"), strings.TrimPrefix(giver+"/", "/")})
		})
	}
}

// finds checks who has x, and the moves that the agent is told of. OLD/ stands for the old owner.
func (h *handover) finds(want string, moves int) {
	h.t.Helper()
	h.settle()
	got := slices.DeleteFunc(h.objects("a"), func(object string) bool { return !strings.Contains(object, "x=") })
	h.shows(strings.Join(got, " "), strings.Replace(want, "OLD/", h.prefix, 1))
	if told := h.agents["a"].moves; len(told) != moves {
		h.t.Fatalf("the agent is told of the moves %s", asJSON(told))
	}
}

func (h *handover) undone(p *v1.Plan) {
	h.t.Helper()
	h.approved(h.start(v1.Change{Undo: p.ID}))
}

func TestAMoveNeitherCreatesNorDeletes(t *testing.T) {
	onHandovers(t, func(h *handover) {
		h.mentions(h.giving.Notices, "keeps that until the new owner has applied it")
		h.mentions(h.taking.Notices, "takes over")
		h.shows([]any{len(h.giving.Groups), len(h.taking.Groups[0].Changes), h.taking.Groups[0].Changes[0].Action}, "[0 1 update]")
		h.finds("OLD/x=old", 0)
	})
}

func TestTheOldOwnerKeepsAnObjectUntilTheNewOneHasIt(t *testing.T) {
	onHandovers(t, func(h *handover) {
		h.approved(h.giving)
		h.finds("OLD/x=old(kept)", 1)
		h.approved(h.taking)
		h.finds("new/x=new", 0)
	})
}

func TestTheNewOwnerMayBeReleasedFirst(t *testing.T) {
	onHandovers(t, func(h *handover) {
		h.approved(h.taking)
		h.finds("new/x=new", 1)
		h.approved(h.giving)
		h.finds("new/x=new", 0)
	})
}

func TestAnObjectStaysIfItsNewOwnerIsRejected(t *testing.T) {
	onHandovers(t, func(h *handover) {
		must(h.Plans.Discard(h.ctx, h.taking.ID, "not yet"))
		h.approved(h.giving)
		h.finds("OLD/x=old(kept)", 1)

		again := h.start(change("", addon("new", 1)))
		h.mentions(again.Notices, "takes over")
		h.approved(again)
		h.finds("new/x=new", 0)
	})
}

func TestAnObjectHasOneOwnerIfTheOldOnesPlanIsRejected(t *testing.T) {
	onHandovers(t, func(h *handover) {
		must(h.Plans.Discard(h.ctx, h.giving.ID, "not yet"))
		h.approved(h.taking)
		h.finds("new/x=new", 1)
		h.undone(h.taking)
		h.finds("OLD/x=old", 0)
	})
}

func TestUndoingTheNewOwnerFirstKeepsTheObject(t *testing.T) {
	onHandovers(t, func(h *handover) {
		h.approved(h.giving)
		h.approved(h.taking)
		h.finds("new/x=new", 0)
		h.undone(h.taking)
		h.finds("OLD/x=old(kept)", 1)
		h.undone(h.giving)
		h.finds("OLD/x=old", 0)
	})
}

func TestUndoingTheOldOwnerFirstKeepsTheObject(t *testing.T) {
	onHandovers(t, func(h *handover) {
		h.approved(h.taking)
		h.approved(h.giving)
		h.finds("new/x=new", 0)
		h.undone(h.giving)
		h.finds("new/x=new", 1)
		h.undone(h.taking)
		h.finds("OLD/x=old", 0)
	})
}

func TestAnObjectThatHasMovedGoesWithItsNewOwner(t *testing.T) {
	onHandovers(t, func(h *handover) {
		h.approved(h.giving)
		h.approved(h.taking)
		h.finds("new/x=new", 0)
		h.approved(h.start(removal("new")))
		h.finds("", 0)
	})
}

func TestAKeptObjectOutlivesPruning(t *testing.T) {
	onHandovers(t, func(h *handover) {
		must(h.Plans.Discard(h.ctx, h.taking.ID, "not yet"))
		h.approved(h.giving)
		h.settle()
		h.pruneAfter(48*time.Hour, time.Hour)
		delete(h.agents, "a")
		h.fetch("a")
		h.finds("OLD/x=old(kept)", 1)
	})
}

func TestAnObjectThatNobodyIsToHaveIsDeletedAfterApproval(t *testing.T) {
	f := fleetOf(t, policy(allAtOnce), configMaps("t", 1, "own=1", "x=old"), cluster("a", ""),
		strings.Replace(policy("waves: [{name: all, approval: manual}]"), "default", "gated", 1))
	f.settle("a")
	split := []string{configMaps("t", 2, "own=1"), onVersion(2, cluster("a", ""))}
	f.rollOut(append(split, configMaps("new", 1, "x=new"), addon("new", 1, "policy: gated"))...)
	f.holds("a", "own=1 x=old(kept)")
	f.rollOut(split...)
	f.holds("a", "own=1 x=old(kept)")

	if gone := f.start(removal("new")); gone.State == v1.PlanWaiting {
		f.approved(gone)
	}
	p := f.start(change("", split...))
	f.holds("a", "own=1 x=old(kept)")
	f.approved(p)
	f.holds("a", "own=1")
}

func TestATemplateDeletesNothingThatABrokenAddonMayBeMeantToTake(t *testing.T) {
	f := fleetOf(t, configMaps("t", 1, "own=1", "x=old"), cluster("a", ""))
	_, err := f.try(configMaps("t", 2, "own=1"), onVersion(2, cluster("a", "")), configMaps("new", 1, "x={{ fail `no luck` }}"), addon("new", 1))
	f.refused(err, "may be meant to move to add-on new")
	f.holds("a", "own=1 x=old")
}

func TestTwoOwnersOfAnObjectBlockThePlan(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1))
	f.refused(second(f.try(configMaps("new", 1, "own=2"), addon("new", 1))), "add-on new and the cluster's template both have ConfigMap")
	f.refused(second(f.try(configMaps("new", 1, "dns=2"), addon("new", 1))), "add-on new and add-on dns both have ConfigMap")
	f.refused(second(f.try(configMaps("t", 2, "own=1", "dns=2"), onVersion(2, member("dev", "")))), "and add-on dns both have")
	f.refused(second(f.try(configMaps("p", 1, "x=1"), addon("p", 1), configMaps("q", 1, "x=1"), addon("q", 1))), "add-on p and add-on q both have")
	f.refused(second(f.try(configMaps("p", 1, "own=1"), addon("p", 1, inEnv("prod")), member("prod", ""))), "both have")
	f.holds("dev", "dns/dns=1 own=1")
}

func TestTwoOwnersAreCaughtAgainAtTheStart(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	first, later := f.propose(configMaps("p", 1, "x=p"), addon("p", 1)), f.propose(configMaps("q", 1, "x=q"), addon("q", 1))
	must(f.Plans.Start(f.ctx, first, v1.StartOptions{}))
	f.refused(second(f.Plans.Start(f.ctx, later, v1.StartOptions{})), "add-on q and add-on p both have")
	f.holds("dev", "own=1 p/x=p")
}

func TestTwoOwnersAreCaughtAgainAtTheRelease(t *testing.T) {
	f := newFleet(t, "waves: [{name: all, approval: manual}]", "dev")
	first, later := f.propose(configMaps("p", 1, "x=p"), addon("p", 1)), f.propose(configMaps("q", 1, "x=q"), addon("q", 1))
	must(f.Plans.Start(f.ctx, first, v1.StartOptions{}))
	must(f.Plans.Start(f.ctx, later, v1.StartOptions{}))
	must(f.approve(first))
	must(f.approve(later))
	f.settle()
	f.holds("dev", "own=1 p/x=p")
	f.mentions(must(f.Plans.Get(f.ctx, later)), "add-on q and add-on p both have")
}

func TestAddonsShareANamespaceOnlyIfItIsEqual(t *testing.T) {
	withNamespace := func(name, labels string) string {
		return strings.Replace(versioned(name, 1), `body: "`, `body: "{apiVersion: v1, kind: Namespace, metadata: {name: shared, labels: {`+labels+`}}}\n---\n`, 1)
	}
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(withNamespace("p", "a: b"), addon("p", 1))
	f.rollOut(withNamespace("q", "a: b"), addon("q", 1))
	f.holds("dev", "own=1 p/p=1 p/shared= q/q=1 q/shared=")
	f.refused(second(f.try(withNamespace("r", "a: c"), addon("r", 1))), "make a Namespace or a CRD equal in both")

	p := f.start(removal("p"))
	f.shows(len(p.Groups[0].Changes), "1")
	f.approved(p)
	f.holds("dev", "own=1 q/q=1 q/shared=")
}

func TestAGeneratedValueFollowsItsObject(t *testing.T) {
	f := fleetOf(t, policy(allAtOnce), withGenerated(configMaps("t", 1, "own=1", "x={{ .pw }}"), "pw"), cluster("a", ""))
	password := f.textOf("a", "x")
	f.rollOut(configMaps("t", 2, "own=1"), onVersion(2, cluster("a", "")),
		withGenerated(configMaps("p", 1, "stays=1", "x={{ .renamed }}"), "renamed"), addon("p", 1))
	f.holds("a", "own=1 p/stays=1 p/x="+password)
	f.rollOut(configMaps("p", 2, "stays=1"), addon("p", 2), withGenerated(configMaps("q", 1, "x={{ .pw }}"), "pw"), addon("q", 1))
	f.holds("a", "own=1 p/stays=1 q/x="+password)
	f.mentions(must(f.Clusters.Reveal(f.ctx, "a/q", "pw")), password)
}

func TestAGeneratedValueIsAnAddonsOwnAndOutlivesIt(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod")
	f.rollOut(withGenerated(configMaps("p", 1, "p={{ .pw }}"), "pw"), addon("p", 1), withGenerated(configMaps("q", 1, "q={{ .pw }}"), "pw"), addon("q", 1))
	password, other := f.textOf("dev", "p/p"), f.textOf("dev", "q/q")
	if password == other || password == f.textOf("prod", "p/p") {
		t.Fatal("two units have the same password")
	}
	f.approved(f.start(removal("p")))
	f.settle()
	f.pruneAfter(48*time.Hour, time.Hour)
	f.settle()
	f.rollOut(addon("p", 1))
	f.shows(f.textOf("dev", "p/p"), password)

	if p := f.start(v1.Change{Rotate: map[string][]string{"dev/p": {"pw"}}}); p.State == v1.PlanWaiting {
		f.approved(p)
	}
	if f.textOf("dev", "p/p") == password || f.textOf("dev", "q/q") != other {
		t.Errorf("after the rotation the cluster holds %v", f.objects("dev"))
	}
}

const machine = "{key: h, catalog: machines, autoselect: true}"

func TestAnAddonHoldsItsRecordsUntilItGoes(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod")
	f.rollOut(catalog("a", "b", "c"), withParameter(configMaps("p", 1, "x={{ .h.ip }}"), machine), addon("p", 1))
	f.holds("prod", "own=1 p/x=b")
	f.expectRecords("[{m1 a [dev/p]} {m2 b [prod/p]} {m3 c []}] []")

	f.ok(second(f.changeRecord("m1", "z")))
	f.holds("dev", "own=1 p/x=z")
	f.settle()
	f.approved(f.start(setting("p", "prod", v1.AddonSettings{Enabled: new(false)})))
	f.settle()
	f.expectRecords("[{m1 z [dev/p]} {m2 b []} {m3 c []}] []")
	f.ok(f.Clusters.Delete(f.ctx, "dev", true))
	f.expectRecords("[{m1 z [dev/p (forgotten)]} {m2 b []} {m3 c []}] []")
}

func TestARecordFollowsItsObject(t *testing.T) {
	f := fleetOf(t, policy(allAtOnce), catalog("a", "b"), withParameter(configMaps("t", 1, "own=1", "x={{ .h.ip }}"), machine), cluster("a", "h: m2"))
	f.settle("a")
	f.rollOut(configMaps("t", 2, "own=1"), onVersion(2, cluster("a", "")), withParameter(configMaps("p", 1, "x={{ .h.ip }}"), machine), addon("p", 1))
	f.holds("a", "own=1 p/x=b")
	f.expectRecords("[{m1 a []} {m2 b [a/p]}] []")
}
