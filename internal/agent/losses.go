package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// mostNamed is how many objects of one kind a question names one by one. More are named as a whole.
const mostNamed = 50

// kubernetesFinalizers are those that kube-controller-manager or the API server removes. All others need a controller that may be pruned.
var kubernetesFinalizers = []string{
	"orphan", "foregroundDeletion", "customresourcecleanup.apiextensions.k8s.io", "batch.kubernetes.io/job-tracking",
	"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "kubernetes.io/vac-protection",
	"networking.k8s.io/service-cidr-finalizer", "resource.kubernetes.io/delete-protection",
}

// tidyGroups are the API groups whose finalizers are known to remove only what their controllers can make again.
var tidyGroups = []string{
	"source.toolkit.fluxcd.io", "notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io",
	"cert-manager.io", "acme.cert-manager.io", "gateway.networking.k8s.io", "keda.sh",
}

func controllerFinalizers(finalizers []string) []string {
	return slices.DeleteFunc(slices.Clone(finalizers), func(name string) bool { return slices.Contains(kubernetesFinalizers, name) })
}

func terminatingWith(finalizers []string) string {
	switch len(finalizers) {
	case 0:
		return "Terminating"
	case 1:
		return "Terminating with the finalizer " + finalizers[0]
	}
	return "Terminating with the finalizers " + strings.Join(finalizers, ", ")
}

// costOf tells what deleting an object may cost, or returns "" if it holds no data.
// Of a kind that is not known, only a finalizer shows that it stands for something else.
func costOf(object *kube.Metadata, dataKinds []v1.GroupKind) string {
	if object.Terminating || object.IsEphemeralClaim() {
		return ""
	}
	if loss := revision.Loss(object.ObjectID, dataKinds); loss != "" {
		return loss
	}
	finalizers := controllerFinalizers(object.Finalizers)
	if len(finalizers) > 0 && isCustom(object.ObjectID) && !slices.Contains(tidyGroups, object.APIGroup) {
		return "its finalizer " + finalizers[0] + " may destroy what it stands for"
	}
	return ""
}

func keepMark(object *kube.Metadata) string {
	return revision.KeepMark(func(key string) string { return object.Marks[key] })
}

// mustStay reports whether an annotation keeps an object from going with another.
// Some kinds get their annotations from a workload, and keep them after that has lost them.
func mustStay(object *kube.Metadata) bool {
	copied := object.Is("apps", "ReplicaSet") || object.Is("apps", "ControllerRevision") || object.Is("", "Pod") && len(object.Owners) > 0
	return !copied && !object.Terminating && (keepMark(object) != "" || object.Marks[PausedAnnotation] == "true")
}

// metadata returns that of the item's live object.
func (it *item) metadata(live *unstructured.Unstructured) *kube.Metadata {
	return kube.MetadataOf(live, it.Kind, it.target.GroupVersionResource)
}

// dependents returns all that would be deleted with an object.
func (e *enforcer) dependents(ctx context.Context, self *kube.Metadata) ([]*kube.Metadata, error) {
	leaving := func(object *kube.Metadata) bool {
		return slices.ContainsFunc(e.leftovers, func(left *item) bool {
			return left.Prunable && (left.UID == object.UID || left.Holds(object.ObjectID, object.Target.Resource))
		})
	}
	dependents, err := e.census.Dependents(ctx, self, leaving)
	if err != nil {
		return nil, fmt.Errorf("find out what would be deleted with it: %w", err)
	}
	return dependents, nil
}

func (e *enforcer) dataKinds(it *item) []v1.GroupKind {
	return slices.Concat(e.release.DataKinds, it.Leaving.DataKinds)
}

// unnamedLosses returns the data among some objects that would go with an item, less what a grant names.
func (e *enforcer) unnamedLosses(it *item, going []*kube.Metadata) []v1.DataLoss {
	if len(going) == 0 {
		return nil
	}
	definitions, causes := map[string]bool{it.Name: it.IsCRD()}, map[string]bool{it.Path(): true}
	for _, object := range going {
		definitions[object.Name] = definitions[object.Name] || object.IsCRD()
		causes[object.Path()] = true
	}
	var losses []v1.DataLoss
	for _, object := range going {
		cost := costOf(object, e.dataKinds(it))
		if cost == "" && definitions[object.Target.GroupResource().String()] && !object.Terminating && !e.made(object) {
			cost = "it is not the release's, and is lost with its kind"
		}
		if cost != "" && !e.named(object.ObjectID, causes) {
			losses = append(losses, v1.DataLoss{ObjectID: object.ObjectID, Reason: cost})
		}
	}
	return foldLosses(losses)
}

// made reports whether the agent has created an object. It reads only what no look changes.
func (e *enforcer) made(object *kube.Metadata) bool {
	return slices.ContainsFunc(e.items, func(it *item) bool { return names(it.Object.ObjectID, object.ObjectID) && it.group.Mode == v1.ModeSync }) ||
		slices.ContainsFunc(e.leftovers, func(it *item) bool { return it.UID == object.UID && !it.Adopted })
}

// foldLosses sorts losses, and puts one in the place of all of a kind that has too many to read.
func foldLosses(losses []v1.DataLoss) (folded []v1.DataLoss) {
	slices.SortFunc(losses, func(a, b v1.DataLoss) int {
		return cmp.Or(cmp.Compare(a.APIGroup, b.APIGroup), cmp.Compare(a.String(), b.String()))
	})
	for len(losses) > 0 {
		first, count := losses[0], 1
		for count < len(losses) && losses[count].Is(first.APIGroup, first.Kind) {
			count++
		}
		if count <= mostNamed {
			folded = append(folded, losses[:count]...)
		} else {
			reason := fmt.Sprintf("all %d of them, such as %s: %s", count, first.ObjectID, first.Reason)
			folded = append(folded, v1.DataLoss{ObjectID: v1.ObjectID{APIGroup: first.APIGroup, Kind: first.Kind, Name: everyName}, Reason: reason})
		}
		losses = losses[count:]
	}
	return folded
}

func listLosses(losses []v1.DataLoss) string {
	if len(losses) == 1 {
		return losses[0].ObjectID.String()
	}
	return losses[0].ObjectID.String() + " and " + problem.Count(len(losses)-1, "more object")
}

// deleteSparingData deletes an object that is to be made again, or has done its work. If any of its
// dependents holds data or must stay, all are orphaned. So are a StatefulSet's pods, which its successor adopts.
func (e *enforcer) deleteSparingData(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	orphan := it.IsStatefulSet()
	if !orphan {
		dependents, err := e.dependents(ctx, it.metadata(live))
		if err != nil {
			return err
		}
		orphan = slices.ContainsFunc(dependents, func(object *kube.Metadata) bool { return mustStay(object) || costOf(object, e.dataKinds(it)) != "" })
	}
	if orphan {
		return e.Cluster.DeleteOrphaning(ctx, it.target, live.GetUID())
	}
	return e.Cluster.Delete(ctx, it.target, live.GetUID())
}
