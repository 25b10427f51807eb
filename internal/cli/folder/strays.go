package folder

import (
	"os"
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

// holdsOwnDocuments reports whether a text seems to be meant for Slipway.
func holdsOwnDocuments(name string, text []byte) bool {
	if ownAPIVersion.Match(text) {
		return true
	}
	documents, _ := document.Parse(name, text)
	return slices.ContainsFunc(documents, isOwnDocument)
}

// isOwnDocument is true also for one with a mistake in its apiVersion, which must be reported and not passed over.
func isOwnDocument(doc *v1.Node) bool {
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
	// packaged caches inPackage, by folder.
	packaged map[string]bool
}

func newStrays(all roots, paths []string, files []file) strays {
	s := strays{roots: all, named: map[string]bool{stdinName: true}, leftOut: map[string]bool{}, packaged: map[string]bool{}}
	for _, path := range paths {
		s.named[path] = true
	}
	for _, f := range files {
		for _, name := range f.leavesOut {
			s.leftOut[identity(name)] = true
		}
	}
	return s
}

// passesOver reports whether a file holds nothing for Slipway, and belongs to a kustomization, a chart, Rancher's Fleet or what a group excludes.
func (s strays) passesOver(f file) bool {
	if f.isOwn || s.named[f.name] {
		return false
	}
	path := filepath.Join(identity(filepath.Dir(f.name)), filepath.Base(f.name))
	return filepath.Base(path) == rancherFleetFile && f.problems == nil && !slices.ContainsFunc(f.documents, hasKind) ||
		s.leftOut[identity(path)] || s.inPackage(filepath.Dir(path))
}

func hasKind(doc *v1.Node) bool { return doc.Get("kind") != nil }

// inPackage reports whether a folder, or one above it in the fleet's folder, is a kustomization's, a chart's or left out.
func (s strays) inPackage(dir string) bool {
	packaged, known := s.packaged[dir]
	if known {
		return packaged
	}
	packaged = s.leftOut[dir]
	if _, inside := s.roots.holding(dir); inside && !packaged {
		packaged = slices.ContainsFunc(append(kustomize.FileNames(), chartFile), func(name string) bool {
			info, err := os.Stat(filepath.Join(dir, name))
			return err == nil && !info.IsDir()
		}) || dir != filepath.Dir(dir) && s.inPackage(filepath.Dir(dir))
	}
	s.packaged[dir] = packaged
	return packaged
}
