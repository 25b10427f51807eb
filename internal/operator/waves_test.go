package operator_test

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	canary, prod = clusters + "canary", clusters + "prod"
	releases     = "items.#.status.release"
)

func policy(more string) string {
	return own("RolloutPolicy", "default", "grace: 0s, waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {name: prod, "+more+"}]")
}

func theCanary(spec string) string { return cluster("canary, labels: {env: dev}", spec) }

// newWaves has a canary and one cluster after it, both healthy.
func newWaves(t *testing.T, spec string, more ...string) *served {
	t.Helper()
	s := newServed(t)
	s.start().together(append(more, shop(1, ""), policy(""), theCanary(spec), cluster("prod", spec))...)
	s.expect(clusters, releases, "[1,1]")
	s.report("canary", v1.HealthHealthy)
	s.report("prod", v1.HealthHealthy)
	return s
}

// failCanary returns the plan that has changed it.
func (s *served) failCanary() string {
	s.Helper()
	s.expect(canary, "status.release", "2")
	s.report("canary", v1.HealthDegraded)
	s.reason(canary, "Degraded")
	return s.get(canary, "status.plan")
}

func (s *served) undo(id string) {
	s.Helper()
	must(s.admin.Plans().Propose(s.Context(), v1.Change{Undo: id, Then: v1.ThenStart}))
}

// settle waits until the operator has sent all that it is going to, by giving it one more thing to send.
func (s *served) settle() {
	s.Helper()
	s.apply(own("RolloutPolicy", "probe", ""))
	s.reason("rolloutpolicies.slipway.dev NS/probe", "Applied")
}

func TestClustersChangedTogetherAreOneRollout(t *testing.T) {
	s := newWaves(t, "")
	s.stop()
	s.config.Sync.Quiet = 4 * time.Second
	s.start().apply(documents(policy("approval: manual"), theCanary("values: {v: new}"), cluster("prod", "values: {v: new}")))
	s.reason(prod, "RollingOut")
	s.expect(canary, "status.plan", s.get(prod, "status.plan"))
	s.report("canary", v1.HealthHealthy)
	s.approve(prod)
	s.expect(clusters, releases, "[2,2]")
}

