package teardown

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// cloudKind is a kind of object for which a controller may make something in a cloud.
type cloudKind struct {
	kind string
	schema.GroupVersionResource
}

// cloudKinds returns them in the order of their deletion. Gateways may own Services, and the other controllers may run
// on Karpenter's nodes.
func cloudKinds() []cloudKind {
	kind := func(group, name, resource string) cloudKind {
		return cloudKind{name, schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}}
	}
	return []cloudKind{
		kind("gateway.networking.k8s.io", "Gateway", "gateways"),
		kind("networking.k8s.io", "Ingress", "ingresses"),
		kind("", "Service", "services"),
		kind("", "PersistentVolume", "persistentvolumes"),
		kind("karpenter.sh", "NodePool", "nodepools"),
		kind("karpenter.sh", "NodeClaim", "nodeclaims"),
	}
}

// cloudObject is a Kubernetes object that represents a cloud resource.
type cloudObject struct {
	id  v1.ObjectID
	uid string
	// loss says what happens to a volume's data. It is empty for other kinds.
	loss string
	// retained is true for a volume that Slipway must not delete, and local for one on a machine's own disk.
	retained, local bool
	claim           *corev1.ObjectReference
}

func (o cloudObject) volumeRisk() provision.Risk {
	change := v1.ObjectChange{Action: v1.ActionDelete, ObjectID: o.id, Note: o.loss}
	if o.retained && !o.local {
		change.Action = v1.ActionAbandon
	}
	return provision.Risk{Key: fmt.Sprint("volume ", o.uid, " ", o.retained), Change: change}
}

func (o cloudObject) abandoned() provision.Risk {
	return provision.Risk{Key: "abandon " + o.uid, Change: v1.ObjectChange{
		Action:   v1.ActionAbandon,
		ObjectID: o.id,
		Note:     "its controller has not removed it, so what it stands for may stay in the cloud",
	}}
}

func (c *Cluster) list(ctx context.Context) (all []cloudObject, _ error) {
	for _, kind := range cloudKinds() {
		objects, err := c.listKind(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (c *Cluster) listKind(ctx context.Context, kind cloudKind) (objects []cloudObject, _ error) {
	list, err := c.dynamic.Resource(kind.GroupVersionResource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) { // The cluster has no such kind.
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	for _, item := range list.Items {
		id := v1.ObjectID{APIGroup: kind.Group, Kind: kind.kind, Namespace: item.GetNamespace(), Name: item.GetName()}
		object := cloudObject{id: id, uid: string(item.GetUID())}
		switch kind.kind {
		case "Service":
			// One whose type has changed has the finalizer until its load balancer is gone.
			serviceType, _, _ := unstructured.NestedString(item.Object, "spec", "type")
			cleaningUp := slices.Contains(item.GetFinalizers(), "service.kubernetes.io/load-balancer-cleanup")
			if serviceType != string(corev1.ServiceTypeLoadBalancer) && !cleaningUp {
				continue
			}
		case "PersistentVolume":
			var volume corev1.PersistentVolume
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &volume); err != nil {
				return nil, fmt.Errorf("read %s: %w", id, err)
			}
			object.describeVolume(&volume)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// describeVolume follows the reclaim policy, as deleting the claim by hand would.
func (o *cloudObject) describeVolume(volume *corev1.PersistentVolume) {
	o.claim = volume.Spec.ClaimRef
	subject := volume.Spec.Capacity.Storage().String()
	if o.claim != nil {
		subject += " of claim " + o.claim.Namespace + "/" + o.claim.Name
	}
	switch {
	case volume.Spec.Local != nil || volume.Spec.HostPath != nil:
		o.retained = true
		o.local = true
		o.loss = subject + ", on a machine's own disk: its data is lost with the machine"
	case volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && o.claim != nil:
		o.loss = subject + ": the volume is deleted, and its data is lost"
	default:
		o.retained = true
		if volume.Spec.CSI != nil {
			subject += ", stored as " + volume.Spec.CSI.VolumeHandle
		}
		o.loss = subject + ": it is retained, and stays unmanaged unless its storage goes with the machines"
	}
}

// delete starts an object's deletion. For a volume it deletes the claim, and the pods that hold the claim.
func (c *Cluster) delete(ctx context.Context, kind cloudKind, object cloudObject) error {
	if object.claim == nil {
		client := c.dynamic.Resource(kind.GroupVersionResource).Namespace(object.id.Namespace)
		return ignoreGone(client.Delete(ctx, object.id.Name, withUID(types.UID(object.uid))))
	}
	claim := object.claim
	if err := ignoreGone(c.core.PersistentVolumeClaims(claim.Namespace).Delete(ctx, claim.Name, withUID(claim.UID))); err != nil {
		return fmt.Errorf("delete claim %s/%s: %w", claim.Namespace, claim.Name, err)
	}
	pods, err := c.core.Pods(claim.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the pods of namespace %s: %w", claim.Namespace, err)
	}
	for _, pod := range pods.Items {
		uses := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			if v.Ephemeral != nil {
				return pod.Name+"-"+v.Name == claim.Name
			}
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		})
		// A pod that has no node does not hold its claim.
		if !uses || pod.DeletionTimestamp != nil || pod.Spec.NodeName == "" {
			continue
		}
		if err := ignoreGone(c.core.Pods(pod.Namespace).Delete(ctx, pod.Name, withUID(pod.UID))); err != nil {
			return fmt.Errorf("delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return nil
}

// withUID restricts a deletion to one UID, which protects a newer object with the same name.
func withUID(uid types.UID) metav1.DeleteOptions {
	if uid == "" {
		return metav1.DeleteOptions{}
	}
	return *metav1.NewPreconditionDeleteOptions(string(uid))
}

// ignoreGone drops the error of a deletion if the object no longer exists or has been replaced.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
