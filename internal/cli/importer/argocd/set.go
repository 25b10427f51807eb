package argocd

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/bmatcuk/doublestar/v4"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/cli/importer/repository"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// maxGenerated is the limit of one generator.
const maxGenerated = 10_000

// parameters are what a generator gives for one Application. Without goTemplate they are flat, with keys such as path.basename.
type parameters = map[string]any

// set is an ApplicationSet while it is read.
type set struct {
	*reader
	goTemplate bool
	options    []string
	doubts     []doubt
}

// readSet returns the units of the Applications that an ApplicationSet generates.
func (r *reader) readSet(node *v1.Node, inherited []doubt) (units []*importer.Unit) {
	fields := importer.Read(node)
	spec := fields.In("spec")
	fields.Take("metadata", "annotations", waveAnnotation)
	s := &set{reader: r, goTemplate: spec.Bool("goTemplate"), options: spec.Texts("goTemplateOptions"), doubts: slices.Clip(inherited)}
	patch := spec.Take("templatePatch")
	model := spec.Take("template")
	for _, generator := range spec.Items("generators") {
		all, err := s.generate(generator, nil)
		for _, values := range all {
			var application *v1.Node
			application, err = s.application(model, patch, values)
			if err != nil {
				break
			}
			application = importer.Merge(importer.Map("apiVersion", "argoproj.io/v1alpha1", "kind", "Application"), application)
			application = importer.Merge(application, importer.Map("metadata", importer.Map("namespace", node.TextOf("metadata", "namespace"))))
			application.At = node.At
			units = append(units, r.readOnce(application, s.doubts)...)
		}
		if err != nil {
			generator.Take()
			r.List("", importer.Note{Position: generator.At(), Effect: importer.NotImported,
				Subject: importer.Subject(node), Field: generator.Path, Message: err.Error()})
		}
	}
	fields.ListRest(r.Fleet, "", reasons)
	return units
}

// generate returns the parameters of a generator. outer are those of the generator before it in a matrix, or nil.
func (s *set) generate(generator importer.Fields, outer parameters) ([]parameters, error) {
	if outer != nil {
		filled, err := s.fill(generator.Take(), outer)
		if err != nil {
			return nil, err
		}
		generator.Node = filled
		defer generator.ListRest(s.Fleet, "", reasons)
	}
	for _, kind := range generator.Node.Children() {
		if kind.Key == "selector" || len(kind.Get("template").Children()) > 0 || kind.Get("elementsYaml") != nil {
			return nil, errors.New("a generator's selector, template and elementsYaml are not supported; " +
				"write the Applications out, or list the elements")
		}
	}
	switch {
	case generator.In("list").Node != nil:
		var all []parameters
		for _, element := range generator.Take("list", "elements").Children() {
			all = append(all, s.parametersOf(element))
		}
		return all, nil
	case generator.In("git").Node != nil:
		return s.generateFromGit(generator.In("git"))
	case generator.In("matrix").Node != nil:
		return s.generateMatrix(generator.Items("matrix", "generators"))
	}
	return nil, errors.New("only the generators list, git and matrix are read, since the others ask a cluster or a service; " +
		"write its results as a list")
}

func (s *set) parametersOf(node *v1.Node) parameters {
	values, _ := tree.Value(node).(map[string]any)
	if s.goTemplate && values != nil {
		return values
	}
	flat := parameters{}
	for pointer, item := range node.Walk() {
		if item.Scalar() {
			flat[tree.Unescape(strings.ReplaceAll(strings.TrimPrefix(pointer, "/"), "/", "."))] = item.Text
		}
	}
	return flat
}

func (s *set) generateMatrix(generators []importer.Fields) (all []parameters, err error) {
	if len(generators) != 2 {
		return nil, errors.New("a matrix takes two generators")
	}
	firsts, err := s.generate(generators[0], nil)
	if err != nil {
		return nil, err
	}
	for _, first := range firsts {
		seconds, err := s.generate(generators[1], first)
		if err != nil {
			return nil, err
		}
		if len(all)+len(seconds) > maxGenerated {
			return nil, fmt.Errorf("the matrix exceeds the limit of %d Applications", maxGenerated)
		}
		for _, second := range seconds {
			merged := importer.Merge(tree.From(second, v1.Position{}), tree.From(first, v1.Position{}))
			values, _ := tree.Value(merged).(map[string]any)
			all = append(all, values)
		}
	}
	return all, nil
}

