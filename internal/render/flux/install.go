package flux

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// installation is an instance's objects, except those for spec.sync. Clusters share it.
type installation struct {
	patched
	release release
	version *semver.Version
}

// fields is a part of an object.
type fields = map[string]any

// over merges fields into a node, which may be nil. Maps are merged, and lists are replaced.
func over(node *v1.Node, f fields) *v1.Node { return nodeOf(f).Over(node) }

// nodeOf is tree.From, without the way through JSON for what each cluster's own objects are made of.
func nodeOf(value any) *v1.Node {
	switch value := value.(type) {
	case string:
		return tree.Text(value)
	case bool:
		return &v1.Node{Kind: v1.BoolNode, Text: strconv.FormatBool(value)}
	case fields:
		node := &v1.Node{Kind: v1.MapNode, Items: make([]*v1.Node, 0, len(value))}
		for key, item := range value {
			child := nodeOf(item)
			child.Key = key
			node.Items = append(node.Items, child)
		}
		slices.SortFunc(node.Items, func(a, b *v1.Node) int { return strings.Compare(a.Key, b.Key) })
		return node
	}
	return tree.From(value, v1.Position{})
}

func install(in *Instance, version *semver.Version, r release) (*installation, error) {
	i := &installation{release: r, version: version}
	objects := []Object{{Root: namespace(in)}}
	for _, object := range r["rbac"] {
		objects = append(objects, Object{Root: i.access(in, object), released: nameOf(object)})
	}
	if in.Storage != nil {
		objects = append(objects, Object{Root: claim(in)})
	}
	for _, component := range knownComponents() {
		if !in.has(component) {
			continue
		}
		if r[component] == nil {
			return nil, fmt.Errorf("%s has no %s; choose a newer release, or take it out of spec.components",
				Tag(version), component)
		}
		for _, object := range r[component] {
			if isController(object) {
				object = controller{in, version, component}.deployment(object)
			}
			objects = append(objects, Object{Root: object, args: argsOf(object)})
		}
	}
	if *in.Cluster.NetworkPolicy {
		for _, policy := range r["policies"] {
			objects = append(objects, Object{Root: policy})
		}
	}
	i.patched = i.finish(in, objects)
	return i, nil
}

// namespace returns Flux's Namespace. It is never pruned, since people put Secrets there.
func namespace(in *Instance) *v1.Node {
	labels := fields{}
	if in.Cluster.Type != "openshift" {
		labels = fields{
			"pod-security.kubernetes.io/warn": "restricted", "pod-security.kubernetes.io/warn-version": "latest",
		}
	}
	return over(nil, fields{"apiVersion": "v1", "kind": "Namespace", "metadata": fields{
		"name": in.namespace, "labels": labels, "annotations": fields{revision.PruneAnnotation: "false"},
	}})
}

func claim(in *Instance) *v1.Node {
	return over(nil, fields{
		"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": fields{"name": source},
		"spec": fields{
			"accessModes":      []string{"ReadWriteOnce"},
			"storageClassName": in.Storage.Class,
			"resources":        fields{"requests": fields{"storage": in.Storage.Size}},
		},
	})
}

// access adds the namespace to the name of a role, a binding or the quota, and binds to the service accounts there.
func (i *installation) access(in *Instance, object *v1.Node) *v1.Node {
	suffix := "-" + in.namespace
	changes := fields{"metadata": fields{"name": nameOf(object) + suffix}}
	if role := object.TextOf("roleRef", "name"); role != "" {
		var subjects []*v1.Node
		for _, subject := range object.Get("subjects").Children() {
			subjects = append(subjects, over(subject, fields{"namespace": in.namespace}))
		}
		changes["subjects"] = subjects
		isRole := func(o *v1.Node) bool { return o.TextOf("kind") == "ClusterRole" && nameOf(o) == role }
		if slices.ContainsFunc(i.release["rbac"], isRole) {
			changes["roleRef"] = fields{"name": role + suffix}
		}
	}
	// Only object-level workload identity needs to create tokens, and that is off.
	if rules := object.Get("rules"); rules != nil {
		changes["rules"] = slices.DeleteFunc(slices.Clone(rules.Items), func(rule *v1.Node) bool {
			return string(rule.Get("resources").AppendJSON(nil)) == `["serviceaccounts/token"]`
		})
	}
	return over(object, changes)
}

// finish applies to every object, in order: Flux's own metadata, the user's patches, and the user's metadata.
func (i *installation) finish(in *Instance, objects []Object) patched {
	clusterScoped := []string{"Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding"}
	for n, object := range objects {
		metadata := fields{
			"labels": fields{
				"app.kubernetes.io/instance": in.namespace, "app.kubernetes.io/part-of": "flux",
				"app.kubernetes.io/version": Tag(i.version), "app.kubernetes.io/managed-by": "slipway",
			},
			// Flux must not take itself over, or prune itself, if a repository still has its manifests.
			"annotations": fields{
				"kustomize.toolkit.fluxcd.io/ssa": "Ignore", "kustomize.toolkit.fluxcd.io/prune": "Disabled",
			},
		}
		if !slices.Contains(clusterScoped, object.Root.TextOf("kind")) {
			metadata["namespace"] = in.namespace
		}
		objects[n].Root = over(object.Root, fields{"metadata": metadata})
	}
	result := in.patch(objects)
	metadata := map[string]map[string]string{
		"labels": in.CommonMetadata.Labels, "annotations": in.CommonMetadata.Annotations,
	}
	for n, object := range result.objects {
		root := object.Root
		for key, common := range metadata {
			for name, value := range common {
				root = root.Set(tree.Text(value), "metadata", key, name)
			}
		}
		root = root.Sorted()
		root.Place(v1.Position{})
		result.objects[n].Root = root
		result.objects[n].losses = object.Losses(root)
		result.objects[n].Valid = new(atomic.Bool)
		if !root.HoldsSecret() {
			result.objects[n].JSON = root.AppendJSON(nil)
		}
	}
	return result
}
