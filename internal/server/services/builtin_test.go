package services_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// withoutPolicy returns a fleet with no stored policy, whose clusters are healthy on version 1.
func withoutPolicy(t *testing.T, clusters ...string) *server {
	t.Helper()
	s := newServer(t)
	s.apply(append(withValues("v: old", clusters...), simple, simpleV2)...)
	s.healthy(clusters...)
	return s
}

func withValues(values string, clusters ...string) (docs []string) {
	for _, name := range clusters {
		docs = append(docs, member(name, values))
	}
	return docs
}

func (s *server) expectReleasedTo(id string, want ...string) {
	s.t.Helper()
	if got := must(s.Plans.Get(s.ctx, id)).Released; !slices.Equal(got, want) {
		s.t.Fatalf("plan %s has released %v, want %v", id, got, want)
	}
}

func (s *server) goOffline(clusters ...string) {
	for _, name := range clusters {
		delete(s.online, name)
	}
	s.pass(4 * time.Minute)
}

func TestWithNoPolicyOneHealthyClusterGoesFirstThenATenthThenTheRest(t *testing.T) {
	var names []string
	for i := range 20 {
		names = append(names, fmt.Sprintf("a%02d", i))
	}
	s := withoutPolicy(t, names...)
	s.broken("a00")
	p := must(s.run(upgradeTo(2)))
	if fmt.Sprint(p.Canary, p.Failing) != "[a01] [a00]" || len(p.Waves) != 3 {
		t.Fatalf("got %+v", p.Outlook)
	}
	s.expectReleasedTo(p.ID, "a01")
	s.healthy("a01")
	s.expectReleasedTo(p.ID, "a01", "a02", "a03")
	s.healthy("a02", "a03")
	s.expectReleasedTo(p.ID, names...)
}

func TestTheBuiltInCanaryIsNoProductionCluster(t *testing.T) {
	s := withoutPolicy(t, "prod", "stage")
	s.expectReleasedTo(s.upgrade(), "stage")
}

func TestOfflineClustersFollowTheCanaryAndHoldNothingUp(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3", "a4")
	s.apply(member("new", "v: old"))
	s.goOffline("a1")
	id := s.upgrade()
	s.expectReleasedTo(id, "a2", "new")
	s.healthy("a2")
	s.expectReleasedTo(id, "a1", "a2", "a3", "new")
	s.healthy("a3")
	s.healthy("a4")
	s.stands(id, v1.RolloutStateCompleted, "3 of 5 clusters passed; clusters a1, new skipped", "Passed Passed Skipped Passed Skipped")
	s.expectReleased("a1", "old on v2")
}

func TestWithAllClustersOfflineTheFirstToReturnIsTheCanary(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3")
	s.goOffline("a1", "a2", "a3")
	id := s.upgrade()
	s.pass(time.Hour)
	s.expectReleasedTo(id)
	s.healthy("a3")
	s.expectReleasedTo(id, "a3")
	s.healthy("a3")
	s.expectReleasedTo(id, "a1", "a2", "a3")
}

func TestACanaryThatGoesSilentIsNotReplaced(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2")
	id := s.upgrade()
	s.goOffline("a1")
	s.stands(id, v1.RolloutStateHalted, "no cluster of wave canary has passed", "Skipped Pending")
}

func TestAChangeToOneClusterIsReleasedAtOnce(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2")
	s.apply(member("a1", "v: bad"))
	s.broken("a1")
	s.goOffline("a2")
	if p := s.apply(member("a1", "v: bad"), member("a2", "v: new")); p.Waves != nil || p.Rollout.Policy != "" {
		t.Errorf("got %+v", p)
	}
}

func TestAPolicyCanReleaseAllAtOnce(t *testing.T) {
	s := running(t, allAtOnce, "a1", "a2", "a3")
	s.goOffline("a1")
	s.expectReleasedTo(s.upgrade(), "a1", "a2", "a3")
}

func TestAnotherTryAfterAFailedBuiltInCanaryFindsNoNewVictim(t *testing.T) {
	for name, docs := range map[string][]string{
		"the same files":          withValues("v: bad", "a1", "a2", "a3"),
		"a small edit":            withValues("v: bad too", "a1", "a2", "a3"),
		"all but one are dropped": withValues("v: bad", "a1", "a2"),
	} {
		for _, aborted := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", aborted: ", aborted), func(t *testing.T) {
				s := withoutPolicy(t, "a1", "a2", "a3")
				first := must(s.try(withValues("v: bad", "a1", "a2", "a3")...)).ID
				s.broken("a1")
				if aborted {
					must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
				}
				id := must(s.try(docs...)).ID
				s.broken("a1")
				if r := must(s.Rollouts.Get(s.ctx, id)); r.State != v1.RolloutStateHalted || !strings.Contains(r.Reason, "a1 failed") {
					t.Fatalf("got %+v", r)
				}
				s.expectReleased("a2", "old")
			})
		}
	}
}

