package agent

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// mayUpdateStatefulSet reports whether a grant names every claim that applying a StatefulSet would delete.
func (s *objectSync) mayUpdateStatefulSet(ctx context.Context, content *unstructured.Unstructured) (bool, error) {
	claims, err := kube.ClaimsLostByUpdate(ctx, s.Cluster, s.it.target, content, s.live)
	if err != nil {
		return false, err
	}
	return s.mayDeleteClaims(claims)
}

// mayCreateStatefulSet is the same for a StatefulSet that does not exist, and will adopt the pods that an earlier
// one has orphaned. If its replicas are left to others, it changes content to keep as many as there are.
func (s *objectSync) mayCreateStatefulSet(ctx context.Context, content *unstructured.Unstructured) (bool, error) {
	it := s.it
	orphans, err := kube.OrphansOf(ctx, s.Cluster, content)
	if err != nil {
		return false, err
	}
	if it.Autoscaled || revision.Ignores(it.Object, "/spec/replicas") {
		orphans.KeepReplicas(content)
	}
	claims, err := orphans.ClaimsLost(ctx, content)
	if err != nil {
		return false, err
	}
	allowed, err := s.mayDeleteClaims(claims)
	if err != nil || !allowed {
		return false, err
	}
	if it.unit.grants.allows(v1.ActionReplace, it.ObjectID) {
		if err := orphans.DeleteUnadoptable(ctx); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s *objectSync) mayDeleteClaims(claims []*kube.Metadata) (bool, error) {
	const step = "with fewer replicas its retention policy"
	for _, claim := range claims {
		if isProtected(claim) {
			return false, fmt.Errorf("%s would delete %s, which is annotated to be kept", step, claim.ObjectID)
		}
	}
	return s.requireApproval(s.it, claims, step), nil
}
