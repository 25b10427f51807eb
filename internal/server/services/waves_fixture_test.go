package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const canaryFirst = "waves: [{name: canary, selector: {matchLabels: {env: dev}}}]"

const allAtOnce = "offline: release"

var simpleV2 = template(2, "{key: v, type: string}", "", "{{ .v }} on v2")

func policy(spec string) string {
	return head + "kind: RolloutPolicy, metadata: {name: default}, spec: {" + spec + "}}"
}

// member is a cluster whose env is its name without the digits.
func member(name, values string) string {
	return strings.Replace(cluster(name, values), "name: "+name, fmt.Sprintf("name: %s, labels: {env: %s}", name, strings.TrimRight(name, "0123456789")), 1)
}

func onVersion(version int, cluster string) string {
	return strings.Replace(cluster, "version: 1", fmt.Sprint("version: ", version), 1)
}

// running returns a fleet under a policy, whose clusters are healthy on version 1.
func running(t *testing.T, policySpec string, clusters ...string) *server {
	t.Helper()
	s := newServer(t)
	docs := []string{simple, simpleV2, policy(policySpec)}
	for _, name := range clusters {
		docs = append(docs, member(name, "v: old"))
	}
	s.apply(docs...)
	s.healthy(clusters...)
	return s
}

// tell is the agents of some clusters fetching their release, and reporting on it.
func (s *server) tell(report v1.Report, clusters ...string) {
	for _, name := range clusters {
		if s.online[name] == "" {
			s.online[name] = s.token(name)
		}
		report.Release = must(s.poll(s.online[name], v1.PollRequest{ClusterUID: name})).ReleaseID
		s.ok(s.Agents.Report(must(s.as(s.online[name])), report))
	}
	s.ok(s.Sweep(s.ctx, 0))
}

func (s *server) healthy(clusters ...string) {
	s.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthHealthy}, clusters...)
}

func (s *server) broken(clusters ...string) {
	s.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthDegraded, Message: "it crashes"}, clusters...)
	s.pass(time.Minute)
}

// pass lets time go by. The agents that are online call twice a minute, and steps are taken only when they are due.
func (s *server) pass(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.now = s.now.Add(min(30*time.Second, end.Sub(s.now)))
		s.ok(s.Sweep(s.ctx, 0))
		for name, token := range s.online {
			must(s.poll(token, v1.PollRequest{ClusterUID: name}))
		}
		s.ok(s.Sweep(s.ctx, 0))
	}
}

func (s *server) run(request v1.Change) (*v1.Plan, error) {
	request.Then = v1.ThenStart
	return s.Planner.Plan(s.ctx, request)
}

func upgradeTo(version int) v1.Change {
	return v1.Change{Upgrade: &v1.Upgrade{To: v1.TemplateRef{Name: "t", Version: version}}}
}

func (s *server) upgrade() string { return must(s.run(upgradeTo(2))).ID }

func (s *server) undo(id string) (*v1.Plan, error) { return s.run(v1.Change{Undo: id}) }

// stands checks a rollout's state, a part of its reason, and the stages of its clusters in order.
func (s *server) stands(id string, state v1.RolloutState, reason, stages string) {
	s.t.Helper()
	r := must(s.Rollouts.Get(s.ctx, id))
	var got []string
	for _, m := range r.Clusters {
		got = append(got, string(m.Stage))
	}
	if r.State != state || !strings.Contains(r.Reason, reason) || strings.Join(got, " ") != stages {
		s.t.Fatalf("got %s (%s) with %v\nwant %s (%s) with [%s]", r.State, r.Reason, r.Clusters, state, reason, stages)
	}
}

// expectVersions checks the version in each cluster's spec, with no call from its agent.
func (s *server) expectVersions(want map[string]int) {
	s.t.Helper()
	for name, version := range want {
		if got := must(s.Clusters.Get(s.ctx, name)).Spec.Template.Version; got != version {
			s.t.Fatalf("cluster %s is on version %d, want %d", name, got, version)
		}
	}
}

func (s *server) objectsInProd() (all string) {
	for _, group := range s.release("prod").Groups {
		for _, object := range group.Objects {
			all += string(object.JSON)
		}
	}
	return all
}

func (s *server) standing(id string) string {
	r := must(s.Rollouts.Get(s.ctx, id))
	return fmt.Sprintf("%s (%s)", r.State, r.Reason)
}
