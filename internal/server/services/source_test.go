package services_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func from(source string, docs ...string) v1.Change {
	request := change(v1.ThenStart, docs...)
	request.Source = source
	return request
}

func (s *server) fromGit(docs ...string) (*v1.Plan, error) { return s.run(from("git", docs...)) }

func TestAnEditFromElsewhereBlocksTheSource(t *testing.T) {
	inGit := cluster("a", "v: 2")
	for name, test := range map[string]struct {
		edit            func(s *server, last string)
		place, agreeing string
	}{
		"the form":   {func(s *server, _ string) { s.apply(cluster("a", "v: form")) }, "values.v", cluster("a", "v: form")},
		"an upgrade": {func(s *server, _ string) { s.upgrade() }, "template", onVersion(2, inGit)},
		"an undo":    {func(s *server, last string) { must(s.undo(last)) }, "values.v", cluster("a", "v: 1")},
		"one that still waits": {
			func(s *server, _ string) { s.expect(v1.PlanWaiting, manual(inGit)) }, "approval", manual(inGit),
		},
	} {
		start := func(t *testing.T) *server {
			s := newServer(t)
			must(s.fromGit(simple, simpleV2, cluster("a", "v: 1")))
			test.edit(s, must(s.fromGit(inGit)).ID)
			s.refused(second(s.fromGit(inGit)), `the source "git" would overwrite an edit from elsewhere, to `+test.place+";")
			must(s.fromGit(cluster("b", "v: 2")))
			return s
		}
		t.Run(name+", until the file agrees", func(t *testing.T) {
			s := start(t)
			if p := must(s.fromGit(test.agreeing)); p.State == v1.PlanWaiting {
				must(s.approve(p.ID))
			}
			must(s.fromGit(cluster("a", "v: 3"))) // Git has the last word again.
		})
		t.Run(name+", unless it overwrites", func(t *testing.T) {
			s, request := start(t), from("git", inGit)
			request.Overwrite = true
			must(s.run(request))
			s.expectReleased("a", "2")
			if p := must(s.fromGit(inGit)); !p.Empty() || s.status("a").OpenPlan != "" {
				t.Errorf("got %+v", p)
			}
		})
	}
}

func TestAFileThatAgreesMayChangeOtherThingsToo(t *testing.T) {
	s := newServer(t)
	withPassword := template(1, "{key: v, type: string}, {key: pw, type: string, format: password}", "", "{{ .v }} {{ .pw }}")
	must(s.fromGit(withPassword, cluster("a", "v: 1, pw: first")))
	if edit := s.apply(cluster("a", "v: 1, pw: second")); !strings.Contains(edit.Warnings.Error(), `the source "git" manages cluster a`) {
		t.Errorf("got %v", edit.Warnings)
	}
	s.refused(second(s.fromGit(cluster("a", "v: 2, pw: first"))), "to values.pw;")
	must(s.fromGit(cluster("a", "v: 2, pw: {keep: true}")))
	s.expectReleased("a", "2 second")
}

func TestTwoSourcesDoNotShareACluster(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	if p := must(s.fromGit(simple, cluster("a", "v: 1"))); fmt.Sprint(p.Adopted) != "[template t cluster a]" || s.status("a").Source != "git" || s.status("a").Release != 1 {
		t.Errorf("got %+v", p)
	}
	s.refused(second(s.run(from("other", simple, cluster("a", "v: 1")))), `it is managed by the source "git"`)
}

func TestPruningTouchesOnlyItsSourceAndWaits(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	unused := strings.Replace(simple, "name: t}", "name: unused}", 1)
	must(s.fromGit(catalog("a", "b", "c", "d", "e"), hosted, unused, policy(""), cluster("stays", ""), cluster("goes", ""), cluster("edited", "")))
	must(s.run(from("other", cluster("others", ""))))
	s.apply(cluster("by-hand", ""))
	request := from("git", cluster("stays", ""))
	if p := must(s.run(request)); !p.Empty() {
		t.Fatalf("got %+v", p)
	}

	request.Prune = true
	p := must(s.run(request))
	if want := "[cluster edited cluster goes template t template unused catalog machines policy default]"; p.State != v1.PlanWaiting || fmt.Sprint(p.Pruned) != want {
		t.Fatalf("got %+v", p)
	}
	s.healthy("edited")
	s.apply(member("edited", ""))
	if notes := strings.Join(must(s.approve(p.ID)).Notes, "\n"); strings.Count(notes, "is not pruned") != 3 {
		t.Errorf("got %s", notes)
	}
	s.expectRecords("[{m1 a [edited]} {m2 b [goes (forgotten)]} {m3 c [stays]} {m4 d [others]} {m5 e [by-hand]}] []")
	if n := len(must(s.Library.Templates(ctx, labels.Everything()))) + len(must(s.Library.Policies(ctx, labels.Everything()))); n != 1 || len(must(s.Clusters.History(ctx, "goes"))) != 1 {
		t.Errorf("%d templates and policies are left", n)
	}
	s.refused(second(s.run(request)), "cluster edited: the source")
}

func TestARevertInGitCancelsWhatStillWaits(t *testing.T) {
	original := []string{catalog("a"), simple, cluster("a", "v: 1"), cluster("b", "v: 1")}
	for name, changed := range map[string][]string{
		"a prune":                  original[:3],
		"a change":                 {catalog("a"), simple, manual(cluster("a", "v: 2")), original[3]},
		"a catalog within a prune": {catalog("bad"), simple, original[2]},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			must(s.fromGit(original...))
			request := from("git", changed...)
			request.Prune = true
			waiting := must(s.run(request))
			if revert := must(s.fromGit(original...)); revert.Empty() || revert.Cancels[0].Plan != waiting.ID {
				t.Errorf("got %+v", revert)
			}
			s.refused(second(s.approve(waiting.ID)), "superseded")
		})
	}
}
