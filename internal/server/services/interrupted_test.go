package services_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/backup"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// These tests act between two chunks of a start, as another request can.

var five = []string{"a1", "a2", "a3", "a4", "a5"}

// interrupt starts a plan, and cuts that off once its work has come to a phase.
func (s *server) interrupt(request v1.Change, phase plandb.Phase) (id string) {
	s.t.Helper()
	s.DB.ChunkSize = 2
	request.Then = v1.ThenPropose
	id = must(s.Planner.Plan(s.ctx, request)).ID
	reached := func() bool { return s.rows(fmt.Sprintf("plan_work WHERE plan = '%s' AND phase = '%s'", id, phase)) > 0 }
	if !s.crashingWhen(reached, func() { must(s.Plans.Start(s.ctx, id, v1.StartOptions{})) }) {
		s.t.Fatalf("the start never stood at phase %s", phase)
	}
	return id
}

func changeTo(values string) v1.Change { return change(v1.ThenStart, withValues(values, five...)...) }

func (s *server) expectAllReleased(want string) {
	s.t.Helper()
	for _, name := range five {
		s.expectReleased(name, want)
	}
}

func TestAPlanThatIsMadeDuringAStartComesAfterIt(t *testing.T) {
	for _, values := range []string{"old", "newer"} {
		t.Run(values, func(t *testing.T) {
			s := running(t, allAtOnce, five...)
			s.interrupt(changeTo("v: new"), plandb.Open)
			must(s.run(changeTo("v: " + values)))
			s.pass(time.Minute)
			s.expectAllReleased(values)
		})
	}
}

func TestARolloutReleasesNothingWhileANewerPlanTakesItsClusters(t *testing.T) {
	all := append([]string{"dev"}, five...)
	s := running(t, canaryFirst, all...)
	older := must(s.try(withValues("v: older", all...)...)).ID
	must(s.Rollouts.Pause(s.ctx, older))
	s.healthy("dev")
	s.interrupt(changeTo("v: newer"), plandb.Open)
	must(s.Rollouts.Resume(s.ctx, older, v1.ResumeOptions{}))
	s.expectReleasedTo(older, "dev")
}

func TestARecordThatIsEditedDuringAStartIsNotReleasedAsItWas(t *testing.T) {
	s := newServer(t)
	s.apply(hosted, catalog("ip1", "ip2", "ip3", "ip4", "ip5"))
	id := s.interrupt(change(v1.ThenStart, withValues("", five...)...), plandb.CreateClusters)
	must(s.changeRecord("m5", "ip6"))
	s.pass(time.Minute)
	if p := must(s.Plans.Get(s.ctx, id)); len(p.Dropped) != 1 || p.Dropped["a5"] == "" {
		t.Errorf("the plan has released %v, and dropped %v", p.Released, p.Dropped)
	}
}

func TestARestoreEndsTheStartThatItsBackupWasTakenIn(t *testing.T) {
	s := newServer(t)
	s.apply(simple)
	id := s.interrupt(changeTo("v: new"), plandb.Open)
	file := filepath.Join(t.TempDir(), "backup")
	s.ok(backup.Write(t.Context(), s.database, file))
	must(backup.Restore(t.Context(), file, s.database, must(seal.New(s.keys)), true))
	s.pass(time.Minute)
	if state, created := must(s.Plans.Get(s.ctx, id)).State, s.rows("clusters"); state != v1.PlanAborted || created != 0 {
		t.Errorf("the plan is %s, and has created %d clusters", state, created)
	}
}

func TestAPlanThatIsBeingStartedCanBeEnded(t *testing.T) {
	s := running(t, allAtOnce, five...)
	id := s.interrupt(changeTo("v: new"), plandb.Open)
	s.refused(second(plans.RefuseIfEnded(s.Plans.Discard(s.ctx, id, ""))), "was aborted by admin while it was being started")
	s.pass(time.Minute)
	s.expectAllReleased("old")
	must(s.run(changeTo("v: newer")))
	s.expectAllReleased("newer")
}

func TestADetachWaitsForTheStartThatWouldUndoIt(t *testing.T) {
	s := newServer(t)
	s.apply(simple)
	s.interrupt(from("git", append(withValues("v: new", five...), catalog("ip1"))...), plandb.Open)
	ref := v1.DocumentRef{Kind: v1.KindCatalog, Name: "machines"}
	s.refused(s.Sources.Detach(s.ctx, ref, "git"), "is being started")
	s.pass(time.Minute)
	s.ok(s.Sources.Detach(s.ctx, ref, "git"))
}

func TestAWorkspaceStaysWhileAPlanIsAboutToCreateClustersInIt(t *testing.T) {
	s := newServer(t)
	must(s.Access.SaveWorkspace(s.ctx, v1.Workspace{Name: "team"}))
	inTeam := admin
	inTeam.Workspace = "team"
	s.ctx = s.asCaller(inTeam)
	s.apply(simple)
	s.interrupt(changeTo("v: new"), plandb.Open)
	s.refused(s.Access.DeleteWorkspace(s.ctx, "team"), "is being started")
}

func TestAPlanThatLosesAllItsClustersWhileItIsBeingStartedIsNoSuccess(t *testing.T) {
	s := running(t, allAtOnce, five...)
	id := s.interrupt(changeTo("v: new"), plandb.Open)
	must(s.run(changeTo("v: newer")))
	s.pass(time.Minute)
	s.refused(second(plans.RefuseIfEnded(s.Plans.Get(s.ctx, id))), "was superseded while it was being started, and has been released to 0 clusters")
}

func TestARolloutCanBePausedWhileItsPlanIsBeingStarted(t *testing.T) {
	s := running(t, allAtOnce, five...)
	id := s.interrupt(changeTo("v: new"), plandb.Open)
	s.ok(s.Plans.AwaitRollouts(s.ctx, ""))
	must(s.Rollouts.Pause(s.ctx, must(s.Rollouts.List(s.ctx, v1.Page{})).Items[0].ID))
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStatePaused, "", "Pending Pending Pending Pending Pending")
}
