package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// ClaimsLostByUpdate returns the claims that a StatefulSet's retention policy would delete if desired were applied.
func ClaimsLostByUpdate(ctx context.Context, c *Client, t Target, desired, live *unstructured.Unstructured) ([]*Metadata, error) {
	deletes := func(set *unstructured.Unstructured) bool {
		policy, _, _ := unstructured.NestedString(set.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
		return policy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
	}
	if !deletes(desired) && !deletes(live) {
		return nil, nil
	}
	before, after, err := c.DryRun(ctx, t, desired, live)
	if apierrors.IsInvalid(err) { // The apply will be refused too, and may then go through in another form.
		before, after = live.Object, desired.DeepCopy().Object
		_, hasReplicas, _ := unstructured.NestedInt64(after, "spec", "replicas")
		if !hasReplicas { // They are left to others.
			replicas, _, _ := unstructured.NestedInt64(before, "spec", "replicas")
			setReplicas(after, replicas)
		}
	} else if err != nil {
		return nil, err
	}
	return claimsLost(ctx, c, live, before, after)
}

// claimsLost returns the claims that are there, and that go when a StatefulSet changes from one state to another.
func claimsLost(ctx context.Context, c *Client, set metav1.Object, before, after map[string]any) (claims []*Metadata, _ error) {
	current, _ := json.Marshal(before) // Both were read from JSON.
	next, _ := json.Marshal(after)
	resource := corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	for _, id := range revision.ClaimsLost(v1.ObjectID{Namespace: set.GetNamespace(), Name: set.GetName()}, current, next) {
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

func setReplicas(set map[string]any, replicas int64) {
	_ = unstructured.SetNestedField(set, replicas, "spec", "replicas") // A StatefulSet's spec is a map.
}

// Orphans are the pods that a StatefulSet has left behind, and that its successor is about to find.
type Orphans struct {
	client    *Client
	successor appsv1.StatefulSet
	pods      []corev1.Pod
	// first and end are the range of their ordinals.
	first, end int64
}

// OrphansOf returns the pods that have the names of a StatefulSet's pods, and no controller.
func OrphansOf(ctx context.Context, c *Client, successor *unstructured.Unstructured) (*Orphans, error) {
	o := &Orphans{client: c}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(successor.Object, &o.successor); err != nil {
		return nil, fmt.Errorf("read the StatefulSet: %w", err)
	}
	pods, err := c.Core.Pods(o.successor.Namespace).List(ctx, metav1.ListOptions{LabelSelector: appsv1.StatefulSetPodNameLabel})
	if err != nil {
		return nil, fmt.Errorf("look for orphaned pods: %w", err)
	}
	for _, pod := range pods.Items {
		number, named := strings.CutPrefix(pod.Name, o.successor.Name+"-")
		ordinal, err := strconv.ParseUint(number, 10, 31)
		if !named || err != nil || metav1.GetControllerOf(&pod) != nil {
			continue
		}
		if len(o.pods) == 0 || int64(ordinal) < o.first {
			o.first = int64(ordinal)
		}
		o.end = max(o.end, int64(ordinal)+1)
		o.pods = append(o.pods, pod)
	}
	return o, nil
}

// KeepReplicas gives the successor as many replicas as its predecessor had, if that has left any.
func (o *Orphans) KeepReplicas(successor *unstructured.Unstructured) {
	if len(o.pods) > 0 {
		setReplicas(successor.Object, o.end-o.first)
	}
}

// ClaimsLost returns the claims that the successor's retention policy would delete, once it has adopted more pods than it wants.
func (o *Orphans) ClaimsLost(ctx context.Context, successor *unstructured.Unstructured) ([]*Metadata, error) {
	before := successor.DeepCopy().Object
	setReplicas(before, o.end-o.first)
	_ = unstructured.SetNestedField(before, o.first, "spec", "ordinals", "start") // If that is no map, the apply is refused.
	return claimsLost(ctx, o.client, successor, before, successor.Object)
}

// DeleteUnadoptable deletes the pods that the successor could not run. They have the names that it needs. Their claims stay.
func (o *Orphans) DeleteUnadoptable(ctx context.Context) error {
	selector, err := metav1.LabelSelectorAsSelector(o.successor.Spec.Selector)
	if err != nil {
		return fmt.Errorf("read the StatefulSet's selector: %w", err)
	}
	for _, pod := range o.pods {
		if selector.Matches(labels.Set(pod.Labels)) && o.fits(&pod) {
			continue
		}
		target := Target{corev1.SchemeGroupVersion.WithResource("pods"), pod.Namespace, pod.Name}
		if err := o.client.Delete(ctx, target, pod.UID); err != nil {
			return fmt.Errorf("delete pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

// fits reports whether a pod has the successor's Service and all its claims, neither of which a pod can be given later.
func (o *Orphans) fits(pod *corev1.Pod) bool {
	lacks := func(claim corev1.PersistentVolumeClaim) bool { return !mounts(pod, claim.Name+"-"+pod.Name) }
	return pod.Spec.Subdomain == o.successor.Spec.ServiceName && !slices.ContainsFunc(o.successor.Spec.VolumeClaimTemplates, lacks)
}
