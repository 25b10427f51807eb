package services_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

const gatedProduction = "waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {name: prod, approval: manual}]"

func (s *server) emergency(docs ...string) (*v1.Plan, error) {
	request := change(v1.ThenStart, docs...)
	request.Emergency = true
	return s.Planner.Plan(s.ctx, request)
}

// gate applies documents, and takes their rollout to the gate before production.
func (s *server) gate(docs ...string) string {
	s.t.Helper()
	id := s.expect(v1.PlanRollingOut, docs...).ID
	s.healthy("dev")
	if r := must(s.Rollouts.Get(s.ctx, id)); r.State != v1.RolloutStateWaiting {
		s.t.Fatalf("got %+v", r)
	}
	return id
}

func patched(cluster string, fields ...string) string {
	var patches []string
	for _, field := range fields {
		patches = append(patches, fmt.Sprintf(`{target: {kind: W}, patch: '[{op: add, path: /%s, value: x}]'}`, field))
	}
	return strings.Replace(cluster, "values:", "patches: ["+strings.Join(patches, ", ")+"], values:", 1)
}

func TestAnEmergencyShipsOnlyTheHotfixAndKeepsTheRollout(t *testing.T) {
	renamed := template(3, "{key: w, type: string}", "migrations: [{from: 2, rename: {v: w}}],", "{{ .w }} on v3")
	for name, test := range map[string]struct {
		version               int
		key, hotfix, approved string
	}{
		"from the main branch":        {2, "v", onVersion(2, member("prod1", "v: fix")), "fix on v2"},
		"from an older checkout":      {2, "v", member("prod1", "v: fix"), "fix on v2"},
		"under a renamed key":         {3, "w", onVersion(3, member("prod1", "w: fix")), "fix on v3"},
		"under the key that it has":   {3, "w", member("prod1", "v: fix"), "fix on v3"},
		"with the rest of the folder": {2, "v", onVersion(2, member("prod1", "v: fix")) + "\n---\n" + onVersion(2, member("prod2", "v: old")), "fix on v2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, gatedProduction, "dev", "prod1", "prod2")
			docs := []string{renamed}
			for _, name := range []string{"dev", "prod1", "prod2"} {
				docs = append(docs, onVersion(test.version, member(name, test.key+": old")))
			}
			id := s.gate(docs...)
			if p := must(s.emergency(test.hotfix)); len(p.Keeps) != 1 || p.Keeps[0].Plan != id || p.Replaces != nil {
				t.Errorf("got %+v", p.Outlook)
			}
			s.expectReleased("prod1", "fix")
			s.expectReleased("prod2", "old")
			s.healthy("prod1")
			s.stands(id, v1.RolloutStateWaiting, "", "Passed Pending Pending")

			must(s.approve(id))
			s.expectReleased("prod1", test.approved)
			s.healthy("prod1", "prod2")
			s.stands(id, v1.RolloutStateCompleted, "3 of 3", "Passed Passed Passed")
			must(s.undo(id))
			s.expectReleased("prod1", "fix")
		})
	}
}

func TestAHotfixCarriesNoPatchOrRecordThatWaits(t *testing.T) {
	s := newServer(t)
	both := template(1, "{key: v, type: string}, {key: h, catalog: machines, autoselect: true}", "", "{{ .v }} {{ .h.ip }}")
	s.apply(both, catalog("a", "b"), policy(gatedProduction), member("dev", "v: old"), member("prod", "v: old"))
	s.healthy("dev", "prod")
	id := s.gate(catalog("c", "d"), patched(member("dev", "v: old"), "waits"), patched(member("prod", "v: old"), "waits"))
	object := func() string { return string(s.release("prod").Groups[0].Objects[0].JSON) }

	must(s.emergency(catalog("c", "d"), patched(member("prod", "v: fix"), "waits", "urgent")))
	if s.expectReleased("prod", "fix b"); strings.Contains(object(), "waits") || !strings.Contains(object(), "urgent") {
		t.Errorf("the hotfix has released %s", object())
	}
	must(s.approve(id))
	if s.expectReleased("prod", "fix d"); !strings.Contains(object(), "waits") || !strings.Contains(object(), "urgent") {
		t.Errorf("the rollout has released %s", object())
	}
}

func TestAHotfixMayTakeAnotherRecord(t *testing.T) {
	s := newServer(t)
	named := template(1, "{key: v, type: string}, {key: h, catalog: machines}", "", "{{ .v }} {{ .h.ip }}")
	s.apply(named, catalog("a", "b", "c"), policy(gatedProduction), member("dev", "v: old, h: m1"), member("prod", "v: old, h: m2"))
	s.healthy("dev", "prod")
	id := s.gate(member("dev", "v: new, h: m1"), member("prod", "v: new, h: m2"))
	must(s.emergency(member("prod", "v: new, h: m3")))
	s.expectReleased("prod", "old c")
	s.refused(second(s.try(member("other", "v: x, h: m3"))), "serves cluster prod already")
	must(s.approve(id))
	s.expectReleased("prod", "new c")
}

