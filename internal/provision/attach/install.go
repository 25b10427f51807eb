package attach

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// Apply applies the agent's manifests, in their order. Its errors hold no token.
func Apply(ctx context.Context, cluster *kube.Client, manifests []any) error {
	return each(cluster, manifests, func(object revision.Object, target kube.Target) error {
		desired, err := kube.Decode(object, target)
		if err == nil {
			_, _, err = cluster.Apply(ctx, target, desired)
		}
		return err
	})
}

// lacks reports whether a cluster lacks an object of the agent's manifests.
func lacks(ctx context.Context, cluster *kube.Client, manifests []any) (missing bool, err error) {
	err = each(cluster, manifests, func(_ revision.Object, target kube.Target) error {
		live, err := cluster.Get(ctx, target)
		missing = missing || live == nil
		return err
	})
	return missing, err
}

func each(cluster *kube.Client, manifests []any, visit func(revision.Object, kube.Target) error) error {
	for _, manifest := range manifests {
		node := tree.From(manifest, problem.Position{})
		kind := schema.FromAPIVersionAndKind(node.TextOf("apiVersion"), node.TextOf("kind"))
		object := revision.Object{
			ID:   revision.ID{APIGroup: kind.Group, Kind: kind.Kind, Namespace: node.TextOf("metadata", "namespace"), Name: node.TextOf("metadata", "name")},
			JSON: node.AppendJSON(nil),
		}
		target, err := cluster.Locate(object.ID, kind.Version)
		if err == nil {
			err = visit(object, target)
		}
		if err != nil {
			return fmt.Errorf("%s: %s", object.ID, kube.Explain(object, false, err))
		}
	}
	return nil
}
