package services_test

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestAWavePassesOnlyOnHealthForTheNewRelease(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	old := v1.Report{Release: s.release("dev").ReleaseID, Sync: v1.SyncSynced, Health: v1.HealthHealthy}
	id := s.upgrade()
	s.ok(s.Agents.Report(must(s.as(s.online["dev"])), old))
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateProgressing, "wave canary waits for cluster dev", "Released Pending")
	s.expectReleased("prod", "old")

	s.healthy("dev")
	s.stands(id, v1.RolloutStateProgressing, "wave rest waits", "Passed Released")
	s.expectReleased("prod", "old on v2")
	s.healthy("prod")
	s.stands(id, v1.RolloutStateCompleted, "2 of 2 clusters passed", "Passed Passed")
	if p := must(s.Plans.Get(s.ctx, id)); p.State != v1.PlanReleased || s.status("prod").OpenPlan != "" {
		t.Errorf("got %+v", p)
	}
}

func TestBatchesFollowEachOther(t *testing.T) {
	s := running(t, "waves: [{name: all, batch: 34%}]", "a1", "a2", "a3", "a4", "a5")
	id := s.upgrade()
	s.healthy("a1")
	s.stands(id, v1.RolloutStateProgressing, "a2", "Passed Released Pending Pending Pending")
	s.restart()
	s.healthy("a2")
	s.stands(id, v1.RolloutStateProgressing, "a3, a4", "Passed Passed Released Released Pending")
}

func TestHarmHaltsARollout(t *testing.T) {
	const soaking = "timeout: 5m, waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}]"
	for name, test := range map[string]struct {
		harm   func(*server)
		reason string
	}{
		"degraded":      {func(s *server) { s.broken("dev") }, "it crashes"},
		"refused":       {func(s *server) { s.tell(v1.Report{Sync: v1.SyncFailed, Message: "forbidden"}, "dev") }, "forbidden"},
		"never healthy": {func(s *server) { s.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthProgressing}, "dev") }, "not synced and healthy after 5m"},
		"drifted":       {func(s *server) { s.tell(v1.Report{Sync: v1.SyncDrifted, Health: v1.HealthHealthy}, "dev") }, "not synced and healthy after 5m"},
		"cut off as it applies": {func(s *server) {
			s.pass(time.Second)
			delete(s.online, "dev")
		}, "not synced and healthy after 5m"},
		"flapping": {func(s *server) {
			for range 6 {
				s.healthy("dev")
				s.pass(time.Minute)
				s.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthProgressing}, "dev")
				s.pass(3 * time.Minute)
			}
		}, "does not stay healthy"},
		"late in the soak": {func(s *server) {
			s.healthy("dev")
			s.pass(9 * time.Minute)
			s.broken("dev")
		}, "it crashes"},
		"cut off late in the soak": {func(s *server) {
			s.healthy("dev")
			s.pass(9 * time.Minute)
			delete(s.online, "dev")
		}, "went silent during the soak"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, soaking, "dev", "prod")
			id := s.upgrade()
			test.harm(s)
			s.pass(12 * time.Minute)
			s.stands(id, v1.RolloutStateHalted, test.reason, "Failed Pending")
			s.expectVersions(map[string]int{"dev": 2, "prod": 1})
		})
	}
}

func TestASoakStartsAgainAfterARelapse(t *testing.T) {
	s := running(t, "waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}]", "dev", "prod")
	id := s.upgrade()
	s.healthy("dev")
	s.pass(6 * time.Minute)
	s.tell(v1.Report{Sync: v1.SyncFailed}, "dev") // For less than the grace.
	s.stands(id, v1.RolloutStateProgressing, "holding", "Released Pending")
	s.healthy("dev")
	s.pass(9 * time.Minute)
	s.stands(id, v1.RolloutStateProgressing, "soaks until", "Released Pending")
	s.pass(90 * time.Second)
	s.stands(id, v1.RolloutStateProgressing, "wave rest", "Passed Released")
}

func TestACanaryThatFailsLaterStillHalts(t *testing.T) {
	s := running(t, "waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {name: prod, batch: 1}]", "dev", "prod1", "prod2")
	id := s.upgrade()
	s.healthy("dev")
	s.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthDegraded}, "dev")
	s.healthy("prod1")
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateHalted, "cluster dev failed", "Failed Passed Pending")
}

