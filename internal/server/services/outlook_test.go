package services_test

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

func TestAWaveHasItsOwnWindows(t *testing.T) {
	for name, spec := range map[string]string{
		"only production has any": "waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {" + nightly + "name: prod}]",
		"the canary has none":     nightly + "waves: [{name: canary, selector: {matchLabels: {env: dev}}, windows: []}]",
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, spec, "dev", "prod")
			s.now = at0100
			s.healthy("dev", "prod")
			p := must(s.run(upgradeTo(2)))
			if !p.Waves[0].OpensAt.IsZero() || !p.Waves[1].OpensAt.Equal(at0100.Add(time.Hour)) {
				t.Errorf("got %+v", p.Waves)
			}
			s.healthy("dev")
			s.stands(p.ID, v1.RolloutStateProgressing, "window that opens at 2030-01-07T02:00:00+01:00", "Passed Pending")
			s.pass(time.Hour)
			s.expectReleased("prod", "old on v2")
		})
	}
}

func TestAFreezeHoldsReleasesUntilItEnds(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3")
	begun := s.upgrade()
	s.refused(second(s.Rollouts.Freeze(s.ctx, v1.Freeze{Until: s.now.Add(time.Hour)})), "needs a reason")
	s.refused(second(s.Rollouts.Freeze(s.ctx, v1.Freeze{Reason: "sales"})), "needs an end")
	must(s.Rollouts.Freeze(s.ctx, v1.Freeze{Reason: "sales", Until: s.now.Add(time.Hour)}))
	s.healthy("a1")
	s.stands(begun, v1.RolloutStateProgressing, "waits for the freeze", "Passed Pending Pending")

	must(s.emergency(member("a3", "v: fix")))
	s.expectReleased("a3", "fix")
	single := s.expect(v1.PlanRollingOut, onVersion(2, member("a1", "v: new")))
	if s.expectReleased("a1", "old on v2"); single.Freeze == nil || single.Freeze.By != "admin" {
		t.Errorf("got %+v", single.Outlook)
	}
	s.pass(time.Hour)
	s.expectReleased("a1", "new on v2")
	s.expectReleased("a2", "old on v2")
}

func TestEndingAFreezeWakesItsRollouts(t *testing.T) {
	s := withoutPolicy(t, "a")
	must(s.Rollouts.Freeze(s.ctx, v1.Freeze{Reason: "sales", Until: s.now.Add(day)}))
	s.expect(v1.PlanRollingOut, member("a", "v: new"))
	operator := s.asCaller(auth.Caller{Name: "olga", Workspace: admin.Workspace, Roles: []v1.Role{v1.RoleOperator}})
	s.refused(s.Rollouts.Unfreeze(operator), "olga may not")
	s.ok(s.Rollouts.Unfreeze(s.ctx))
	s.ok(s.Sweep(s.ctx, 0))
	s.expectReleased("a", "new")
}

func TestCancellingSomeoneElsesChangeTakesAConfirmation(t *testing.T) {
	for name, request := range map[string]v1.Change{
		"an upgrade":               upgradeTo(2),
		"files that go back on it": change("", member("a", "v: old")),
	} {
		t.Run(name, func(t *testing.T) {
			s := withoutPolicy(t, "a")
			theirs := must(s.Planner.Plan(s.asCaller(auth.System("bea", admin.Workspace)), change(v1.ThenStart, member("a", "v: old, disk: false")))).ID
			s.refused(second(s.run(request)), "plan "+theirs+" of bea is waiting")
			p := must(s.Planner.Plan(s.ctx, request))
			if len(p.Replaces) != 1 || p.Replaces[0].Author != "bea" || !p.Replaces[0].Confirm {
				t.Fatalf("got %+v", p.Outlook)
			}
			s.refused(second(s.Plans.Start(s.ctx, p.ID, v1.StartOptions{})), "pass --replace")
			if s.status("a").OpenPlan != theirs {
				t.Fatal("their plan has lost its cluster")
			}
			must(s.Plans.Start(s.ctx, p.ID, v1.StartOptions{Replace: true}))
			if state := must(s.Plans.Get(s.ctx, theirs)).State; state != v1.PlanSuperseded {
				t.Errorf("their plan is %s", state)
			}
		})
	}
}

func TestAConfirmationCoversOnlyThePlansThatWereShown(t *testing.T) {
	s := withoutPolicy(t, "a")
	mine := s.propose(member("a", "v: new"))
	theirs := must(s.Planner.Plan(s.asCaller(auth.System("bea", admin.Workspace)), change(v1.ThenStart, member("a", "v: old, disk: false")))).ID
	s.refused(second(s.Plans.Start(s.ctx, mine, v1.StartOptions{Replace: true})), theirs+" of bea has come to wait since")
	if stale := must(s.Plans.Get(s.ctx, mine)).Stale; stale == nil || !strings.Contains(stale.Reason, theirs) {
		t.Errorf("got %+v", stale)
	}
}

func TestAStalePlanSaysSoAndCanBePlannedAgain(t *testing.T) {
	s := withoutPolicy(t, "a", "b")
	id := s.propose(template(3, "{key: v, type: string}", "", "{{ .v }} on v3"), onVersion(3, member("a", "v: new")), member("b", "v: new"))
	stale := func() *v1.Staleness { return must(s.Plans.Get(s.ctx, id)).Stale }
	if stale() != nil {
		t.Fatalf("a fresh plan is %+v", stale())
	}
	s.apply(member("a", "v: other"))
	if got := stale(); got.Reason != "" || len(got.Clusters) != 1 || !strings.Contains(got.Clusters["a"], "has changed since") || !got.Replan {
		t.Fatalf("got %+v", got)
	}
	s.apply(member("b", "v: other"))
	if got := stale(); got.Reason == "" {
		t.Fatalf("got %+v", got)
	}
	s.healthy("a", "b")
	must(s.Plans.Start(s.ctx, must(s.Planner.Replan(s.ctx, id)).ID, v1.StartOptions{}))
	s.expectReleased("a", "new on v3")
}

func TestARejectionHasAReasonAndAName(t *testing.T) {
	s := withoutPolicy(t, "a")
	id := s.expect(v1.PlanWaiting, member("a", "v: old, disk: false")).ID
	must(s.Plans.Discard(s.asCaller(auth.System("bea", admin.Workspace)), id, "see https://u:pw@wiki"))
	viewer := s.asCaller(auth.Caller{Name: "vic", Workspace: admin.Workspace, Roles: []v1.Role{v1.RoleViewer}})
	const want = "rejected by bea: see https://u:xxxxx@wiki"
	if got := must(s.Plans.Get(viewer, id)).Rejection; got.String() != want || !got.At.Equal(s.now) {
		t.Errorf("got %+v", got)
	}
	s.refused(second(s.approve(id)), want)
}