func TestNothingGetsRoundTheCanary(t *testing.T) {
	t.Parallel()
	const bad, password = "values: {v: bad}", "values: {token: {secretKeyRef: {name: s, key: k}}}"
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {k: first}}"
	t.Run("not after an undo and a restart", func(t *testing.T) {
		s := newWaves(t, "")
		s.together(theCanary(bad), cluster("prod", bad))
		id := s.failCanary()
		s.reason(prod, "Halted")
		s.undo(id)
		s.expect(clusters, "items.#."+condition("Stalled", "reason"), `["Undone","Undone"]`)
		s.start()
		s.settle()
		s.expect(clusters, releases, "[3,1]")

		s.apply(cluster("prod", bad+", title: Edited"))
		s.expect(prod, condition("Stalled", "reason"), "Halted")
		s.apply(theCanary("values: {v: good}"))
		s.expect(clusters, releases, "[4,1]")
		s.report("canary", v1.HealthHealthy)
		s.expect(clusters, releases, "[4,2]")
	})
	t.Run("not by losing its place in a halted rollout", func(t *testing.T) {
		s := newWaves(t, "profile: p", own("ClusterProfile", "p", ""))
		s.together(theCanary(bad), cluster("prod", "profile: p, "+bad))
		id := s.failCanary()
		s.apply(own("ClusterProfile", "p", "values: {v: other}"))
		s.await(func() string { return map[bool]string{true: "it is not sent again"}[s.get(prod, "status.plan") == id] })
		s.reason(prod, "Halted")
		expectStored(s, s.admin.Clusters().Get, "prod", "spec.values", "{}")
	})
	t.Run("not by being refused until the change is undone", func(t *testing.T) {
		s := newWaves(t, "")
		s.together(theCanary(bad), cluster("prod", "profile: late, "+bad))
		s.undo(s.failCanary())
		s.apply(own("ClusterProfile", "late", ""))
		s.reason("clusterprofiles.slipway.dev NS/late", "Applied")
		s.reason(prod, "Undone")
		s.expect(clusters, releases, "[3,1]")
	})
	t.Run("not by a touch to the Secret of an undone password", func(t *testing.T) {
		s := newWaves(t, password, secret)
		s.patch("secret NS/s", "{stringData: {k: wrong}}")
		s.undo(s.failCanary())
		s.reason(prod, "Undone")
		s.patch("secret NS/s", "{metadata: {annotations: {touched: again}}}")
		s.settle()
		s.expect(clusters, releases, "[3,1]")
		s.patch("secret NS/s", "{stringData: {k: right}}")
		s.expect(clusters, releases, "[4,1]")
	})
	for name, broken := range map[string]string{"is refused": "values: {w: new}", "lacks its Secret": password} {
		t.Run("not while the canary "+name, func(t *testing.T) {
			s := newWaves(t, "")
			s.together(theCanary(broken), cluster("prod", "values: {v: new}"))
			s.reason(prod, "Halted")
			s.apply(theCanary("values: {v: new}"))
			s.expect(clusters, releases, "[2,1]")
			s.report("canary", v1.HealthHealthy)
			s.expect(clusters, releases, "[2,2]")
		})
	}
	t.Run("not while the policy is refused", func(t *testing.T) {
		s := newWaves(t, "")
		s.together(policy("approval: manual, soak: 5 min"), theCanary("values: {v: new}"), cluster("prod", "values: {v: new}"))
		s.reason(canary, "WaitingForPolicy")
		s.apply(policy("approval: manual"))
		s.expect(clusters, releases, "[2,1]")
	})
}

func TestAPlanWaitsOnlyAsLongAsItHasWhatNeedsApproval(t *testing.T) {
	s := newWaves(t, "")
	s.together(theCanary("values: {v: new}"), cluster("prod", "approval: manual"))
	s.expect(canary, condition("ApprovalNeeded", "message"), "~cluster prod")
	s.apply(cluster("prod", ""))
	s.expect(clusters, releases, "[2,1]")
}

func TestAProfileShowsWhatComesOfItsRollout(t *testing.T) {
	const profile = "clusterprofiles.slipway.dev NS/p"
	s := newWaves(t, "profile: p", own("ClusterProfile", "p", ""))
	s.apply(own("ClusterProfile", "p", "values: {v: bad}"))
	s.reason(profile, "RollingOut")
	s.failCanary()
	s.reason(profile, "Halted")
	s.undo(s.get(profile, "status.plan"))
	s.reason(profile, "Undone")
}

func TestAClusterThatTakesMoreRightsHoldsUpNoOther(t *testing.T) {
	s := newServed(t)
	s.ok(s.propose("", strings.Replace(withoutNamespace(shop(1, "")), "shop-1}, spec: {name: shop, ", "shop}, spec: {", 1)))
	s.start().apply(own("RolloutPolicy", "left", ""))
	s.reason("rolloutpolicies.slipway.dev NS/left", "Applied")
	s.stop()
	s.delete("rolloutpolicies.slipway.dev NS/left") // The next token may not detach it.
	s.config.Sync.Server = s.as(must(s.admin.Tokens().Create(t.Context(), false, v1.AccessToken{Name: "forms", Roles: []v1.Role{v1.RoleOperator}})).Token)
	s.start().together(cluster("a", ""), cluster("greedy", "groups: [{name: own, body: ''}]"), cluster("z", ""))
	s.expect(clusters, "items.#."+condition("Ready", "reason"), `["Pending","Refused","Pending"]`)
	s.expect(clusters+"a", "status.plan", s.get(clusters+"z", "status.plan"))
}
