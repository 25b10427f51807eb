package services_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestAPlansObjectsOpenBeforeAndAfterItsRelease(t *testing.T) {
	s := newServer(t)
	created := s.apply(simple, cluster("a", "v: one"), cluster("b", "v: one")).ID
	viewer := s.by("viewer", false, v1.RoleViewer)
	expect := func(id, want string) {
		t.Helper()
		if got := asJSON(must(s.Plans.Objects(viewer.ctx, id, "b", "w/w"))); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	id, discarded := s.propose(cluster("a", "v: two"), cluster("b", "v: three")), s.propose(cluster("b", "v: four"))
	expect(id, `"-v: one","+v: three"`)
	must(s.Plans.Start(s.ctx, id, v1.StartOptions{}))
	expect(id, `"-v: one","+v: three"`)
	expect(created, `"+v: one"`)
	must(s.Plans.Discard(s.ctx, discarded, ""))
	s.refused(second(s.Plans.Objects(viewer.ctx, discarded, "b", "")), "its objects are not kept")
	s.refused(second(s.Plans.Objects(viewer.ctx, id, "c", "")), "changes no object")
}

func TestAReviewMasksWhatHasBecomeAPassword(t *testing.T) {
	s := newServer(t)
	withImage := strings.Replace(simple, `\nv: `, `\nimage: `, 1)
	s.apply(withImage, profileOf("p", "values: {v: marker1}"), profiled(cluster("a", "")))
	first := must(s.Plans.List(s.ctx, v1.PlanSearch{})).Items[0].ID
	edit := s.apply(profileOf("p", "values: {v: marker2}"))
	if got := asJSON(edit.Review); !strings.Contains(got, "marker1 → marker2") {
		t.Fatalf("got %s", got)
	}
	s.apply(template(2, "{key: v, type: string, format: password}", "", "{{ .v }}"))
	for _, id := range []string{first, edit.ID} {
		if got := asJSON(must(s.Plans.Get(s.ctx, id))) + asJSON(must(s.Plans.Objects(s.ctx, id, "a", "*"))); strings.Contains(got, "marker") {
			t.Errorf("got %s", got)
		}
	}
}

func TestAReviewLeavesOutAClusterThatHasLeftThePlan(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"), cluster("b", "v: 1"))
	id := s.expect(v1.PlanWaiting, cluster("a", "v: 1, disk: false"), cluster("b", "v: 1, disk: false")).ID
	s.apply(cluster("a", "v: 2"))
	review := must(s.Plans.Get(s.ctx, id)).Review
	if steps := review.Section(v1.SectionDestructive).Entries; len(steps) != 1 || fmt.Sprint(review.Scopes[steps[0].Scope]) != "[b]" {
		t.Errorf("got %+v", review)
	}
}

func TestTheServerTellsOfAPatchThatHidesAChange(t *testing.T) {
	s := newServer(t)
	patched := strings.Replace(cluster("a", ""), "values:", "patches: [{target: {kind: W}, patch: '{v: hotfix}'}], values:", 1)
	s.apply(template(1, "", "", "old"), patched)
	p := s.apply(template(2, "", "", "new"), strings.Replace(patched, "version: 1", "version: 2", 1))
	if got := asJSON(p.Review.Section(v1.SectionPatches)); !strings.Contains(got, `v would be \"new\", but the patch sets \"hotfix\"`) {
		t.Errorf("got %s", got)
	}
}

func TestTheServerRefusesAProfilesPatchThatMatchesNothing(t *testing.T) {
	s := newServer(t)
	s.apply(simple, profileOf("p", ""), profiled(cluster("a", "v: 1")))
	s.refused(second(s.try(profileOf("p", "patches: [{target: {kind: Typo}, patch: '{v: x}'}]"))), "matches no object in any cluster")
}

func TestOpeningObjectsShowsAViewerNothingThatABodySpellsOut(t *testing.T) {
	s := newServer(t)
	const body = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: marker1}}\n---\n{apiVersion: a/v1, kind: W, metadata: {name: w}, v: [marker1, --pw=marker1]}"
	id := s.apply(cluster("a", ""), fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: 1, groups: [{name: main, body: %q}],
	  infrastructure: {sections: [{name: ssh, body: "{kind: Login, key: marker2}"}]}}}`, body)).ID
	if got := asJSON(must(s.Plans.Objects(s.by("viewer", false, v1.RoleViewer).ctx, id, "a", "*"))); strings.Contains(got, "marker") || !strings.Contains(got, "--pw=(hidden)") {
		t.Errorf("got %s", got)
	}
	if got := asJSON(must(s.Plans.Objects(s.ctx, id, "a", "Login/*"))); !strings.Contains(got, "marker2") {
		t.Errorf("an admin got %s", got)
	}
}

func TestAnUndoDeclaresTheWayBack(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	renamed := template(2, "{key: w, type: string}", "migrations: [{from: 1, rename: {v: w}}],", "{{ .w }}")
	id := s.apply(renamed, strings.Replace(cluster("a", "w: 2"), "version: 1", "version: 2", 1)).ID
	got := asJSON(must(s.Planner.Plan(s.ctx, v1.Change{Undo: id})).Review.Section(v1.SectionDeclared))
	for _, want := range []string{"template t v2 → v1", "renames w to v", `value v: \"2\" → \"1\"`} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
