package lab

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Provisioner is the node's name as a storage driver. The cluster's default class, standard, has it.
const Provisioner = "lab.slipway.dev"

const provisionedBy = "pv.kubernetes.io/provisioned-by"

func (n *Node) addStorageClass(ctx context.Context) error {
	class := &storagev1.StorageClass{
		ObjectMeta:           metav1.ObjectMeta{Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner:          Provisioner,
		AllowVolumeExpansion: new(true),
	}
	_, err := n.client.StorageV1().StorageClasses().Create(ctx, class, metav1.CreateOptions{})
	return err
}

// syncVolumes does an external provisioner's part. Kubernetes' own controller binds and releases the volumes.
func (n *Node) syncVolumes(ctx context.Context) {
	client := n.client.CoreV1().PersistentVolumes()
	known := n.informers.Core().V1().PersistentVolumes().Lister()
	claims, _ := n.informers.Core().V1().PersistentVolumeClaims().Lister().List(labels.Everything()) // A cache does not fail.
	for _, claim := range claims {
		if claim.Spec.VolumeName != "" || claim.Annotations["volume.kubernetes.io/storage-provisioner"] != Provisioner {
			continue
		}
		volume := volumeFor(claim)
		if _, err := known.Get(volume.Name); err != nil {
			_, _ = client.Create(ctx, volume, metav1.CreateOptions{})
		}
	}
	volumes, _ := known.List(labels.Everything())
	for _, volume := range volumes {
		if volume.Status.Phase == corev1.VolumeReleased && volume.Annotations[provisionedBy] == Provisioner && volume.DeletionTimestamp == nil {
			_ = client.Delete(ctx, volume.Name, metav1.DeleteOptions{})
		}
	}
}

func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              *claim.Spec.StorageClassName,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Provisioner, VolumeHandle: name}},
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		},
	}
}
