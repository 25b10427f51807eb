package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// maxRetryDelay is the longest wait between the tries of an object that fails.
const maxRetryDelay = 5 * time.Minute

// item is one object that the agent manages: of the release, of a hook, or a leftover of an earlier release.
type item struct {
	// Object is the desired content. A leftover has only its ID.
	Object v1.Object
	entry
	// group is nil for a leftover.
	group *section
	unit  *unit
	// moved means that the object has just come from another unit. It lasts until the hooks of its chart have taken note.
	moved bool
	// apiVersion is without its API group.
	apiVersion string
	// desiredDigest is the hash of Object's JSON.
	desiredDigest string
	// previous is the content that was applied last, while that is known and is not Object.
	previous *v1.Object

	target kube.Target
	// seenUID and seenVersion are those of the live object when it was last read or written.
	seenUID     types.UID
	seenVersion string
	// missing and terminating mean that the object did not exist, or was being deleted, when it was last read.
	missing, terminating bool
	existing             existingObject
	// mentions holds the names of the leftovers that the live object mentions. It is nil until that has been read.
	mentions map[string]bool
	// pendingTTL is to be set on a Job that has ended, once that has been saved.
	pendingTTL *int64
	// deletion is for a leftover.
	deletion deletion

	// due means that the object must be checked in the next pass. retryAt, if set, is when at the latest.
	due       bool
	retryAt   time.Time
	attempts  int
	backoff   wait.Backoff
	conflicts conflictBackoff

	result  v1.ObjectResult
	health  v1.Health
	message string
	// losses holds the data that the object's next step would delete, and that no grant names.
	losses []v1.DataLoss
	// skippable means that it is a delete hook that has failed.
	skippable bool
	// kindMissing means that it waits only for its kind. That blocks only the groups that depend on its own.
	kindMissing bool
	// deniedByAdmission means that a webhook or an admission policy caused its last failure.
	deniedByAdmission bool
}

func newItem(object v1.Object, group *section, tier int) *item {
	return &item{
		Object:        object,
		entry:         entry{ObjectID: object.ObjectID, Addon: group.unit.addon, Tier: tier},
		group:         group,
		unit:          group.unit,
		apiVersion:    versionOf(object),
		desiredDigest: digestOf(object.JSON),
		due:           true,
		result:        v1.ResultWaiting,
	}
}

// versionOf returns the version in an object's apiVersion.
func versionOf(object v1.Object) string {
	var head struct {
		APIVersion string `json:"apiVersion"`
	}
	_ = json.Unmarshal(object.JSON, &head) // An object without one is refused when it is decoded.
	return schema.FromAPIVersionAndKind(head.APIVersion, "").Version
}

func digestOf(content []byte) string { return shortHash(revision.Key(nil).Digest(content)) }

// inherit copies what is known of the object from the last release, whatever group it was in there.
func (it *item) inherit(old *item) {
	tier := it.Tier
	it.entry = old.entry
	it.Tier = tier
	it.Addon = it.unit.addon
	it.moved = old.moved || old.Addon != it.Addon || old.group != nil && old.group.kept
	it.Leaving = leavingRecord{}
	it.conflicts = old.conflicts
	if it.Digest != it.desiredDigest {
		it.previous = old.lastApplied()
	}
	if it.Object.Keep || it.group.Mode != v1.ModeSync {
		it.Prunable = false
	}
	if it.group.Mode != v1.ModeSync {
		it.Digest = ""
	}
	unchanged := old.group != nil && old.group.Mode == it.group.Mode && slices.Equal(old.group.health, it.group.health) &&
		old.desiredDigest == it.desiredDigest && slices.Equal(old.Object.Ignore, it.Object.Ignore)
	if unchanged && old.result == v1.ResultApplied && !old.due && it.Prunable == old.Prunable {
		it.inheritResult(old)
	}
}

// inheritResult spares a check of an object that was up to date, is not changed and is still watched.
func (it *item) inheritResult(old *item) {
	it.target = old.target
	it.seenUID = old.seenUID
	it.seenVersion = old.seenVersion
	it.missing = old.missing
	it.pendingTTL = old.pendingTTL
	it.due = false
	it.retryAt = old.retryAt
	it.result = old.result
	it.health = old.health
	it.message = old.message
}

// lastApplied returns the content that the agent has last applied, or nil if that is not known.
func (it *item) lastApplied() *v1.Object {
	if it.group != nil && it.Digest == it.desiredDigest {
		return new(it.Object)
	}
	return it.previous
}

// isApplied reports whether this content of the object has been applied before, or need not be.
func (it *item) isApplied() bool {
	return it.Digest == it.desiredDigest || it.group.Mode == v1.ModeOnce && it.UID != "" || it.group.Mode == v1.ModeReport
}

// isPending reports whether the release's content has not reached the object, for another reason than a missing kind.
func (it *item) isPending() bool {
	switch it.result {
	case v1.ResultFailed, v1.ResultNeedsReplacement, v1.ResultUnadopted:
		return true
	case v1.ResultWaiting:
		return !it.kindMissing
	default:
		return it.losses != nil && !it.isApplied()
	}
}

// setResult records a result that needs no retry: only a change can alter it.
func (it *item) setResult(result v1.ObjectResult, message string) {
	it.result = result
	it.message = message
	it.losses = nil
	it.skippable = false
	it.kindMissing = false
	it.attempts = 0
	it.retryAt = time.Time{}
}

// setApplied records the result of an object that is as its last apply left it.
func (it *item) setApplied() {
	if it.Drift != "" {
		it.setResult(v1.ResultDiffers, it.Drift)
	} else {
		it.setResult(v1.ResultApplied, "")
	}
}

// retry records a result that needs another try. Each one in a row comes later.
func (it *item) retry(now time.Time, result v1.ObjectResult, message string) {
	attempts := it.attempts
	if attempts == 0 {
		it.backoff = newBackoff(maxRetryDelay)
	}
	it.setResult(result, message)
	it.attempts = attempts + 1
	it.retryAt = now.Add(it.backoff.Step())
}

// retryBy makes sure that the object is checked again by a deadline.
func (it *item) retryBy(deadline time.Time) {
	if it.retryAt.IsZero() || deadline.Before(it.retryAt) {
		it.retryAt = deadline
	}
}

// fail records an error, and schedules a retry.
func (it *item) fail(now time.Time, err error) {
	it.deniedByAdmission = kube.IsAdmissionError(err)
	if kube.IsMissingNamespace(err) {
		it.retry(now, v1.ResultWaiting, "its namespace does not exist, or is being deleted")
		return
	}
	it.retry(now, v1.ResultFailed, it.explain(err))
}

// waitForKind records that the cluster does not serve the object's kind.
func (it *item) waitForKind(now time.Time) {
	it.retry(now, v1.ResultWaiting, fmt.Sprintf("the cluster does not serve %s at version %s yet", it.Kind, it.apiVersion))
}

// explain returns an error about the object as text that holds no secret.
func (it *item) explain(err error) string { return kube.Explain(it.Object, it.HoldsSecret, err) }

// recheck has the live object read again in the next pass.
func (it *item) recheck() {
	it.due = true
	it.existing.checked = false
}

// takeDue reports whether the object must be checked now, and clears its due flag.
func (it *item) takeDue(now time.Time) bool {
	due := it.due || !it.retryAt.IsZero() && !now.Before(it.retryAt)
	it.due = false
	return due
}

// metadata returns that of the item's live object.
func (it *item) metadata(live *unstructured.Unstructured) *kube.Metadata {
	return kube.MetadataOf(live, it.Kind, it.target.GroupVersionResource)
}
