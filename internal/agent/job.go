package agent

import (
	"context"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
)

// A Job runs once. The agent creates it without its TTL, and sets that only when
// it has saved how the Job ended. So no outcome is lost while the agent is down.
const ttlField = "ttlSecondsAfterFinished"

// mutableJobFields are the fields of a Job's spec that can be updated. A change to them is no reason to run it again.
var mutableJobFields = []string{
	ttlField, "activeDeadlineSeconds", "backoffLimit", "maxFailedIndexes", "parallelism", "podReplacementPolicy", "suspend",
}

func (it *item) isJob() bool { return it.Is("batch", "Job") }

// withoutTTL returns a Job as it is applied, and any other object as it is.
func withoutTTL(desired *unstructured.Unstructured) *unstructured.Unstructured {
	if _, ok := ttlOf(desired); !ok {
		return desired
	}
	desired = desired.DeepCopy()
	unstructured.RemoveNestedField(desired.Object, "spec", ttlField)
	return desired
}

// ttlOf reports false unless the object is a Job with a TTL.
func ttlOf(object *unstructured.Unstructured) (seconds int64, ok bool) {
	seconds, ok, _ = unstructured.NestedInt64(object.Object, "spec", ttlField)
	return seconds, ok && object.GetAPIVersion() == "batch/v1" && object.GetKind() == "Job"
}

// jobView holds the rules for an object that runs to its end. For any other object its methods do nothing.
type jobView struct {
	it            *item
	desired, live *unstructured.Unstructured
}

// job returns a view of the object as the sync has it now.
func (s *objectSync) job() jobView { return jobView{it: s.it, desired: s.desired, live: s.live} }

// runsOnce reports whether the object is a Job, or a Pod that is not restarted after it has succeeded.
func (j jobView) runsOnce() bool {
	policy, _, _ := unstructured.NestedString(j.desired.Object, "spec", "restartPolicy")
	return j.it.isJob() || j.it.Is("", "Pod") && (policy == "Never" || policy == "OnFailure")
}

// isGone reports whether the object runs once, and has been deleted or is being deleted.
func (j jobView) isGone() bool { return j.runsOnce() && (j.live == nil || isTerminating(j.live)) }

// specDigest hashes the part of the spec that says what the Job does.
func (j jobView) specDigest() string {
	spec, _ := j.desired.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	for _, field := range mutableJobFields {
		delete(spec, field)
	}
	encoded, _ := json.Marshal(spec) // It was read from JSON.
	return digestOf(encoded)
}

func (j jobView) hasSameSpec() bool { return j.it.isApplied() || j.it.JobDigest == j.specDigest() }

// recordOutcome notes the spec of the agent's own Job, and how it has ended.
func (j jobView) recordOutcome() {
	it := j.it
	if !j.runsOnce() || j.live == nil || j.live.GetUID() != it.UID {
		return
	}
	if it.Digest == it.desiredDigest {
		it.JobDigest = j.specDigest()
	}
	ended, failure := health.Ended(j.live)
	it.Done = ended && failure == ""
	it.Failure = kube.Redact(it.Object, failure)
}

// hasRun reports whether a Job that is gone must not be created again.
// Another spec requires a grant to replace it, just as it does while the Job exists.
func (j jobView) hasRun() bool {
	it := j.it
	if !j.isGone() || it.group.Mode != v1.ModeSync || it.neverApplied() {
		return false
	}
	if !it.isJob() && !it.Done && it.Failure == "" { // A Pod that was lost before its end may run again.
		return false
	}
	return j.hasSameSpec() || !it.unit.grants.allows(v1.ActionReplace, it.ObjectID)
}

// setPastResult records the result of a Job that has run, and is gone.
func (j jobView) setPastResult() {
	it := j.it
	if !j.hasSameSpec() {
		it.setResult(v1.ResultNeedsReplacement, "it has run before with another spec; replacing it runs it again")
		return
	}
	it.Digest = it.desiredDigest
	it.JobDigest = j.specDigest()
	it.previous = nil
	it.Prunable = !it.Object.Keep
	it.setResult(v1.ResultApplied, "")
}

// pastHealth returns the health of a Job that is gone, and the reason.
func (j jobView) pastHealth(cluster string) (v1.Health, string) {
	switch {
	case j.it.Failure != "":
		return v1.HealthDegraded, "it has failed (" + j.it.Failure + "), and has been deleted; " + howToRunAgain(cluster)
	case j.it.isJob() && !j.it.Done:
		return v1.HealthDegraded, "it was deleted before it was seen to complete; " + howToRunAgain(cluster)
	}
	return v1.HealthHealthy, ""
}

// noteTTL tells expireJobs of a Job that has ended, and does not have its TTL yet.
func (j jobView) noteTTL() {
	it := j.it
	it.pendingTTL = nil
	wanted, ok := ttlOf(j.desired)
	if !ok || j.isGone() || j.live.GetUID() != it.UID || it.group.Mode == v1.ModeReport || !it.isApplied() {
		return
	}
	current, hasTTL := ttlOf(j.live)
	ended := it.Done || it.Failure != ""
	if ended && (!hasTTL || current != wanted) {
		it.pendingTTL = &wanted
	}
}

// expireJobs gives Jobs their TTL, once the state that says how they ended has been saved.
func (p *pass) expireJobs(ctx context.Context) error {
	if p.saveErr != nil || p.paused() {
		return ctx.Err()
	}
	for _, it := range p.items {
		if it.pendingTTL == nil {
			continue
		}
		if err := p.Cluster.SetTTL(ctx, it.target, it.UID, *it.pendingTTL); err != nil {
			p.Log.Warn("cannot set a Job's TTL", "object", it.ObjectID.String(), "error", it.explain(err))
			it.retryAt = p.now.Add(maxRetryDelay)
		}
		it.pendingTTL = nil
	}
	return ctx.Err()
}

// resetFailedJobs lets the Jobs run again that are gone without having completed.
func (inv *inventory) resetFailedJobs() {
	for _, it := range inv.items {
		if it.missing && it.isApplied() && !it.Done && (it.isJob() || it.Failure != "") {
			it.UID = ""
			it.forgetApply()
		}
	}
}
