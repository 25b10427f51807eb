package flux

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const annotationPrefix = "kustomize.toolkit.fluxcd.io/"

var errRemote = errors.New("spec.kubeConfig sends it to another cluster; import its folder for that cluster with --cluster NAME=PATH")

// isReady reports whether all that a Kustomization refers to has been found.
func (c *cluster) isReady(k *object) bool {
	spec := importer.Read(k.Node).In("spec")
	for _, ref := range spec.Items("postBuild", "substituteFrom") {
		if c.objects[referenceIn(ref, k.id)] == nil {
			return false
		}
	}
	wanted := referenceIn(spec.In("sourceRef"), k.id)
	generator, _ := c.generatorOf(wanted)
	return c.trees[wanted].tree != nil || c.objects[wanted] != nil || generator != nil
}

func (c *cluster) readKustomization(k *object) error {
	k.used = true
	spec := k.In("spec")
	if spec.In("kubeConfig").IsSet() {
		return errRemote
	}
	from, err := c.source(referenceIn(spec.In("sourceRef"), k.id))
	if err != nil {
		return err
	}
	k.doubts = append(k.doubts, from.doubts...)
	dir, err := repository.Join(".", spec.Text("path"))
	if err != nil {
		return fmt.Errorf("spec.path: %w", err)
	}
	built, err := c.build(from.tree, dir, spec)
	if err != nil {
		return err
	}
	variables := c.variables(k)
	k.dependsOn = spec.Items("dependsOn")
	k.doubt(spec.In("suspend"), "it is suspended, so the cluster may have something older")
	spec.In("prune").TakeIf("true")
	spec.In("wait").TakeIf("true")
	spec.In("force").TakeIf("false")

	k.unit = &importer.Unit{Name: k.name, Subject: k.id.String(), At: k.At(), Cluster: c.name}
	var manifests, components []*v1.Node
	for _, node := range built.Objects {
		node, err = variables.substitute(node)
		if err != nil {
			return err
		}
		node = withCommonMetadata(node, spec)
		if isFlux(node) || node.TextOf("apiVersion") == "v1" {
			c.register(node, k)
		}
		if isComponent(node) {
			components = append(components, node)
		} else if !isFlux(node) {
			manifests = append(manifests, node)
		}
	}
	c.listComponents(components)
	c.addManifests(k.unit, manifests)
	if len(k.unit.Groups) == 1 && slices.EqualFunc(manifests, built.Objects, importer.Equal) {
		k.unit.Groups[0].Overlay = built.Overlay
	}
	return nil
}

// build adds the settings of a Kustomization to the folder's own file, or to the one that Flux generates, and builds that.
func (c *cluster) build(files *repository.Tree, dir string, spec importer.Fields) (repository.Built, error) {
	if !files.IsDir(dir) {
		return repository.Built{}, fmt.Errorf("its source has no folder %s, or ignores it", v1.QuoteText(dir))
	}
	var own *v1.Node
	file := generate(files, dir)
	if files.KustomizationIn(dir) != "" {
		var err error
		own, err = files.Kustomization(dir)
		if err != nil {
			return repository.Built{}, err
		}
		file = own
	}
	if spec.Node != nil {
		file = withSettings(files.AddComponents(file, dir, spec), spec)
	}
	if !slices.ContainsFunc([]string{"resources", "bases", "components", "configMapGenerator", "secretGenerator", "generators", "helmCharts"},
		func(key string) bool { return len(file.Get(key).Children()) > 0 }) {
		return repository.Built{}, nil // Kustomize refuses an empty one, and Flux does not.
	}
	if importer.Equal(file, own) {
		file = nil
	}
	return c.Kustomize(files, dir, file)
}

// generate lists each YAML file in and below a folder, or the whole of a folder that has a kustomization.
func generate(files *repository.Tree, dir string) *v1.Node {
	var resources []*v1.Node
	listed := map[string]bool{}
	for _, name := range files.Names(dir) {
		resource := ""
		if repository.IsYAML(name) {
			resource = name
		}
		for above := path.Dir(name); above != dir; above = path.Dir(above) {
			if files.KustomizationIn(above) != "" {
				resource = above
			}
		}
		if resource != "" && !listed[resource] {
			listed[resource] = true
			item := tree.Text("./" + repository.Relative(dir, resource))
			item.At = v1.Position{File: files.Shown(name), Line: 1}
			resources = append(resources, item)
		}
	}
	return repository.Append(importer.Map(), "resources", resources...)
}

