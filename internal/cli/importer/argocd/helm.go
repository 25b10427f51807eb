package argocd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// chartSource is a source with a chart. files is nil if that is in a Helm repository, and otherwise has it in dir.
type chartSource struct {
	*application
	settings importer.Fields
	release  *importer.Release
	files    *repository.Tree
	dir      string
}

func (a *application) readHelm(source importer.Fields, found importer.Chart, files *repository.Tree, dir string) error {
	settings := source.In("helm")
	release := &importer.Release{
		Name:        cmp.Or(settings.Text("releaseName"), a.name),
		Namespace:   cmp.Or(settings.Text("namespace"), a.namespace, "default"),
		APIVersions: settings.Texts("apiVersions"),
		Chart:       found,
	}
	s := chartSource{a, settings, release, files, dir}
	if err := s.readValues(); err != nil {
		return err
	}
	if err := s.readParameters(); err != nil {
		return err
	}
	a.doubt(settings.In("skipCrds"), importer.AppliesCRDs)
	if a.namespace != "" && release.Namespace != a.namespace {
		a.doubt(settings.In("namespace"), "Slipway puts the objects that name no namespace into this one, and Argo CD into the destination's")
	}
	if found.Name == "argocd-apps" && found.Repo != "" {
		a.doubt(source.In("chart"), "this chart makes Applications, which were not read; "+
			"import a folder with what helm template prints for it")
	}
	contents := slices.Collect(maps.Values(found.Files))
	if slices.ContainsFunc(contents, mention.Match) {
		objects, err := render(release)
		if err != nil || slices.ContainsFunc(objects, isApplication) {
			a.objects = append(a.objects, objects...)
			return err
		}
	}
	if slices.ContainsFunc(contents, usesHooks.Match) {
		a.doubts = append(a.doubts, doubt{source.At("path"), source.Path + ".path",
			"the chart has hooks of Argo CD, which Slipway would apply as ordinary objects; make them Helm's"})
	}
	a.releases = append(a.releases, release)
	return nil
}

var usesHooks = regexp.MustCompile(`argocd\.argoproj\.io/hook["']?:`)

// readValues merges the files, and then valuesObject, or else values.
func (s chartSource) readValues() error {
	ignoreMissing := s.settings.Bool("ignoreMissingValueFiles")
	for _, item := range s.settings.Items("valueFiles") {
		files, names, err := s.resolve(item)
		if err != nil {
			return fmt.Errorf("%s: %w", item.Path, err)
		}
		for _, name := range names {
			isDefaults := files == s.files && name == path.Join(s.dir, "values.yaml") && len(s.release.Values().Items) == 0
			if isDefaults || ignoreMissing && !files.IsFile(name) {
				continue
			}
			values, err := files.Values(name)
			if err != nil {
				return err
			}
			s.release.AddValues(values)
		}
	}
	values := s.settings.Take("valuesObject")
	if values.Absent() && s.settings.In("values").Node.Scalar() {
		var err error
		values, err = repository.Values(s.settings.Take("values"))
		if err != nil {
			return err
		}
	}
	if !values.Absent() && values.Kind != v1.MapNode {
		return errors.New("helm.valuesObject is not a map")
	}
	s.release.AddValues(values)
	return nil
}

// resolve returns the files that a path names: beside the chart, or with $REF/ in another source.
func (s chartSource) resolve(field importer.Fields) (files *repository.Tree, names []string, err error) {
	written := field.Text()
	files, dir := s.files, s.dir
	for _, source := range s.sources {
		rest, isRef := strings.CutPrefix(written, "$"+source.Node.TextOf("ref")+"/")
		if isRef {
			written, dir = rest, "."
			files, err = s.checkout(source)
		}
	}
	switch {
	case err != nil:
		return nil, nil, err
	case files == nil && written == "values.yaml":
		return nil, nil, nil
	case files == nil || strings.Contains(written, "://"):
		s.doubt(field, "this file is in the chart or at a URL, and the import fetches neither; merge it under the template's values.yaml")
		return nil, nil, nil
	}
	name, err := repository.Join(dir, s.expand(written))
	if err != nil || !strings.ContainsAny(name, "*?[") {
		return files, []string{name}, err
	}
	return files, slices.DeleteFunc(slices.Clone(files.Names(".")), func(other string) bool { return !doublestar.MatchUnvalidated(name, other) }), nil
}

var bareComma = regexp.MustCompile(`\\,|,`)

// readParameters sets values as Argo CD does, with Helm's --set, then --set-string, then --set-file.
func (s chartSource) readParameters() error {
	for _, mode := range []importer.SetMode{importer.SetTyped, importer.SetString} {
		for _, parameter := range s.settings.Items("parameters") {
			if parameter.Bool("forceString") != (mode == importer.SetString) {
				continue
			}
			value := s.expand(parameter.Text("value"))
			if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
				value = bareComma.ReplaceAllString(value, `\,`)
			}
			if err := s.release.Set(parameter.Text("name"), value, mode, parameter.At("value")); err != nil {
				return fmt.Errorf("%s: %w", parameter.Path, err)
			}
		}
	}
	for _, parameter := range s.settings.Items("fileParameters") {
		key := parameter.Text("name")
		files, names, err := s.resolve(parameter.In("path"))
		if err != nil {
			return fmt.Errorf("%s: %w", parameter.Path, err)
		}
		for _, name := range names {
			if _, err := files.ReadFile(name); err != nil {
				return fmt.Errorf("read %s: %w", files.Shown(name), err)
			}
			if err := s.release.Set(key, files.Peek(name), importer.SetLiteral, v1.Position{File: files.Shown(name), Line: 1}); err != nil {
				return fmt.Errorf("%s: %w", parameter.Path, err)
			}
		}
	}
	return nil
}

// render returns the objects of a chart that makes Applications.
func render(release *importer.Release) (objects []*v1.Node, err error) {
	packed, err := release.Chart.Packed()
	if err != nil {
		return nil, err
	}
	loaded, problems := chart.Load(packed, release.Chart.Dir)
	if loaded == nil {
		return nil, problems.Errors()[0]
	}
	out := loaded.Render(chart.Input{
		Release: release.Name, Namespace: release.Namespace, Values: release.Values(), Locate: func(at v1.Position) v1.Position { return at },
		Kubernetes: chart.DefaultKubernetes, APIVersions: release.APIVersions, Entropy: chart.Entropy{Placeholder: true},
	})
	if out.Problems.Failed() { // The message may quote a value.
		return nil, fmt.Errorf("the chart fails at %s; helm template tells why", out.Problems.Errors()[0].Position)
	}
	for _, object := range out.Objects {
		objects = append(objects, object.Root.Copy(func(n *v1.Node) { n.At = object.Locate(n.At) }))
	}
	if out.Drew && slices.ContainsFunc(objects, isApplication) {
		return nil, errors.New("the chart makes both Applications and random values; import a folder with what helm template prints for it")
	}
	return objects, nil
}
