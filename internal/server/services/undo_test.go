package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (s *server) expectValues(cluster, want string) {
	s.t.Helper()
	if got := string(must(s.Clusters.Get(s.ctx, cluster)).Spec.Values.AppendJSON(nil)); got != want {
		s.t.Fatalf("cluster %s has the values %s, want %s", cluster, got, want)
	}
}

func TestAnUpgradeMigratesValuesAndAnUndoRestoresThem(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, "{key: host, type: string}, {key: legacy, type: string}, {key: size, enum: [Small, Big, Huge]}", "", "{{ .host }} {{ .legacy }} {{ .size }}"),
		cluster("a", "host: x, legacy: y, size: Big"), cluster("b", "host: x, legacy: y, size: Huge"))
	published := s.apply(template(2, "{key: domain, type: string}, {key: size, enum: [Small, Large]}",
		"migrations: [{from: 1, rename: {host: domain}, drop: [legacy], map: {size: {Big: Large}}}],", "{{ .domain }} {{ .size }}"))
	if b := published.Breaking[0]; len(published.Released) != 0 || fmt.Sprint(b.Changes) != `[size no longer accepts "Huge"]` || len(b.WouldBlock) != 1 || b.WouldBlock[0].Cluster != "b" {
		t.Fatalf("got %+v", published)
	}

	request := upgradeTo(2)
	s.refused(second(s.run(request)), `cluster b: size: "Huge" is not one of`)
	s.expectVersions(map[string]int{"a": 1})
	request.SkipBlocked = true
	before, id := s.release("a"), must(s.run(request)).ID
	s.expectValues("a", `{"domain":"x","size":"Large"}`)
	s.expectVersions(map[string]int{"a": 2, "b": 1})

	s.ok(s.Library.SetWithdrawn(s.ctx, v1.TemplateRef{Name: "t", Version: 1}, true))
	s.healthy("a")
	undo := must(s.undo(id))
	s.expectValues("a", `{"host":"x","legacy":"y","size":"Big"}`)
	if after := s.release("a"); after.Revision != before.Revision || after.Number != 3 {
		t.Errorf("got %+v", after)
	}
	s.pass(time.Minute)
	s.stands(undo.ID, v1.RolloutStateProgressing, "", "Released") // No earlier health counts, though the revision is the same.
	s.stands(id, v1.RolloutStateUndone, "", "Passed")
	s.refused(second(s.undo(id)), "nothing to undo")
}

func TestAnUndoGrantsNothing(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1, disk: false"))
	undo := must(s.undo(s.apply(cluster("a", "v: 2")).ID))
	grants := s.release("a").Grants
	if undo.State != v1.PlanReleased || undo.Destructive() || len(grants) != 1 || grants[0].Action != v1.ActionKeep {
		t.Errorf("got %+v with the grants %v", undo, grants)
	}
	s.expectReleased("a", "1")
}

func TestAnUndoKeepsWhatWasGeneratedSince(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, "", "", "none"), template(2, "", "generated: [{key: pw, kind: password}],", "{{ .pw }}"), cluster("a", ""))
	id := s.upgrade()
	first := s.released("a")
	must(s.undo(id))
	s.upgrade()
	s.expectReleased("a", first)
}

func TestAnUndoDoesNotOverwriteALaterChange(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"), cluster("b", "v: 1"))
	first, later := s.apply(cluster("a", "v: 2"), cluster("b", "v: 2")), s.apply(cluster("b", "v: 3"))
	s.refused(second(s.undo(first.ID)), "cluster b: plan "+later.ID+" has changed it since")
	must(s.undo(later.ID))
	must(s.undo(first.ID))
	s.expectReleased("a", "1")
	s.expectReleased("b", "1")
}

func TestAnUndoThatWasReviewedIsStaleOnceTheRolloutGoesOn(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	id := s.upgrade()
	reviewed := must(s.Planner.Plan(s.ctx, v1.Change{Undo: id}))
	s.healthy("dev")
	s.refused(second(s.Plans.Start(s.ctx, reviewed.ID, v1.StartOptions{})), "has gone on since")
}

func TestAnUndoWaitsForAClusterInManualMode(t *testing.T) {
	s := newServer(t)
	must(s.approve(s.expect(v1.PlanWaiting, simple, manual(cluster("a", "v: 1"))).ID))
	undo := must(s.undo(must(s.approve(s.expect(v1.PlanWaiting, manual(cluster("a", "v: 2"))).ID)).ID))
	s.expectReleased("a", "2")
	must(s.approve(undo.ID))
	s.expectReleased("a", "1")
}

func TestAPolicyCanRollBackByItself(t *testing.T) {
	s := running(t, "onFailure: rollback, "+canaryFirst, "dev", "prod")
	id := s.upgrade()
	s.tell(v1.Report{Sync: v1.SyncFailed, Message: "forbidden"}, "dev")
	s.now = s.now.Add(time.Minute)
	s.ok(s.Sweep(s.ctx, 0))
	s.stands(id, v1.RolloutStateHalted, "forbidden", "Failed Pending")

	s.restart() // Between the halt and the undo.
	s.pass(time.Second)
	s.stands(id, v1.RolloutStateUndone, "forbidden", "Failed Dropped")
	s.expectVersions(map[string]int{"dev": 1, "prod": 1})
	if last := must(s.Clusters.History(s.ctx, "dev"))[2]; last.Undoes != id || !strings.Contains(last.Author, "policy") {
		t.Errorf("got %+v", last)
	}
}

func TestARollbackThatCannotBeMadeSaysSo(t *testing.T) {
	s := running(t, "onFailure: rollback", "a")
	id := s.upgrade()
	s.ok(s.Library.DeleteTemplate(s.ctx, "t", 1))
	s.broken("a")
	s.stands(id, v1.RolloutStateHalted, "it cannot be rolled back: cluster a: template t v1 has been deleted", "Failed")
}

func TestUndoingAnUndoDoesNotBringBackAWithdrawnVersion(t *testing.T) {
	s := running(t, "", "a")
	undo := must(s.undo(s.upgrade()))
	s.ok(s.Library.SetWithdrawn(s.ctx, v1.TemplateRef{Name: "t", Version: 2}, true))
	s.refused(second(s.undo(undo.ID)), "t v2 is withdrawn")
}
