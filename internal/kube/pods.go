package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// IsEphemeralClaim reports whether an object is the claim of a pod's ephemeral volume, which is meant to go with the pod.
func (m *Metadata) IsEphemeralClaim() bool {
	return m.Is("", "PersistentVolumeClaim") && len(m.Owners) == 1 && m.Owners[0].Kind == "Pod" && strings.HasPrefix(m.Name, m.Owners[0].Name+"-")
}
