package importer

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// template writes the folder of one add-on's template.
type template struct {
	*addon
	form
	// files are by their paths in that folder, and versions by cluster.
	files    map[string][]byte
	versions map[string]int
}

func newTemplate(fleet *Fleet, a *addon) *template {
	t := &template{addon: a, form: form{fleet: fleet, keys: names{}}, files: map[string][]byte{}, versions: map[string]int{}}
	first := a.units[0]
	var groups []*v1.Node
	var groupNames []string
	for i, group := range first.Groups {
		groups = append(groups, t.manifestGroup(i))
		groupNames = append(groupNames, group.Name)
	}
	var values *v1.Node
	if first.Release != nil {
		values = Merge(t.values(), Map("dependsOn", groupNames))
	}
	var documents []*v1.Node
	for i, units := range t.byChart() {
		comment := "Imported from " + fleet.unhide(units[0].Subject)
		all := groups
		if first.Release != nil {
			group := Map("name", first.Release.Name, "chart", t.chart(units[0].Release))
			all = append(slices.Clip(groups), Merge(group, values))
		}
		documents = append(documents, newDocument("Template", Map("name", a.name), Map(
			"version", i+1, "comment", comment, "parameters", t.declarations(len(a.units)), "groups", all, "ignoreFields", first.IgnoreFields,
		)))
		for _, u := range units {
			t.versions[u.Cluster] = i + 1
		}
	}
	t.files["template.yaml"] = documentFile("../..", documents...)
	return t
}

// byChart returns the units of each version of the template, the oldest chart first.
func (t *template) byChart() [][]*Unit {
	if t.units[0].Release == nil {
		return [][]*Unit{t.units}
	}
	versions := groupBy(t.units, func(a, b *Unit) bool {
		x, y := a.Release.Chart, b.Release.Chart
		return x.Repo == y.Repo && x.Version == y.Version && bytes.Equal(x.Archive, y.Archive) && maps.EqualFunc(x.Files, y.Files, bytes.Equal)
	})
	slices.SortStableFunc(versions, func(a, b []*Unit) int {
		return leastVersion(a[0].Release.Chart.Version).Compare(leastVersion(b[0].Release.Chart.Version))
	})
	return versions
}

var versionNumber = regexp.MustCompile(`\d+(?:\.\d+){0,2}(?:-[\w.-]+)?`)

// leastVersion returns a version, or the first one in a range. A range that admits prereleases counts as the newer.
func leastVersion(text string) *semver.Version {
	version, err := semver.NewVersion(versionNumber.FindString(text))
	if err != nil {
		return semver.New(0, 0, 0, "", "")
	}
	if version.Prerelease() != "" && strings.ContainsAny(text, ">^~") {
		return semver.New(version.Major(), version.Minor(), version.Patch()+1, "0", "")
	}
	return version
}

func (t *template) chart(r *Release) *v1.Node {
	c := r.Chart
	settings := Map("namespace", r.Namespace, "apiVersions", r.APIVersions, "trustValues", t.readsAsCode())
	if c.Repo != "" {
		return Merge(Map("repo", c.Repo, "name", c.Name, "version", c.Version, "plainHTTP", c.PlainHTTP), settings)
	}
	taken := names{}
	for name := range t.files {
		top, _, _ := strings.Cut(name, "/")
		taken[strings.TrimSuffix(top, ".tgz")] = true
	}
	name := taken.take("-", Name(c.Name+"-"+c.Version))
	if c.Files == nil {
		name += ".tgz"
		t.files[name] = c.Archive
	}
	for file, content := range c.Files {
		t.files[name+"/"+file] = content
	}
	return Merge(Map("file", name), settings)
}