func TestFailuresWithinTheBudgetDoNotHalt(t *testing.T) {
	s := running(t, "maxFailed: 1, waves: [{name: all, batch: 1}]", "a1", "a2", "a3", "a4")
	id := s.upgrade()
	s.broken("a1")
	s.healthy("a2")
	s.stands(id, v1.RolloutStateProgressing, "a3", "Failed Passed Released Pending")
	s.broken("a3")
	s.stands(id, v1.RolloutStateHalted, "clusters a1, a3 failed in wave all, and the policy allows 1 failure", "Failed Passed Failed Pending")
}

func TestAClusterThatIsAwayIsWaitedForOrSkippedByName(t *testing.T) {
	start := func(t *testing.T, rule string, leave func(*server)) (*server, string) {
		s := running(t, "offline: "+rule+", waves: [{name: all, batch: 1}]", "a1", "a2", "a3", "a4", "a5")
		s.pass(4 * time.Minute)
		leave(s)
		id := s.upgrade()
		s.healthy("a1", "a3", "a4", "a5")
		for _, name := range []string{"a3", "a4", "a5"} {
			s.healthy(name)
		}
		return s, id
	}
	for name, test := range map[string]struct{ leave, comeBack func(*server) }{
		"offline since": {func(s *server) { delete(s.online, "a2"); s.pass(4 * time.Minute) }, func(s *server) { s.healthy("a2") }},
		"paused in the cluster": {
			func(s *server) { s.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthHealthy, Paused: true}, "a2") },
			func(s *server) { s.healthy("a2") },
		},
		"paused": {
			func(s *server) { s.ok(s.Clusters.SetPaused(s.ctx, "a2", true)) },
			func(s *server) { s.ok(s.Clusters.SetPaused(s.ctx, "a2", false)); s.pass(time.Second) },
		},
	} {
		t.Run(name+", wait", func(t *testing.T) {
			s, id := start(t, "wait", test.leave)
			s.pass(20 * time.Minute)
			s.stands(id, v1.RolloutStateProgressing, "waits for cluster a2 ("+name[:len("paused")], "Passed Pending Passed Passed Passed")
			test.comeBack(s)
			s.healthy("a2")
			s.stands(id, v1.RolloutStateCompleted, "5 of 5", "Passed Passed Passed Passed Passed")
		})
		t.Run(name+", skip", func(t *testing.T) {
			s, id := start(t, "skip", test.leave)
			s.stands(id, v1.RolloutStateCompleted, "4 of 5 clusters passed; cluster a2 skipped", "Passed Skipped Passed Passed Passed")
			test.comeBack(s)
			s.expectVersions(map[string]int{"a2": 1})
		})
	}
}

func TestAClusterThatNeverFetchesItsReleaseIsOfflineNotFailed(t *testing.T) {
	for rule, want := range map[string]struct {
		state  v1.RolloutState
		stages string
	}{"wait": {v1.RolloutStateProgressing, "Released Passed"}, "skip": {v1.RolloutStateCompleted, "Skipped Passed"}} {
		t.Run(rule, func(t *testing.T) {
			s := running(t, "timeout: 1m, offline: "+rule, "a1", "a2")
			delete(s.online, "a1")
			id := s.upgrade()
			s.healthy("a2")
			s.pass(2 * time.Minute)
			s.stands(id, want.state, "a1", want.stages)
		})
	}
}

func TestTheServersOwnDowntimeFailsAndSkipsNobody(t *testing.T) {
	s := running(t, "offline: skip, timeout: 5m, "+canaryFirst, "dev", "prod")
	id := s.upgrade()
	s.tell(v1.Report{Sync: v1.SyncProgressing}, "dev")
	s.now = s.now.Add(time.Hour)
	s.restart()
	s.healthy("dev")
	s.stands(id, v1.RolloutStateProgressing, "waits for cluster prod", "Passed Pending")
	s.pass(time.Second)
	s.stands(id, v1.RolloutStateProgressing, "", "Passed Released")
}

