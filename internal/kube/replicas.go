package kube

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// otherAutoscaler matches the field managers of autoscalers that work without a HorizontalPodAutoscaler.
var otherAutoscaler = regexp.MustCompile(`(?i)autoscal|keda|hpa`)

// Autoscalers returns the target of all HorizontalPodAutoscalers.
func Autoscalers() Target {
	return Target{GroupVersionResource: autoscalingv1.SchemeGroupVersion.WithResource("horizontalpodautoscalers")}
}

// OmitAutoscaledReplicas returns what to apply so that an object's replica count is left
// to its autoscaler, and whether it has one. Anyone else's scaling is drift.
func (c *Client) OmitAutoscaledReplicas(
	ctx context.Context, t Target, desired, live *unstructured.Unstructured,
) (_ *unstructured.Unstructured, autoscaled bool, err error) {
	if live == nil {
		return desired, false, nil
	}
	count, scalable, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if !scalable {
		return desired, false, nil
	}
	owners := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		ownsReplicas := entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:replicas"`))
		return entry.Manager == Manager || entry.Subresource == "status" || !ownsReplicas
	})
	autoscaled = slices.ContainsFunc(owners, func(entry metav1.ManagedFieldsEntry) bool {
		return otherAutoscaler.MatchString(entry.Manager)
	})
	if !autoscaled {
		autoscaled, err = c.hasAutoscaler(ctx, t, live.GetKind())
		if !autoscaled {
			return desired, false, err
		}
	}
	desired = desired.DeepCopy()
	if len(owners) > 0 {
		unstructured.RemoveNestedField(desired.Object, "spec", "replicas")
		return desired, true, nil
	}
	// An autoscaler that has not acted yet owns nothing, and a field that nobody
	// owns falls back to its default, which is one. So hold the count where it is.
	return desired, true, unstructured.SetNestedField(desired.Object, count, "spec", "replicas")
}

func (c *Client) hasAutoscaler(ctx context.Context, t Target, kind string) (found bool, err error) {
	if t.Namespace == "" {
		return false, nil
	}
	autoscalers := Autoscalers()
	autoscalers.Namespace = t.Namespace
	err = c.each(ctx, autoscalers, func(autoscaler *unstructured.Unstructured) error {
		ref, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
		found = found || ref["kind"] == kind && ref["name"] == t.Name
		return nil
	})
	return found, err
}
