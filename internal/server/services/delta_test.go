package services_test

import (
	"reflect"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// sent names the objects whose JSON a release has.
func sent(release *v1.Release) (names []string) {
	for _, object := range revision.Objects(release.Groups) {
		if object.JSON != nil {
			names = append(names, object.Name)
		}
	}
	return names
}

// deltaAfter is the poll of an agent that holds a release of cluster a.
func deltaAfter(held *v1.Release) v1.PollRequest {
	return v1.PollRequest{ReleaseID: held.ReleaseID, Applied: held.Plan, Cluster: held.UUID, ClusterUID: "a", Delta: true}
}

func TestADeltaHasOnlyTheObjectsThatTheAgentLacks(t *testing.T) {
	f := fleetOf(t, configMaps("t", 1, "same=1", "edited={{ .v }}"), cluster("a", "v: 1"))
	first := f.release("a")
	f.apply(cluster("a", "v: 2"))
	f.apply(cluster("a", "v: 3")) // The agent misses a release.
	whole := f.release("a")
	whole.Continues = true

	f.damage("blobs", "sealed_content", "digest = '"+f.DB.Key().Digest(first.Groups[0].Objects[0].JSON)+"'")
	delta := must(f.poll(f.token("a"), deltaAfter(first)))
	f.ok(delta.Validate())
	f.shows(sent(delta), "[edited]")
	if got := must(delta.Assemble(map[string]v1.Release{"": *first})); !reflect.DeepEqual(got, whole) {
		t.Errorf("got %+v, want %+v", got, whole)
	}
}

func TestAReleaseIsWholeUnlessTheAgentHoldsOneOfItsOwnHistory(t *testing.T) {
	f := fleetOf(t, configMaps("t", 1, "same=1", "edited={{ .v }}"), cluster("a", "v: 1"))
	first := f.release("a")
	others := f.apply(cluster("b", "v: 1"))
	f.apply(cluster("a", "v: 2"))
	for name, change := range map[string]func(*v1.PollRequest){
		"an older agent":            func(poll *v1.PollRequest) { poll.Delta = false },
		"a plan that has been lost": func(poll *v1.PollRequest) { poll.Applied = "lost" },
		"another cluster's plan":    func(poll *v1.PollRequest) { poll.Applied = others.ID },
	} {
		poll := deltaAfter(first)
		change(&poll)
		if release := must(f.poll(f.token("a"), poll)); release.Base != "" || len(sent(release)) != 2 {
			t.Errorf("with %s: got %+v", name, release)
		}
	}
}

func TestTheReleaseOfAnAddonIsADeltaToo(t *testing.T) {
	f := newFleet(t, "", "dev")
	f.rollOut(configMaps("pair", 1, "same=1", "edited={{ .v }}"), addon("pair", 1, "values: {v: 1}"))
	agent := f.agents["dev"]
	held := *agent.releases["pair"]
	f.start(change(v1.ThenStart, addon("pair", 1, "values: {v: 2}")))

	agent.poll.Delta = true
	answer := must(f.poll(f.online["dev"], agent.poll))
	f.shows(sent(answer.Addons[0].Release), "[edited]")
	whole := must(answer.Assemble(map[string]v1.Release{"pair": held}))
	f.shows(sent(whole.Addons[0].Release), "[same edited]")
}
