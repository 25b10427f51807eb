package services_test

import (
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestASourcePrunesAnAddonAfterApproval(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.start(from("git", addon("dns", 1), addon("log", 1)))
	f.rollOut(versioned("manual", 1), addon("manual", 1))
	f.shows(f.addonStatus("dns").Source, "git")

	request := from("git", addon("dns", 1))
	if p := f.start(request); !p.Empty() {
		t.Fatalf("got %s", asJSON(p))
	}
	request.Prune = true
	p := f.start(request)
	f.shows([]any{p.Pruned, p.AddonChanges}, "[[addon log] [{log remove 0 [dev]}]]")
	f.holds("dev", "dns/dns=1 log/log=1 manual/manual=1 own=1")
	f.approved(p)
	f.settle()
	f.holds("dev", "dns/dns=1 manual/manual=1 own=1")
	if p := f.start(request); !p.Empty() {
		t.Errorf("got %s", asJSON(p))
	}
}

func TestARevertInGitCancelsThePruningOfAnAddon(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.start(from("git", addon("dns", 1), addon("log", 1)))
	request := from("git", addon("dns", 1))
	request.Prune = true
	waiting := f.start(request)
	f.start(from("git", addon("dns", 1), addon("log", 1)))
	f.refused(second(f.approve(waiting.ID)), "superseded")
	f.holds("dev", "dns/dns=1 log/log=1 own=1")
}

func TestASourceDoesNotOverwriteAPromotion(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.start(from("git", addon("dns", 1), addon("log", 1)))
	f.settle()
	f.mentions(f.start(promotion("dns", 2, "")).Warnings, "manages addon dns")
	f.settle()

	f.refused(second(f.fromGit(addon("dns", 1), addon("log", 1))), "would overwrite an edit from elsewhere")
	f.mentions(f.planOf(f.start(from("git", addon("dns", 1), addon("log", 2))), "dns").NotStarted, "would overwrite")
	f.holds("dev", "dns/dns=2 log/log=2 own=1")
	f.start(from("git", addon("dns", 2)))
	f.start(from("git", addon("dns", 1))) // Git has the last word again.
	f.holds("dev", "dns/dns=1 log/log=2 own=1")
}

func TestASourceDoesNotOverwriteAPin(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	request := from("git", addon("dns", 2), member("dev", ""))
	f.start(request)
	f.start(setting("dns", "dev", v1.AddonSettings{Version: 1, Reason: "It crashes"}))
	f.refused(second(f.run(request)), "would overwrite settings for this add-on")

	f.start(from("git", addon("dns", 2), withSettings(member("dev", ""), "dns: {version: 1, reason: It crashes}")))
	f.holds("dev", "dns/dns=1 own=1")
	f.start(request)
	f.holds("dev", "dns/dns=2 own=1")
}

func TestTheSameFilesLeaveAGatedAddonWaiting(t *testing.T) {
	f := newFleet(t, gatedProd, "dev", "prod")
	request := from("git", addon("dns", 1), member("dev", ""), member("prod", ""))
	id := f.planOf(f.start(request), "dns").ID
	f.settle()
	f.start(request)
	f.stands(id, v1.RolloutStateWaiting, "", "Passed Pending")
	f.holds("prod", "own=1")
}
