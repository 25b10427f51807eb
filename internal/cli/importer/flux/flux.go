// Package flux imports a repository of Flux. It follows each cluster's folder through its Kustomizations as
// kustomize-controller would, and makes a unit of each HelmRelease and of what else each Kustomization applies.
package flux

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
)

// system is the namespace of Flux, and the name of the source and the Kustomization that flux bootstrap makes.
const system = "flux-system"

var (
	mention         = regexp.MustCompile(`apiVersion["']?: *["']?(?:helm|kustomize)\.toolkit\.fluxcd\.io/`)
	mentionInstance = regexp.MustCompile(`kind["']?: *["']?FluxInstance\b`)
)

// Detect reports whether a repository has Kustomizations or HelmReleases of Flux.
func Detect(tree *repository.Tree) bool { return len(tree.Mentions(".", mention)) > 0 }

// Import adds the clusters of a repository to a fleet. Without entries, it finds their folders itself.
func Import(fleet *importer.Fleet, checkouts *repository.Checkouts, entries []repository.Entry) {
	if entries == nil {
		entries = findEntries(checkouts.Own)
		checkouts.Own.ForgetReads()
	}
	for _, entry := range entries {
		fleet.AddCluster(entry.Cluster)
		c := &cluster{Fleet: fleet, Checkouts: checkouts, name: entry.Cluster, objects: map[id]*object{}, trees: map[id]source{}}
		c.read(entry.Dir)
	}
	checkouts.Own.ListUnreached(fleet, mention, func(node *v1.Node) bool {
		return isFlux(node) && (node.TextOf("kind") == "Kustomization" || node.TextOf("kind") == "HelmRelease")
	})
}

