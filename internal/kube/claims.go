package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func mounts(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim
	})
}

// PodUsing returns the name of a pod that mounts a claim, or "".
func (c *Client) PodUsing(ctx context.Context, claim Target) (string, error) {
	pods, err := c.Core.Pods(claim.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("list the pods of namespace %s: %w", claim.Namespace, err)
	}
	for i := range pods.Items {
		if mounts(&pods.Items[i], claim.Name) {
			return pods.Items[i].Name, nil
		}
	}
	return "", nil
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
