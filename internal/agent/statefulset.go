package agent

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// mayUpdateStatefulSet reports whether applying one loses no claim that no grant names.
func (l *look) mayUpdateStatefulSet(ctx context.Context, content *unstructured.Unstructured) (bool, error) {
	claims, err := l.Cluster.ClaimsLostByUpdate(ctx, l.it.target, content, l.live)
	if err != nil {
		return false, err
	}
	return l.mayLose(claims)
}

// mayCreateStatefulSet is the same for one that is not there, and will adopt the pods that an earlier one has
// orphaned. If its replicas are left to others, it changes content to go on with as many as there are.
func (l *look) mayCreateStatefulSet(ctx context.Context, content *unstructured.Unstructured) (bool, error) {
	it := l.it
	orphans, err := l.Cluster.OrphansOf(ctx, content)
	if err != nil {
		return false, err
	}
	if it.Autoscaled || revision.Ignores(it.Object, "/spec/replicas") {
		orphans.HoldReplicas(content)
	}
	claims, err := orphans.ClaimsLost(ctx, content)
	if err != nil {
		return false, err
	}
	allowed, err := l.mayLose(claims)
	if allowed && l.granted(v1.ActionReplace, it.ObjectID) {
		err = orphans.DeleteUnadoptable(ctx)
	}
	return allowed && err == nil, err
}

func (l *look) mayLose(claims []*kube.Metadata) (bool, error) {
	const step = "with fewer replicas its retention policy"
	if i := slices.IndexFunc(claims, mustStay); i >= 0 {
		return false, errors.New(step + " would delete " + claims[i].ObjectID.String() + ", which is annotated to be kept")
	}
	return l.approved(l.unnamedLosses(l.it, claims), step), nil
}
