package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/onboard"
)

const (
	emptyTemplate = onboard.Empty
	// clusterLabel holds a cluster's name, so that add-ons select exactly the clusters that had them.
	clusterLabel = "cluster"
	// ReportFile is the file in the folder that keeps the report.
	ReportFile = "IMPORT.txt"
	// SchemaFile is the JSON Schema that each document points editors at.
	SchemaFile = ".slipway.schema.json"
)

// Folder is a fleet folder that is ready to be written.
type Folder struct {
	// Files are by their paths, with slashes.
	Files  map[string][]byte
	Report Report

	variables map[int]string
	taken     names
}

// Folder returns the fleet's files. It must be called only once.
func (f *Fleet) Folder() *Folder {
	folder := &Folder{Files: map[string][]byte{}, variables: map[int]string{}, taken: names{}}
	folder.Report = Report{Clusters: slices.Sorted(maps.Keys(f.units)), Addons: []Addon{}, Secrets: []Secret{}}
	f.listLeftOutFiles()
	turnedOff := map[string]*v1.Node{}
	for _, a := range f.addons() {
		t := newTemplate(f, a)
		for name, content := range t.files {
			folder.Files["templates/"+a.name+"/"+name] = content
		}
		folder.Files["addons/"+a.name+".yaml"] = documentFile("..", folder.addonDocument(t))
		folder.Report.addAddon(f, a)
		for _, u := range a.units {
			if u.turnedOff {
				off := Map("enabled", &v1.Node{Kind: v1.BoolNode, Text: "false"}, "reason", "Not fully imported; see "+ReportFile)
				turnedOff[u.Cluster] = turnedOff[u.Cluster].With(a.name, off)
			}
		}
	}
	empty := newDocument("Template", Map("name", emptyTemplate), Map("version", 1, "comment", onboard.EmptyComment))
	folder.Files["templates/"+emptyTemplate+"/template.yaml"] = documentFile("../..", empty)
	for _, name := range folder.Report.Clusters {
		spec := Map("template", v1.TemplateRef{Name: emptyTemplate, Version: 1}, "addons", turnedOff[name])
		metadata := Map("name", name, "labels", Map(clusterLabel, name))
		folder.Files["clusters/"+name+".yaml"] = documentFile("..", newDocument("Cluster", metadata, spec))
	}
	folder.Report.NotCarried = f.Notes()
	folder.Files[ReportFile] = []byte(folder.Report.Text())
	return folder
}

func newDocument(kind string, metadata, spec *v1.Node) *v1.Node {
	return Map("apiVersion", v1.APIVersion, "kind", kind, "metadata", metadata, "spec", spec)
}

// documentFile returns a file that is in a folder from which root leads to the fleet's.
func documentFile(root string, documents ...*v1.Node) []byte {
	texts := make([]string, len(documents))
	for i, doc := range documents {
		texts[i] = toYAML(doc)
	}
	return []byte("# yaml-language-server: $schema=" + root + "/" + SchemaFile + "\n" + strings.Join(texts, "---\n"))
}

// addonDocument gives the add-on the version and the values that most clusters have, and the others overrides.
func (d *Folder) addonDocument(t *template) *v1.Node {
	clusters := slices.Sorted(maps.Keys(t.versions))
	byVersion := groupBy(clusters, func(a, b string) bool { return t.versions[a] == t.versions[b] })
	version := t.versions[largest(byVersion)[0]]
	var shared *v1.Node
	own := map[string]*v1.Node{}
	for _, p := range t.parameters {
		d.answerPasswords(t, p)
		most := largest(groupBy(clusters, func(a, b string) bool { return Equal(p.answers[a], p.answers[b]) }))
		if len(p.answers) == len(clusters) && 2*len(most) > len(clusters) {
			shared = shared.With(p.key, p.answers[most[0]])
		}
		for cluster, answer := range p.answers {
			if !Equal(answer, shared.Get(p.key)) {
				own[cluster] = own[cluster].With(p.key, answer)
			}
		}
	}
	var overrides []*v1.Node
	for _, group := range groupBy(clusters, func(a, b string) bool { return t.versions[a] == t.versions[b] && Equal(own[a], own[b]) }) {
		override := Map("selector", selector(group))
		if t.versions[group[0]] != version {
			override = Merge(override, Map("version", t.versions[group[0]]))
		}
		override = override.With("values", own[group[0]])
		if len(override.Items) > 1 {
			overrides = append(overrides, override)
		}
	}
	return newDocument("Addon", Map("name", t.name), Map(
		"template", v1.TemplateRef{Name: t.name, Version: version},
		"selector", selector(clusters), "values", shared, "overrides", overrides, "dependsOn", t.dependsOn,
	))
}

func largest(groups [][]string) []string {
	return slices.MaxFunc(groups, func(a, b []string) int { return cmp.Compare(len(a), len(b)) })
}

func selector(clusters []string) *v1.Node {
	if len(clusters) == 1 {
		return Map("matchLabels", Map(clusterLabel, clusters[0]))
	}
	return Map("matchExpressions", []*v1.Node{Map("key", clusterLabel, "operator", "In", "values", clusters)})
}

// answerPasswords names a variable for each secret of a parameter, and makes those its answers.
func (d *Folder) answerPasswords(t *template, p *parameter) {
	if p.secrets == nil {
		return
	}
	p.answers = map[string]*v1.Node{}
	distinct := slices.Compact(slices.Sorted(maps.Values(p.secrets)))
	for _, cluster := range slices.Sorted(maps.Keys(p.secrets)) {
		secret := p.secrets[cluster]
		if d.variables[secret] == "" {
			name := t.name + " " + p.key
			if len(distinct) > 1 {
				name = cluster + " " + name
			}
			d.variables[secret] = d.taken.take("_", variableName(name))
		}
		p.answers[cluster] = Map("fromEnv", d.variables[secret])
		d.Report.addSecret(d.variables[secret], cluster, t.fleet, t.fleet.secrets[secret].Origin)
	}
}

func variableName(text string) string {
	name := strings.ToUpper(strings.Join(slices.Compact(strings.Fields(words(text))), "_"))
	if name[0] < 'A' {
		return "_" + name
	}
	return name
}

// Write writes the files to a folder. If any of them is there already, it writes none.
func (d *Folder) Write(dir string) error {
	paths := slices.Sorted(maps.Keys(d.Files))
	for _, name := range paths {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%q would be outside %s, so nothing was written", name, dir)
		}
		_, err := os.Lstat(filepath.Join(dir, name))
		if err == nil {
			return fmt.Errorf("%s exists, so nothing was written; choose another folder", filepath.Join(dir, name))
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("nothing was written: %w", err)
		}
	}
	for _, name := range paths {
		if err := create(filepath.Join(dir, name), d.Files[name]); err != nil {
			return fmt.Errorf("%s is incomplete: %w", dir, err)
		}
	}
	return nil
}

func create(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
