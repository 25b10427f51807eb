package services_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestAnAgentGetsItsGroupsOnly(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, "", `infrastructure: {sections: [{name: ssh, body: "{kind: SSHConfig, key: {{ .dc_sshPrivateKey }} }"}]},`, "x"), cluster("a", ""))
	if text := string(must(json.Marshal(s.release("a")))); strings.Contains(text, "SSHConfig") || !strings.Contains(text, `"v":"x"`) {
		t.Errorf("got %s", text)
	}
}

func TestAPollWaitsForNews(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	token := s.token("a")
	poll := v1.PollRequest{ReleaseID: s.release("a").ReleaseID, ClusterUID: "a"}
	if release := must(s.poll(token, poll)); release != nil {
		t.Fatalf("got %+v with nothing new", release)
	}
	// wait returns what a poll that is under way makes of an event.
	wait := func(event func()) (release *v1.Release, err error) {
		s.now = s.now.Add(time.Second)
		answered := make(chan struct{})
		go func() {
			poll.Wait = 3600
			release, err = s.poll(token, poll)
			close(answered)
		}()
		for s.status("a").LastSeen.UnixMilli() != s.now.UnixMilli() {
			time.Sleep(time.Millisecond)
		}
		event()
		<-answered
		return release, err
	}
	release := must(wait(func() { s.apply(cluster("a", "v: 2")) }))
	if poll.ReleaseID = release.ReleaseID; release.Number != 2 {
		t.Errorf("got %+v", release)
	}
	s.refused(second(wait(func() { must(s.Clusters.CreateAgentToken(s.ctx, "a", v1.AgentTokenRequest{RevokeOthers: true})) })), "revoked")
}

func TestAStatusBelongsToARelease(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	first := s.release("a")
	healthy := v1.Report{Release: first.ReleaseID, Sync: v1.SyncSynced, Health: v1.HealthHealthy}
	s.report(healthy)
	if status := s.status("a"); !status.Ready() || status.AppliedRevision != first.Revision {
		t.Fatalf("got %+v", status)
	}

	s.apply(cluster("a", "v: 2"))
	s.apply(cluster("a", "v: 1"))
	s.report(healthy)
	if status := s.status("a"); status.Revision != first.Revision || status.Sync != v1.SyncPending || status.Health != v1.HealthUnknown {
		t.Errorf("old health passed for a return to the same revision: %+v", status)
	}

	s.report(v1.Report{Release: s.release("a").ReleaseID, Sync: v1.SyncFailed})
	s.report(healthy)
	if got := s.status("a").Sync; got != v1.SyncFailed {
		t.Errorf("a late report made the cluster %s", got)
	}
}

func TestAReplacementIsAskedForUntilItIsAnswered(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	s.report(v1.Report{Release: s.release("a").ReleaseID, Sync: v1.SyncFailed, Objects: []v1.ObjectStatus{
		{ObjectID: v1.ObjectID{APIGroup: "a", Kind: "W", Name: "w"}, Result: v1.ResultNeedsReplacement},
	}})
	first := s.status("a").OpenPlan

	s.now = s.now.Add(8 * 24 * time.Hour)
	s.refused(second(s.approve(first)), "expired")
	s.release("a") // The agent's next call.
	again := s.status("a").OpenPlan
	if first == "" || again == "" || again == first {
		t.Fatalf("the plans are %q and %q", first, again)
	}

	must(s.Plans.Discard(s.ctx, again, ""))
	if release := s.release("a"); s.status("a").OpenPlan != "" || release.Number != 1 {
		t.Errorf("got %+v", s.status("a"))
	}
}
