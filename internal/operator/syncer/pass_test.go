package syncer

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
)

// These tests give a pass what it would have fetched. Those of package operator have a server and an API server.

func newPass() *pass {
	return &pass{
		controller: &controller{events: &events.FakeRecorder{}},
		workspace:  &workspace{name: "default"},
		next:       pollInterval,
		managed:    map[v1.DocumentRef]v1.ManagedDocument{},
		clusters:   map[string]v1.Cluster{},
		plans:      map[string]*v1.Plan{},
	}
}

// addCluster returns a Cluster resource that has not been sent.
func (p *pass) addCluster(namespace, name string) *resource {
	o := &object{Object: crd.Object{"apiVersion": v1.APIVersion, "kind": "Cluster"}}
	o.SetNamespace(namespace)
	o.SetName(name)
	o.SetUID(types.UID(namespace + "/" + name))
	r := &resource{object: o, name: control.KeyOf(o).String(), ref: v1.DocumentRef{Kind: v1.KindCluster, Name: name}, contentHash: "current"}
	p.loadAttempts([]*resource{r}, false)
	return r
}

// setReleased gives the server a healthy cluster that came from a resource with some content.
func (p *pass) setReleased(r *resource, contentHash string) {
	p.managed[r.ref] = v1.ManagedDocument{DocumentRef: r.ref, Resource: v1.SourceResource{Name: r.name, ContentHash: contentHash}}
	p.clusters[r.ref.Name] = v1.Cluster{Status: v1.ClusterStatus{
		Release: 1, Infrastructure: v1.InfrastructureAttached, Sync: v1.SyncSynced, Health: v1.HealthHealthy,
	}}
}

// setPlanned puts a resource's current content in an open plan.
func (p *pass) setPlanned(r *resource, id string, plan *v1.Plan) {
	managed := p.managed[r.ref]
	managed.Plan = id
	managed.PlannedHash = r.contentHash
	p.managed[r.ref] = managed
	p.plans[id] = plan
	p.record(r, id, "")
}

func rolloutIn(state v1.RolloutState) *v1.Plan { return &v1.Plan{Rollout: &v1.Rollout{State: state}} }

func expectEvaluation(t *testing.T, p *pass, r *resource, wantSend bool, wantReason string) {
	t.Helper()
	sends, err := p.evaluate(t.Context(), r)
	if err != nil || sends != wantSend || r.verdict.reason != wantReason {
		t.Errorf("got send=%t, %+v, %v; want send=%t, %q", sends, r.verdict, err, wantSend, wantReason)
	}
}

func TestOnlyContentThatTheServerLacksIsSent(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		arrange func(*pass, *resource)
		sends   bool
		reason  string
	}{
		"an edit":                             {func(*pass, *resource) {}, true, ""},
		"what is released":                    {func(p *pass, r *resource) { p.setReleased(r, "current") }, false, "Synced"},
		"what rolls out":                      {func(p *pass, r *resource) { p.setPlanned(r, "p", rolloutIn(v1.RolloutStateProgressing)) }, false, "RollingOut"},
		"what has halted":                     {func(p *pass, r *resource) { p.setPlanned(r, "p", rolloutIn(v1.RolloutStateHalted)) }, false, "Halted"},
		"what is at a gate":                   {func(p *pass, r *resource) { p.setPlanned(r, "p", rolloutIn(v1.RolloutStateWaiting)) }, false, "WaitingForApproval"},
		"what was refused is checked again":   {func(p *pass, r *resource) { p.record(r, "", "no") }, true, "Refused"},
		"an edit while the policy is refused": {func(p *pass, _ *resource) { p.badPolicy = "RolloutPolicy a/default" }, false, "WaitingForPolicy"},
		"what lacks its Secret":               {func(_ *pass, r *resource) { r.fault.reason = "NoSecret" }, false, "NoSecret"},
		"what a restored server has lost": {func(p *pass, r *resource) {
			p.record(r, "p", "")
			p.plans["p"] = &v1.Plan{}
		}, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPass()
			r := p.addCluster("a", "oslo")
			p.setReleased(r, "earlier")
			test.arrange(p, r)
			expectEvaluation(t, p, r, test.sends, test.reason)
		})
	}
}