func TestASourceGoesOnAfterItsHotfix(t *testing.T) {
	s := running(t, gatedProduction, "dev", "prod")
	apply := func(emergency bool, prod string) *v1.Plan {
		request := change(v1.ThenStart, onVersion(2, member("dev", "v: old")), onVersion(2, member("prod", prod)))
		request.Source, request.Emergency = "git", emergency
		return must(s.run(request))
	}
	id := apply(false, "v: old").ID
	s.healthy("dev")
	apply(true, "v: fix")
	s.expectReleased("prod", "fix")
	must(s.approve(id))
	s.healthy("prod")
	if p := apply(false, "v: fix"); !p.Empty() {
		t.Errorf("the same files now plan %+v", p.PlanSummary)
	}
}

func TestWhatWaitsAtAGateGetsRoundItByNoOtherWay(t *testing.T) {
	s := running(t, gatedProduction, "dev", "prod")
	s.apply(strings.Replace(policy(""), "name: default", "name: fast", 1), template(3, "{key: v, type: string}", "", "{{ .v }} on v3"))
	waits := onVersion(2, member("prod", "v: old"))
	id := s.gate(onVersion(2, member("dev", "v: old")), waits)
	for _, then := range []v1.Then{v1.ThenPropose, v1.ThenCheck, v1.ThenStart} {
		request := change(then, waits)
		request.Emergency = true
		s.refused(second(s.Planner.Plan(s.ctx, request)), "waits in plan "+id)
		request.Emergency, request.Policy = false, "fast"
		s.refused(second(s.Planner.Plan(s.ctx, request)), "that waits in plan "+id+", under another policy")
	}
	reviewed := s.propose(onVersion(2, member("prod", "v: fix")))
	s.refused(second(s.Plans.Start(s.ctx, reviewed, v1.StartOptions{Emergency: true})), "the change of template that waits in plan "+id)
	s.refused(second(s.emergency(onVersion(3, member("prod", "v: fix")))), "both change the template or its version")
	s.expectReleased("prod", "old")
	s.stands(id, v1.RolloutStateWaiting, "", "Passed Pending")
}

func TestAHotfixThatNeedsTheWaitingVersionIsRefused(t *testing.T) {
	s := running(t, gatedProduction, "dev", "prod")
	s.apply(template(3, "{key: v, type: string}, {key: extra, type: string, optional: true}", "", "{{ .v }}"))
	s.gate(onVersion(3, member("dev", "v: old")), onVersion(3, member("prod", "v: old")))
	s.refused(second(s.emergency(onVersion(3, member("prod", "v: old, extra: x")))), `it needs that change: no parameter "extra"`)
}

func TestAnEmergencyRevertEndsTheRollout(t *testing.T) {
	s := running(t, gatedProduction, "dev", "prod")
	id := s.gate(member("dev", "v: bad"), member("prod", "v: bad"))
	must(s.emergency(member("dev", "v: old"), member("prod", "v: old")))
	s.healthy("dev")
	s.stands(id, v1.RolloutStateSuperseded, "", "Passed Dropped")
}

func TestAHotfixThatWaitsForApprovalLeavesTheRolloutAlone(t *testing.T) {
	for outcome, want := range map[string]string{"approved": "fix on v2", "rejected": "old on v2"} {
		t.Run(outcome, func(t *testing.T) {
			s := running(t, gatedProduction, "dev", "prod")
			id := s.gate(onVersion(2, member("dev", "v: old")), onVersion(2, member("prod", "v: old")))
			hotfix := must(s.emergency(onVersion(2, member("prod", "v: fix, disk: false"))))
			s.expectReleased("prod", "old")
			if outcome == "approved" {
				must(s.approve(hotfix.ID))
				s.expectReleased("prod", "fix")
			} else {
				must(s.Plans.Discard(s.ctx, hotfix.ID, ""))
			}
			must(s.approve(id))
			s.expectReleased("prod", want)
		})
	}
}

func TestAnEmergencyHurriesOnlyOnesOwnChangeToOneClusterWithNoGate(t *testing.T) {
	for spec, hurried := range map[string]bool{nightly + "timeout: 1h": true, nightly + "waves: [{name: all, approval: manual}]": false} {
		t.Run(spec, func(t *testing.T) {
			s := running(t, spec, "prod")
			s.now = at0100
			id := s.expect(v1.PlanRollingOut, member("prod", "v: fix")).ID
			request := change(v1.ThenStart, member("prod", "v: fix"))
			request.Emergency = true
			s.refused(second(s.Planner.Plan(s.asCaller(auth.System("bea", admin.Workspace)), request)), "waits in plan "+id)
			if _, err := s.run(request); (err == nil) != hurried || (s.released("prod") == "fix") != hurried {
				t.Errorf("got %v, and the cluster has %s", err, s.released("prod"))
			}
		})
	}
}
