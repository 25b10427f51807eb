package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// maxLossesPerKind is how many objects of one kind a request for approval names one by one. More are named as a whole.
const maxLossesPerKind = 50

// harmlessFinalizerGroups are the API groups whose finalizers are known to remove only what their controllers can make again.
var harmlessFinalizerGroups = []string{
	"source.toolkit.fluxcd.io", "notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io",
	"cert-manager.io", "acme.cert-manager.io", "gateway.networking.k8s.io", "keda.sh",
}

// dataLoss says what data may be lost by deleting an object, or returns "" if it holds none.
// For a kind that is not known, only a finalizer shows that the object stands for something else.
func dataLoss(object *kube.Metadata, dataKinds []v1.GroupKind) string {
	if object.Terminating || object.IsEphemeralClaim() {
		return ""
	}
	loss := revision.Loss(object.ObjectID, dataKinds)
	if loss != "" {
		return loss
	}
	finalizers := controllerFinalizers(object.Finalizers)
	if len(finalizers) > 0 && isCustom(object.ObjectID) && !slices.Contains(harmlessFinalizerGroups, object.APIGroup) {
		return "its finalizer " + finalizers[0] + " may destroy what it stands for"
	}
	return ""
}

// keepAnnotation returns the annotation that protects an object from deletion, with its value, or "".
func keepAnnotation(object *kube.Metadata) string {
	return revision.KeepMark(func(key string) string { return object.Annotations[key] })
}

// isProtected reports whether an annotation keeps an object from being deleted with another.
func isProtected(object *kube.Metadata) bool {
	// These get their annotations from a workload, and keep them after that has lost them.
	copiesAnnotations := object.Is("apps", "ReplicaSet") || object.Is("apps", "ControllerRevision") ||
		object.Is("", "Pod") && len(object.Owners) > 0
	if copiesAnnotations || object.Terminating {
		return false
	}
	return keepAnnotation(object) != "" || object.Annotations[PausedAnnotation] == "true"
}

// dependents returns all that would be deleted with an object.
func (p *pass) dependents(ctx context.Context, object *kube.Metadata) ([]*kube.Metadata, error) {
	isLeaving := func(other *kube.Metadata) bool {
		return slices.ContainsFunc(p.leftovers, func(left *item) bool {
			return left.Prunable && (left.UID == other.UID || left.Holds(other.ObjectID, other.Target.Resource))
		})
	}
	dependents, err := p.owners.Dependents(ctx, object, isLeaving)
	if err != nil {
		return nil, fmt.Errorf("find out what would be deleted with it: %w", err)
	}
	return dependents, nil
}

// dataKinds returns the kinds that count as data for a step on an item.
func (p *pass) dataKinds(it *item) []v1.GroupKind {
	return slices.Concat(p.declaredDataKinds(), it.Leaving.DataKinds)
}

// unapprovedLosses returns the data among the objects that a step on an item would delete, less what a grant names.
func (p *pass) unapprovedLosses(it *item, deleted []*kube.Metadata) []v1.DataLoss {
	if len(deleted) == 0 {
		return nil
	}
	deletedCRDs := map[string]bool{it.Name: it.IsCRD()}
	causes := map[string]bool{it.Path(): true}
	for _, object := range deleted {
		if object.IsCRD() {
			deletedCRDs[object.Name] = true
		}
		causes[object.Path()] = true
	}
	var losses []v1.DataLoss
	for _, object := range deleted {
		reason := dataLoss(object, p.dataKinds(it))
		losesItsKind := deletedCRDs[object.Target.GroupResource().String()]
		if reason == "" && losesItsKind && !object.Terminating && !p.createdByAgent(object) {
			reason = "it is not the release's, and is lost with its kind"
		}
		if reason != "" && !it.unit.grants.allowsLoss(object.ObjectID, causes) {
			losses = append(losses, v1.DataLoss{ObjectID: object.ObjectID, Reason: reason})
		}
	}
	return summarizeLosses(losses)
}

// requireApproval reports whether grants name all the data that a step on an item would delete.
// If not, it records the rest in the item, so that the server asks for an approval.
func (p *pass) requireApproval(it *item, deleted []*kube.Metadata, step string) (approved bool) {
	losses := p.unapprovedLosses(it, deleted)
	if losses == nil {
		return true
	}
	it.retry(p.now, v1.ResultDiffers, step+" would delete "+describeLosses(losses)+", which no approval has named")
	it.losses = losses
	return false
}

// summarizeLosses sorts losses, and replaces those of a kind that has too many to read with one for all.
func summarizeLosses(losses []v1.DataLoss) []v1.DataLoss {
	slices.SortFunc(losses, func(a, b v1.DataLoss) int {
		return cmp.Or(cmp.Compare(a.APIGroup, b.APIGroup), cmp.Compare(a.String(), b.String()))
	})
	var summary []v1.DataLoss
	for len(losses) > 0 {
		first := losses[0]
		count := 1
		for count < len(losses) && losses[count].Is(first.APIGroup, first.Kind) {
			count++
		}
		if count <= maxLossesPerKind {
			summary = append(summary, losses[:count]...)
		} else {
			summary = append(summary, v1.DataLoss{
				ObjectID: v1.ObjectID{APIGroup: first.APIGroup, Kind: first.Kind, Name: anyName},
				Reason:   fmt.Sprintf("all %d of them, such as %s: %s", count, first.ObjectID, first.Reason),
			})
		}
		losses = losses[count:]
	}
	return summary
}

func describeLosses(losses []v1.DataLoss) string {
	if len(losses) == 1 {
		return losses[0].ObjectID.String()
	}
	return losses[0].ObjectID.String() + " and " + problem.Count(len(losses)-1, "more object")
}

// deleteKeepingData deletes an object that is to be created again, or has done its work. If any of its dependents
// holds data or is protected, all are orphaned. So are a StatefulSet's pods, which its successor adopts.
func (p *pass) deleteKeepingData(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	if it.IsStatefulSet() {
		return p.Cluster.DeleteOrphaning(ctx, it.target, live.GetUID())
	}
	dependents, err := p.dependents(ctx, it.metadata(live))
	if err != nil {
		return err
	}
	for _, dependent := range dependents {
		if isProtected(dependent) || dataLoss(dependent, p.dataKinds(it)) != "" {
			return p.Cluster.DeleteOrphaning(ctx, it.target, live.GetUID())
		}
	}
	return p.Cluster.Delete(ctx, it.target, live.GetUID())
}
