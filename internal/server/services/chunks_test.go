package services_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// crashed stands for the end of the process.
type crashed struct{}

// crashingWhen runs a function, and cuts it off where it reads the clock and a condition holds. Every
// transaction reads the clock, before it has its lock and after. It reports whether it came to that.
func (s *server) crashingWhen(due func() bool, run func()) (crashes bool) {
	clock, asking := s.DB.Now, false
	s.DB.Now = func() time.Time {
		if !asking { // The condition may read the database too.
			asking = true
			if due() {
				panic(crashed{})
			}
			asking = false
		}
		return clock()
	}
	defer func() {
		s.DB.Now = clock
		cause := recover()
		if _, crashes = cause.(crashed); cause != nil && !crashes {
			panic(cause)
		}
	}()
	run()
	return false
}

// crashingAt cuts a function off where it reads the clock for the nth time.
func (s *server) crashingAt(n int, run func()) (crashes bool) {
	return s.crashingWhen(func() bool { n--; return n == 0 }, run)
}

// numbered returns clusters that each have a record, and a value that no other may have.
func numbered(count int, value string) (docs []string) {
	for i := range count {
		docs = append(docs, cluster(fmt.Sprint("c", i), fmt.Sprintf("v: %s-%d", value, i)))
	}
	return docs
}

var claiming = template(1, "{key: v, type: string, unique: true}, {key: h, catalog: machines, autoselect: true}", "", "{{ .v }}")

func TestACrashAtAnyPointOfAStartLosesNothingAndReleasesNoClusterTwice(t *testing.T) {
	const clusters = 5
	for name, approval := range map[string]bool{"at once": false, "after approval": true} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.apply(claiming, catalog("a", "b", "c", "d", "e"), policy(allAtOnce))
			s.apply(numbered(clusters, "first")...)
			points := 0
			for crashes := true; crashes; {
				points++
				docs := numbered(clusters, fmt.Sprint("round", points))
				if approval {
					docs[0] = manual(docs[0])
				}
				id := s.propose(docs...)
				finish := func() { // As a client that has had no answer tries again.
					p := must(s.Plans.Get(s.ctx, id))
					if p.State == v1.PlanProposed {
						p = must(s.Plans.Start(s.ctx, id, v1.StartOptions{}))
					}
					if p.State == v1.PlanWaiting {
						must(s.approve(id))
					}
				}
				crashes = s.crashingAt(points, finish)
				s.ok(s.Sweep(s.ctx, 0))
				finish()
				s.expectReleasedOnce(id, clusters, int64(1+points))
			}
			if points < 20 {
				t.Errorf("there were only %d points to crash at", points)
			}
		})
	}
}

func (s *server) expectReleasedOnce(id string, clusters int, release int64) {
	s.t.Helper()
	p := must(s.Plans.Get(s.ctx, id))
	logged := must(s.Audit.Search(s.ctx, false, v1.AuditSearch{Plan: id, Kind: "cluster"}, v1.Page{})).Items
	if p.State != v1.PlanReleased || len(p.Released) != clusters || len(logged) != clusters {
		s.t.Fatalf("the plan is %s, has released %v and dropped %v, and has %d audit entries", p.State, p.Released, p.Dropped, len(logged))
	}
	for _, c := range must(s.Clusters.Search(s.ctx, v1.ClusterSearch{})).Items {
		if c.Status.Release != release || c.Status.OpenPlan != "" {
			s.t.Fatalf("cluster %s is at release %d, want %d; its open plan is %q", c.Metadata.Name, c.Status.Release, release, c.Status.OpenPlan)
		}
	}
	if held, reserved := s.rows("claims WHERE held"), s.rows("claims WHERE reserved"); held != 2*clusters || reserved != 0 {
		s.t.Fatalf("%d claims are held, and %d reserved", held, reserved)
	}
}

func TestACrashWhileAPlanCreatesClustersLeavesAllOfThemOrNone(t *testing.T) {
	const clusters = 5
	s := newServer(t)
	s.apply(claiming, catalog("a", "b", "c", "d", "e"))
	outcomes := map[int]int{}
	for point, crashes := 1, true; crashes; point++ {
		crashes = s.crashingAt(point, func() { s.apply(numbered(clusters, "v")...) })
		s.ok(s.Sweep(s.ctx, 0))
		created := must(s.Clusters.IDs(s.ctx))
		if claimed := s.rows("claims"); len(created)%clusters != 0 || claimed != 2*len(created) {
			t.Fatalf("a crash at point %d leaves %d clusters and %d claims", point, len(created), claimed)
		}
		outcomes[len(created)]++
		for name := range created {
			s.ok(s.Clusters.Delete(s.ctx, name, false))
		}
	}
	if outcomes[0] < 5 || outcomes[clusters] < 5 {
		t.Errorf("the crashes fell too much alike to show anything: %v", outcomes)
	}
	s.now = s.now.Add(plandb.Life)
	s.ok(s.Sweep(s.ctx, 0))
	if drafts := s.rows("plans WHERE state = 'Draft'"); drafts != 0 {
		t.Errorf("%d half-stored plans stay for ever", drafts)
	}
}

func TestAPauseStopsAWaveMidway(t *testing.T) {
	const clusters = 60
	s := newServer(t)
	s.apply(append(numbered(clusters, "old"), simple, policy(allAtOnce))...)
	id := s.propose(numbered(clusters, "new")...)
	releasing := make(chan struct{})
	notify := sync.OnceFunc(func() { close(releasing) })
	s.DB.Subscribe(func(notices []db.Notice) {
		if slices.ContainsFunc(notices, func(n db.Notice) bool { return n.Kind == "cluster" }) {
			notify()
		}
	})
	var starting sync.WaitGroup
	starting.Go(func() { must(s.Plans.Start(s.ctx, id, v1.StartOptions{})) })
	<-releasing
	must(s.Rollouts.Pause(s.ctx, id))
	starting.Wait()
	s.pass(time.Minute)
	if released := len(must(s.Plans.Get(s.ctx, id)).Released); released == 0 || released == clusters {
		t.Fatalf("%d of %d clusters are released", released, clusters)
	}
	must(s.Rollouts.Resume(s.ctx, id, v1.ResumeOptions{}))
	if released := len(must(s.Plans.Get(s.ctx, id)).Released); released != clusters {
		t.Errorf("%d of %d clusters are released after the resume", released, clusters)
	}
}

func TestPlansThatRaceOnTwoReplicasGiveOutNoRecordTwice(t *testing.T) {
	const racers, each = 6, 3
	s := newServer(t)
	var ips []string
	for i := range (racers - 1) * each {
		ips = append(ips, fmt.Sprint("ip", i))
	}
	s.apply(hosted, catalog(ips...))
	other := *s
	other.open()
	t.Cleanup(func() { _ = other.DB.Close() })
	var racing sync.WaitGroup
	for i := range racers {
		racing.Go(func() {
			var docs []string
			for j := range each {
				docs = append(docs, cluster(fmt.Sprintf("c%d-%d", i, j), ""))
			}
			if _, err := []*server{s, &other}[i%2].try(docs...); err != nil && !strings.Contains(err.Error(), "free") {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	holders := map[string]string{}
	for name := range must(s.Clusters.IDs(s.ctx)) {
		ip := s.released(name)
		if holders[ip] != "" {
			t.Errorf("clusters %s and %s both have %s", name, holders[ip], ip)
		}
		holders[ip] = name
	}
	if claimed := s.rows("claims"); len(holders) < each || claimed != len(holders) {
		t.Errorf("%d clusters exist, and %d records are claimed", len(holders), claimed)
	}
}
