package services_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestAHotfixFromMainKeepsAPlanThatEditsACatalog(t *testing.T) {
	s := newServer(t)
	both := template(1, "{key: v, type: string}, {key: h, catalog: machines, autoselect: true}", "", "{{ .v }} {{ .h.ip }}")
	s.apply(both, catalog("a"), member("prod", "v: old"))
	s.healthy("prod")
	id := s.expect(v1.PlanWaiting, catalog("c"), member("prod", "v: old, disk: false")).ID
	hotfix := member("prod", "v: fix, disk: false")
	s.refused(second(s.emergency(catalog("c"), hotfix)), "apply only the files of the hotfix")
	must(s.emergency(hotfix))
	s.expectReleased("prod", "fix a")
	must(s.approve(id))
	s.expectReleased("prod", "fix c")
}

func TestAPlanThatAddsARecordBlocksNoRenewalOrHotfix(t *testing.T) {
	for _, what := range []string{"renewal", "hotfix"} {
		t.Run(what, func(t *testing.T) {
			s := newServer(t)
			s.apply(catalog("a"), template(1, "{key: v, type: string}, {key: h, catalog: machines}", "generated: [{key: tls, kind: certificate, days: 3}],", "{{ .v }}|{{ .tls.certificate }}|{{ .h.ip }}"),
				cluster("a", "v: old, h: m1"))
			a := s.watch("a")
			s.expect(v1.PlanWaiting, catalog("a", "b"), cluster("a", "v: old, h: m2, disk: false"))
			if what == "hotfix" {
				s.ok(second(s.emergency(cluster("a", "v: fix, h: m1"))))
				a("after the hotfix", "0")
				return
			}
			s.renewAfter(2 * day)
			a("when it is due", "1")
		})
	}
}

func TestTheRollbackOfARenewalKeepsTheWaitingPlan(t *testing.T) {
	s := newServer(t)
	s.apply(certified, policy("onFailure: rollback"), cluster("a", "v: old"))
	s.healthy("a")
	id := s.expect(v1.PlanWaiting, cluster("a", "v: new, disk: false")).ID
	s.renewAfter(2 * day)
	s.broken("a")
	if p := must(s.Plans.Get(s.ctx, id)); p.State != v1.PlanWaiting {
		t.Errorf("the waiting plan is %s: %v", p.State, p.Dropped)
	}
}

func TestTheUndoOfAHotfixKeepsTheRollout(t *testing.T) {
	s := running(t, gatedProduction, "dev", "prod")
	id := s.gate(onVersion(2, member("dev", "v: old")), onVersion(2, member("prod", "v: old")))
	hotfix := must(s.emergency(onVersion(2, member("prod", "v: fix"))))
	must(s.undo(hotfix.ID))
	s.healthy("prod")
	s.stands(id, v1.RolloutStateWaiting, "", "Passed Pending")
	must(s.approve(id))
	s.expectReleased("prod", "old on v2")
}

func TestAnEmergencyCreatesNoClusterThatWaits(t *testing.T) {
	s := running(t, gatedProduction, "prod")
	id := s.expect(v1.PlanWaiting, member("prod", "v: old, disk: false"), member("fresh", "v: x")).ID
	request := change(v1.ThenStart, member("prod", "v: fix, disk: false"), member("fresh", "v: x"))
	request.Emergency = true
	p := must(s.Planner.Plan(s.asCaller(auth.System("bea", admin.Workspace)), request))
	if _, err := s.Clusters.Get(s.ctx, "fresh"); err == nil {
		t.Errorf("the hotfix has created the cluster that waits in %s; replaces %v", id, p.Replaces)
	}
}

func TestAnEmergencyUpdateOfFluxIsNotTakenBack(t *testing.T) {
	s := newServer(t)
	add := func(version string) {
		must(s.Library.ImportFlux(s.ctx, version, v1.FluxManifests{Files: lab.FakeFlux(version)}))
	}
	add("v2.4.0")
	body := "{apiVersion: a/v1, kind: W, metadata: {name: w}, v: \"{{ .v }}\"}\n---\n" +
		"{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux}, spec: {distribution: {version: 2.x, registry: ghcr.io/fluxcd}}}"
	s.apply(fmt.Sprintf(head+"kind: Template, metadata: {name: t}, spec: {version: 1, parameters: [{key: v, type: string}], groups: [{name: main, body: %q}]}}", body),
		policy(gatedProduction), member("dev", "v: old"), member("prod", "v: old"))
	s.healthy("dev", "prod")
	id := s.gate(withValues("v: new", "dev", "prod")...)
	add("v2.5.0")
	must(s.run(v1.Change{Flux: &v1.FluxUpdate{Clusters: []string{"prod"}}, StartOptions: v1.StartOptions{Emergency: true}}))
	hotfixed := s.status("prod").Flux.Version
	must(s.approve(id))
	if got := s.status("prod").Flux.Version; got != hotfixed {
		t.Errorf("the rollout has taken Flux from %s back to %s", hotfixed, got)
	}
}

