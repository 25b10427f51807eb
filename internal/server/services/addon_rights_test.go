package services_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// ownerOf returns the fleet as a token has it whose role is for one add-on.
func (f *fleet) ownerOf(addon string, role v1.Role, namespaces ...string) *fleet {
	request := v1.AccessToken{
		Name: addon + "-" + string(role), Roles: []v1.Role{role}, AddonRole: v1.AddonRole{Addon: addon, Namespaces: namespaces},
	}
	owner := *f.server
	owner.ctx = must(f.as(must(f.Access.CreateToken(f.ctx, false, request)).Token))
	return &fleet{server: &owner}
}

func TestAnAddonsOwnerPublishesAndRollsItOut(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev", "prod")
	f.rollOut(addon("dns", 1), addon("log", 1))
	owner := f.ownerOf("dns", v1.RoleAuthor, "default")

	owner.start(change("", versioned("dns", 3)))
	id := owner.propose(versioned("dns", 4), addon("dns", 4, "values: {v: a}"))
	f.ok(second(f.Plans.Start(owner.ctx, id, v1.StartOptions{})))
	f.holds("dev", "dns/dns=4a log/log=1 own=1")
	f.shows(f.agents["dev"].releases["dns"].Namespaces, "[default]")
	f.ok(second(f.Rollouts.Pause(owner.ctx, id)))
	owner.start(v1.Change{Undo: id})
	f.settle()
	f.holds("dev", "dns/dns=1 log/log=1 own=1")

	owner.start(promotion("dns", 3, "env=dev"))
	owner.start(setting("dns", "prod", v1.AddonSettings{Version: 2, Reason: "A trial"}))
	f.holds("dev", "dns/dns=3 log/log=1 own=1")
	f.holds("prod", "dns/dns=2 log/log=1 own=1")
	f.mentions(must(f.Access.Identity(owner.ctx)).Addons["dns"], "publish")
}

func TestAnAddonsOwnerChangesNothingElse(t *testing.T) {
	f := newFleet(t, canaryFirst, "dev", "prod")
	f.rollOut(addon("dns", 1), addon("log", 1), strings.Replace(policy(""), "default", "fast", 1))
	owner := f.ownerOf("dns", v1.RoleAuthor, "default")
	hurried, rerouted := promotion("dns", 2, ""), promotion("dns", 2, "")
	hurried.Emergency, rerouted.Policy = true, "fast"

	for name, request := range map[string]v1.Change{
		"its selector":           change("", addon("dns", 1, inEnv("dev"))),
		"its policy":             change("", addon("dns", 1, "policy: fast")),
		"its template":           change("", strings.Replace(addon("dns", 1), "template: {name: dns", "template: {name: log", 1)),
		"its removal":            removal("dns"),
		"an emergency":           hurried,
		"a policy for one plan":  rerouted,
		"another add-on":         promotion("log", 2, ""),
		"another beside its own": change("", addon("dns", 2), addon("log", 2)),
		"another's settings":     setting("log", "dev", v1.AddonSettings{Version: 2}),
		"another's template":     change("", versioned("log", 3)),
		"a new add-on":           change("", versioned("new", 1), addon("new", 1)),
		"a cluster":              change("", member("dev", "v: x")),
		"a new cluster":          change("", member("lab", "")),
		"a catalog":              change("", catalog("a")),
		"a stored policy":        change("", policy("")),
	} {
		t.Run(name, func(t *testing.T) {
			trial := *owner.server
			trial.t = t
			trial.forbidden(second(trial.run(request)))
		})
	}

	others := f.start(promotion("log", 2, "")).ID
	f.forbidden(second(f.Rollouts.Pause(owner.ctx, others)))
	f.forbidden(second(f.Rollouts.Abort(owner.ctx, others, v1.AbortOptions{})))
	f.forbidden(second(owner.undo(others)))
	f.forbidden(second(f.Plans.Start(owner.ctx, f.propose(member("dev", "v: x")), v1.StartOptions{})))
	f.forbidden(f.Clusters.SetPaused(owner.ctx, "dev", true))
	f.forbidden(f.Library.DeleteTemplate(owner.ctx, "log", 2))
}