func TestAnOfflineCanaryHoldsNothingUp(t *testing.T) {
	t.Run("all have an old failure", func(t *testing.T) {
		s := newServer(t)
		s.apply(append(withValues("", "a1", "a2", "a3"), threeObjects)...)
		for _, name := range []string{"a1", "a2", "a3"} {
			s.degraded(name, "a")
		}
		s.goOffline("a1", "a2", "a3")
		id := must(s.try(withValues("b: new", "a1", "a2", "a3")...)).ID
		s.degraded("a2", "a")
		s.degraded("a3", "a")
		s.pass(20 * time.Minute)
		if must(s.Plans.Get(s.ctx, id)).Released == nil {
			t.Errorf("got %s", s.standing(id))
		}
	})
	t.Run("it failed an earlier try", func(t *testing.T) {
		s := withoutPolicy(t, "a1", "a2", "a3")
		first := must(s.try(withValues("v: bad", "a1", "a2", "a3")...)).ID
		s.broken("a1")
		must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
		s.goOffline("a1")
		id := must(s.try(withValues("v: fixed", "a1", "a2", "a3")...)).ID
		s.now = s.now.Add(30 * day)
		s.pass(time.Minute)
		must(s.Rollouts.Resume(s.ctx, id, v1.ResumeOptions{Force: true}))
		if must(s.Plans.Get(s.ctx, id)).Released == nil {
			t.Errorf("got %s", s.standing(id))
		}
	})
}

func TestACanaryWhoseObjectsDoNotChangeProvesNothing(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3", "a4")
	s.goOffline("a2", "a3", "a4")
	titled := strings.Replace(member("a1", "v: old"), "values:", "title: x, values:", 1)
	id := must(s.try(append(withValues("v: bad", "a2", "a3", "a4"), titled)...)).ID
	s.healthy("a1")
	if got := must(s.Plans.Get(s.ctx, id)).Released; len(got) > 2 {
		t.Errorf("no cluster has tried the change, and it is released to %v", got)
	}
}

func TestASecondTryWithoutTheCanarysFileFindsNoNewVictim(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3")
	first := must(s.try(withValues("v: bad", "a1", "a2", "a3")...)).ID
	s.broken("a1")
	must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
	must(s.try(withValues("v: bad", "a2", "a3")...))
	s.expectReleased("a2", "old")
}

func TestACanaryThatWasCutOffFindsNoNewVictim(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3")
	first := must(s.try(withValues("v: bad", "a1", "a2", "a3")...)).ID
	s.goOffline("a1")
	s.stands(first, v1.RolloutStateHalted, "no cluster of wave canary", "Skipped Pending Pending")
	must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
	must(s.try(withValues("v: bad too", "a1", "a2", "a3")...))
	s.expectReleased("a2", "old")
}

func TestATenthThatGoesSilentHoldsBackTheRest(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3", "a4")
	id := s.upgrade()
	s.healthy("a1")
	s.expectReleasedTo(id, "a1", "a2")
	must(s.poll(s.online["a2"], v1.PollRequest{ClusterUID: "a2"})) // It fetches the release, which cuts it off.
	s.goOffline("a2")
	s.expectReleasedTo(id, "a1", "a2")
}

func TestACanaryThatAnotherTryCutsOffHaltsTheRolloutThoughASecondOnePasses(t *testing.T) {
	s := withoutPolicy(t, "a1", "a2", "a3", "a4")
	first := must(s.try(withValues("v: bad", "a1", "a2", "a3", "a4")...)).ID
	s.healthy("a1")
	s.broken("a1", "a2")
	must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
	id := must(s.try(withValues("v: bad too", "a1", "a2", "a3", "a4")...)).ID
	s.expectReleasedTo(id, "a1", "a2")
	s.healthy("a1")
	s.goOffline("a2")
	s.stands(id, v1.RolloutStateHalted, "has not recovered", "Passed Skipped Pending Pending")
}
