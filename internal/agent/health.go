package agent

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
)

// statusPatience is how long an object waits for its first status, before the agent asks whether its kind gets any.
const statusPatience = 2 * time.Minute

// judgeHealth notes what the look has left of the live object, and how healthy that is.
func (l *look) judgeHealth(ctx context.Context) {
	it := l.it
	it.missing, it.deleting = l.live == nil, isTerminating(l.live)
	it.seenUID, it.seenVersion = "", ""
	if l.live != nil {
		it.seenUID, it.seenVersion = l.live.GetUID(), l.live.GetResourceVersion()
	}
	var why string
	switch applied := it.result == v1.ResultApplied; {
	case applied && l.cleanedUp():
		it.health, why = l.healthOfPastRun()
	case applied && it.missing: // It was created once, and need not stay.
		it.health = v1.HealthHealthy
	case it.missing:
		it.health = v1.HealthUnknown
	default:
		it.health, why = l.healthOfLive(ctx)
	}
	if it.result != v1.ResultApplied {
		return
	}
	it.message = kube.Redact(it.Object, why)
	if it.group.Mode == v1.ModeOnce && !l.runsOnce() {
		it.Done = it.health == v1.HealthHealthy
	}
}

func (l *look) healthOfLive(ctx context.Context) (v1.Health, string) {
	evidence, err := l.evidence(ctx)
	if err != nil {
		l.lookAgainBy(l.now.Add(longestReconnect))
		return v1.HealthProgressing, "its health is not known: " + err.Error()
	}
	state, why := l.judge.Of(l.live, evidence)
	if l.it.Statusless && why == "" {
		why = "no controller gives its kind a status"
	}
	return state, why
}

// evidence asks the cluster about an object whose own status does not settle its health.
func (l *look) evidence(ctx context.Context) (evidence health.Evidence, err error) {
	it := l.it
	it.Statusless = it.Statusless && health.LacksStatus(l.live)
	switch {
	case kube.IsPendingClaim(l.live):
		// Its class may be created after it, and no watch tells of that.
		age := l.now.Sub(l.live.GetCreationTimestamp().Time)
		l.lookAgainBy(l.now.Add(min(max(age, time.Second), fullPassEvery)))
		evidence.BindsOnUse, err = l.Cluster.BindsOnUse(ctx, l.live)
	case isCustom(it.ObjectID) && health.LacksStatus(l.live) && !it.Statusless:
		evidence.ExpectsStatus, err = l.expectsStatus(ctx)
	}
	return evidence, err
}

// expectsStatus reports whether an object with no status is still to get one. Many CRDs declare conditions that
// nothing ever writes. So the wait ends if the group's workloads have been up for a while, and no object of the kind has a status.
func (l *look) expectsStatus(ctx context.Context) (bool, error) {
	it := l.it
	declared, err := l.statusKinds.declared.get(it.target, func() (bool, error) { return l.Cluster.DeclaresStatus(ctx, it.target) })
	if !declared {
		return false, err
	}
	since := l.live.GetCreationTimestamp().Time
	if starting := l.starting[it.group.Name]; starting.After(since) {
		since = starting
	}
	if deadline := since.Add(statusPatience); l.now.Before(deadline) {
		l.lookAgainBy(deadline)
		return true, nil
	}
	written, err := l.statusKinds.written.get(it.target, func() (bool, error) { return l.Cluster.AnyHasStatus(ctx, it.target) })
	it.Statusless = !written && err == nil
	return written, err
}

func (l *look) lookAgainBy(deadline time.Time) {
	if l.it.retryAt.IsZero() || deadline.Before(l.it.retryAt) {
		l.it.retryAt = deadline
	}
}

// noteStartingGroups notes which groups have a workload that is not healthy. It may be the operator of their custom resources.
func (e *enforcer) noteStartingGroups(now time.Time, belowTier int) {
	for _, it := range e.items {
		if it.Tier < belowTier && isWorkload(it.ObjectID) && it.health != v1.HealthHealthy {
			e.starting[it.group.Name] = now
		}
	}
}

// statusKinds remembers which kinds declare a status, and which have an object with one.
type statusKinds struct{ declared, written kindAnswers }

func (s *statusKinds) forget() { s.declared.answers, s.written.answers = nil, nil }

// kindAnswers keeps the answers to one question about kinds. It is safe for concurrent use.
type kindAnswers struct {
	mutex   sync.Mutex
	answers map[schema.GroupVersionResource]bool
}

func (k *kindAnswers) get(t kube.Target, ask func() (bool, error)) (bool, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if answer, known := k.answers[t.GroupVersionResource]; known {
		return answer, nil
	}
	answer, err := ask()
	if err != nil {
		return false, err
	}
	if k.answers == nil {
		k.answers = map[schema.GroupVersionResource]bool{}
	}
	k.answers[t.GroupVersionResource] = answer
	return answer, nil
}
