package services_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
)

// largeGroup is a template whose only group is large enough to be reused.
var largeGroup = head + `kind: Template, metadata: {name: t}, spec: {version: 1, groups: [{name: main, verbatim: true,
  body: "{apiVersion: a/v1, kind: W, metadata: {name: w}, v: ` + strings.Repeat("x", 20_000) + `}"}]}}`

// cached returns when each of the workspace's entries was stored.
func (s *server) cached() []int64 {
	return must(db.Query(s.ctx, s.DB, auth.Read, func(tx *db.Tx) (times []int64, err error) {
		err = tx.Select(&times, `SELECT stored_at FROM render_cache WHERE workspace = @workspace`)
		return times, err
	}))
}

func (s *server) expectRenders(want int) {
	s.t.Helper()
	s.now = s.now.Add(time.Second)
	if p := must(s.Planner.Plan(s.ctx, change(v1.ThenCheck, largeGroup, cluster("a", "")))); !p.Empty() {
		s.t.Fatalf("got %+v", p)
	}
	stored := slices.DeleteFunc(s.cached(), func(at int64) bool { return at != s.now.UnixMilli() })
	if len(stored) != want {
		s.t.Errorf("the plan has stored %d entries, want %d", len(stored), want)
	}
}

func TestAGroupIsNotRenderedAgainAfterARestartButByAnotherBuild(t *testing.T) {
	s := newServer(t)
	s.apply(largeGroup, cluster("a", ""))
	s.restart()
	s.expectRenders(0)

	s.config.Program = "newer"
	s.restart()
	s.expectRenders(1)
	s.expectRenders(0)
}

func TestAWorkspaceDoesNotUseAnothersRenders(t *testing.T) {
	s := newServer(t)
	s.apply(largeGroup, cluster("a", ""))
	must(s.Access.SaveWorkspace(s.ctx, v1.Workspace{Name: "other"}))
	s.ctx = s.asCaller(auth.System("admin", "other"))
	s.apply(largeGroup, cluster("a", ""))
	s.ok(s.DB.Write(s.ctx, auth.Read, dbtest.Exec(`DELETE FROM render_cache WHERE workspace = 'other'`)))
	s.expectRenders(1)
}

func TestOnlyTheRendersThatNoPlanUsesArePruned(t *testing.T) {
	const days = 24 * time.Hour
	s := newServer(t)
	s.apply(largeGroup, cluster("a", ""))
	s.now = s.now.Add(20 * days)
	s.expectRenders(1)
	for _, want := range []int{1, 0} {
		s.now = s.now.Add(20 * days)
		s.ok(s.Maintenance.Prune(s.ctx, days))
		if got := len(s.cached()); got != want {
			t.Errorf("%d entries are left, want %d", got, want)
		}
	}
}

func TestEveryPlanTellsThatAPatchHidesAChangeToAReusableGroup(t *testing.T) {
	s := newServer(t)
	edited := strings.Replace(strings.Replace(largeGroup, "version: 1", "version: 2", 1), "v: x", "v: y", 1)
	patched := strings.Replace(cluster("a", ""), "values:", `patches: [{patch: "{apiVersion: a/v1, kind: W, metadata: {name: w}, v: pinned}"}], values:`, 1)
	s.apply(largeGroup, patched)
	for attempt := range 2 {
		p := must(s.Planner.Plan(s.ctx, change(v1.ThenCheck, edited, strings.Replace(patched, "version: 1", "version: 2", 1))))
		if !slices.ContainsFunc(p.Notices, func(n v1.PlanNotice) bool { return n.Kind == v1.NoticeHiddenByPatch }) {
			t.Errorf("plan %d has only the notices %v", attempt+1, p.Notices)
		}
	}
}
