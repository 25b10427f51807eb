package kube

import (
	"context"
	"fmt"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-fleet/slipway/internal/model/health"
)

// DeclaresStatus reports whether a CRD defines a target's kind, and gives its status conditions or an observed generation.
func (c *Client) DeclaresStatus(ctx context.Context, t Target) (bool, error) {
	definition := CRDs()
	definition.Name = t.GroupResource().String()
	live, err := c.Get(ctx, definition)
	if live == nil {
		return false, err
	}
	crd, err := asCRD(live)
	if err != nil {
		return false, fmt.Errorf("read CRD %s: %w", definition.Name, err)
	}
	for _, version := range crd.Spec.Versions {
		if version.Name != t.Version || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		fields := version.Schema.OpenAPIV3Schema.Properties["status"].Properties
		_, hasConditions := fields["conditions"]
		_, hasGeneration := fields["observedGeneration"]
		return hasConditions || hasGeneration, nil
	}
	return false, nil
}

// AnyHasStatus reports whether some object of a target's kind has a status. It looks at one page of them.
func (c *Client) AnyHasStatus(ctx context.Context, t Target) (bool, error) {
	page, err := c.dynamic.Resource(t.GroupVersionResource).List(ctx, metav1.ListOptions{Limit: 100})
	if err != nil {
		return false, fmt.Errorf("list %s: %w", t.GroupResource(), err)
	}
	for i := range page.Items {
		if !health.LacksStatus(&page.Items[i]) {
			return true, nil
		}
	}
	return false, nil
}

// BindsOnUse reports whether a claim's storage class binds it only once a pod uses it.
func (c *Client) BindsOnUse(ctx context.Context, claim *unstructured.Unstructured) (bool, error) {
	name, _, _ := unstructured.NestedString(claim.Object, "spec", "storageClassName")
	if name == "" {
		return false, nil
	}
	class, err := c.Get(ctx, Target{GroupVersionResource: storagev1.SchemeGroupVersion.WithResource("storageclasses"), Name: name})
	if class == nil {
		return false, err
	}
	return class.Object["volumeBindingMode"] == string(storagev1.VolumeBindingWaitForFirstConsumer), nil
}

// IsPendingClaim reports whether an object is a claim that has no volume yet.
func IsPendingClaim(object *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	return object.GetAPIVersion() == "v1" && object.GetKind() == "PersistentVolumeClaim" && phase == "Pending"
}

// DeletionObstacles returns what the namespace controller says keeps a Namespace from going.
func DeletionObstacles(live *unstructured.Unstructured) (obstacles []string) {
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		if message, _ := condition["message"].(string); live.GetKind() == "Namespace" && condition["status"] == "True" {
			obstacles = append(obstacles, message)
		}
	}
	return obstacles
}