func TestAChangeThatWasStoppedIsNotSentAgainUntilItIsEdited(t *testing.T) {
	t.Parallel()
	for reason, plan := range map[string]*v1.Plan{
		"Discarded": {State: v1.PlanDiscarded},
		"Expired":   {State: v1.PlanExpired},
		"Undone":    rolloutIn(v1.RolloutStateUndone),
	} {
		t.Run(reason, func(t *testing.T) {
			p := newPass()
			r := p.addCluster("a", "oslo")
			p.record(r, "p", "")
			p.plans["p"] = plan
			expectEvaluation(t, p, r, false, reason)

			// After a restart only the status remembers that, and the server may have dropped the plan.
			r.Object["status"] = p.status(r)
			p = newPass()
			p.loadAttempts([]*resource{r}, true)
			expectEvaluation(t, p, r, false, reason)

			r.contentHash = "edited"
			r.verdict = verdict{}
			expectEvaluation(t, p, r, true, "")
		})
	}
}

func TestRetriesSlowDownUntilTheContentChanges(t *testing.T) {
	t.Parallel()
	p := newPass()
	r := p.addCluster("a", "oslo")
	expectDelay := func(want time.Duration) {
		t.Helper()
		before := time.Now()
		p.record(r, "", "refused")
		if again := p.attempts[r.GetUID()].again; again.Before(before.Add(want)) || again.After(time.Now().Add(want)) {
			t.Errorf("the delay is %s, want %s", again.Sub(before), want)
		}
	}
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 64} {
		expectDelay(seconds * time.Second)
	}
	r.contentHash = "edited"
	expectDelay(time.Second)
}

func TestADocumentStaysWithItsResourceOrElseGoesToTheOldest(t *testing.T) {
	t.Parallel()
	for _, newerHasIt := range []bool{false, true} {
		p := newPass()
		older, newer := p.addCluster("a", "oslo"), p.addCluster("b", "oslo")
		winner, loser := older, newer
		if newerHasIt {
			p.setReleased(newer, "current")
			winner, loser = newer, older
		}
		p.resolveConflicts([]*resource{older, newer}, true)
		if winner.fault.reason != "" || loser.fault.reason != "Conflict" {
			t.Errorf("%s has %+v, and %s has %+v", winner.name, winner.fault, loser.name, loser.fault)
		}
	}
}

func TestEditsWaitForQuietAndForTheCachesButNotForever(t *testing.T) {
	t.Parallel()
	s := sender{newPass()}
	s.Quiet = 10 * time.Minute
	one := []*resource{s.addCluster("a", "oslo")}
	two := append([]*resource{s.addCluster("a", "rome")}, one...)
	longAgo := time.Now().Add(-time.Hour)
	expect := func(when string, edited []*resource, complete, want bool) {
		t.Helper()
		if got := s.hasSettled(edited, complete); got != want {
			t.Errorf("%s: settled is %t", when, got)
		}
	}
	expect("at first", one, true, false)
	s.editsGrew = longAgo
	expect("after another edit", two, true, false)
	s.editsGrew = longAgo
	expect("while a cache is not synced", two, false, false)
	s.editsGrew = longAgo
	expect("once it is quiet", two, true, true)

	expect("at the next edit", one, true, false)
	s.editsBegan = longAgo
	expect("when edits never stop", two, true, true)
}

