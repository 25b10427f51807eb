package flux

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// misplacedSecrets refuses a secret in any field from which it would reach the objects unmarked.
func misplacedSecrets(node *v1.Node, path *tree.Path) (problems v1.Problems) {
	if node.Secret {
		place := path.String()
		if !node.Scalar() || node.Key != "patch" && place != "spec.sync.url" {
			problems.Add(node.At, place,
				"%s comes from a secret; only spec.sync.url and the text of a patch may", cmp.Or(place, "it"))
		}
		return problems
	}
	for i, item := range node.Items {
		problems.Merge(misplacedSecrets(item, &tree.Path{Parent: path, Key: item.Key, Index: i}))
	}
	return problems
}

// withoutUnsupported removes the fields of Flux Operator that Slipway does not support.
// Each is refused, unless it asks for what Slipway does anyway.
func withoutUnsupported(root *v1.Node) (rest *v1.Node, problems v1.Problems) {
	const (
		imported = "slipway flux import brings the manifests"
		patched  = "set the controllers' flags with spec.kustomize.patches"
	)
	for _, field := range []struct{ place, harmless, instead string }{
		{"spec.distribution.artifact", "", imported},
		{"spec.distribution.artifactPullSecret", "", imported},
		{"spec.distribution.variant", "upstream-alpine", "set the images with spec.kustomize.patches"},
		{"spec.cluster.objectLevelWorkloadIdentity", "false", patched},
		{"spec.cluster.multitenantWorkloadIdentity", "false", patched},
		{"spec.cluster.tenantDefaultDecryptionServiceAccount", "", patched},
		{"spec.cluster.tenantDefaultKubeConfigServiceAccount", "", patched},
		{"spec.sharding", "", "remove it"},
		{"spec.wait", "true", "a rollout always waits for Flux to be healthy"},
		{"spec.migrateResources", "true", "the agent always migrates the objects of a CRD"},
	} {
		keys := strings.Split(field.place, ".")
		node := root.Get(keys...)
		if node == nil {
			continue
		}
		root = root.Set(nil, keys...)
		if !node.Absent() && (field.harmless == "" || node.Text != field.harmless) {
			problems.Add(node.At, field.place,
				`%s is not supported: %s; a cluster that runs Flux Operator takes the annotation %s: "false"`,
				field.place, field.instead, ExpandAnnotation)
		}
	}
	return root, problems
}

// checker reports problems by their place in an instance.
type checker struct {
	*Instance
	problems v1.Problems
}

func (c *checker) refuse(place, format string, args ...any) {
	c.problems.Merge(v1.Problems{v1.NewProblem(c.At(strings.Split(place, ".")...), place, format, args...)}.In(place))
}

func (c *checker) name(place, name string, check func(string) []string) {
	mistakes := check(name)
	if name != "" && len(mistakes) > 0 {
		c.refuse(place, "%s is not valid: %s", problem.Quote(name), mistakes[0])
	}
}

func (c *checker) needs(place string, components ...string) {
	for _, component := range components {
		if !c.has(component) {
			c.refuse(place, "it needs %s among spec.components", component)
		}
	}
}

func (in *Instance) check() v1.Problems {
	c := checker{Instance: in}
	c.checkMetadata()
	_, err := semver.NewConstraint(in.Distribution.Version)
	if err != nil && in.Distribution.Version != "" {
		c.refuse("spec.distribution.version",
			"%s is neither a version such as 2.4.0 nor a range such as 2.x", problem.Quote(in.Distribution.Version))
	}
	_, err = reference.ParseNormalizedNamed(in.Distribution.Registry + "/" + source)
	if err != nil && in.Distribution.Registry != "" {
		c.refuse("spec.distribution.registry",
			"%s is not a registry and path such as ghcr.io/fluxcd", problem.Quote(in.Distribution.Registry))
	}
	for i, component := range in.Components {
		if !slices.Contains(knownComponents(), component) {
			c.refuse("spec.components", "no component %s%s", problem.Quote(component),
				problem.Suggest(component, knownComponents()))
		} else if slices.Contains(in.Components[:i], component) {
			c.refuse("spec.components", "%s is listed twice; remove one", component)
		}
	}
	c.name("spec.distribution.imagePullSecret", in.Distribution.ImagePullSecret, validation.IsDNS1123Subdomain)
	c.name("spec.cluster.domain", in.Cluster.Domain, validation.IsDNS1123Subdomain)
	c.name("spec.cluster.tenantDefaultServiceAccount", in.Cluster.TenantDefaultServiceAccount,
		validation.IsDNS1123Subdomain)
	if s := in.Storage; s != nil {
		c.needs("spec.storage", source)
		c.name("spec.storage.class", s.Class, validation.IsDNS1123Subdomain)
		if s.Size != "" &&
			(s.Size[0] == '-' || validate.Against(tree.Text(s.Size), reflect.TypeFor[resource.Quantity]()) != nil) {
			c.refuse("spec.storage.size", "%s is not a size such as 10Gi", problem.Quote(s.Size))
		}
	}
	if s := in.Sync; s != nil {
		c.needs("spec.sync", source, kustomize)
		c.name("spec.sync.name", s.Name, validation.IsDNS1123Label)
		c.name("spec.sync.pullSecret", s.PullSecret, validation.IsDNS1123Subdomain)
		s.interval, err = time.ParseDuration(cmp.Or(s.Interval, "1m"))
		if err != nil || s.interval < time.Millisecond {
			c.refuse("spec.sync.interval", "%s is not a duration such as 5m", problem.Quote(s.Interval))
		}
	}
	return c.problems
}

func (c *checker) checkMetadata() {
	if c.Node.TextOf("kind") != kind {
		c.refuse("kind", "it must be %s", kind)
	}
	if c.Node.TextOf("metadata", "name") != "flux" {
		c.refuse("metadata.name", "it must be flux")
	}
	c.name("metadata.namespace", c.namespace, validation.IsDNS1123Label)
	annotations := c.Node.Get("metadata", "annotations")
	expand := annotations.TextOf(ExpandAnnotation)
	if expand != "" && expand != "true" {
		c.refuse("metadata.annotations", `%s must be "true" or "false"`, ExpandAnnotation)
	}
	if strings.EqualFold(annotations.TextOf(APIGroup+"/reconcile"), "disabled") {
		c.refuse("metadata.annotations", "%s/reconcile: disabled is not supported; use slipway cluster pause", APIGroup)
	}
	for _, key := range slices.Sorted(maps.Keys(c.CommonMetadata.Labels)) {
		c.name("spec.commonMetadata.labels", key, validation.IsQualifiedName)
		c.name("spec.commonMetadata.labels", c.CommonMetadata.Labels[key], validation.IsValidLabelValue)
	}
	for _, key := range slices.Sorted(maps.Keys(c.CommonMetadata.Annotations)) {
		c.name("spec.commonMetadata.annotations", strings.ToLower(key), validation.IsQualifiedName)
	}
}
