// Package importer makes a fleet folder of what another tool deploys. A reader, one for each tool in the packages
// below, fills a Fleet with the units of each cluster. Folder then turns equal units into shared add-ons.
package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Fleet is what a reader has found. Its zero value is empty.
type Fleet struct {
	units   map[string][]*Unit
	notes   []Note
	secrets []secret
	leftOut []leftOutFile
}

// Unit is what becomes one add-on in one cluster: a Helm release, or some manifests.
type Unit struct {
	// Name is the add-on's, unless another has it. Subject is what the old tool calls the unit.
	Name, Subject string
	At            v1.Position
	Cluster       string

	// Groups are applied before Release, which may be nil.
	Groups  []Group
	Release *Release
	// NewNamespace is one that the old tool creates if it is missing.
	NewNamespace *v1.Node
	IgnoreFields []v1.IgnoreRule
	DependsOn    []*Unit

	// turnedOff is true if releasing the unit might change the cluster in a way that the old tool would not.
	turnedOff bool
}

// Group is a set of manifests.
type Group struct {
	// Namespace is for the objects that name none.
	Name, Namespace string
	Mode            v1.GroupMode
	DependsOn       []string
	Objects         []*v1.Node
	// Overlay, unless it is nil, builds exactly those objects.
	Overlay *Overlay
}

// Overlay is the kustomization in Dir, with all the files that it reads.
type Overlay struct {
	Dir   string
	Files map[string][]byte
}

// Release is a Helm release.
type Release struct {
	Name, Namespace string
	Chart           Chart
	APIVersions     []string
	// ValuesCommand, unless it is empty, is a shell command that prints the release's values as JSON.
	ValuesCommand string

	// layers are merged in order. Each is a map, or a placeholder for a secret that holds YAML.
	layers []*v1.Node
}

// Chart is given by one of Repo, Archive and Files.
type Chart struct {
	Name, Version string
	Repo          string
	PlainHTTP     bool
	Archive       []byte
	Files         map[string][]byte
	// Dir is where the files are, for messages. Defaults, unless it is nil, is their values.yaml with its positions.
	Dir      string
	Defaults *v1.Node
	// IsValuesFile, unless it is nil, reports whether one of the files has been merged into the values of any release.
	IsValuesFile func(name string) bool
}

// AddCluster adds a cluster, which may stay without units.
func (f *Fleet) AddCluster(name string) {
	if f.units == nil {
		f.units = map[string][]*Unit{}
	}
	if f.units[name] == nil {
		f.units[name] = []*Unit{}
	}
}

// Add adds a unit to its cluster, and takes its secrets out. It reports false after listing why it cannot.
func (f *Fleet) Add(u *Unit) bool {
	f.AddCluster(u.Cluster)
	if u.Release != nil && (!f.hideInRelease(u) || !f.checkNames(u)) {
		return false
	}
	for i := range u.Groups {
		f.hideInGroup(u, &u.Groups[i])
	}
	f.units[u.Cluster] = append(f.units[u.Cluster], u)
	return true
}

// checkNames reports false after listing a release that Helm would refuse too.
func (f *Fleet) checkNames(u *Unit) bool {
	r := u.Release
	valid := chartutil.ValidateReleaseName(r.Name) == nil && validation.IsDNS1123Label(r.Namespace) == nil
	if !valid {
		f.List(u.Cluster, Note{Position: u.At, Effect: NotImported, Subject: u.Subject,
			Message: v1.QuoteText(r.Namespace+"/"+r.Name) + " is not a valid namespace and name for a release"})
	}
	return valid
}

// Passive reports whether a unit has only objects that are ready as soon as they exist. Waiting for it cannot deadlock.
func (u *Unit) Passive() bool {
	passive := []string{
		"Namespace", "ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding",
		"NetworkPolicy", "ResourceQuota", "LimitRange", "PriorityClass", "StorageClass", "CustomResourceDefinition",
	}
	isActive := func(object *v1.Node) bool { return !slices.Contains(passive, object.TextOf("kind")) }
	return u.Release == nil && !slices.ContainsFunc(u.objects(), isActive)
}

func (u *Unit) objects() (all []*v1.Node) {
	for _, group := range u.Groups {
		all = append(all, group.Objects...)
	}
	return all
}

// namespaceGroup is a name that no release has, since those are in lower case.
const namespaceGroup = "Namespace"

// NamespaceGroup returns the group that creates a unit's namespace.
func NamespaceGroup(namespace *v1.Node) Group {
	return Group{Name: namespaceGroup, Objects: []*v1.Node{namespace}}
}

// HelmNamespace returns a Namespace as helm install --create-namespace makes it.
func HelmNamespace(name string) *v1.Node {
	return Map("apiVersion", "v1", "kind", "Namespace", "metadata", Map("name", name, "labels", Map("name", name)))
}

// Subject names an object for users, as in "HelmRelease shop/web".
func Subject(object *v1.Node) string {
	name := cmp.Or(object.TextOf("metadata", "name"), object.TextOf("metadata", "generateName"))
	namespace := object.TextOf("metadata", "namespace")
	if namespace != "" {
		name = namespace + "/" + name
	}
	return object.TextOf("kind") + " " + name
}

// APIGroup returns an object's API group, which is empty for the core group.
func APIGroup(object *v1.Node) string {
	group, _, found := strings.Cut(object.TextOf("apiVersion"), "/")
	if !found {
		return ""
	}
	return group
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// LongestName leaves room for a number after a name.
const LongestName = 58

// Name makes a text into the name of a document.
func Name(text string) string {
	name := notInName.ReplaceAllStringFunc(strings.ToLower(text), func(between string) string {
		if between == "." {
			return between
		}
		return "-"
	})
	return cmp.Or(strings.Trim(name[:min(len(name), LongestName)], "-."), "unnamed")
}

// names hands out each name once.
type names map[string]bool

// take returns the first choice that is free, or else the last one with a separator and a number.
func (n names) take(separator string, choices ...string) string {
	last := choices[len(choices)-1]
	for i := 0; ; i++ {
		name := fmt.Sprintf("%s%s%d", last, separator, i-len(choices)+2)
		if i < len(choices) {
			name = choices[i]
		}
		if !n[name] {
			n[name] = true
			return name
		}
	}
}
