package services_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/backup"
)

var withPassword = []string{
	template(2, "{key: v, type: string}", "generated: [{key: dbPassword, kind: password}],", "{{ .dbPassword }}"),
	onVersion(2, cluster("a", "v: 1")),
}

// restoreAfter backs up, makes a change that the agent of cluster a gets, and restores. It returns that agent's next call.
func (s *server) restoreAfter(change func()) (call func()) {
	token, file := s.token("a"), filepath.Join(s.t.TempDir(), "backup")
	must(s.poll(token, v1.PollRequest{ClusterUID: "a"}))
	s.ok(backup.Write(s.t.Context(), s.database, file))
	change()
	live := s.release("a")
	must(backup.Restore(s.t.Context(), file, s.database, must(seal.New(s.keys)), true))
	return func() {
		must(s.poll(token, v1.PollRequest{ReleaseID: live.ReleaseID, ClusterUID: "a", Cluster: live.UUID}))
	}
}

func (s *server) unhold() *v1.Plan {
	return must(s.Planner.Plan(s.ctx, v1.Change{Unhold: &v1.Unhold{}, Then: v1.ThenStart}))
}

func (s *server) expectOverwrite(p *v1.Plan, want string) {
	s.t.Helper()
	if p.State != v1.PlanWaiting || !strings.Contains(fmt.Sprint(p.Notices), want) || !strings.Contains(plan.WhyItWaits(&p.PlanSummary), "generated values") {
		s.t.Fatalf("the plan is %s, with the notices %v", p.State, p.Notices)
	}
}

func TestUnholdWaitsBeforeItReplacesAPasswordThatWasGeneratedAgain(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	call := s.restoreAfter(func() { s.apply(withPassword...) })
	s.apply(withPassword...)
	s.expectOverwrite(s.unhold(), "dbPassword is new") // The agent may be offline.
	call()
	p := s.unhold()
	s.expectOverwrite(p, "dbPassword is new")
	if !s.status("a").Held {
		t.Fatal("the cluster is released before the approval")
	}
	must(s.approve(p.ID))
	if s.status("a").Held {
		t.Error("the cluster is still held")
	}
}

func TestAChangeAfterUnholdWaitsBeforeItGeneratesALostPasswordAgain(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	s.restoreAfter(func() { s.apply(withPassword...) })()
	s.unhold()
	s.apply(cluster("a", "v: 2"))
	s.expectOverwrite(must(s.try(withPassword...)), "dbPassword is new")
}

func TestUnholdWaitsBeforeItTakesBackARotation(t *testing.T) {
	s := newServer(t)
	s.apply(withPassword...)
	s.restoreAfter(func() {
		must(s.Planner.Plan(s.ctx, v1.Change{Rotate: map[string][]string{"a": {"dbPassword"}}, Then: v1.ThenStart}))
	})()
	s.expectOverwrite(s.unhold(), "dbPassword is as the backup has it")
}

func TestAClusterThatHasLostNoReleaseNeedsNoApproval(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	s.restoreAfter(func() {})()
	s.apply(withPassword...)
	if p := s.unhold(); p.State != v1.PlanReleased {
		t.Errorf("the plan is %s, with the notices %v", p.State, p.Notices)
	}
}