func (s *set) generateFromGit(git importer.Fields) (all []parameters, err error) {
	files, otherRef, err := s.Find(git.Text("repoURL"), git.Text("revision"))
	if err != nil {
		return nil, err
	}
	if otherRef != "" {
		s.doubts = append(s.doubts, doubt{git.At("revision"), git.Path + ".revision", otherRef})
	}
	prefix := git.Text("pathParamPrefix")
	for _, dir := range selected(foldersOf(files), git.Items("directories"), path.Match) {
		all = append(all, s.withPath(parameters{}, prefix, dir, ""))
	}
	for _, name := range selected(files.Names("."), git.Items("files"), doublestar.Match) {
		documents, err := files.Documents(name)
		if err != nil {
			return nil, err
		}
		elements := append(documents, importer.Map())[:1]
		if elements[0].Kind == v1.ListNode {
			elements = elements[0].Items
		}
		for _, element := range elements {
			all = append(all, s.withPath(s.parametersOf(element), prefix, path.Dir(name), path.Base(name)))
		}
	}
	for _, values := range all {
		more, err := s.fill(importer.Map("values", git.Take("values")), values)
		if err != nil {
			return nil, err
		}
		maps.Copy(values, s.parametersOf(more))
	}
	return all, nil
}

// foldersOf returns the folders of a repository that are not hidden, sorted.
func foldersOf(files *repository.Tree) []string {
	dirs := map[string]bool{}
	for _, name := range files.Names(".") {
		for dir := path.Dir(name); dir != "." && !dirs[dir]; dir = path.Dir(dir) {
			if !strings.Contains("/"+dir, "/.") {
				dirs[dir] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

// selected returns the paths that some rule includes and none excludes.
func selected(names []string, rules []importer.Fields, match func(pattern, name string) (bool, error)) []string {
	patterns := map[bool][]string{}
	for _, rule := range rules {
		exclude := rule.Bool("exclude")
		patterns[exclude] = append(patterns[exclude], rule.Text("path"))
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		matches := func(pattern string) bool {
			matched, _ := match(pattern, name) // Argo CD passes over a broken pattern too.
			return matched
		}
		return !slices.ContainsFunc(patterns[false], matches) || slices.ContainsFunc(patterns[true], matches)
	})
}

var notInHostName = regexp.MustCompile(`[^-a-z0-9.]`)

func normalize(name string) string {
	return strings.Trim(notInHostName.ReplaceAllString(strings.ToLower(name), "-"), "-.")
}

// withPath adds the parameters that describe a folder, and a file in it unless that is "".
func (s *set) withPath(values parameters, prefix, dir, file string) parameters {
	about := parameters{"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir))}
	if file != "" {
		about["filename"] = file
		about["filenameNormalized"] = normalize(file)
	}
	segments := strings.Split(dir, "/")
	if s.goTemplate {
		about["path"] = dir
		about["segments"] = segments
		if prefix == "" {
			values["path"] = about
		} else {
			values[prefix] = parameters{"path": about}
		}
		return values
	}
	key := strings.TrimPrefix(prefix+".path", ".")
	values[key] = dir
	for name, value := range about {
		values[key+"."+name] = value
	}
	for i, segment := range segments {
		values[key+"["+strconv.Itoa(i)+"]"] = segment
	}
	return values
}

// application fills the template in, and applies templatePatch as a merge.
func (s *set) application(model, patch *v1.Node, values parameters) (*v1.Node, error) {
	if !model.Is(v1.MapNode) {
		return nil, errors.New("the ApplicationSet has no spec.template")
	}
	filled, err := s.fill(model, values)
	if err != nil || patch.Absent() {
		return filled, err
	}
	patch, err = s.fill(patch, values)
	if err != nil {
		return nil, err
	}
	changes, err := repository.Values(patch)
	if err != nil {
		return nil, fmt.Errorf("spec.templatePatch: %w", err)
	}
	return importer.Merge(filled, changes), nil
}

// fill replaces the parameters in each key and text of a tree.
func (s *set) fill(model *v1.Node, values parameters) (*v1.Node, error) {
	var failure error
	filled := model.Copy(func(n *v1.Node) {
		for _, text := range []*string{&n.Key, &n.Text} {
			result, ok := s.fillText(*text, values)
			if !ok && failure == nil { // The library's error may quote a value.
				failure = fmt.Errorf("the template at %s fails, or calls a function that only Argo CD has", n.At)
			}
			*text = result
		}
	})
	return filled, failure
}

var simpleParameter = regexp.MustCompile(`\{\{(.*?)\}\}`)

func (s *set) fillText(text string, values parameters) (filled string, ok bool) {
	if !strings.Contains(text, "{{") {
		return text, true
	}
	if !s.goTemplate {
		return simpleParameter.ReplaceAllStringFunc(text, func(tag string) string {
			value, known := values[strings.TrimSpace(tag[2:len(tag)-2])]
			if !known {
				return tag
			}
			return fmt.Sprint(value)
		}), true
	}
	parsed := template.New("").Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{"normalize": normalize, "toYaml": toYAML})
	if slices.Contains(s.options, "missingkey=error") {
		parsed.Option("missingkey=error")
	}
	var out strings.Builder
	parsed, err := parsed.Parse(text)
	if err != nil {
		return "", false
	}
	err = parsed.Execute(&out, values)
	return out.String(), err == nil
}

func toYAML(value any) (string, error) {
	text, err := tree.Documents(value)
	return strings.TrimSuffix(text, "\n"), err
}
