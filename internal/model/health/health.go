// Package health judges whether a live object is ready: by its status, or by the template's own
// rule for its kind. A status that is missing, stale or failed is never healthy.
package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Evidence is what the cluster tells of an object beyond the object itself.
type Evidence struct {
	// ExpectsStatus tells that a controller gives objects of its kind a status.
	ExpectsStatus bool
	// BindsOnUse tells that a claim's storage class binds it only once a pod uses it.
	BindsOnUse bool
}

// Of returns an object's health. With it comes why it is not healthy, or why it counts as healthy although it is idle.
func (j Judge) Of(object *unstructured.Unstructured, evidence Evidence) (v1.Health, string) {
	r, ok := j.rules[object.GroupVersionKind().GroupKind()]
	if ok {
		return r.judge(object)
	}
	state, why := byStatus(object, evidence)
	if state != v1.HealthProgressing || object.GetDeletionTimestamp() != nil {
		return state, why
	}
	reason := idle(object, evidence)
	if reason != "" {
		return v1.HealthHealthy, reason
	}
	return state, why
}

// byKstatus returns the verdict of the kstatus library alone. That takes much that is missing or has failed for healthy.
func byKstatus(object *unstructured.Unstructured) (v1.Health, string) {
	if text(object, "status", "observedGeneration") != "" { // kstatus cannot read that, and staleStatus has.
		object = object.DeepCopy()
		unstructured.RemoveNestedField(object.Object, "status", "observedGeneration")
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return v1.HealthProgressing, err.Error()
	case result.Status == status.FailedStatus:
		return v1.HealthDegraded, result.Message
	case result.Status != status.CurrentStatus:
		return v1.HealthProgressing, result.Message
	case is(object, "batch", "Job") && !Condition(object, "Complete"):
		return v1.HealthProgressing, "the Job has not completed" // kstatus is content once it runs.
	}
	return v1.HealthHealthy, ""
}

func byStatus(object *unstructured.Unstructured, evidence Evidence) (v1.Health, string) {
	if object.GetDeletionTimestamp() != nil {
		return v1.HealthProgressing, "it is being deleted"
	}
	if staleStatus(object) || staleConditions(object) {
		return v1.HealthProgressing, notObserved
	}
	if state, why, known := byKind(object); known {
		return state, why
	}
	if LacksStatus(object) && evidence.ExpectsStatus {
		return v1.HealthProgressing, "no controller has given it a status yet; if none ever does, give its kind a health rule"
	}
	state, why := byKstatus(object)
	for _, judge := range []func(*unstructured.Unstructured) (v1.Health, string){byConditions, byPhase} {
		other, reason := judge(object)
		if other == v1.HealthDegraded && state != v1.HealthDegraded || other == v1.HealthProgressing && state == v1.HealthHealthy {
			state, why = other, reason
		}
	}
	return state, why
}

func is(object *unstructured.Unstructured, apiGroup, kind string) bool {
	return object.GroupVersionKind().GroupKind() == schema.GroupKind{Group: apiGroup, Kind: kind}
}

// text, number and flag return a field, or the zero value if it is missing or of another type.
func text(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func number(object *unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(object.Object, path...)
	return value
}

func flag(object *unstructured.Unstructured, path ...string) bool {
	value, _, _ := unstructured.NestedBool(object.Object, path...)
	return value
}