func TestAFixedCanaryTakesTheRestOfItsHaltedRolloutAlong(t *testing.T) {
	t.Parallel()
	p := newPass()
	canary, behind, elsewhere := p.addCluster("a", "canary"), p.addCluster("a", "behind"), p.addCluster("a", "elsewhere")
	p.setPlanned(canary, "halted", rolloutIn(v1.RolloutStateHalted))
	p.setPlanned(behind, "halted", rolloutIn(v1.RolloutStateHalted))
	p.setPlanned(elsewhere, "other", rolloutIn(v1.RolloutStateHalted))
	canary.contentHash = "fixed"
	got, err := sender{p}.companions(t.Context(), []*resource{canary}, []*resource{canary, behind, elsewhere})
	if err != nil || len(got) != 1 || got[0] != behind {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTheServerHearsOfClustersThatLagBehindTheirResources(t *testing.T) {
	t.Parallel()
	p := newPass()
	sent, current, lagging := p.addCluster("a", "sent"), p.addCluster("a", "current"), p.addCluster("a", "lagging")
	p.setReleased(sent, "earlier")
	p.setReleased(current, "current")
	p.setReleased(lagging, "earlier")
	got := sender{p}.others([]*resource{sent}, []*resource{sent, current, lagging, p.addCluster("a", "new")})
	if want := map[string]string{"current": "", "lagging": "it lacks what Cluster a/lagging says"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWithoutTheServerAStatusKeepsItsFactsButIsNotReady(t *testing.T) {
	t.Parallel()
	p := newPass()
	r := p.addCluster("a", "oslo")
	p.setReleased(r, "current")
	expectEvaluation(t, p, r, false, "Synced")
	r.Object["status"] = p.status(r)

	clear(p.managed)
	clear(p.clusters)
	r.verdict = verdict{unknown: true, reason: "ServerUnavailable"}
	status := p.status(r)
	got := fmt.Sprint("release=", status["release"])
	for _, condition := range status["conditions"].([]any) {
		got += fmt.Sprintf(" %s=%s", condition.(crd.Object)["type"], condition.(crd.Object)["status"])
	}
	if want := "release=1 Ready=Unknown Reconciling=True Stalled=False ApprovalNeeded=Unknown"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestTheContentHashFollowsOnlyWhatAUserMeans(t *testing.T) {
	t.Parallel()
	hashAfter := func(edit func(*object)) string {
		p := newPass()
		r := p.addCluster("a", "oslo")
		r.SetLabels(map[string]string{"env": "dev"})
		edit(r.object)
		p.read(t.Context(), r, "Cluster", specOf(r.object))
		return r.contentHash
	}
	set := func(path ...string) func(*object) { return func(o *object) { control.SetField(o, "x", path...) } }
	for name, test := range map[string]struct {
		edit    func(*object)
		changes bool
	}{
		"a value":              {set("spec", "values", "v"), true},
		"a label":              {set("metadata", "labels", "env"), true},
		"the retry annotation": {set("metadata", "annotations", retryAnnotation), true},
		"another annotation":   {set("metadata", "annotations", "note"), false},
		"Flux's label":         {set("metadata", "labels", "kustomize.toolkit.fluxcd.io/name"), false},
		"the deletion policy":  {set("spec", "deletionPolicy"), false},
	} {
		if changed := hashAfter(test.edit) != hashAfter(func(*object) {}); changed != test.changes {
			t.Errorf("%s changes it: %t", name, changed)
		}
	}
}

func TestTheCacheOfSecretsHoldsNoValue(t *testing.T) {
	t.Parallel()
	const value = "aHVudGVyMg=="
	cached := func(uid types.UID, times int) string {
		secret := &object{Object: crd.Object{"data": crd.Object{"k": value}}}
		secret.SetUID(uid)
		secret.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": value})
		for range times {
			if _, err := withoutData(secret); err != nil {
				t.Fatal(err)
			}
		}
		if text, err := json.Marshal(secret.Object); err != nil || strings.Contains(string(text), value) {
			t.Errorf("the cache has %s: %v", text, err)
		}
		return control.StringField(secret, "data", "k")
	}
	if cached("a", 1) != cached("a", 2) {
		t.Error("a second transform looks like a new password")
	}
	if cached("a", 1) == cached("b", 1) {
		t.Error("the digest shows that two Secrets have the same password")
	}
}