func TestAHotfixSurvivesTheWaitingVersion(t *testing.T) {
	const w = "{key: v, type: string}, {key: w, type: string, default: one}"
	for name, test := range map[string]struct{ v2, waits, hotfix, now, later string }{
		"a mapped value, from main": {
			template(2, w, "migrations: [{from: 1, map: {v: {old: Old, fix: Fix}}}],", "{{ .v }} {{ .w }} v2"), "v: Old", onVersion(2, member("prod", "v: Fix")), "fix one", "Fix one v2"},
		"a mapped value, from an older checkout": {
			template(2, w, "migrations: [{from: 1, map: {v: {old: Old, fix: Fix}}}],", "{{ .v }} {{ .w }} v2"), "v: Old", member("prod", "v: fix"), "fix one", "Fix one v2"},
		"another value beside a mapped one": {
			template(2, w, "migrations: [{from: 1, map: {v: {old: Old}}}],", "{{ .v }} {{ .w }} v2"), "v: Old", onVersion(2, member("prod", "v: Old, w: fix")), "old fix", "Old fix v2"},
		"a new default": {
			template(2, "{key: v, type: string}, {key: w, type: string, default: two}", "", "{{ .v }} {{ .w }} v2"), "v: old", onVersion(2, member("prod", "v: fix")), "fix one", "fix two v2"},
		"a set value": {
			template(2, w+", {key: x, type: string}", "migrations: [{from: 1, set: {x: s}}],", "{{ .v }} {{ .x }} v2"), "v: old, x: s", onVersion(2, member("prod", "v: fix, x: s")), "fix one", "fix s v2"},
		"a new required value": {
			template(2, w+", {key: x, type: string, optional: true}", "", "{{ .v }} {{ .x }} v2"), "v: old, x: s", onVersion(2, member("prod", "v: fix, x: s")), "fix one", "fix s v2"},
		"a dropped value": {
			template(2, "{key: v, type: string}", "migrations: [{from: 1, drop: [w]}],", "{{ .v }} v2"), "v: old", onVersion(2, member("prod", "v: fix")), "fix one", "fix v2"},
		"a new generated value": {
			template(2, w, "generated: [{key: pw, kind: password}],", "{{ .v }} v2"), "v: old", onVersion(2, member("prod", "v: fix")), "fix one", "fix v2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.apply(template(1, w, "", "{{ .v }} {{ .w }}"), policy(gatedProduction), member("dev", "v: old"), member("prod", "v: old"))
			s.healthy("dev", "prod")
			id := s.gate(test.v2, onVersion(2, member("dev", test.waits)), onVersion(2, member("prod", test.waits)))
			s.ok(second(s.emergency(test.v2, test.hotfix)))
			s.expectReleased("prod", test.now)
			must(s.approve(id))
			s.expectReleased("prod", test.later)
		})
	}
}

func TestAHotfixBesideAWaitingProfile(t *testing.T) {
	for _, state := range []string{"at a gate", "before approval"} {
		t.Run(state, func(t *testing.T) {
			s := newServer(t)
			s.apply(zoned, profileOf("p", "time_zone: Europe/Oslo"), policy(gatedProduction), member("dev", "v: old"), member("prod", "v: old"))
			s.healthy("dev", "prod")
			var id string
			fresh := profileOf("q", "time_zone: Asia/Tokyo")
			on := func(doc string) string { return strings.Replace(doc, "values:", "profile: q, values:", 1) }
			if state == "at a gate" {
				id = s.gate(fresh, on(member("dev", "v: old")), on(member("prod", "v: old")))
			} else {
				id = s.expect(v1.PlanWaiting, fresh, on(member("prod", "v: old, disk: false"))).ID
			}
			s.ok(second(s.emergency(member("prod", "v: fix"))))
			s.ok(second(s.approve(id)))
			s.expectReleased("prod", "Asia/Tokyo fix")
		})
	}
}

func TestAHotfixFromMainDoesNotSaveAWaitingPolicy(t *testing.T) {
	s := running(t, gatedProduction, "prod", "prod2")
	id := s.expect(v1.PlanWaiting, policy(allAtOnce), member("prod", "v: old, disk: false")).ID
	_, err := s.emergency(policy(allAtOnce), member("prod", "v: old, disk: false"), member("prod2", "v: fix"))
	s.refused(err, "a document that plan "+id+" waits to change")
}
