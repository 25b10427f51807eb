package health

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// byKind judges those of Kubernetes' own kinds that kstatus and the usual conditions get wrong.
func byKind(object *unstructured.Unstructured) (_ v1.Health, why string, known bool) {
	onDelete := text(object, "spec", "updateStrategy", "type") == "OnDelete"
	switch {
	case is(object, "", "Pod") || is(object, "batch", "Job"):
		_, failure := Ended(object)
		if failure != "" {
			return v1.HealthDegraded, "it has failed: " + failure, true
		}
		state, why := byKstatus(object)
		return state, why, true
	case is(object, "apiregistration.k8s.io", "APIService") && LacksStatus(object):
		return v1.HealthProgressing, "its API has not been checked yet", true
	// Under OnDelete old pods are meant to stay, so only readiness counts.
	case is(object, "apps", "StatefulSet") && onDelete, is(object, "", "ReplicationController"):
		state, why := byReadiness(object, number(object, "status", "readyReplicas"), number(object, "spec", "replicas"))
		return state, why, true
	case is(object, "apps", "DaemonSet") && onDelete:
		state, why := byReadiness(object, number(object, "status", "numberReady"), number(object, "status", "desiredNumberScheduled"))
		return state, why, true
	}
	return v1.HealthUnknown, "", false
}

func byReadiness(object *unstructured.Unstructured, ready, wanted int64) (v1.Health, string) {
	switch {
	case number(object, "status", "observedGeneration") < object.GetGeneration():
		return v1.HealthProgressing, notObserved
	case ready < wanted:
		return v1.HealthProgressing, fmt.Sprintf("Ready: %d/%d", ready, wanted)
	}
	return v1.HealthHealthy, ""
}

// idle says why an object that is not ready is so on purpose, or returns "".
func idle(object *unstructured.Unstructured, evidence Evidence) string {
	annotations := object.GetAnnotations()
	switch {
	case is(object, "source.toolkit.fluxcd.io", "HelmRepository") && text(object, "spec", "type") == "oci":
		return "Flux gives a repository of this type no status"
	case is(object, "", "PersistentVolumeClaim"):
		if evidence.BindsOnUse && annotations["volume.kubernetes.io/selected-node"] == "" {
			return "it is bound when a pod first uses it"
		}
	case is(object, "apps", "Deployment"):
		// The pods that a paused Deployment has must still work.
		unavailable := number(object, "status", "replicas") > 0 && !Condition(object, "Available")
		if flag(object, "spec", "paused") && !staleStatus(object) && !unavailable {
			return "it is paused"
		}
	case slices.ContainsFunc(conditions(object), condition.tellsOfFailure):
	case flag(object, "spec", "suspend") || flag(object, "spec", "suspended"):
		return "it is suspended"
	case flag(object, "spec", "paused") || annotations["crossplane.io/paused"] == "true":
		return "it is paused"
	}
	return ""
}

// Ended reports whether a Job or a Pod has run to its end, and why it has failed if it has.
func Ended(object *unstructured.Unstructured) (ended bool, failure string) {
	if object.GetKind() == "Pod" {
		phase := text(object, "status", "phase")
		if phase == "Failed" {
			return true, cmp.Or(text(object, "status", "reason"), "a container has failed")
		}
		return phase == "Succeeded", ""
	}
	if Condition(object, "Failed") {
		return true, cmp.Or(conditionNamed(object, "Failed").text("reason"), "the Job has failed")
	}
	return Condition(object, "Complete"), ""
}
