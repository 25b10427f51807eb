package services_test

import (
	"context"
	"fmt"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// fromHub is a change by an operator, at which the resource of cluster a has an edition.
func fromHub(edition string, docs ...string) v1.Change {
	request := from("hub", docs...)
	request.Resources = map[string]v1.SourceResource{"cluster a": {Name: "Cluster fleet/a", ContentHash: edition}}
	return request
}

func (s *server) expectManaged(want string) {
	s.t.Helper()
	got := "nothing"
	for _, m := range must(s.Sources.List(s.ctx, v1.ManagedSearch{Source: "hub", Kind: "cluster"})) {
		got = fmt.Sprintf("edition %q, planned %q, edited %t", m.Resource.ContentHash, m.PlannedHash, m.Edited)
	}
	if got != want {
		s.t.Fatalf("got %s, want %s", got, want)
	}
}

func TestASourceLearnsWhichEditionIsInForce(t *testing.T) {
	s := newServer(t)
	s.apply(simple, simpleV2)
	first := must(s.run(fromHub("1", manual(cluster("a", "v: 1"))))).ID
	s.expectManaged(`edition "", planned "1", edited false`)
	must(s.approve(first))
	second := must(s.run(fromHub("2", cluster("a", "v: 2")))).ID
	s.expectManaged(`edition "1", planned "2", edited false`)
	must(s.approve(second))
	must(s.approve(must(s.undo(second)).ID))
	s.expectManaged(`edition "2", planned "", edited true`)

	// Unlike Git, it need not agree with the undo first.
	third := must(s.run(fromHub("3", cluster("a", "v: 3"))))
	s.ok(s.Sources.Detach(s.ctx, v1.DocumentRef{Kind: v1.KindCluster, Name: "a"}, "hub"))
	s.expectManaged("nothing")
	if _, err := s.approve(third.ID); err == nil {
		t.Error("the plan of a detached cluster can still be approved")
	}
}

func TestWhatAResourceManagesIsSteeredButNotEdited(t *testing.T) {
	s := newServer(t)
	s.apply(simple, simpleV2)
	must(s.run(fromHub("1", cluster("a", "v: 1"))))
	const why = "it comes from Cluster fleet/a"
	s.refused(second(s.try(cluster("a", "v: 2"))), why)
	s.refused(second(s.run(v1.Change{Then: v1.ThenStart, Upgrade: &v1.Upgrade{To: must(s.Library.Template(s.ctx, "t", 2)).Ref()}})), why)
	s.refused(s.Clusters.Delete(s.ctx, "a", true), why)
	s.refused(s.Sources.Detach(s.ctx, v1.DocumentRef{Kind: v1.KindCluster, Name: "a"}, "another"), "no source manages")
	must(s.try(cluster("a", "v: 1")))
	s.ok(s.Clusters.SetPaused(s.ctx, "a", true))
	s.expectManaged(`edition "1", planned "", edited false`)
}

func TestASourceDestroysOnlyItsOwnAndOnlyAfterApproval(t *testing.T) {
	s := withMachines(t, cluster("a", "h: [m1]"))
	destroy := fromHub("last")
	destroy.Destroy = []string{"a"}
	s.refused(second(s.run(destroy)), `does not manage a cluster "a"`)
	must(s.run(fromHub("1", cluster("a", "h: [m1]"))))
	waiting := must(s.run(destroy))
	s.expectMachines("a", v1.InfrastructureReady, true)
	s.expectManaged(`edition "1", planned "last", edited false`)

	must(s.approve(waiting.ID))
	s.work(breaks)
	s.expectMachines("a", v1.InfrastructureDeletionFailed, true)
	s.ok(s.Clusters.Delete(s.ctx, "a", false, "h1")) // A dead host can be skipped by hand.
	s.work(func(context.Context, *provision.Task) error { return nil })
	s.expectManaged("nothing")
	s.apply(cluster("b", "h: [m1]"))
}
