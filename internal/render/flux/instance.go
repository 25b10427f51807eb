// Package flux expands a FluxInstance into the manifests of Flux. It is pure:
// the base manifests of each release are handed in.
package flux

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

const (
	// APIGroup is the API group of FluxInstance.
	APIGroup = "fluxcd.controlplane.io"
	kind     = "FluxInstance"
	// ExpandAnnotation set to "false" leaves an instance unexpanded, for a cluster that runs Flux Operator.
	ExpandAnnotation = "slipway.dev/expand"
)

// The components.
const (
	source       = "source-controller"
	kustomize    = "kustomize-controller"
	helm         = "helm-controller"
	notification = "notification-controller"
	watcher      = "source-watcher"
)

func knownComponents() []string {
	return []string{
		source, kustomize, helm, notification, "image-reflector-controller", "image-automation-controller", watcher,
	}
}

// IsInstance reports whether an object is a FluxInstance, even one whose kind is misspelled.
func IsInstance(object *v1.Node) bool {
	return strings.HasPrefix(object.TextOf("apiVersion"), APIGroup+"/") &&
		levenshtein.ComputeDistance(object.TextOf("kind"), kind) <= 2
}

// Expands reports whether an object is a FluxInstance that Slipway is to expand.
func Expands(object *v1.Node) bool {
	if !IsInstance(object) {
		return false
	}
	expand := object.Get("metadata", "annotations", ExpandAnnotation)
	return !expand.Is(v1.StringNode) || expand.Text != "false"
}

// Instance is a FluxInstance that has been checked, with its defaults filled in.
type Instance struct {
	v1.Source `json:"-"`
	spec

	namespace string
	patches   []placedPatch
}

type spec struct {
	Distribution struct {
		Version         string `json:"version" required:"true"`
		Registry        string `json:"registry" required:"true"`
		ImagePullSecret string `json:"imagePullSecret"`
	} `json:"distribution" required:"true"`
	Components []string `json:"components"`
	Cluster    struct {
		Type                        string `json:"type" enum:"kubernetes,openshift,aws,azure,gcp"`
		Size                        string `json:"size" enum:"small,medium,large"`
		Multitenant                 bool   `json:"multitenant"`
		TenantDefaultServiceAccount string `json:"tenantDefaultServiceAccount"`
		NetworkPolicy               *bool  `json:"networkPolicy"`
		Domain                      string `json:"domain"`
	} `json:"cluster"`
	Storage *struct {
		Class string `json:"class" required:"true"`
		Size  string `json:"size" required:"true"`
	} `json:"storage"`
	CommonMetadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"commonMetadata"`
	Kustomize struct {
		Patches []struct {
			v1.Source `json:"-"`
			Target    *v1.PatchTarget `json:"target"`
			Patch     string          `json:"patch" required:"true"`
		} `json:"patches"`
	} `json:"kustomize"`
	Sync *syncSpec `json:"sync"`
}

// Reader parses the text of a patch.
type Reader func(text string) ([]*v1.Node, v1.Problems)

// Read checks an instance as its CRD would, and refuses what Slipway does not do.
func Read(root *v1.Node, readPatch Reader) (*Instance, v1.Problems) {
	var written struct {
		APIVersion string            `json:"apiVersion" enum:"fluxcd.controlplane.io/v1"`
		Kind       string            `json:"kind"`
		Metadata   metav1.ObjectMeta `json:"metadata"`
		Spec       spec              `json:"spec" required:"true"`
	}
	if problems := misplacedSecrets(root, nil); problems != nil {
		return nil, problems
	}
	supported, problems := withoutUnsupported(root.Without("status"))
	if mistakes := validate.Against(supported, reflect.TypeOf(written)); mistakes != nil {
		return nil, append(problems, mistakes...)
	}
	problems.Merge(tree.Decode(supported.Without("metadata"), &written))
	in := &Instance{
		Source:    v1.Source{Node: root},
		spec:      written.Spec,
		namespace: cmp.Or(root.TextOf("metadata", "namespace"), "flux-system"),
	}
	if len(in.Components) == 0 {
		in.Components = []string{source, kustomize, helm, notification}
	}
	in.Cluster.Domain = cmp.Or(in.Cluster.Domain, "cluster.local")
	in.Distribution.Registry = strings.TrimSuffix(in.Distribution.Registry, "/")
	in.Cluster.NetworkPolicy = cmp.Or(in.Cluster.NetworkPolicy, new(true))
	problems = slices.Concat(problems, in.check(), in.readPatches(readPatch))
	if problems.Failed() {
		return nil, problems
	}
	return in, problems
}

func (in *Instance) has(component string) bool { return slices.Contains(in.Components, component) }
