package services_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestAnAddonsOwnerCannotChooseTheDefaultPolicy(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(strings.Replace(policy(canaryFirst), "default", "strict", 1), addon("dns", 1, "policy: strict"))
	request := promotion("dns", 2, "")
	request.Policy = "default"
	f.forbidden(second(f.ownerOf("dns", v1.RoleAuthor, "default").run(request)))
}

func TestAnAddonsApproverOpensNoGateOutsideItsNamespaces(t *testing.T) {
	f := newFleet(t, gatedProd, "dev", "prod")
	id := f.rollOut(configMaps("dns", 3, "dns=3", "kube-system/x=1"), addon("dns", 3)).ID
	f.forbidden(second(f.ownerOf("dns", v1.RoleApprover, "default").approve(id)))
	f.holds("prod", "own=1")
}

func TestAnAddonsOwnerCannotUndoItsSelector(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev", "prod")
	f.rollOut(addon("dns", 1, inEnv("dev")))
	id := f.start(change("", addon("dns", 2))).ID
	f.forbidden(second(f.ownerOf("dns", v1.RoleAuthor, "default").undo(id)))
}

func TestAnAddonsOwnerDoesNotPublishATemplateThatOthersUse(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	sharing := func(name, template string) string {
		return strings.Replace(addon(name, 1, inEnv("nowhere")), "template: {name: "+name, "template: {name: "+template, 1)
	}
	f.rollOut(addon("dns", 1), sharing("second", "dns"), sharing("third", "t"))
	f.forbidden(second(f.ownerOf("dns", v1.RoleAuthor, "default").try(versioned("dns", 3))))
	f.forbidden(second(f.ownerOf("third", v1.RoleAuthor, "default").try(configMaps("t", 2, "own=2"))))
}

func TestCatchingUpAsksForWhatAnAddonsOwnerMayNotChange(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(addon("dns", 1), configMaps("dns", 4, "dns=4", "kube-system/x=1"))
	owner := f.ownerOf("dns", v1.RoleAuthor, "default")
	owner.start(setting("dns", "dev", v1.AddonSettings{Version: 1}))
	f.settle()
	request := promotion("dns", 4, "env=dev")
	request.Then = v1.ThenPropose
	id := must(f.Planner.Plan(owner.ctx, request)).ID
	f.pass(time.Second)
	owner.start(setting("dns", "dev", v1.AddonSettings{}))
	f.settle()
	f.ok(second(f.Plans.Start(owner.ctx, id, v1.StartOptions{})))
	f.pass(time.Minute)
	f.holds("dev", "dns/dns=1 own=1")
	f.mentions(must(f.Plans.Get(f.ctx, f.status("dev").Addons[0].OpenPlan)).ApprovalReason, "outside the namespaces")
}

func TestPinningAnOlderVersionShowsNoPassword(t *testing.T) {
	plain := withParameter(configMaps("p", 1, "x={{ .pw }}"), "{key: pw, type: string}")
	hidden := withParameter(configMaps("p", 2, "x={{ .pw }}"), "{key: pw, type: string, format: password}")
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(plain, hidden, addon("p", 2, "values: {pw: marker}"))
	f.refused(second(f.run(setting("p", "dev", v1.AddonSettings{Version: 1}))), "is not made visible")
	f.refused(second(f.try(withSettings(member("lab", ""), "p: {version: 1}"))), "is not made visible")
}

func TestSettingsThatAreSentBackKeepTheirPasswords(t *testing.T) {
	const url = "https://user:marker@example.org"
	f := newFleet(t, allAtOnce, "dev")
	f.rollOut(withParameter(configMaps("p", 1, "x={{ .v }}"), "{key: pw, type: string, format: password, optional: true}"), configMaps("p", 2, "x={{ .v }}"),
		addon("p", 2), withSettings(member("dev", ""), "p: {enabled: false, values: {v: '"+url+"', pw: marker}}"))
	f.ok(f.Library.DeleteTemplate(f.ctx, "p", 1))

	settings := f.addonStatus("p").Exceptions[0].AddonSettings
	settings.Reason = "Not yet"
	f.start(setting("p", "dev", settings))
	if shown := asJSON(must(f.Addons.List(f.ctx, labels.Everything()))); strings.Contains(shown, "marker") {
		t.Errorf("a password is in %s", shown)
	}

	settings.Enabled, settings.Values = nil, settings.Values.Without("pw")
	f.start(setting("p", "dev", settings))
	f.shows(f.textOf("dev", "p/x"), url)
}
