package kube

import (
	"bytes"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// yieldReplicas leaves an object's replica count to its autoscaler. A person's
// kubectl scale is not one: that is drift.
func (c *Client) yieldReplicas(ctx context.Context, t Target, desired, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if live == nil {
		return desired, nil
	}
	count, scalable, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if !scalable {
		return desired, nil
	}
	scaled := slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && !strings.HasPrefix(entry.Manager, "kubectl") &&
			entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:replicas"`))
	})
	if scaled {
		desired = desired.DeepCopy()
		unstructured.RemoveNestedField(desired.Object, "spec", "replicas")
		return desired, nil
	}
	// An autoscaler that has not acted yet owns nothing, and a field that nobody
	// owns falls back to its default, which is one. So hold the count where it is.
	if targeted, err := c.hasAutoscaler(ctx, t, live.GetKind()); err != nil || !targeted {
		return desired, err
	}
	desired = desired.DeepCopy()
	return desired, unstructured.SetNestedField(desired.Object, count, "spec", "replicas")
}

func (c *Client) hasAutoscaler(ctx context.Context, t Target, kind string) (found bool, err error) {
	if t.Namespace == "" {
		return false, nil
	}
	autoscalers := Target{GroupVersionResource: schema.GroupVersionResource{Group: "autoscaling", Version: "v1", Resource: "horizontalpodautoscalers"}, Namespace: t.Namespace}
	err = c.each(ctx, autoscalers, func(autoscaler *unstructured.Unstructured) error {
		ref, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
		found = found || ref["kind"] == kind && ref["name"] == t.Name
		return nil
	})
	return found, err
}
