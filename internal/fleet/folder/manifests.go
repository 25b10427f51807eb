package folder

import (
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// inlineManifests turns a group's `dir: NAME` into the manifests in and below that folder.
func (f *file) inlineManifests(group *v1.Node) {
	dir := group.Get("dir")
	if !dir.Scalar() || dir.Text == "" || group.Get("files") != nil {
		return
	}
	files := &v1.Node{Key: "files", Kind: v1.MapNode, At: dir.At}
	path, before := Beside(dir.At, dir.Text), len(f.problems)
	if _, ok := f.rootOf(dir, path); ok {
		files.Items = f.readManifests(dir, path, f.exclusions(group.Get("exclude")))
	}
	if files.Items == nil && !f.problems[before:].Failed() {
		f.problems.Add(dir.At, "dir", "dir: %s has no manifests in .yaml, .yml or .json files", path)
	}
	if f.problems[before:].Failed() {
		files.Items = nil // The command will fail already, and a part of the folder would only cause more errors.
	}
	*group = *group.Without("dir", "exclude").With("files", files)
}

func (f *file) exclusions(exclude *v1.Node) (patterns []string) {
	if !exclude.Absent() && (exclude.Kind != v1.ListNode || slices.ContainsFunc(exclude.Items, func(n *v1.Node) bool { return !n.Scalar() })) {
		f.problems.Add(exclude.At, "exclude", "exclude must be a list of patterns, such as [tests/, \"*.draft.yaml\"]")
	}
	for _, pattern := range exclude.Children() {
		patterns = append(patterns, pattern.Text)
	}
	return patterns
}

// readManifests returns them in the order of their paths.
func (f *file) readManifests(dir *v1.Node, path string, exclude []string) (manifests []*v1.Node) {
	excluded := matcher(exclude)
	inner := func(name string) string {
		relative, _ := filepath.Rel(path, name) // It was made by joining.
		return filepath.ToSlash(relative)
	}
	names, problems := f.listExcept([]string{path}, func(name string, isDir bool) bool {
		if excluded.Match(strings.Split(inner(name), "/"), isDir) {
			f.leavesOut = append(f.leavesOut, name)
			return true
		}
		err := f.roots.checkReadable(name)
		if err != nil {
			f.leavesOut = append(f.leavesOut, name)
			f.problems.Add(dir.At, "dir", "dir: the link %s: %v", name, err)
		}
		return err != nil
	})
	f.problems.Merge(problems)

	_, holdsDocument := rootDir{path: f.Identity(path)}.relative(f.Identity(f.name))
	size := 0
	for _, name := range names {
		text, ok := f.readManifest(dir, name)
		if holdsDocument && f.holdsOwnDocuments(name, text) {
			continue
		}
		f.uses = append(f.uses, name)
		size += len(text)
		if size > document.MaxTemplateBytes {
			f.problems.Add(dir.At, "dir", "dir: %s exceeds the limit of %d MiB for one template version", path, document.MaxTemplateBytes>>20)
			f.leavesOut = append(f.leavesOut, path)
			return nil
		}
		if ok && f.isManifest(dir, name, inner(name), text) {
			manifests = append(manifests, &v1.Node{Key: inner(name), Kind: v1.StringNode, Text: string(text), Block: true, At: v1.Position{File: name}})
		}
	}
	slices.SortFunc(manifests, func(a, b *v1.Node) int { return strings.Compare(a.Key, b.Key) })
	return manifests
}

func (f *file) readManifest(dir *v1.Node, name string) (text []byte, ok bool) {
	saved, err := f.readRegular(name)
	if err != nil {
		f.problems.Add(dir.At, "dir", "dir: read %s: %v", name, err)
		return nil, false
	}
	text, problems := document.Text(name, saved)
	f.problems.Merge(problems)
	return text, problems == nil
}

// isManifest refuses a kustomization or a chart, whose files would be taken for manifests, and passes over the settings of other tools.
func (f *file) isManifest(dir *v1.Node, name, inner string, text []byte) bool {
	refuse := func(what, key string) bool {
		f.problems.Add(dir.At, "dir", "dir: %s is %s, not a manifest; name its folder with %s, or list that under exclude", name, what, key)
		return false
	}
	switch base := filepath.Base(name); {
	case slices.Contains(kustomize.FileNames(), base):
		return refuse("a kustomization", "kustomize: {dir: …}")
	case base == chartFile:
		return refuse("a chart's", "chart: {file: …}")
	}
	documents, problems := f.newBudget().Parse(name, text)
	resemblesObject := func(doc *v1.Node) bool {
		return doc.Get("apiVersion") != nil || doc.Get("kind") != nil || doc.Get("metadata") != nil
	}
	if problems != nil || len(documents) == 0 || slices.ContainsFunc(documents, resemblesObject) || isTemplate(text) {
		return true
	}
	if filepath.Base(name) != rancherFleetFile {
		f.problems.Warn(v1.Position{File: name, Line: 1}, "dir",
			"this is left out of its group, as it has no apiVersion, kind or metadata; to say so, list %s under exclude", problem.Quote(inner))
	}
	return false
}

// isTemplate reports whether a text has an action that may print whole objects.
func isTemplate(text []byte) bool {
	return strings.Contains("\n"+string(text), "\n{{")
}
