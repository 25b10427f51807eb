package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// longestRetry is the ceiling that the retries of a failing object slow to.
const longestRetry = 5 * time.Minute

// item is one object that the agent looks after.
type item struct {
	Object v1.Object
	entry
	group *v1.ObjectGroup
	// apiVersion is without its group, and digest names Object's JSON.
	apiVersion, digest string

	target kube.Target
	// seenUID and seenVersion are of the live object when it was last read or written.
	seenUID     types.UID
	seenVersion string
	// due tells that the object needs a look now, and retryAt, if set, when at the latest.
	due     bool
	retryAt time.Time
	fight   fight
	found   finding
	// former is the content that was applied last, while that is known and is not Object.
	former *v1.Object
	// uses holds the names of leftovers that the live object mentions. It is nil until that has been read.
	uses map[string]bool
	// missing and deleting tell that the object was not there, or was on its way out, when it was last read.
	missing, deleting bool
	// ttl is to be set on a Job that has ended, once that has been saved.
	ttl *int64
	// removal is for leftovers.
	removal

	result   v1.ObjectResult
	health   v1.Health
	message  string
	attempts int
	// losses holds the data that its next step would delete, and that no grant names.
	losses []v1.DataLoss
	// lacksKind tells that it waits only for a kind, which holds up nothing but the groups that depend on its own.
	lacksKind bool
	// denied tells that its last failure was a webhook's or an admission policy's doing.
	denied bool
}

// Within a stage, kinds are applied in these phases, and deleted in their reverse.
const (
	definitions = iota
	foundations
	workloads
	customResources
	webhooks
	phases
)

const admission = "admissionregistration.k8s.io"

func phase(id v1.ObjectID) int {
	switch {
	case id.IsCRD() || id.IsNamespace():
		return definitions
	case id.APIGroup == admission || id.APIGroup == "apiregistration.k8s.io":
		return webhooks // Last, because one whose Service is not up refuses everything else.
	case slices.Contains([]string{"", "rbac.authorization.k8s.io", "storage.k8s.io", "scheduling.k8s.io", "node.k8s.io"}, id.APIGroup) &&
		id.Kind != "Pod" && id.Kind != "ReplicationController":
		return foundations
	case !strings.Contains(id.APIGroup, ".") || id.APIGroup == "networking.k8s.io":
		return workloads
	}
	return customResources
}

// isCustom reports whether an object's kind is not one of Kubernetes' own.
func isCustom(id v1.ObjectID) bool {
	return phase(id) == customResources && !scheme.Scheme.IsGroupRegistered(id.APIGroup)
}

// isWorkload reports whether an object is a pod, or one of Kubernetes' own that makes pods.
func isWorkload(id v1.ObjectID) bool {
	return id.APIGroup == "apps" && id.Kind != "ControllerRevision" || id.APIGroup == "batch" || id.Is("", "Pod") || id.Is("", "ReplicationController")
}

func byTier(a, b *item) int { return cmp.Compare(a.Tier, b.Tier) }

// order returns the objects of groups by stage, then phase, then as the author wrote them. It leaves out hooks.
func order(groups []v1.ObjectGroup) []*item {
	stages := map[string]int{}
	for range groups { // Each round settles one more link of the longest chain.
		for _, group := range groups {
			for _, name := range group.DependsOn {
				stages[group.Name] = max(stages[group.Name], stages[name]+1)
			}
		}
	}
	var items []*item
	for i, group := range groups {
		for _, object := range group.Objects {
			if group.HooksOf == "" {
				items = append(items, newItem(object, &groups[i], stages[group.Name]*phases+phase(object.ObjectID)))
			}
		}
	}
	slices.SortStableFunc(items, byTier)
	return items
}

func newItem(object v1.Object, group *v1.ObjectGroup, tier int) *item {
	return &item{
		Object: object, group: group, due: true, result: v1.ResultWaiting, entry: entry{ObjectID: object.ObjectID, Tier: tier},
		apiVersion: versionOf(object), digest: short(revision.Key(nil).Digest(object.JSON)),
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

// inherit takes over what is known of the object from the last release, whatever group it was in.
func (it *item) inherit(old *item) {
	if old == nil {
		return
	}
	tier := it.Tier
	it.entry, it.fight = old.entry, old.fight
	it.Tier, it.Leaving = tier, departure{}
	if it.Digest != it.digest {
		it.former = old.lastApplied()
	}
	if it.Object.Keep || it.group.Mode != v1.ModeSync {
		it.Prunable = false
	}
	if it.group.Mode != v1.ModeSync {
		it.Digest = ""
	}
	// An object that was as it should be, is not changed and is still watched needs no look.
	unchanged := old.group != nil && old.group.Mode == it.group.Mode && old.digest == it.digest && slices.Equal(old.Object.Ignore, it.Object.Ignore)
	if unchanged && old.result == v1.ResultApplied && !old.due && it.Prunable == old.Prunable {
		it.target, it.seenUID, it.seenVersion, it.missing, it.ttl = old.target, old.seenUID, old.seenVersion, old.missing, old.ttl
		it.due, it.retryAt, it.result, it.health, it.message = false, old.retryAt, old.result, old.health, old.message
	}
}

// lastApplied returns the content that the agent has last applied, or nil if that is not known.
func (it *item) lastApplied() *v1.Object {
	if it.group != nil && it.Digest == it.digest {
		return new(it.Object)
	}
	return it.former
}

// unapplied reports whether the release's content has not reached the object, for another reason than a kind that is missing.
func (it *item) unapplied() bool {
	switch it.result {
	case v1.ResultFailed, v1.ResultNeedsReplacement, v1.ResultUnadopted:
		return true
	case v1.ResultWaiting:
		return !it.lacksKind
	default:
		return it.losses != nil && !it.current()
	}
}

// current reports whether this content of the object has been applied before.
func (it *item) current() bool {
	return it.Digest == it.digest || it.group.Mode == v1.ModeOnce && it.UID != "" || it.group.Mode == v1.ModeReport
}

// settle records a result that only a change can alter.
func (it *item) settle(result v1.ObjectResult, message string) {
	it.result, it.message, it.losses, it.lacksKind = result, message, nil, false
	it.attempts, it.retryAt = 0, time.Time{}
}

// retry records a result that calls for another try, later each time.
func (it *item) retry(now time.Time, result v1.ObjectResult, message string) {
	attempts := it.attempts + 1
	it.settle(result, message)
	it.attempts, it.retryAt = attempts, now.Add(backoff(attempts, longestRetry))
}

func (it *item) fail(now time.Time, err error) {
	if it.denied = kube.ByAdmission(err); kube.MissingNamespace(err) {
		it.retry(now, v1.ResultWaiting, "its namespace does not exist, or is being deleted")
		return
	}
	it.retry(now, v1.ResultFailed, it.explain(err))
}

func (it *item) explain(err error) string { return kube.Explain(it.Object, it.HoldsSecret, err) }

// take reports whether the object needs a look now, and if so takes it off the list.
func (it *item) take(now time.Time) bool {
	due := it.due || !it.retryAt.IsZero() && !now.Before(it.retryAt)
	it.due = false
	return due
}