// findEntries returns the folders that Flux has been bootstrapped in, and any others under clusters/.
func findEntries(tree *repository.Tree) []repository.Entry {
	var dirs []string
	for _, name := range tree.Names(".") {
		if path.Base(name) == "gotk-sync.yaml" {
			dirs = append(dirs, path.Dir(path.Dir(name)))
		}
	}
	for _, name := range tree.Mentions(".", mentionInstance) {
		documents, _ := tree.Documents(name) // If a cluster has the file, its build reports the mistake.
		for _, doc := range documents {
			dir, err := repository.Join(".", doc.TextOf("spec", "sync", "path"))
			if err == nil && dir != "." && tree.IsDir(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	for _, dir := range tree.ClusterFolders() {
		overlaps := func(other string) bool { return repository.Holds(dir, other) || repository.Holds(other, dir) }
		if !slices.ContainsFunc(dirs, overlaps) {
			dirs = append(dirs, dir)
		}
	}
	if dirs == nil {
		dirs = outermostKustomizations(tree)
	}
	if dirs == nil {
		dirs = []string{"."}
	}
	slices.Sort(dirs)
	return repository.NameEntries(slices.Compact(dirs))
}

// outermostKustomizations returns the folders with Kustomizations that are under the path of no other.
func outermostKustomizations(tree *repository.Tree) []string {
	var dirs, applied []string
	for _, name := range tree.Mentions(".", mention) {
		documents, _ := tree.Documents(name) // If a cluster has the file, its build reports the mistake.
		for _, doc := range documents {
			dir, err := repository.Join(".", doc.TextOf("spec", "path"))
			if !isFlux(doc) || doc.TextOf("kind") != "Kustomization" || err != nil {
				continue
			}
			dirs = append(dirs, path.Dir(name))
			if !repository.Holds(dir, name) {
				applied = append(append(applied, dir), tree.Reach(dir)...)
			}
		}
	}
	return repository.Outermost(slices.DeleteFunc(dirs, func(dir string) bool {
		return slices.ContainsFunc(applied, func(other string) bool {
			return repository.Holds(other, dir) || path.Dir(other) == dir && tree.IsFile(other)
		})
	}))
}

type id struct{ kind, namespace, name string }

func idOf(node *v1.Node) id {
	return id{node.TextOf("kind"), cmp.Or(node.TextOf("metadata", "namespace"), "default"), node.TextOf("metadata", "name")}
}

// referenceIn reads a reference to an object, which is in the referrer's namespace unless it names one.
func referenceIn(ref importer.Fields, from id) id {
	ref.Take("apiVersion")
	return id{cmp.Or(ref.Text("kind"), from.kind), cmp.Or(ref.Text("namespace"), from.namespace), ref.Text("name")}
}

func (i id) String() string { return i.kind + " " + i.namespace + "/" + i.name }

func isFlux(node *v1.Node) bool {
	group := importer.APIGroup(node)
	return strings.HasSuffix(group, ".fluxcd.io") || group == "fluxcd.controlplane.io"
}

// object is one of Flux's own, or a ConfigMap or a Secret that those may read.
type object struct {
	importer.Fields
	id
	// parent has applied it.
	parent *object
	// used is true once something of it is carried over, or it is listed as a whole.
	used bool
	// skipped is true if it could not be imported.
	skipped bool

	// The rest is for Kustomizations and HelmReleases. unit is nil if one has given no add-on of its own.
	unit      *importer.Unit
	children  []*object
	dependsOn []importer.Fields
	// doubts are the reasons to turn off what comes from it.
	doubts []doubt
}

type doubt struct {
	at             v1.Position
	field, message string
}

// cluster is one cluster while it is read.
type cluster struct {
	*importer.Fleet
	*repository.Checkouts
	name string

	objects map[id]*object
	// order has Flux's objects as they were found. waiting are the Kustomizations that are yet to be built.
	order, waiting []*object
	trees          map[id]source
}

func (c *cluster) read(dir string) {
	c.waiting = []*object{c.bootstrap(dir)}
	for len(c.waiting) > 0 {
		// One may need a source or variables that another brings.
		i := max(0, slices.IndexFunc(c.waiting, c.isReady))
		next := c.waiting[i]
		c.waiting = slices.Delete(c.waiting, i, i+1)
		if err := c.readKustomization(next); err != nil {
			c.skip(next, err)
		}
	}
	for _, o := range c.order {
		if o.kind == "HelmRelease" {
			if err := c.readRelease(o); err != nil {
				c.skip(o, err)
			}
		}
	}
	for _, o := range c.order {
		if o.kind == "Kustomization" {
			c.placeNamespaces(o)
		}
	}
	for _, o := range c.order {
		c.addUnit(o)
	}
	for _, o := range c.order {
		c.addDependencies(o)
	}
	for _, o := range c.order {
		c.listRest(o)
	}
}

// bootstrap returns the Kustomization that applies a cluster's folder. If that has none for itself, it makes one up.
func (c *cluster) bootstrap(dir string) *object {
	root := importer.Map(
		"kind", "Kustomization", "metadata", importer.Map("name", system, "namespace", system),
		"spec", importer.Map("path", dir, "sourceRef", importer.Map("kind", "GitRepository", "name", system)),
	)
	root.Place(v1.Position{File: c.Own.ShownDir(dir)})
	built, _ := c.build(c.Own, dir, importer.Fields{}) // It is built again, and that reports the mistake.
	for _, node := range built.Objects {
		named, err := repository.Join(".", node.TextOf("spec", "path"))
		if isFlux(node) && node.TextOf("kind") == "Kustomization" && err == nil && named == dir {
			root = node
		}
	}
	o := &object{Fields: importer.Read(root), id: idOf(root)}
	own := referenceIn(o.In("spec", "sourceRef"), o.id)
	c.objects[o.id] = o
	c.order = append(c.order, o)
	for _, node := range built.Objects {
		found := idOf(node)
		if found == own && isFlux(node) {
			c.Claim(node.TextOf("spec", "url"))
		}
		if found == own && isFlux(node) || node.TextOf("apiVersion") == "v1" {
			c.register(node, nil)
		}
	}
	if c.objects[own] == nil {
		c.trees[own] = source{tree: withoutIgnored(c.Own, nil)}
	}
	return o
}

// register records an object that a Kustomization applies.
func (c *cluster) register(node *v1.Node, parent *object) {
	o := &object{Fields: importer.Read(node), id: idOf(node), parent: parent}
	earlier := c.objects[o.id]
	switch {
	case !isFlux(node):
		c.objects[o.id] = o
	case earlier == nil:
		c.objects[o.id] = o
		c.order = append(c.order, o)
		if parent != nil {
			parent.children = append(parent.children, o)
		}
		if o.kind == "Kustomization" {
			c.waiting = append(c.waiting, o)
		}
	case earlier.parent != nil && !importer.Equal(earlier.Node.Get("spec"), node.Get("spec")):
		c.Skip(c.name, node, "%s and %s both apply it, and differ; only the first was read", earlier.parent.id, parent.id)
	}
}

func (c *cluster) skip(o *object, err error) {
	c.Skip(c.name, o.Node, "%v", err)
	o.unit = nil
	o.used = true
	o.skipped = true
	o.Take()
}

// doubt takes a field, and turns off all that comes from the object if that is set.
func (o *object) doubt(field importer.Fields, message string) {
	if field.IsSet() {
		o.doubts = append(o.doubts, doubt{field.At(), field.Path, message})
	}
	field.Take()
}

func (c *cluster) addUnit(o *object) {
	if o.unit == nil {
		return
	}
	if o.unit.Release == nil && len(o.unit.Groups) == 0 || !c.Add(o.unit) {
		o.unit = nil
		return
	}
	for from := o; from != nil; from = from.parent {
		for _, d := range from.doubts {
			c.TurnOff(o.unit, d.at, d.field, "%s", d.message)
		}
	}
}

// addDependencies has a unit wait for what its object waits for, and for what the Kustomizations above that do.
func (c *cluster) addDependencies(o *object) {
	units := c.awaited(o, map[*object]bool{})
	if o.unit != nil {
		o.unit.DependsOn = append(o.unit.DependsOn, units...)
	}
}

func (c *cluster) awaited(o *object, seen map[*object]bool) (units []*importer.Unit) {
	for ; o != nil && !seen[o]; o = o.parent {
		seen[o] = true
		for _, ref := range o.dependsOn {
			wanted := referenceIn(ref, o.id)
			dependency := c.objects[wanted]
			if dependency == nil || dependency.skipped {
				c.List(c.name, importer.Note{Position: ref.At(), Effect: importer.Dropped,
					Subject: o.id.String(), Field: ref.Path,
					Message: wanted.String() + " was not imported, so nothing waits for it"})
			}
			if dependency == nil {
				continue
			}
			own := dependency.units()
			if own == nil {
				own = c.awaited(dependency, seen)
			}
			units = append(units, own...)
		}
	}
	return units
}

// units returns what must be healthy for an object to be ready. A Kustomization waits for nested ones only if it says so.
func (o *object) units() (units []*importer.Unit) {
	if o.unit != nil {
		units = append(units, o.unit)
	}
	waits := o.In("spec", "wait").IsSet() || o.In("spec", "healthChecks").IsSet()
	for _, child := range o.children {
		if child.kind == "HelmRelease" || waits {
			units = append(units, child.units()...)
		}
	}
	return units
}

func (c *cluster) listRest(o *object) {
	isSource := strings.HasPrefix(importer.APIGroup(o.Node), "source.")
	switch {
	case o.used:
		o.ListRest(c.Fleet, c.name, reasons)
	case isSource:
		c.List(c.name, importer.Note{Position: o.At(), Effect: importer.NotNeeded, Subject: o.id.String(),
			Message: "nothing that was imported uses this source"})
	case o.kind == "FluxInstance":
		c.List(c.name, importer.Note{Position: o.At(), Effect: importer.NotNeeded, Subject: o.id.String(), Message: fluxItself})
	default:
		c.Skip(c.name, o.Node, "only Flux can act on it; keep Flux running for it, or do without")
	}
}

const fluxItself = "Flux itself is not imported; to keep it, give a template a FluxInstance"

// listComponents lists Flux's own manifests, once for each file.
func (c *cluster) listComponents(objects []*v1.Node) {
	first := map[string]v1.Position{}
	for _, node := range objects {
		at, known := first[node.At.File]
		if !known || node.At.Line < at.Line {
			first[node.At.File] = node.At
		}
	}
	for _, file := range slices.Sorted(maps.Keys(first)) {
		c.List(c.name, importer.Note{Position: first[file], Effect: importer.NotNeeded, Subject: "Flux's components",
			Message: fluxItself})
	}
}
