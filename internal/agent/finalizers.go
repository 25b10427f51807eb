package agent

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-fleet/slipway/internal/kube"
)

// builtInFinalizers are those that kube-controller-manager or the API server removes.
// All others need a controller, which may itself be pruned.
var builtInFinalizers = []string{
	"orphan", "foregroundDeletion", "customresourcecleanup.apiextensions.k8s.io", "batch.kubernetes.io/job-tracking",
	"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "kubernetes.io/vac-protection",
	"networking.k8s.io/service-cidr-finalizer", "resource.kubernetes.io/delete-protection",
}

// controllerFinalizers leaves out the built-in finalizers.
func controllerFinalizers(finalizers []string) []string {
	return slices.DeleteFunc(slices.Clone(finalizers), func(name string) bool { return slices.Contains(builtInFinalizers, name) })
}

// needsController reports whether deleting an object waits for a controller other than Kubernetes' own.
// A volume or a claim is deleted only after the pods that use it, so no workload may wait for those.
func needsController(object *kube.Metadata) bool {
	isStorage := object.Is("", "PersistentVolume") || object.Is("", "PersistentVolumeClaim")
	return !isStorage && len(controllerFinalizers(object.Finalizers)) > 0
}

// contentsToFinalize returns the objects that need a controller, and the
// custom resources that own those and would create them again. Owners come first.
func contentsToFinalize(objects []*kube.Metadata) []*kube.Metadata {
	var contents []*kube.Metadata
	possibleOwners := map[types.UID]*kube.Metadata{}
	for _, object := range objects {
		if needsController(object) {
			contents = append(contents, object)
		} else if isCustom(object.ObjectID) {
			possibleOwners[object.UID] = object
		}
	}
	for i := 0; i < len(contents); i++ {
		for _, reference := range contents[i].Owners {
			if owner, ok := possibleOwners[reference.UID]; ok {
				delete(possibleOwners, owner.UID)
				contents = append(contents, owner)
			}
		}
	}
	slices.Reverse(contents)
	return contents
}

// describeTerminating completes "it is".
func describeTerminating(finalizers []string) string {
	switch len(finalizers) {
	case 0:
		return "Terminating"
	case 1:
		return "Terminating with the finalizer " + finalizers[0]
	}
	return "Terminating with the finalizers " + strings.Join(finalizers, ", ")
}
