package kube

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Metadata is the part of a live object that its deletion depends on.
type Metadata struct {
	v1.ObjectID
	Target      Target
	UID         types.UID
	Owners      []metav1.OwnerReference
	Finalizers  []string
	Terminating bool
	// Annotations holds only those that can keep an object: Slipway's and Helm's.
	Annotations map[string]string
}

// MetadataOf returns the metadata of an object. It takes the kind and the resource, since a list of metadata has neither.
func MetadataOf(object metav1.Object, kind string, resource schema.GroupVersionResource) *Metadata {
	m := &Metadata{
		ObjectID:    v1.ObjectID{APIGroup: resource.Group, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		Target:      Target{resource, object.GetNamespace(), object.GetName()},
		UID:         object.GetUID(),
		Owners:      object.GetOwnerReferences(),
		Finalizers:  object.GetFinalizers(),
		Terminating: object.GetDeletionTimestamp() != nil,
	}
	for key, value := range object.GetAnnotations() {
		if strings.HasPrefix(key, "slipway.dev/") || key == revision.HelmPolicyAnnotation {
			if m.Annotations == nil {
				m.Annotations = map[string]string{}
			}
			m.Annotations[key] = value
		}
	}
	return m
}

// IsEphemeralClaim reports whether an object is the claim of a pod's ephemeral volume, which is meant to go with the pod.
func (m *Metadata) IsEphemeralClaim() bool {
	if !m.Is("", "PersistentVolumeClaim") || len(m.Owners) != 1 {
		return false
	}
	return m.Owners[0].Kind == "Pod" && strings.HasPrefix(m.Name, m.Owners[0].Name+"-")
}
