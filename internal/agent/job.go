package agent

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// A Job runs once. The agent creates it without its TTL, and sets that only
// when it has saved how the Job ended. So no outcome is lost while the agent is down.
const ttlField = "ttlSecondsAfterFinished"

func (it *item) isJob() bool { return it.Is("batch", "Job") }

// withoutTTL returns a Job as it is applied, and any other object as it is.
func withoutTTL(desired *unstructured.Unstructured) *unstructured.Unstructured {
	if _, set := ttlOf(desired); !set {
		return desired
	}
	desired = desired.DeepCopy()
	unstructured.RemoveNestedField(desired.Object, "spec", ttlField)
	return desired
}

func ttlOf(object *unstructured.Unstructured) (seconds int64, set bool) {
	seconds, set, _ = unstructured.NestedInt64(object.Object, "spec", ttlField)
	return seconds, set && object.GetAPIVersion() == "batch/v1" && object.GetKind() == "Job"
}

// runsOnce reports whether the object is a Job, or a Pod that is not restarted after it has succeeded.
func (l *look) runsOnce() bool {
	policy, _, _ := unstructured.NestedString(l.desired.Object, "spec", "restartPolicy")
	return l.it.isJob() || l.it.Is("", "Pod") && (policy == "Never" || policy == "OnFailure")
}

// mutableJobFields are those of a Job's spec that can be updated. A change to them is no reason to run it again.
var mutableJobFields = []string{ttlField, "activeDeadlineSeconds", "backoffLimit", "maxFailedIndexes", "parallelism", "podReplacementPolicy", "suspend"}

// work names what a Job is to do.
func (l *look) work() string {
	spec, _ := l.desired.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	maps.DeleteFunc(spec, func(field string, _ any) bool { return slices.Contains(mutableJobFields, field) })
	text, _ := json.Marshal(spec) // It was read from JSON.
	return short(revision.Key(nil).Digest(text))
}

// recordOutcome notes what the agent's own Job was given to do, and how it has ended.
func (l *look) recordOutcome() {
	it := l.it
	if !l.runsOnce() || l.live == nil || l.live.GetUID() != it.UID {
		return
	}
	if it.Digest == it.digest {
		it.Work = l.work()
	}
	ended, failure := health.Ended(l.live)
	it.Done, it.Failure = ended && failure == "", kube.Redact(it.Object, failure)
}

// cleanedUp reports whether a Job is gone or going.
func (l *look) cleanedUp() bool { return l.runsOnce() && (l.live == nil || isTerminating(l.live)) }

// hasRun reports whether a Job that is gone must not be created again. A Pod that was lost before
// its end may be. Other work takes a replacement, just as it does while the Job is there.
func (l *look) hasRun() bool {
	it := l.it
	if !l.cleanedUp() || it.group.Mode != v1.ModeSync || it.Fingerprint == "" || !it.isJob() && !it.Done && it.Failure == "" {
		return false
	}
	return l.sameWork() || !l.granted(v1.ActionReplace, it.ObjectID)
}

func (l *look) sameWork() bool { return l.it.current() || l.it.Work == l.work() }

// settlePastRun records the result of a Job that has run, and is gone.
func (l *look) settlePastRun() {
	it := l.it
	if !l.sameWork() {
		it.settle(v1.ResultNeedsReplacement, "it has run before with another spec; replacing it runs it again")
		return
	}
	it.Digest, it.Work, it.former = it.digest, l.work(), nil
	it.Prunable = !it.Object.Keep
	it.settle(v1.ResultApplied, "")
}

// healthOfPastRun judges a Job that is gone.
func (l *look) healthOfPastRun() (v1.Health, string) {
	switch it := l.it; {
	case it.Failure != "":
		return v1.HealthDegraded, "it has failed (" + it.Failure + "), and has been deleted; " + l.howToRunAgain()
	case it.isJob() && !it.Done:
		return v1.HealthDegraded, "it was deleted before it was seen to complete; " + l.howToRunAgain()
	}
	return v1.HealthHealthy, ""
}

func (e *enforcer) howToRunAgain() string {
	cluster := e.release.Cluster
	return "release a fix, or to run it again: slipway cluster pause " + cluster + ", then slipway cluster resume " + cluster
}

// forgiveJobs lets those run again that are gone without having completed.
func (e *enforcer) forgiveJobs() {
	for _, it := range e.items {
		if it.missing && it.current() && !it.Done && (it.isJob() || it.Failure != "") {
			it.UID = ""
			it.forgetApply()
		}
	}
}

// noteTTL tells expireJobs of a Job that has ended, and does not have its TTL yet.
func (l *look) noteTTL() {
	it := l.it
	it.ttl = nil
	wanted, set := ttlOf(l.desired)
	if !set || l.cleanedUp() || l.live.GetUID() != it.UID || it.group.Mode == v1.ModeReport || !it.current() {
		return
	}
	if has, set := ttlOf(l.live); (it.Done || it.Failure != "") && (!set || has != wanted) {
		it.ttl = &wanted
	}
}

// expireJobs gives Jobs their TTL, once the state that tells how they ended has been saved.
func (e *enforcer) expireJobs(ctx context.Context, now time.Time) error {
	for _, it := range e.items {
		if it.ttl == nil || e.unsaved != nil || e.paused() {
			continue
		}
		if err := e.Cluster.SetTTL(ctx, it.target, it.UID, *it.ttl); err != nil {
			e.Log.Warn("cannot set a Job's TTL", "object", it.ObjectID.String(), "error", it.explain(err))
			it.retryAt = now.Add(longestRetry)
		}
		it.ttl = nil
	}
	return ctx.Err()
}