func withSettings(file *v1.Node, spec importer.Fields) *v1.Node {
	file = file.With("namespace", spec.Take("targetNamespace"))
	file = file.With("namePrefix", spec.Take("namePrefix"))
	file = file.With("nameSuffix", spec.Take("nameSuffix"))
	file = repository.Append(file, "patches", spec.Take("patches").Children()...)
	for _, patch := range spec.Take("patchesStrategicMerge").Children() {
		file = repository.Append(file, "patchesStrategicMerge", tree.Text(string(patch.AppendJSON(nil))))
	}
	for _, patch := range spec.Take("patchesJson6902").Children() {
		file = repository.Append(file, "patchesJson6902", patch.With("patch", tree.Text(string(patch.Get("patch").AppendJSON(nil)))))
	}
	for _, image := range spec.Take("images").Children() {
		file = repository.SetNamed(file, "images", image.TextOf("name"), func(old *v1.Node) *v1.Node {
			if image.Get("newTag") != nil || image.Get("digest") != nil {
				old = old.Without("newTag", "digest")
			}
			return importer.Merge(old, image)
		})
	}
	return file
}

func withCommonMetadata(node *v1.Node, spec importer.Fields) *v1.Node {
	for _, key := range []string{"labels", "annotations"} {
		common := spec.Take("commonMetadata", key)
		if len(common.Children()) > 0 {
			node = importer.Merge(node, importer.Map("metadata", importer.Map(key, common)))
		}
	}
	return node
}

// isComponent reports whether an object is one that flux install makes. Teams give their own objects the first label too.
func isComponent(node *v1.Node) bool {
	labels := node.Get("metadata", "labels")
	return labels.TextOf("app.kubernetes.io/part-of") == "flux" && labels.Get("app.kubernetes.io/version") != nil && !isFlux(node)
}

// addManifests puts each object in the group whose mode matches its annotations.
func (c *cluster) addManifests(u *importer.Unit, manifests []*v1.Node) {
	byMode := map[v1.GroupMode][]*v1.Node{}
	for _, node := range manifests {
		if err := repository.CheckEncrypted(node); err != nil {
			c.TurnOff(u, node.At, "", "%s: %v", importer.Subject(node), err)
		}
		var mode v1.GroupMode
		for _, annotation := range node.Get("metadata", "annotations").Children() {
			setting, isFluxes := strings.CutPrefix(annotation.Key, annotationPrefix)
			switch setting + "=" + strings.ToLower(annotation.Text) {
			case "ssa=ifnotpresent":
				mode = cmp.Or(mode, v1.ModeOnce)
			case "ssa=ignore", "reconcile=disabled":
				mode = v1.ModeReport
			case "substitute=disabled", "ssa=merge":
			default:
				if isFluxes {
					c.List(c.name, importer.Note{Position: annotation.At, Effect: importer.Dropped,
						Subject: importer.Subject(node),
						Field:   "metadata.annotations." + annotation.Key, Message: importer.AnnotationIsIdle})
				}
			}
		}
		byMode[mode] = append(byMode[mode], node)
	}
	for _, mode := range []v1.GroupMode{"", v1.ModeOnce, v1.ModeReport} {
		if byMode[mode] != nil {
			u.Groups = append(u.Groups, importer.Group{Name: string(cmp.Or(mode, "manifests")), Mode: mode, Objects: byMode[mode]})
		}
	}
}

// placeNamespaces moves a Namespace to the release that is alone in it, so that the add-on is whole. The releases of a
// Kustomization wait for its other objects only if those cannot be waiting for a release.
func (c *cluster) placeNamespaces(k *object) {
	if k.unit == nil || len(k.unit.Groups) == 0 {
		return
	}
	tenants := map[string][]*importer.Unit{}
	for _, child := range k.children {
		if child.kind == "HelmRelease" && child.unit != nil {
			tenants[child.unit.Release.Namespace] = append(tenants[child.unit.Release.Namespace], child.unit)
		}
	}
	occupied := map[string]bool{}
	for _, group := range k.unit.Groups {
		for _, node := range group.Objects {
			occupied[node.TextOf("metadata", "namespace")] = true
		}
	}
	main := &k.unit.Groups[0]
	main.Objects = slices.DeleteFunc(main.Objects, func(node *v1.Node) bool {
		name := node.TextOf("metadata", "name")
		moves := node.TextOf("kind") == "Namespace" && main.Mode == "" && len(tenants[name]) == 1 && !occupied[name]
		if moves {
			tenants[name][0].Groups = []importer.Group{importer.NamespaceGroup(node)}
		}
		return moves
	})
	if len(main.Objects) == 0 {
		k.unit.Groups = k.unit.Groups[1:]
	}
	for _, child := range k.children {
		if child.kind == "HelmRelease" && child.unit != nil && len(k.unit.Groups) > 0 && k.unit.Passive() {
			child.unit.DependsOn = append(child.unit.DependsOn, k.unit)
		}
	}
}
