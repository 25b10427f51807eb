package flux

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// installation is all that an instance makes of a release, except for what it syncs.
type installation struct {
	patched
	release release
	version *semver.Version
}

// fields is a part of an object.
type fields = map[string]any

// over lays fields over a node, which may be nil. Maps are merged, and lists replaced.
func over(node *v1.Node, f fields) *v1.Node { return tree.From(f, v1.Position{}).Over(node) }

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
			return nil, fmt.Errorf("%s has no %s; choose a newer release, or take it out of spec.components", Tag(version), component)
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

// namespace is never pruned, since it comes to hold Secrets that people have put there.
func namespace(in *Instance) *v1.Node {
	labels := fields{}
	if in.Cluster.Type != "openshift" {
		labels = fields{"pod-security.kubernetes.io/warn": "restricted", "pod-security.kubernetes.io/warn-version": "latest"}
	}
	return over(nil, fields{"apiVersion": "v1", "kind": "Namespace", "metadata": fields{
		"name": in.namespace, "labels": labels, "annotations": fields{revision.PruneAnnotation: "false"},
	}})
}

func claim(in *Instance) *v1.Node {
	return over(nil, fields{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": fields{"name": source}, "spec": fields{
		"accessModes": []string{"ReadWriteOnce"}, "storageClassName": in.Storage.Class, "resources": fields{"requests": fields{"storage": in.Storage.Size}},
	}})
}

// access names a role, a binding or the quota after the namespace, and binds to the accounts there.
func (i *installation) access(in *Instance, object *v1.Node) *v1.Node {
	suffix := "-" + in.namespace
	changes := fields{"metadata": fields{"name": nameOf(object) + suffix}}
	if role := object.TextOf("roleRef", "name"); role != "" {
		var subjects []*v1.Node
		for _, subject := range object.Get("subjects").Children() {
			subjects = append(subjects, over(subject, fields{"namespace": in.namespace}))
		}
		changes["subjects"] = subjects
		if slices.ContainsFunc(i.release["rbac"], func(o *v1.Node) bool { return o.TextOf("kind") == "ClusterRole" && nameOf(o) == role }) {
			changes["roleRef"] = fields{"name": role + suffix}
		}
	}
	if rules := object.Get("rules"); rules != nil { // Only workload identity for single objects needs tokens, and that is off.
		changes["rules"] = slices.DeleteFunc(slices.Clone(rules.Items), func(rule *v1.Node) bool {
			return string(rule.Get("resources").AppendJSON(nil)) == `["serviceaccounts/token"]`
		})
	}
	return over(object, changes)
}

// finish does to every object what comes last: Flux's own metadata, the user's patches, the user's metadata.
func (i *installation) finish(in *Instance, objects []Object) patched {
	for n, object := range objects {
		metadata := fields{
			"labels": fields{
				"app.kubernetes.io/instance": in.namespace, "app.kubernetes.io/part-of": "flux",
				"app.kubernetes.io/version": Tag(i.version), "app.kubernetes.io/managed-by": "slipway",
			},
			// Flux must not take itself over, or prune itself, if a repository still has its manifests.
			"annotations": fields{"kustomize.toolkit.fluxcd.io/ssa": "Ignore", "kustomize.toolkit.fluxcd.io/prune": "Disabled"},
		}
		if !slices.Contains([]string{"Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding"}, object.Root.TextOf("kind")) {
			metadata["namespace"] = in.namespace
		}
		objects[n].Root = over(object.Root, fields{"metadata": metadata})
	}
	result := in.patch(objects)
	for n, object := range result.objects {
		root := object.Root
		for key, common := range map[string]map[string]string{"labels": in.CommonMetadata.Labels, "annotations": in.CommonMetadata.Annotations} {
			for name, value := range common {
				root = root.Set(tree.Text(value), "metadata", key, name)
			}
		}
		root = root.Sorted()
		root.Place(v1.Position{})
		if result.objects[n].Root, result.objects[n].Valid = root, new(atomic.Bool); !root.HoldsSecret() {
			result.objects[n].JSON = root.AppendJSON(nil)
		}
	}
	return result
}
