package services_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestAddonsAreAppliedAtTheSameTime(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "lab", "prod")
	var requests sync.WaitGroup
	failures := make([]error, 4)
	for i := range failures {
		name := fmt.Sprint("p", i)
		requests.Go(func() { _, failures[i] = f.try(versioned(name, 1), addon(name, 1)) })
	}
	requests.Wait()
	f.shows(failures, "[<nil> <nil> <nil> <nil>]")
	f.holds("prod", "own=1 p0/p0=1 p1/p1=1 p2/p2=1 p3/p3=1")
}

func TestAGatedAddonIsNotInstalledInAClusterThatHasLeftItsSelector(t *testing.T) {
	f := newFleet(t, allAtOnce, "prod1", "prod2")
	gated := strings.Replace(policy(gatedProd), "default", "gated", 1)
	id := f.rollOut(gated, addon("dns", 1, inEnv("prod"), "policy: gated")).AddonPlans[0].ID
	f.rollOut(relabeled("prod2", "lab"))
	f.ok(second(f.approve(id)))
	f.settle()
	f.holds("prod1", "dns/dns=1 own=1")
	f.holds("prod2", "own=1")
}

func TestNewLabelsTakeNoClusterPastAGate(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod1", "prod2")
	f.rollOut(strings.Replace(policy(gatedProd), "default", "gated", 1), addon("dns", 1))
	id := f.rollOut(addon("dns", 2, "policy: gated")).ID
	f.rollOut(relabeled("prod2", "lab"))
	f.holds("prod2", "dns/dns=1 own=1")
	f.ok(second(f.approve(id)))
	f.settle()
	f.holds("prod2", "dns/dns=2 own=1")
}

func TestAClusterThatHasCaughtUpFollowsAnUndo(t *testing.T) {
	f := newFleet(t, gatedProd, "dev1", "prod")
	f.ok(second(f.approve(f.rollOut(addon("dns", 1)).ID)))
	f.settle()
	id := f.rollOut(addon("dns", 2)).ID
	f.apply(member("dev2", ""))
	f.settle("dev2")
	f.holds("dev2", "dns/dns=2 own=1")

	f.start(v1.Change{Undo: id})
	f.settle()
	f.holds("dev1", "dns/dns=1 own=1")
	f.holds("dev2", "dns/dns=1 own=1")
}

func TestAClusterThatARemovalHasMissedLosesTheAddonAfterApproval(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1))
	waiting := f.start(removal("dns"))
	f.apply(member("prod", ""))
	f.settle("prod")
	f.approved(waiting)
	f.settle()
	f.holds("dev", "own=1")
	f.holds("prod", "dns/dns=1 own=1")

	f.approved(must(f.Plans.Get(f.ctx, f.addonStatus("dns").Plans[0])))
	f.holds("prod", "own=1")
}

func TestAPinHoldsAClusterBackFromAGatedUpgrade(t *testing.T) {
	f := newFleet(t, gatedProd, "dev", "prod1", "prod2")
	f.ok(second(f.approve(f.rollOut(addon("dns", 1)).ID)))
	f.settle()
	f.rollOut(addon("dns", 2))
	f.start(setting("dns", "prod2", v1.AddonSettings{Version: 1, Reason: "Waits for the audit"}))
	for _, id := range f.addonStatus("dns").Plans {
		f.ok(second(f.approve(id)))
	}
	f.settle()
	f.holds("prod1", "dns/dns=2 own=1")
	f.holds("prod2", "dns/dns=1 own=1")
}

func TestATemplateIsSplitInWavesUnderTheBuiltInPolicy(t *testing.T) {
	names := []string{"dev", "lab", "prod"}
	before := []string{configMaps("t", 1, "own=1", "x=1", "w=1", "z=1")}
	after := []string{configMaps("t", 2, "own=1"), configMaps("p", 1, "x=1", "w=1"), addon("p", 1), configMaps("q", 1, "z=1"), addon("q", 1)}
	for _, name := range names {
		before, after = append(before, member(name, "")), append(after, onVersion(2, member(name, "")))
	}
	f := fleetOf(t, before...)
	f.settle(names...)
	plans := f.start(change("", after...)).Split()

	for range 4 {
		for _, name := range names {
			f.shows(len(f.objects(name)), "4")
		}
		f.settle()
		f.pass(3 * time.Minute)
	}
	for _, p := range plans {
		f.stands(p.ID, v1.RolloutStateCompleted, "", "Passed Passed Passed")
	}
	f.holds("prod", "own=1 p/w=1 p/x=1 q/z=1")
}

func TestAnObjectMovesBackIntoTheTemplate(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.start(from("git", addon("dns", 1)))
	f.settle()
	request := from("git", configMaps("t", 2, "own=1", "dns=back"), onVersion(2, member("dev", "")))
	request.Prune = true
	p := f.start(request)
	f.holds("dev", "dns=back own=1")
	f.approved(f.planOf(p, "dns"))
	f.holds("dev", "dns=back own=1")
	f.shows(len(f.agents["dev"].moves), "0")
}

func TestNewLabelsHandAnObjectFromOneAddonToAnother(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(configMaps("p", 1, "x=p"), addon("p", 1, inEnv("dev")), configMaps("q", 1, "x=q"), addon("q", 1, inEnv("prod")))
	p := f.start(change("", relabeled("dev", "prod")))
	f.shows([]any{len(p.Groups), p.Groups[0].Changes[0].Action}, "[1 update]")
	f.approved(p)
	f.holds("dev", "own=1 q/x=q")
}