func TestACanaryThatHasNotPassedProtectsProduction(t *testing.T) {
	v2 := []string{onVersion(2, member("dev", "v: old")), onVersion(2, member("prod", "v: old"))}
	halt := func(s *server) string {
		id := s.upgrade()
		s.broken("dev")
		return id
	}
	for name, try := range map[string]func(*server) string{
		"skipped": func(s *server) string {
			s.ok(s.Clusters.SetPaused(s.ctx, "dev", true))
			return s.upgrade()
		},
		"blocked": func(s *server) string {
			request := change(v1.ThenStart, onVersion(2, member("dev", "")), v2[1])
			request.SkipBlocked = true
			return must(s.run(request)).ID
		},
		"changed again before it reports": func(s *server) string {
			id := s.upgrade()
			must(s.try(member("dev", "v: back")))
			s.healthy("dev")
			return id
		},
		"deleted": func(s *server) string {
			id := s.upgrade()
			s.ok(s.Clusters.Delete(s.ctx, "dev", false))
			delete(s.online, "dev")
			return id
		},
		"resumed while it still fails": func(s *server) string {
			return must(s.Rollouts.Resume(s.ctx, halt(s), v1.ResumeOptions{})).ID
		},
		"the same files are applied again": func(s *server) string {
			halt(s)
			return must(s.try(v2...)).ID
		},
		"the canary was upgraded on its own": func(s *server) string {
			must(s.try(v2[0]))
			s.broken("dev")
			return s.upgrade()
		},
		"a fix to the canary has not helped": func(s *server) string {
			halt(s)
			must(s.try(onVersion(2, member("dev", "v: fix"))))
			s.broken("dev")
			return s.upgrade()
		},
		"it passed, and broke after an abort": func(s *server) string {
			id := must(s.Rollouts.Pause(s.ctx, s.upgrade())).ID
			s.healthy("dev")
			must(s.Rollouts.Abort(s.ctx, id, v1.AbortOptions{}))
			s.broken("dev")
			return s.upgrade()
		},
		"production alone is moved after an abort": func(s *server) string {
			must(s.Rollouts.Abort(s.ctx, halt(s), v1.AbortOptions{}))
			return must(s.try(onVersion(2, member("prod", "v: other")))).ID
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, "offline: skip, "+canaryFirst, "dev", "prod")
			id := try(s)
			s.pass(time.Minute)
			if r := must(s.Rollouts.Get(s.ctx, id)); r.State != v1.RolloutStateHalted || !strings.Contains(r.Reason, "dev") {
				t.Fatalf("got %+v", r)
			}
			s.expectVersions(map[string]int{"prod": 1})
			must(s.Rollouts.Resume(s.ctx, id, v1.ResumeOptions{Force: true}))
			s.expectVersions(map[string]int{"prod": 2})
		})
	}
}

func TestAnEditDuringAHaltDoesNotCarryTheNewVersion(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod1", "prod2")
	id := s.upgrade()
	s.broken("dev")
	stored := must(s.Clusters.Get(s.ctx, "prod1"))
	edit := s.apply(onVersion(stored.Spec.Template.Version, member("prod1", "v: edited")))
	s.expectReleased("prod1", "edited")
	if len(edit.Notes) != 1 || edit.Notes[0] != "cluster prod1 taken out of plan "+id {
		t.Errorf("got %q", edit.Notes)
	}
	s.healthy("dev")
	s.stands(id, v1.RolloutStateHalted, "", "Failed Dropped Pending")
	must(s.Rollouts.Resume(s.ctx, id, v1.ResumeOptions{}))
	s.stands(id, v1.RolloutStateProgressing, "prod2", "Passed Dropped Released")
}

func TestAFixSupersedesAHaltedRollout(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	id := s.upgrade()
	s.broken("dev")
	fix := must(s.try(onVersion(2, member("dev", "v: mended")), onVersion(2, member("prod", "v: mended")))).ID
	s.healthy("dev")
	s.stands(id, v1.RolloutStateSuperseded, "newer plans", "Failed Dropped")
	s.stands(fix, v1.RolloutStateProgressing, "prod", "Passed Released")
}

func TestAGateOpensForOneWave(t *testing.T) {
	s := running(t, `waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {name: stage, approval: manual, selector: {matchLabels: {env: stage}}},
	  {name: prod, approval: manual}]`, "dev", "stage", "prod")
	id := s.upgrade()
	s.refused(second(s.approve(id)), "is rolling out")
	s.healthy("dev")
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateWaiting, "wave stage waits for approval", "Passed Pending Pending")
	must(s.Plans.Approve(s.ctx, id, v1.Approval{Wave: "stage"}))
	s.healthy("stage")
	s.refused(second(s.Plans.Approve(s.ctx, id, v1.Approval{Wave: "stage"})), "waits at wave prod")
	s.stands(id, v1.RolloutStateWaiting, "wave prod", "Passed Passed Pending")
}

func TestAClustersWaveGoesByTheLabelsThatItHas(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	must(s.try(onVersion(2, member("dev", "v: old")), onVersion(2, strings.Replace(member("prod", "v: old"), "env: prod", "env: dev", 1))))
	s.expectVersions(map[string]int{"dev": 2, "prod": 1})
}

// at0100 is a Monday, an hour before the window of nightly opens in Oslo.
var at0100 = time.Date(2030, time.January, 7, 0, 0, 0, 0, time.UTC)

const nightly = `windows: [{cron: "0 2 * * 1-5", duration: 10m, timeZone: Europe/Oslo}], `