func TestAnAddonsOwnerIsLimitedToItsNamespaces(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev")
	outside := configMaps("dns", 3, "dns=3", "kube-system/x=1")
	f.rollOut(addon("dns", 1))
	owner := f.ownerOf("dns", v1.RoleAuthor, "default")
	f.refused(second(owner.try(outside, addon("dns", 3))), "namespace default")

	owner.start(change("", outside)) // The limit stays with the version, whoever rolls it out.
	f.refused(second(f.run(promotion("dns", 3, ""))), "was published with a role for namespace default")

	f.apply(configMaps("dns", 4, "dns=4", "kube-system/x=1"))
	f.forbidden(second(owner.run(promotion("dns", 4, ""))))
	f.ownerOf("dns", v1.RoleOperator, v1.AnyNamespace).start(promotion("dns", 4, ""))
	f.holds("dev", "dns/dns=4 dns/x=1 own=1")
}

func TestAnAddonsApproverApprovesOnlyItsPlans(t *testing.T) {
	f := newFleet(t, gatedProd, "dev", "prod")
	both := f.rollOut(addon("dns", 1), addon("log", 1))
	approver := f.ownerOf("dns", v1.RoleApprover, "default")
	f.forbidden(second(approver.approve(f.planOf(both, "log").ID)))
	f.ok(second(approver.approve(f.planOf(both, "dns").ID)))
	f.holds("prod", "dns/dns=1 own=1")
}

func TestARoleForAnAddonNamesItsNamespaces(t *testing.T) {
	s := newServer(t)
	binding := v1.RoleBinding{Kind: "group", Subject: "network", Role: v1.RoleAuthor, AddonRole: v1.AddonRole{Addon: "dns"}}
	s.refused(s.Access.AddMember(s.ctx, false, binding), "names both the add-on and its namespaces")
	binding.Namespaces = []string{"dns", "kube-system"}
	s.refused(s.Access.AddMember(s.ctx, true, binding), "cannot be global")
	s.ok(s.Access.AddMember(s.ctx, false, binding))
	if got := asJSON(must(s.Access.Members(s.ctx, false))); !strings.Contains(got, `"addon":"dns","namespaces":["dns","kube-system"]`) {
		t.Errorf("got %s", got)
	}
	s.ok(second(s.Access.RemoveMember(s.ctx, false, binding)))
	binding.Role = v1.RoleAdmin
	s.refused(s.Access.AddMember(s.ctx, false, binding), "cannot be given for one add-on")
}

func TestAnAddonsPasswordsAreMasked(t *testing.T) {
	f := newFleet(t, allAtOnce, "dev", "prod", "lab")
	docs := func(n string) []string {
		return []string{
			withParameter(configMaps("p", 1, "x={{ .pw }}"), "{key: pw, type: string, format: password}"),
			addon("p", 1, "values: {pw: marker-all"+n+"}", "overrides: [{"+inEnv("dev")+", values: {pw: marker-dev"+n+"}}]"),
			withSettings(member("prod", ""), "p: {values: {pw: marker-prod"+n+"}}"),
		}
	}
	views := []any{f.rollOut(docs("1")...), f.rollOut(docs("2")...)}
	stored, prod := must(f.Addons.Document(f.ctx, "p")).YAML, must(f.Clusters.Get(f.ctx, "prod"))
	views = append(views, stored, prod, must(f.Addons.List(f.ctx, labels.Everything())), must(f.Clusters.Search(f.ctx, v1.ClusterSearch{})),
		must(f.Clusters.ReleaseChanges(f.ctx, "prod/p", 2)), must(f.Audit.Search(f.ctx, false, v1.AuditSearch{}, v1.Page{})))
	for _, p := range must(f.Plans.List(f.ctx, v1.PlanSearch{})).Items {
		views = append(views, must(f.Plans.Get(f.ctx, p.ID)))
	}
	for _, view := range views {
		if strings.Contains(asJSON(view), "marker") {
			t.Errorf("a password is in %s", asJSON(view))
		}
	}

	if p := f.start(change("", stored, asJSON(prod))); !p.Empty() {
		t.Errorf("what was read does not apply as it is: %s", asJSON(p))
	}
	f.shows([]string{f.textOf("dev", "p/x"), f.textOf("prod", "p/x"), f.textOf("lab", "p/x")}, "[marker-dev2 marker-prod2 marker-all2]")
}
