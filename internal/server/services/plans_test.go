package services_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestBadInputStoresNothing(t *testing.T) {
	s := newServer(t)
	docs := []string{catalog("a"), simple, cluster("good", "v: 1"), cluster("bad", "vv: 1"), cluster("worse", "v: [1]")}
	_, err := s.try(docs...)
	for _, want := range []string{`f.yaml:7: cluster bad: no parameter "vv"`, "f.yaml:7: cluster bad: v is required", "f.yaml:9: cluster worse: v: must be a single value"} {
		s.refused(err, want)
	}
	s.propose(docs...)
	ctx, all := asAdmin(t), labels.Everything()
	if n := len(must(s.Clusters.Search(ctx, v1.ClusterSearch{})).Items) + len(must(s.Library.Templates(ctx, all))) + len(must(s.Library.Catalogs(ctx, all))) + len(must(s.Plans.List(ctx, v1.PlanSearch{})).Items); n != 0 {
		t.Errorf("%d things were stored", n)
	}

	skipping := change(v1.ThenStart, docs...)
	skipping.SkipBlocked = true
	if p := must(s.Planner.Plan(ctx, skipping)); fmt.Sprint(p.Released) != "[good]" || len(p.Blocked) != 2 {
		t.Errorf("got %+v", p)
	}
}

func TestAStoredTemplatesErrorsKeepTheirLines(t *testing.T) {
	s := newServer(t)
	s.apply("\n\n" + template(1, "{key: v, type: string}", "", `{{ fail .v }}`))
	s.restart()
	s.refused(second(s.try(cluster("a", "v: stop"))), "f.yaml:3: cluster a: in main: stop")
}

func TestApplyingTheSameFilesAgainChangesNothing(t *testing.T) {
	s := newServer(t)
	docs := []string{catalog("a", "b"), cluster("a", "n: 9007199254740993, s: TRUE, pw: x"), template(1,
		"{key: h, catalog: machines, autoselect: true}, {key: n, type: number}, {key: s, type: string}, {key: pw, type: string, format: password}, {key: f, type: number, default: 0.7, immutable: true}",
		"generated: [{key: g, kind: password}],", "{{ .h.ip }} {{ .n }} {{ .s }} {{ .f }} {{ .dc_domain }} {{ .dc_caBundle }}")}
	s.apply(docs...)
	s.restart()
	s.expectReleased("a", "a 9007199254740993 TRUE 0.7 slipway.example.org Y2E=")
	if p := s.expect("", docs...); !p.Empty() || p.Unchanged != 1 {
		t.Errorf("got %+v", p)
	}
	if got := string(must(s.Clusters.Get(s.ctx, "a")).Spec.Values.AppendJSON(nil)); got != `{"n":9007199254740993,"pw":{"keep":true},"s":"TRUE"}` {
		t.Errorf("the stored values are %s", got)
	}
}

func TestASpecChangesOnlyWhenItIsReleased(t *testing.T) {
	for name, test := range map[string]struct{ before, after string }{
		"a destructive change": {cluster("a", "v: old"), cluster("a", "v: new, disk: false")},
		"entering manual mode": {cluster("a", "v: old"), manual(cluster("a", "v: new"))},
		"leaving it":           {manual(cluster("a", "v: old")), cluster("a", "v: new")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			if p := must(s.try(simple, test.before)); p.State == v1.PlanWaiting {
				must(s.approve(p.ID))
			}
			p := s.expect(v1.PlanWaiting, strings.Replace(simple, "version: 1", "version: 2", 1), test.after)
			s.restart()
			s.expectReleased("a", "old")
			if c := must(s.Clusters.Get(s.ctx, "a")); c.Spec.Values.TextOf("v") != "old" || c.Status.OpenPlan != p.ID {
				t.Errorf("got %+v", c)
			}
			s.ok(second(s.Library.Template(s.ctx, "t", 2))) // Templates are published at once.

			must(s.approve(p.ID))
			s.expectReleased("a", "new")
			s.refused(second(s.approve(p.ID)), "released already")
		})
	}
}

