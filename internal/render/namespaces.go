package render

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// A group's namespace is for its objects that name none, unless Kubernetes or a CRD of the revision says that their kind
// is cluster-scoped. A kind of unknown scope gets it, and the agent ignores it if the cluster says otherwise.

type kindSet = sets.Set[schema.GroupKind]

// scopes is what a render knows of the scopes of kinds.
type scopes struct {
	// cluster has the custom kinds that are cluster-scoped, and assumed the kinds whose objects have been given a namespace.
	cluster, assumed kindSet
}

// inNamespace returns an object with the namespace of its group, if that has one.
func (b *builder) inNamespace(root *v1.Node) *v1.Node {
	if b.namespace == "" {
		return root
	}
	metadata, own := root.Get("metadata"), root.Get("metadata", "namespace")
	if !metadata.Is(v1.MapNode) || !own.Absent() && (own.Kind != v1.StringNode || own.Text != "") {
		return root
	}
	kind := schema.FromAPIVersionAndKind(root.TextOf("apiVersion"), root.TextOf("kind")).GroupKind()
	if b.scopes.cluster.Has(kind) || revision.Canonical(v1.ObjectID{APIGroup: kind.Group, Kind: kind.Kind}).Namespace == "" {
		return root
	}
	b.scopes.assumed = withKind(b.scopes.assumed, kind)
	return withSorted(root, "metadata", withSorted(metadata, "namespace", &v1.Node{Kind: v1.StringNode, Text: b.namespace, At: metadata.At}))
}

// withSorted sets a key in a copy of a sorted map.
func withSorted(object *v1.Node, key string, value *v1.Node) *v1.Node {
	object = object.With(key, value)
	slices.SortFunc(object.Items, func(a, b *v1.Node) int { return strings.Compare(a.Key, b.Key) })
	return object
}

func withKind(kinds kindSet, kind schema.GroupKind) kindSet {
	if kinds == nil {
		return sets.New(kind)
	}
	return kinds.Insert(kind)
}

// noteCRD takes note of a CRD that is being rendered.
func (s *scopes) noteCRD(root *v1.Node) {
	if root.TextOf("spec", "scope") == "Cluster" {
		s.cluster = withKind(s.cluster, schema.GroupKind{Group: root.TextOf("spec", "group"), Kind: root.TextOf("spec", "names", "kind")})
	}
}

// correct takes note of the CRDs that came after their objects, or in a reused group. If an object has been given
// a namespace that it must not have, it reports true, and the cluster must be rendered again.
func (s *scopes) correct(result *revision.Revision) (mistaken bool) {
	if s.assumed == nil {
		return false
	}
	crds := crdsOf(result)
	for kind := range s.assumed {
		for _, crd := range crds[kind.Group] {
			spec := gjson.GetBytes(crd.JSON, "spec")
			if spec.Get("scope").Str == "Cluster" && spec.Get("names.kind").Str == kind.Kind {
				s.cluster, mistaken = withKind(s.cluster, kind), true
			}
		}
	}
	return mistaken
}
