package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestATemplateAsksBeforeItDeletesWhatAWithheldAddonMayTake(t *testing.T) {
	f := fleetOf(t, policy(canaryFirst), configMaps("t", 1, "own=1", "also=1", "x=old"), configMaps("t", 2, "own=1", "also=1"),
		onVersion(2, relabeled("first", "dev")), relabeled("second", "lab"))
	f.settle("first", "second")
	p := f.start(change("", configMaps("new", 1, "x=new"), addon("new", 1, inEnv("dev")), onVersion(2, relabeled("second", "dev"))))
	f.mentions(f.planOf(p, "").ApprovalReason, "may be meant for add-on new")
	f.holds("second", "also=1 own=1 x=old")
}

func TestATemplateDeletesNothingWhileAnAddonsNewValuesDoNotRender(t *testing.T) {
	failing := configMaps("new", 1, "z={{ if .v }}{{ fail `no luck` }}{{ end }}")
	f := fleetOf(t, policy(allAtOnce), configMaps("t", 1, "own=1", "also=1", "x=old"), failing, addon("new", 1), member("dev", ""))
	f.settle("dev")
	p, err := f.run(change("", configMaps("t", 2, "own=1", "also=1"), onVersion(2, member("dev", "")), addon("new", 1, "values: {v: take}")))
	f.mentions([]any{p, fmt.Sprint(err)}, "may be meant to move to add-on new")
	f.holds("dev", "also=1 new/z= own=1 x=old")
}

func TestARemovalThatWaitsGivesNoObjectBack(t *testing.T) {
	onHandovers(t, func(h *handover) {
		h.approved(h.taking)
		h.ok(second(h.Plans.Discard(h.ctx, h.giving.ID, "not now")))
		h.finds("new/x=new", 1)
		removing := h.start(removal("new"))
		h.finds("new/x=new", 1)
		h.approved(removing)
		h.finds("OLD/x=old", 0)
	})
}

func TestNobodyKeepsASharedNamespaceThatBothOwnersGiveUp(t *testing.T) {
	sharing := func(name string) string {
		return strings.Replace(versioned(name, 3), `body: "`, `body: "{apiVersion: v1, kind: Namespace, metadata: {name: shared}}\n---\n`, 1)
	}
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(sharing("dns"), sharing("log"), addon("dns", 3), addon("log", 3))
	first, second := f.start(removal("dns")), f.start(removal("log"))
	f.approved(first)
	f.approved(second)
	f.settle()
	f.shows(f.agents["dev"].moves, "[]")
}

func TestALaterEditTakesNoNewClusterPastAGate(t *testing.T) {
	f := newFleet(t, gatedProd, "dev1", "prod1")
	f.ok(second(f.approve(f.rollOut(addon("dns", 1)).ID)))
	f.settle()
	id := f.rollOut(addon("dns", 2)).ID

	large := strings.Replace(member("prod2", ""), "labels: {", "labels: {size: large, ", 1)
	f.apply(large, addon("dns", 2, "overrides: [{selector: {matchLabels: {size: large}}, values: {v: x}}]"))
	f.settle("prod2")
	f.holds("prod2", "dns/dns=1 own=1")

	f.ok(second(f.approve(id)))
	f.settle()
	f.pass(time.Minute)
	f.holds("prod2", "dns/dns=2x own=1")
}

func TestANewClusterGetsTheFixOfAHaltedVersion(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev", "prod1")
	f.rollOut(addon("dns", 1))
	id := f.start(promotion("dns", 2, "")).ID
	f.sync("dev", "dns")
	f.pass(time.Minute)
	f.stands(id, v1.RolloutStateHalted, "it crashes", "Failed Pending")
	f.rollOut(versioned("dns", 3), addon("dns", 3))
	f.holds("prod1", "dns/dns=3 own=1")

	f.apply(member("prod2", ""))
	f.settle("prod2")
	f.holds("prod2", "dns/dns=3 own=1")
}

func TestAWiderSelectorTakesNoVersionPastAGate(t *testing.T) {
	const devAndProd = "selector: {matchExpressions: [{key: env, operator: In, values: [dev, prod]}]}"
	f := newFleet(t, gatedProd, "dev", "prod")
	f.ok(second(f.approve(f.rollOut(addon("dns", 1, devAndProd)).ID)))
	f.settle()
	gated := f.rollOut(addon("dns", 2, devAndProd)).ID
	f.rollOut(addon("dns", 2))

	f.apply(member("edge", ""))
	f.settle("edge")
	f.holds("edge", "own=1")
	f.ok(second(f.approve(gated)))
	f.settle()
	f.holds("edge", "dns/dns=2 own=1")
}