func TestANewerPlanTakesAClusterOutOfAnOlderOne(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"), cluster("b", "v: 1"), cluster("c", "v: 1"))
	older := s.expect(v1.PlanWaiting, cluster("a", "v: 2, disk: false"), cluster("b", "v: 2"), cluster("c", "v: 2"))
	newer := s.apply(cluster("b", "v: 3"), cluster("c", "v: 1"))
	if want := "clusters b, c taken out of plan " + older.ID; len(newer.Notes) != 1 || newer.Notes[0] != want {
		t.Errorf("got %q, want %q", newer.Notes, want)
	}
	if p := must(s.approve(older.ID)); fmt.Sprint(p.Released) != "[a]" || !strings.Contains(p.Dropped["b"], newer.ID) {
		t.Errorf("got %+v", p)
	}
	s.expectReleased("b", "3")
	s.expectReleased("c", "1")

	last := s.expect(v1.PlanWaiting, cluster("b", "v: 3, disk: false"))
	s.apply(cluster("b", "v: 4"))
	s.refused(second(s.approve(last.ID)), "superseded")
}

func TestAReviewedPlanStartsAsItWasOrNotAtAll(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"), cluster("b", "v: 1"))
	id := s.propose(cluster("a", "v: 2"), cluster("b", "v: 2"))
	s.expectReleased("a", "1")
	s.refused(second(s.approve(id)), "has not been started")
	s.apply(cluster("b", "v: 3"))

	s.refused(second(s.Plans.Start(s.ctx, id, v1.StartOptions{})), "cluster b: it has changed since the plan was made")
	s.expectReleased("a", "1")
	must(s.Plans.Start(s.ctx, id, v1.StartOptions{SkipBlocked: true}))
	s.expectReleased("a", "2")
	s.expectReleased("b", "3")
}

func TestWhatIsReleasedIsNotRenderedAgain(t *testing.T) {
	s := newServer(t)
	id := s.propose(template(1, "", "", "{{ .dc_domain }}"), cluster("a", ""))
	s.URL.Host = "moved.example.org"
	must(s.Plans.Start(s.ctx, id, v1.StartOptions{}))
	s.expectReleased("a", "slipway.example.org")
}

func TestTwoAuthorsCannotPublishOneVersion(t *testing.T) {
	s := newServer(t)
	id := s.propose(template(1, "", "", "mine"))
	s.apply(template(1, "", "", "theirs"))
	s.refused(second(s.Plans.Start(s.ctx, id, v1.StartOptions{})), "has been published since")

	s.ok(s.Library.DeleteTemplate(s.ctx, "t", 1))
	s.refused(second(s.try(template(1, "", "", "mine"))), "was published with other content and deleted")
	s.apply(template(1, "", "", "theirs"), cluster("a", ""))
	s.refused(s.Library.DeleteTemplate(s.ctx, "t", 0), "is used by 1 cluster")
}

func TestOnlyAStartedPlanReservesRecords(t *testing.T) {
	for name, end := range map[string]func(*server, string){
		"until it is discarded": func(s *server, id string) { must(s.Plans.Discard(s.ctx, id, "")) },
		"until it expires":      func(s *server, _ string) { s.now = s.now.Add(8 * 24 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.apply(catalog("a"), hosted)
			preview := s.propose(cluster("previewed", ""))
			s.expect(v1.PlanWaiting, manual(cluster("waiting", "")))
			waiting := s.expect(v1.PlanWaiting, manual(cluster("waiting", ""))) // It finds its own reservation again.
			s.refused(second(s.try(cluster("late", ""))), "only 0 free")
			s.refused(second(s.Plans.Start(s.ctx, preview, v1.StartOptions{})), "another cluster has taken a record")

			end(s, waiting.ID)
			s.apply(cluster("late", ""))
			s.refused(second(s.approve(waiting.ID)), "apply the files again")
		})
	}
}

func TestNoRecordIsGivenOutTwice(t *testing.T) {
	s := newServer(t)
	s.apply(catalog(strings.Fields("a b c d e f g h i j")...), hosted)
	var creates sync.WaitGroup
	errs := make([]error, 50)
	for i := range errs {
		creates.Go(func() { _, errs[i] = s.try(cluster(fmt.Sprint("c", i), "")) })
	}
	creates.Wait()
	given := map[string]bool{}
	for i, err := range errs {
		if err == nil {
			given[s.released(fmt.Sprint("c", i))] = true
		} else {
			s.refused(err, "only 0 free")
		}
	}
	if clusters := must(s.Clusters.Search(s.ctx, v1.ClusterSearch{})).Items; len(given) != 10 || len(clusters) != 10 {
		t.Errorf("%d clusters have the records %v", len(clusters), given)
	}
}

