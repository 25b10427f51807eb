package services_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestARolloutWaitsForATakeover(t *testing.T) {
	waiting := func(t *testing.T) (s *server, id, takeover string) {
		s = running(t, canaryFirst+", timeout: 5m", "dev", "prod")
		id = s.upgrade()
		s.tell(v1.Report{Sync: v1.SyncDrifted, Health: v1.HealthHealthy, Unadopted: 1, Objects: []v1.ObjectStatus{{
			ObjectID: v1.ObjectID{Kind: "ConfigMap", Name: "a"}, Result: v1.ResultUnadopted,
			Takeover: &v1.Takeover{From: "kubectl", Digest: "d", Fields: []v1.FieldChange{{Path: "/data/v", Hidden: true}}},
		}}}, "dev")
		takeover = s.status("dev").TakeoverPlan
		s.pass(10 * time.Minute)
		s.stands(id, v1.RolloutStateProgressing, "the approval of its takeover, in plan "+takeover, "Released Pending")
		return s, id, takeover
	}
	t.Run("beyond its timeout, and goes on after the approval", func(t *testing.T) {
		s, id, takeover := waiting(t)
		must(s.approve(takeover))
		s.pass(time.Minute)
		s.stands(id, v1.RolloutStateProgressing, "not yet synced", "Released Pending")
		s.healthy("dev")
		s.healthy("prod")
		s.stands(id, v1.RolloutStateCompleted, "2 of 2", "Passed Passed")
	})
	t.Run("and halts if that is turned down", func(t *testing.T) {
		s, id, takeover := waiting(t)
		must(s.Plans.Discard(s.ctx, takeover, ""))
		s.pass(time.Minute)
		s.stands(id, v1.RolloutStateHalted, "turned down", "Failed Pending")
	})
}

func TestATokenCanBindItsClusterAheadOfTheAgent(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: x"), cluster("b", "v: x"))
	ask := func(cluster string, request v1.AgentTokenRequest) (*v1.AgentToken, error) {
		return s.Clusters.CreateAgentToken(s.ctx, cluster, request)
	}
	token := must(ask("a", v1.AgentTokenRequest{ClusterUID: "here"})).Token
	s.refused(second(s.poll(token, v1.PollRequest{ClusterUID: "there"})), "another Kubernetes cluster")
	s.refused(second(ask("a", v1.AgentTokenRequest{ClusterUID: "there"})), "--rebind")

	if must(ask("a", v1.AgentTokenRequest{ClusterUID: "here", Current: token})).Token != token {
		t.Error("a token that is good was replaced")
	}
	if must(ask("b", v1.AgentTokenRequest{Current: token})).Token == token {
		t.Error("one cluster's token was given to another")
	}
	if must(ask("a", v1.AgentTokenRequest{ClusterUID: "there", Current: token, Rebind: true})).Token == token {
		t.Error("a token that is revoked was kept")
	}
	if log := must(json.Marshal(must(s.Audit.Search(s.ctx, false, v1.AuditSearch{}, v1.Page{})))); strings.Contains(string(log), token) {
		t.Errorf("the audit log holds the token: %s", log)
	}
}
