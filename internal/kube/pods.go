package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-fleet/slipway/internal/revision"
)

// DeleteUnadoptablePods deletes the pods that a replaced StatefulSet has orphaned and that its
// successor could not run. They have the names that it needs. Their claims stay.
func (c *Client) DeleteUnadoptablePods(ctx context.Context, successor *unstructured.Unstructured) error {
	var set appsv1.StatefulSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(successor.Object, &set); err != nil {
		return fmt.Errorf("read the StatefulSet: %w", err)
	}
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return fmt.Errorf("read the StatefulSet's selector: %w", err)
	}
	pods, err := c.Core.Pods(set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: appsv1.StatefulSetPodNameLabel})
	if err != nil {
		return fmt.Errorf("list the orphaned pods: %w", err)
	}
	for _, pod := range pods.Items {
		orphaned := pod.GenerateName == set.Name+"-" && metav1.GetControllerOf(&pod) == nil
		if !orphaned || selector.Matches(labels.Set(pod.Labels)) && fits(&pod, &set) {
			continue
		}
		target := Target{corev1.SchemeGroupVersion.WithResource("pods"), pod.Namespace, pod.Name}
		if err := c.Delete(ctx, target, pod.UID); err != nil {
			return fmt.Errorf("delete pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

// fits reports whether a pod has the StatefulSet's Service and all its claims, neither of which a pod can be given later.
func fits(pod *corev1.Pod, set *appsv1.StatefulSet) bool {
	return pod.Spec.Subdomain == set.Spec.ServiceName &&
		!slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(claim corev1.PersistentVolumeClaim) bool { return !mounts(pod, claim.Name+"-"+pod.Name) })
}

func mounts(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim
	})
}

// ClaimsLostBy returns the claims that a StatefulSet's retention policy would delete if desired were applied.
func (c *Client) ClaimsLostBy(ctx context.Context, t Target, desired, live *unstructured.Unstructured) (claims []*Metadata, _ error) {
	deletes := func(set *unstructured.Unstructured) bool {
		policy, _, _ := unstructured.NestedString(set.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
		return policy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
	}
	if !deletes(desired) && !deletes(live) {
		return nil, nil
	}
	before, after, err := c.DryRun(ctx, t, desired, live)
	if apierrors.IsInvalid(err) { // The apply will be refused too, unless it is mended first.
		before, after = live.Object, desired.Object
	} else if err != nil {
		return nil, err
	}
	current, _ := json.Marshal(before) // Both were read from JSON.
	next, _ := json.Marshal(after)
	resource := corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	for _, id := range revision.ClaimsLost(revision.ID{Namespace: t.Namespace, Name: t.Name}, current, next) {
		claim, err := c.Get(ctx, Target{resource, id.Namespace, id.Name})
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", id, err)
		}
		if claim != nil {
			claims = append(claims, MetadataOf(claim, id.Kind, resource))
		}
	}
	return claims, nil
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
