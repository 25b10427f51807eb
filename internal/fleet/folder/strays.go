package folder

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// A repository that moves in has YAML that no group names: other overlays, other charts, the settings of other tools.

const (
	chartFile = "Chart.yaml"
	// rancherFleetFile holds the settings of Rancher's Fleet for a folder.
	rancherFleetFile = "fleet.yaml"
)

var ownAPIVersion = regexp.MustCompile(`apiVersion["']?\s*:\s*["']?(slipway|` + regexp.QuoteMeta(document.ShturvalAPIVersion) + `)`)

func namesOwnAPIVersion(name string, saved []byte) bool {
	text, _ := document.Text(name, saved) // If it is in another encoding, the bytes will do.
	return ownAPIVersion.Match(text) || ownAPIVersion.Match(saved)
}

// holdsOwnDocuments reports whether a text seems to be meant for Slipway.
func (r *reader) holdsOwnDocuments(name string, text []byte) bool {
	documents, problems := r.newBudget().Parse(name, text)
	return slices.ContainsFunc(documents, mayBeOwnDocument) || problems != nil && namesOwnAPIVersion(name, text)
}

// IsOwnDocument reports whether a document is for Slipway. It is true also for one with a mistake in its apiVersion, which must be reported and not passed over.
func IsOwnDocument(doc *v1.Node) bool {
	info, known := v1.LookupKind(doc.TextOf("kind"))
	apiVersion := doc.TextOf("apiVersion")
	switch {
	case strings.HasPrefix(apiVersion, "slipway") || apiVersion == document.ShturvalAPIVersion:
		return true
	case info.Kind == v1.KindSecret:
		return doc.TextOf("metadata", "namespace") == document.ProfileNamespace
	}
	return known && (apiVersion == "" || strings.Contains(problem.Suggest(apiVersion, []string{v1.APIVersion}), "did you mean"))
}

// strays tells which files to pass over, of those that no document names.
type strays struct {
	roots roots
	// named holds the files that the command names, and leftOut the files and folders that groups exclude.
	named, leftOut map[string]bool
	// packages caches packageOf.
	packages map[string]string
}

func newStrays(all roots, paths []string, files []file) strays {
	s := strays{roots: all, named: map[string]bool{stdinName: true}, leftOut: map[string]bool{}, packages: map[string]string{}}
	for _, path := range paths {
		s.named[path] = true
	}
	for _, f := range files {
		for _, name := range f.leavesOut {
			s.leftOut[s.roots.Identity(name)] = true
		}
	}
	return s
}

// passesOver reports whether a file holds nothing for Slipway, and belongs to a kustomization, a chart, Rancher's Fleet or what a group excludes.
func (s strays) passesOver(f file) bool {
	if f.isOwn || s.named[f.name] {
		return false
	}
	path := filepath.Join(s.roots.Identity(filepath.Dir(f.name)), filepath.Base(f.name))
	if s.leftOut[s.roots.Identity(path)] || filepath.Base(path) == rancherFleetFile && f.problems == nil && !slices.ContainsFunc(f.documents, hasKind) {
		return true
	}
	owner := s.packageOf(filepath.Dir(path))
	if slices.ContainsFunc(s.roots.dirs, func(r rootDir) bool { return r.path == owner }) && slices.ContainsFunc(f.documents, mayBeProfileSecret) {
		return false // The whole fleet's folder is a package, so that says nothing of whom a Secret is for.
	}
	return owner != ""
}

func hasKind(doc *v1.Node) bool { return doc.Get("kind") != nil }

func mayBeProfileSecret(doc *v1.Node) bool {
	return doc.TextOf("kind") == "Secret" && doc.Get("metadata", "namespace").Absent()
}

// packageOf returns the nearest folder, at or above one and in the fleet's, that is a kustomization's, a chart's or left out. It may be "".
func (s strays) packageOf(dir string) string {
	owner, known := s.packages[dir]
	if known {
		return owner
	}
	holds := func(name string) bool {
		info, err := s.roots.Disk().Stat(filepath.Join(dir, name))
		return err == nil && !info.IsDir()
	}
	switch _, inside := s.roots.holding(dir); {
	case s.leftOut[dir] || slices.ContainsFunc(append(kustomize.FileNames(), chartFile), holds):
		owner = dir
	case inside && dir != filepath.Dir(dir):
		owner = s.packageOf(filepath.Dir(dir))
	}
	s.packages[dir] = owner
	return owner
}
