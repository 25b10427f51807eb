package document

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Shturval keeps profiles and their Secrets in one namespace, and has an apiVersion of its own for profiles.
const (
	ProfileNamespace   = "kube-system"
	ShturvalAPIVersion = "cluster.shturval.tech/v1beta1"
)

func checkProfile(p *v1.ProfileDocument) (problems v1.Problems) {
	for _, patch := range p.Spec.Patches {
		problems.Merge(checkInlined(patch.Source, patch.File, "patch"))
	}
	for _, key := range []string{"values", "clusterAPIConfiguration", "kubeadmControlPlaneConfiguration", "kubeletConfiguration"} {
		node := p.Node.Get("spec", key)
		if !node.Absent() && node.Kind != v1.MapNode {
			problems.Add(node.At, "spec."+key, "spec.%s must be a map, not %s", key, node.Kind)
		}
	}
	for _, custom := range p.Spec.CustomManifests {
		for _, selector := range []*v1.LabelSelector{custom.Client, custom.Platform} {
			if _, err := CompileSelector(selector); err != nil {
				problems.Add(custom.At(), "spec.customManifests", "selector: %v", err)
			}
		}
	}
	return problems
}

// checkSecret also moves data to stringData, which wins as it does in Kubernetes, and lets go of all that does not count.
func checkSecret(s *v1.SecretDocument) (problems v1.Problems) {
	encoded, texts := s.Data, map[string]string{}
	s.Data, s.Type, s.Immutable = nil, "", false
	if !s.Selectable() {
		s.StringData = nil
		problems.Warn(
			s.At("metadata"),
			"metadata.labels",
			"it is ignored, as it has neither the label %s nor %s",
			v1.ManifestLabel,
			v1.ShturvalManifestLabel,
		)
		return problems
	}
	for _, key := range slices.Sorted(maps.Keys(encoded)) {
		saved, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded[key]), ""))
		text, mistakes := Text("", saved)
		texts[key] = string(text)
		if err != nil || mistakes != nil {
			problems.Add(s.At("data", key), "data", "data.%s is not UTF-8 text in base64; plain text belongs in stringData", key)
		}
	}
	maps.Copy(texts, s.StringData)
	s.StringData = texts
	return problems
}

// fromKubernetes returns a ClusterProfile or a Secret, as kubectl prints one, in the form of Slipway's own kinds.
func fromKubernetes(node *v1.Node) *v1.Node {
	metadata := node.Get("metadata").Without("namespace", "annotations", "uid", "resourceVersion", "generation", "creationTimestamp",
		"finalizers", "ownerReferences", "managedFields", "selfLink")
	return node.With("apiVersion", tree.Text(v1.APIVersion)).With("metadata", metadata)
}