func TestReleasesWaitForAWindow(t *testing.T) {
	s := running(t, nightly+"timeout: 1h, "+canaryFirst, "dev", "prod")
	s.now = at0100.Add(55 * time.Minute)
	s.healthy("dev", "prod")
	id := s.upgrade()
	s.stands(id, v1.RolloutStateProgressing, "window that opens at 2030-01-07T02:00:00+01:00", "Pending Pending")
	s.pass(16 * time.Minute)
	s.healthy("dev")
	s.stands(id, v1.RolloutStateProgressing, "window that opens at 2030-01-08T02:00:00+01:00", "Passed Pending")

	s.apply(member("new", "v: 1"))
	must(s.undo(id))
	s.expectVersions(map[string]int{"dev": 1, "new": 1})
}

func TestAnEmergencySkipsWavesAndWindowsButNoApproval(t *testing.T) {
	s := running(t, nightly+canaryFirst, "dev", "prod")
	s.now = at0100
	request := change(v1.ThenStart, member("dev", "v: fix"), member("prod", "v: fix, disk: false"))
	request.Emergency, request.Message = true, "it is on fire"
	p := must(s.run(request))
	s.expectReleased("prod", "old")
	must(s.approve(p.ID))
	s.expectReleased("prod", "fix")
	last := must(s.Clusters.History(s.ctx, "prod"))[1]
	if !last.Emergency || last.Message != "it is on fire" || last.Approver != "admin" || !last.At.Equal(at0100) || strings.Join(last.Changed, " ") != "values.disk values.v" {
		t.Errorf("got %+v", last)
	}
}

func TestPauseResumeAndAbort(t *testing.T) {
	s := running(t, "waves: [{name: all, batch: 1}]", "a1", "a2", "a3")
	id, ctx := s.upgrade(), asAdmin(t)
	must(s.Rollouts.Pause(ctx, id))
	s.healthy("a1")
	s.stands(id, v1.RolloutStatePaused, "paused by admin", "Passed Pending Pending")
	must(s.Rollouts.Resume(ctx, id, v1.ResumeOptions{}))
	must(s.Rollouts.Abort(ctx, id, v1.AbortOptions{}))
	s.healthy("a2")
	s.stands(id, v1.RolloutStateAborted, "aborted by admin", "Passed Released Dropped")
	s.expectVersions(map[string]int{"a2": 2, "a3": 1})
	s.refused(second(s.Rollouts.Resume(ctx, id, v1.ResumeOptions{})), "has ended")
	if p := must(s.Plans.Get(ctx, id)); p.State != v1.PlanAborted || s.status("a3").OpenPlan != "" || len(p.Rollout.Log) != 3 {
		t.Errorf("got %+v", p)
	}
}

func TestARolloutKeepsThePolicyThatItBeganWith(t *testing.T) {
	s := running(t, "", "dev", "prod")
	request := upgradeTo(2)
	id := must(s.Planner.Plan(s.ctx, request)).ID
	s.apply(policy(canaryFirst))
	must(s.Plans.Start(s.ctx, id, v1.StartOptions{}))
	s.ok(s.Library.Delete(s.ctx, v1.DocumentRef{Kind: v1.KindPolicy, Name: "default"}))
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateProgressing, "canary", "Released Pending")
	request.Policy = "none"
	s.refused(second(s.run(request)), `no rollout policy "none"`)
}

func TestWithdrawingAVersionHaltsItsRollout(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	id, v2 := s.upgrade(), v1.TemplateRef{Name: "t", Version: 2}
	s.ok(s.Library.SetWithdrawn(s.ctx, v2, true))
	s.healthy("dev")
	s.stands(id, v1.RolloutStateHalted, "t v2 has been withdrawn", "Passed Pending")
	s.ok(s.Library.SetWithdrawn(s.ctx, v2, false))
	must(s.Rollouts.Resume(s.ctx, id, v1.ResumeOptions{}))
	s.expectVersions(map[string]int{"prod": 2})
}

func TestADifferenceInAReportedGroupFailsNoWave(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	s.apply(strings.Replace(template(3, "{key: v, type: string}", "", ""), "groups: [", `groups: [{name: audit, mode: report, body: ""}, `, 1))
	id := must(s.run(upgradeTo(3))).ID
	drift := func(group string) {
		s.tell(v1.Report{Sync: v1.SyncDrifted, Health: v1.HealthHealthy, Objects: []v1.ObjectStatus{{Group: group, Result: v1.ResultDiffers}}}, "dev")
	}
	drift("main")
	s.stands(id, v1.RolloutStateProgressing, "", "Released Pending")
	drift("audit")
	s.stands(id, v1.RolloutStateProgressing, "", "Passed Released")
}