// values writes the body of the chart's group, and returns the fields that name it.
func (t *template) values() *v1.Node {
	layers := t.units[0].Release.valueLayers()
	layer := func(i int) (variants []variant) {
		for _, u := range t.units {
			variants = append(variants, variant{u.Cluster, u.Release.valueLayers()[i]})
		}
		return variants
	}
	var body string
	before := t.uses
	if len(layers) == 1 && layers[0].Is(v1.MapNode) {
		body = t.entries(place{}, layer(0))
	} else {
		merged := "dict"
		for i := range layers {
			if layers[i].Is(v1.MapNode) {
				body += fmt.Sprintf("{{- define \"values-%d\" }}\n%s{{ end }}\n", i+1, t.value(place{}, layer(i)))
				merged += fmt.Sprintf(" (include \"values-%d\" . | fromYaml)", i+1)
			} else {
				at := place{title: "Secret values, as YAML", keys: []string{"secretValues"}}
				merged += fmt.Sprintf(" (fromYaml .%s)", t.password(at, layer(i), 0))
			}
		}
		body += "{{ mergeOverwrite " + merged + " | toYaml }}\n"
	}
	if body == "" {
		return Map()
	}
	verbatim := t.uses == before && strings.Contains(body, "{{")
	if verbatim {
		body = toYAML(layers[0])
	}
	t.files["values.yaml"] = []byte(body)
	return Map("file", "values.yaml", "verbatim", verbatim)
}

// manifestGroup writes the files of group number i, and returns the group.
func (t *template) manifestGroup(i int) *v1.Node {
	first := t.units[0].Groups[i]
	name := Name(first.Name)
	rest := Map("namespace", first.Namespace, "mode", first.Mode, "dependsOn", first.DependsOn)
	differs := func(u *Unit) bool {
		overlay := u.Groups[i].Overlay
		return overlay == nil || overlay.Dir != first.Overlay.Dir || !maps.EqualFunc(overlay.Files, first.Overlay.Files, bytes.Equal)
	}
	if first.Overlay != nil && !slices.ContainsFunc(t.units, differs) {
		for file, content := range first.Overlay.Files {
			t.files[path.Join("kustomize", file)] = content
		}
		return Merge(Map("name", first.Name, "kustomize", Map("dir", path.Join("kustomize", first.Overlay.Dir))), rest)
	}
	objects := t.matchObjects(i)
	before := t.uses
	bodies := make([]string, len(objects))
	for j, variants := range objects {
		object := firstPresent(variants)
		bodies[j] = t.entry(place{title: Subject(object), keys: []string{baseName(object)}}, variants)
	}
	verbatim := t.uses == before && strings.Contains(strings.Join(bodies, ""), "{{")
	source := Map("dir", name)
	taken := names{}
	for j, variants := range objects {
		object := firstPresent(variants)
		if verbatim {
			bodies[j] = toYAML(object)
		}
		short := object.TextOf("kind") + "-" + t.fleet.unhide(baseName(object))
		file := name + "/" + taken.take("-", Name(short), Name(t.fleet.unhide(Subject(object)))) + ".yaml"
		if first.Name == namespaceGroup {
			file = name + ".yaml"
			source = Map("file", file)
		}
		t.files[file] = []byte(bodies[j])
	}
	return Merge(Merge(Map("name", first.Name), source), Merge(Map("verbatim", verbatim), rest))
}

// contentHash matches what kustomize's generators add to a name.
var contentHash = regexp.MustCompile(`-[bcdfghkmt24-9]{10}$`)

func baseName(object *v1.Node) string {
	return contentHash.ReplaceAllString(object.TextOf("metadata", "name"), "")
}

func firstPresent(variants []variant) *v1.Node {
	return variants[slices.IndexFunc(variants, func(v variant) bool { return v.node != nil })].node
}

// matchObjects returns the variants of each object in group number i. Objects of two clusters are the same one if they
// have the same name, or else if they come from the same place in a file, as when overlays rename what is in a base.
func (t *template) matchObjects(i int) (objects [][]variant) {
	byName := map[string]int{}
	byPlace := map[string]int{}
	for column, u := range t.units {
		fill := func(object *v1.Node, index map[string]int, key string) bool {
			row, known := index[key]
			if known && objects[row][column].node == nil {
				objects[row][column].node = object
				return true
			}
			return false
		}
		nameOf := func(object *v1.Node) string { return APIGroup(object) + " " + Subject(object) }
		unmatched := slices.DeleteFunc(slices.Clone(u.Groups[i].Objects), func(object *v1.Node) bool {
			return fill(object, byName, nameOf(object))
		})
		for _, object := range unmatched {
			origin := object.TextOf("kind") + " " + object.At.String()
			if object.At.Line > 0 && fill(object, byPlace, origin) {
				continue
			}
			row := make([]variant, len(t.units))
			for j, other := range t.units {
				row[j].cluster = other.Cluster
			}
			row[column].node = object
			byName[nameOf(object)] = len(objects)
			byPlace[origin] = len(objects)
			objects = append(objects, row)
		}
	}
	return objects
}
