package flux

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
)

// source is the files of an artifact.
type source struct {
	tree   *repository.Tree
	doubts []doubt
}

// find returns an object that something refers to, and records that it is used.
func (c *cluster) find(wanted id) (*object, error) {
	o := c.objects[wanted]
	if o == nil {
		return nil, fmt.Errorf("%s is not among what the cluster's folder applies", wanted)
	}
	o.used = true
	return o, nil
}

// source returns the files of a GitRepository, an OCIRepository or an ExternalArtifact.
func (c *cluster) source(wanted id) (source, error) {
	found, known := c.trees[wanted]
	if known && found.tree == nil {
		return source{}, fmt.Errorf("%s is made from itself", wanted)
	}
	if known {
		return found, nil
	}
	c.trees[wanted] = source{}
	var err error
	if wanted.kind == "ExternalArtifact" {
		found, err = c.artifact(wanted)
	} else {
		found, err = c.checkout(wanted)
	}
	if err != nil {
		delete(c.trees, wanted)
		return source{}, err
	}
	c.trees[wanted] = found
	return found, nil
}

func (c *cluster) checkout(wanted id) (source, error) {
	o, err := c.find(wanted)
	if err != nil {
		return source{}, err
	}
	spec := o.In("spec")
	address := cmp.Or(spec.Text("url"), "s3://"+spec.Text("bucketName"))
	ref := spec.In("ref")
	followed := cmp.Or(ref.Text("commit"), ref.Text("digest"), ref.Text("name"), ref.Text("semver"), ref.Text("tag"), ref.Text("branch"))
	tree, otherRef, err := c.Find(address, followed)
	if err != nil {
		return source{}, err
	}
	if otherRef != "" {
		o.doubt(ref, otherRef)
	}
	spec.Bool("suspend") // The files that were fetched last stay in force.
	o.doubt(spec.In("include"), "the files of the included repositories were not read")
	return source{withoutIgnored(tree, spec.Take("ignore")), o.doubts}, nil
}

// withoutIgnored leaves out what source-controller does: by its defaults, the .sourceignore files and spec.ignore.
func withoutIgnored(tree *repository.Tree, ignore *v1.Node) *repository.Tree {
	files := slices.DeleteFunc(slices.Clone(tree.Names(".")), func(name string) bool {
		return path.Base(name) != sourceignore.IgnoreFile
	})
	slices.SortStableFunc(files, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	var patterns []gitignore.Pattern
	for _, name := range files {
		steps := strings.Split(name, "/")
		patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(tree.Peek(name)), steps[:len(steps)-1])...)
	}
	if ignore.Scalar() {
		patterns = append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore.Text), nil)...)
	}
	matcher := sourceignore.NewDefaultMatcher(patterns, nil)
	if len(patterns) > 0 {
		matcher = sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...))
	}
	kept := repository.NewTree()
	for _, name := range tree.Names(".") {
		if !matcher.Match(strings.Split(name, "/"), false) {
			kept.Copy(name, tree, name)
		}
	}
	return kept
}

// generatorOf returns the ArtifactGenerator that makes an ExternalArtifact, or nil, and its entry for that.
func (c *cluster) generatorOf(wanted id) (*object, importer.Fields) {
	for _, o := range c.order {
		for _, artifact := range o.Items("spec", "artifacts") {
			if o.kind == "ArtifactGenerator" && o.namespace == wanted.namespace && artifact.Node.TextOf("name") == wanted.name {
				return o, artifact
			}
		}
	}
	return nil, importer.Fields{}
}

func (c *cluster) artifact(wanted id) (source, error) {
	generator, artifact := c.generatorOf(wanted)
	if generator == nil {
		return source{}, fmt.Errorf("no ArtifactGenerator of the cluster names %s", wanted)
	}
	generator.used = true
	artifact.Take("name")
	made := source{tree: repository.NewTree()}
	for _, operation := range artifact.Items("copy") {
		alias, pattern, _ := strings.Cut(strings.TrimPrefix(operation.Text("from"), "@"), "/")
		sources := generator.Items("spec", "sources")
		i := slices.IndexFunc(sources, func(s importer.Fields) bool { return s.Node.TextOf("alias") == alias })
		if i < 0 {
			return source{}, fmt.Errorf("%s: there is no source with the alias %s", operation.At("from"), v1.QuoteText(alias))
		}
		sources[i].Take("alias")
		from, err := c.source(referenceIn(sources[i], generator.id))
		if err != nil {
			return source{}, err
		}
		made.doubts = append(made.doubts, from.doubts...)
		if err := copyFiles(made.tree, from.tree, pattern, operation); err != nil {
			return source{}, fmt.Errorf("%s: %w", operation.At(), err)
		}
	}
	return made, nil
}

// copyFiles carries out one copy operation of an ArtifactGenerator, as source-watcher does.
func copyFiles(artifact, from *repository.Tree, pattern string, operation importer.Fields) error {
	strategy := operation.Text("strategy")
	if strategy != "" && strategy != "Overwrite" {
		return fmt.Errorf("the strategy %s is not supported", v1.QuoteText(strategy))
	}
	written := strings.TrimPrefix(operation.Text("to"), "@artifact/")
	to, err := repository.Join(".", written)
	if err != nil {
		return err
	}
	pattern, err = repository.Join(".", pattern)
	if err != nil {
		return err
	}
	steps := strings.Split(pattern, "/")
	firstWildcard := slices.IndexFunc(steps, func(step string) bool { return strings.ContainsAny(step, "*?[]") })
	base := pattern
	if firstWildcard >= 0 {
		base = path.Join(".", path.Join(steps[:firstWildcard]...))
	}
	if from.IsFile(pattern) {
		if strings.HasSuffix(written, "/") || to == "." || artifact.IsDir(to) {
			to = path.Join(to, path.Base(pattern))
		}
		artifact.Copy(to, from, pattern)
		return nil
	}
	exclude := operation.Texts("exclude")
	copied := 0
	for _, name := range from.Names(base) {
		inner := name
		switch {
		case firstWildcard < 0:
			inner = path.Join(path.Base(pattern), repository.Relative(pattern, name))
		case pattern == base+"/**":
			inner = repository.Relative(base, name)
		}
		if matchesAbove(pattern, name) && !isExcluded(exclude, base, name) {
			artifact.Copy(path.Join(to, inner), from, name)
			copied++
		}
	}
	if copied == 0 {
		return errors.New("it copies no file")
	}
	return nil
}

// matchesAbove reports whether a pattern matches a file or a folder above it. In it, ** is no more than *.
func matchesAbove(pattern, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if matches, _ := path.Match(pattern, name); matches { // A broken pattern matches nothing.
			return true
		}
	}
	return pattern == "."
}

func isExcluded(patterns []string, base, name string) bool {
	for ; name != "." && name != base; name = path.Dir(name) {
		for _, pattern := range patterns {
			matches := func(name string) bool { return doublestar.MatchUnvalidated(pattern, name) }
			if matches(name) || matches(repository.Relative(base, name)) || matches(path.Base(name)) {
				return true
			}
		}
	}
	return false
}