func TestAValueThatHasHaltedDoesNotPassWithTheNextMerge(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	first := must(s.try(member("dev", "v: bad"), member("prod", "v: bad"))).ID
	s.broken("dev")
	var id string
	for _, prod := range []string{"v: bad too", "v: worse"} {
		id = must(s.try(member("dev", "v: bad"), member("prod", prod))).ID
		s.stands(id, v1.RolloutStateHalted, "cluster dev failed", "Failed Pending")
	}
	s.refused(second(s.undo(id)), "slipway rollout undo "+first)

	hotfix := change(v1.ThenStart, member("prod", "v: worse"))
	hotfix.Emergency = true
	s.refused(second(s.run(hotfix)), "waits in plan "+id)
	s.expectReleased("prod", "old")

	s.healthy("dev")
	s.stands(first, v1.RolloutStateSuperseded, "", "Failed Dropped")
}

func TestRunningAnUpgradeAgainLosesNeitherTheCanaryNorAPause(t *testing.T) {
	s := running(t, "waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {name: prod, approval: manual}]", "dev", "prod")
	first := s.upgrade()
	s.healthy("dev")
	again := s.upgrade()
	s.pass(time.Second)
	s.stands(first, v1.RolloutStateSuperseded, "", "Passed Dropped")
	must(s.Rollouts.Pause(s.ctx, again))
	third := s.upgrade()
	s.stands(third, v1.RolloutStatePaused, again, "Passed Pending")
	s.broken("dev")
	s.stands(third, v1.RolloutStateHalted, "dev", "Failed Pending")
}

func TestAResumeFindsTheCanaryThatHasComeBack(t *testing.T) {
	for name, clusters := range map[string][]string{"before other waves": {"dev", "prod"}, "on its own": {"dev"}} {
		t.Run(name, func(t *testing.T) {
			s := running(t, "offline: skip, "+canaryFirst, clusters...)
			s.ok(s.Clusters.SetPaused(s.ctx, "dev", true))
			p := must(s.run(upgradeTo(2)))
			s.ok(s.Clusters.SetPaused(s.ctx, "dev", false))
			if r := must(s.Rollouts.Resume(s.ctx, p.ID, v1.ResumeOptions{})); p.Rollout.State != v1.RolloutStateHalted || r.Clusters[0].Stage != v1.StageReleased {
				t.Errorf("got %+v, then %+v", p.Rollout, r)
			}
		})
	}
}

func TestTimersNeedNoCallsToFire(t *testing.T) {
	s := running(t, "timeout: 1m, waves: [{name: all, soak: 1m}]", "a")
	id := s.upgrade()
	tick := func(d time.Duration) {
		s.now = s.now.Add(d)
		s.ok(s.Sweep(s.ctx, 0))
	}
	s.tell(v1.Report{Sync: v1.SyncProgressing}, "a")
	tick(time.Minute)
	s.stands(id, v1.RolloutStateHalted, "after 1m", "Failed")
	must(s.Rollouts.Resume(s.ctx, id, v1.ResumeOptions{}))
	tick(59 * time.Second)
	s.stands(id, v1.RolloutStateProgressing, "", "Released") // A resume gives it a new timeout.

	s.healthy("a")
	poll := v1.PollRequest{ReleaseID: s.release("a").ReleaseID, ClusterUID: "a", Wait: 3600}
	tick(time.Second)
	asked := make(chan *v1.Release)
	go func() { asked <- must(s.poll(s.online["a"], poll)) }()
	for !s.status("a").LastSeen.Equal(s.now) {
		time.Sleep(time.Millisecond)
	}
	tick(time.Minute)
	<-asked // The end of the soak has ended the poll, so that the agent calls again.
	s.pass(time.Second)
	s.stands(id, v1.RolloutStateCompleted, "", "Passed")
}

func TestApprovingAPlanOpensItsFirstWave(t *testing.T) {
	s := running(t, "waves: [{name: all, approval: manual}]", "a")
	s.stands(must(s.approve(s.expect(v1.PlanWaiting, manual(member("a", "v: new"))).ID)).ID, v1.RolloutStateProgressing, "", "Released")
}

func TestAnUpgradeLeavesOtherChangesToClustersOnThatVersion(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	id := must(s.try(member("dev", "v: new"), member("prod", "v: new"))).ID
	must(s.run(upgradeTo(1)))
	s.stands(id, v1.RolloutStateProgressing, "", "Released Pending")
}