func TestEditingARecordIsAPlan(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b", "c"), hosted, cluster("one", "h: m1"), cluster("two", "h: m2"))
	waiting := s.expect(v1.PlanWaiting, manual(cluster("one", "h: m1")), cluster("three", "h: m3"))
	if p := s.apply(catalog("a", "B", "C")); fmt.Sprint(p.Released) != "[two]" {
		t.Errorf("got %+v", p)
	}
	s.expectReleased("two", "B")
	if p := must(s.approve(waiting.ID)); fmt.Sprint(p.Released) != "[one]" || !strings.Contains(p.Dropped["three"], "a record that it uses has changed") {
		t.Errorf("got %+v", p)
	}

	edit := s.expect(v1.PlanWaiting, catalog("A", "B", "changed"))
	s.apply(cluster("four", "h: m3"))
	s.expectReleased("four", "C") // The edit is not in force while it waits.
	s.refused(second(s.approve(edit.ID)), "that cluster four uses")
	s.refused(second(s.try(catalog("a"))), "record m2 is in use here")
}

func TestDeletingACluster(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b"), hosted, cluster("destroyed", "h: m1"), cluster("forgotten", "h: m2"))
	token, waiting := s.token("forgotten"), s.expect(v1.PlanWaiting, cluster("forgotten", "h: m2, disk: false"))
	s.ok(s.Clusters.Delete(s.ctx, "destroyed", false))
	s.ok(s.Clusters.Delete(s.ctx, "forgotten", true))

	s.refused(second(s.poll(token, v1.PollRequest{})), "revoked")
	s.refused(second(s.approve(waiting.ID)), "superseded")
	s.apply(cluster("new", "h: m1"))
	s.refused(second(s.try(cluster("forgotten", "h: m2"))), "slipway catalog release machines m2")
	s.refused(s.Library.ReleaseRecord(s.ctx, "machines", "m1"), "no forgotten cluster holds")
	s.refused(s.Library.Delete(s.ctx, v1.DocumentRef{Kind: v1.KindCatalog, Name: "machines"}), "is held by")
	s.ok(s.Library.ReleaseRecord(s.ctx, "machines", "m2"))
	s.apply(cluster("forgotten", "h: m2"))
}

func TestAGrantIsCarriedUntilItIsConfirmedOrLapses(t *testing.T) {
	granted := func(t *testing.T) (*server, []v1.Grant) {
		s := newServer(t)
		s.apply(simple, cluster("a", "v: 1"))
		must(s.approve(s.expect(v1.PlanWaiting, cluster("a", "v: 1, disk: false")).ID))
		s.apply(cluster("a", "v: 2, disk: false"))
		grants := s.release("a").Grants
		if want := (v1.Grant{Action: v1.ActionDelete, Object: v1.ObjectID{Kind: "Namespace", Name: "disk"}, Since: 2}); len(grants) != 1 || grants[0] != want {
			t.Fatalf("got %v", grants)
		}
		return s, grants
	}
	t.Run("confirmed", func(t *testing.T) {
		s, grants := granted(t)
		s.report(v1.Report{Release: s.release("a").ReleaseID, Confirmed: grants})
		s.report(v1.Report{Release: s.release("a").ReleaseID})
		s.apply(cluster("a", "v: 3, disk: false"))
		if got := s.release("a").Grants; len(got) != 0 {
			t.Errorf("got %v", got)
		}
	})
	t.Run("the object returns", func(t *testing.T) {
		s, _ := granted(t)
		s.apply(cluster("a", "v: 2"))
		if got := s.release("a").Grants; len(got) != 0 {
			t.Errorf("got %v", got)
		}
	})
}

func TestARunawayTemplateHoldsNothingUp(t *testing.T) {
	s := newServer(t)
	docs := []string{template(1, "", "", "{{ range 2000000000 }}{{ end }}")}
	for i := range 300 {
		docs = append(docs, cluster(fmt.Sprint("c", i), ""))
	}
	_, err := s.try(docs...)
	if s.refused(err, "limit"); strings.Count(err.Error(), "not rendered") < 200 {
		t.Errorf("nearly every cluster was tried:\n%.500s", err)
	}
	s.apply(simple, cluster("a", "v: 1"))
}

func TestADriverThatTheServerLacksIsRefused(t *testing.T) {
	s := newServer(t)
	s.refused(second(s.try(template(1, "", "infrastructure: {driver: kubeadm},", ""), cluster("a", ""))), "needs the driver kubeadm")
}
