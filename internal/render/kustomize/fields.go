package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// FileNames returns the names that a kustomization file may have.
func FileNames() []string { return konfig.RecognizedKustomizationFileNames() }

// kustomization is a kustomization file, read as kustomize reads it.
type kustomization struct {
	types.Kustomization
	dir, file string
	// node has its lines. It is null if only kustomize can read the file.
	node    *v1.Node
	hasCRLF bool
	// scalars holds what find has indexed.
	scalars map[*v1.Node]map[string]*v1.Node
}

// enter follows the kustomization in a resolved folder. Its resources are objects if pluginsOf is nil,
// and otherwise the settings of that kustomization's plugins.
func (w *walker) enter(r reference, dir string, pluginsOf *kustomization) {
	w.entered++
	w.checkLimits(r)
	if w.open[dir] {
		w.refuse(r, "the kustomizations name each other in a cycle")
		return
	}
	k, known := w.kustomizations[dir]
	if !known {
		k = w.load(r, dir)
		w.kustomizations[dir] = k
	}
	if k == nil || w.stopped {
		return
	}
	w.open[dir] = true
	defer delete(w.open, dir)
	fields{w, k, k.node}.kustomization(pluginsOf)
	w.checkLimits(r)
}

// load returns nil after adding a problem.
func (w *walker) load(r reference, dir string) *kustomization {
	names := slices.DeleteFunc(FileNames(), func(name string) bool {
		_, isDir, err := w.folder.Resolve(path.Join(dir, name))
		return isDir || errors.Is(err, fs.ErrNotExist)
	})
	switch {
	case len(names) == 0 && r.from.file == "":
		w.refuse(r, "the folder has no kustomization.yaml; for plain manifests, give the group a dir in place of kustomize")
		return nil
	case len(names) == 0:
		w.refuse(r, "the folder has no kustomization.yaml")
		return nil
	case len(names) > 1:
		w.refuse(r, "the folder has "+strings.Join(names, " and ")+"; keep one")
		return nil
	}

	k := &kustomization{dir: dir, file: path.Join(dir, names[0]), scalars: map[*v1.Node]map[string]*v1.Node{}}
	own := reference{from: k, field: "read", text: names[0]}
	name, ok := w.resolveFile(own)
	if !ok {
		return nil
	}
	documents := w.readYAML(own, name)
	if _, read := w.parsed[name]; !read || w.stopped {
		return nil
	}
	saved, _ := w.folder.ReadFile(name) // It has just been read.
	k.file, k.hasCRLF = name, bytes.Contains(saved, []byte("\r\n"))
	k.node = &v1.Node{At: v1.Position{File: name, Line: 1}}
	if len(documents) > 0 {
		k.node = documents[0]
	}
	if err := k.Unmarshal(w.Files[name]); err != nil {
		w.refuseInvalid(k, err)
		return nil
	}
	k.FixKustomization()
	return k
}

var unknownField = regexp.MustCompile(`unknown field "([^"]*)"`)

func (w *walker) refuseInvalid(k *kustomization, err error) {
	if k.node.Absent() {
		i := slices.IndexFunc(w.doubts, func(p v1.Problem) bool { return p.File == k.file })
		if i >= 0 {
			w.problems = append(w.problems, w.doubts[i])
			return
		}
	}
	at := v1.Position{File: k.file, Line: 1}
	message := strings.TrimPrefix(err.Error(), "invalid Kustomization: ")
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		at = k.node.Where(strings.Split(wrong.Field, ".")...)
		message = wrong.Field + " has a value of the wrong type (" + wrong.Value + ")"
	}
	if match := unknownField.FindStringSubmatch(message); match != nil {
		message = "unknown field " + problem.Quote(match[1])
		for _, node := range k.node.Walk() {
			if node.Key == match[1] {
				at = node.At
			}
		}
	}
	w.report(at, "invalid kustomization: %s", message)
}

// fields follows the paths in one document: a kustomization, or the settings of a built-in plugin that it names.
type fields struct {
	*walker
	from *kustomization
	node *v1.Node
}

func (f fields) reference(field, text string) reference {
	return reference{from: f.from, field: field, text: text, within: cmp.Or(f.node.Get(field), f.node)}
}

const noHelm = "kustomize does not run Helm here; give the chart a group of its own, with chart"

// kustomization goes through the fields in the order in which they take effect.
func (f fields) kustomization(pluginsOf *kustomization) {
	k := f.from
	if len(k.HelmCharts) > 0 {
		f.report(f.node.Where("helmCharts"), "helmCharts: %s", noHelm)
	}
	if schema, given := k.OpenAPI["path"]; given {
		f.settings("openapi", schema)
	}
	f.resources("resources", k.Resources, pluginsOf)
	f.settings("configurations", k.Configurations...)
	f.settings("crds", k.Crds...)
	for _, g := range k.ConfigMapGenerator {
		f.generator("configMapGenerator", "ConfigMap", g.GeneratorArgs)
	}
	for _, g := range k.SecretGenerator {
		f.generator("secretGenerator", "Secret", g.GeneratorArgs)
	}
	f.plugins("generators", k.Generators)
	f.resources("components", k.Components, pluginsOf)
	f.strategicPatches("patchesStrategicMerge", k.PatchesStrategicMerge) //nolint:staticcheck // Users' files have it.
	for _, p := range k.Patches {
		f.patch("patches", p)
	}
	for _, p := range k.PatchesJson6902 { //nolint:staticcheck // Users' files have it.
		f.patch("patchesJson6902", p)
	}
	f.replacements(k.Replacements)
	f.plugins("transformers", k.Transformers)
	f.plugins("validators", k.Validators)
}

func (f fields) resources(field string, texts []string, pluginsOf *kustomization) {
	for _, text := range texts {
		r := f.reference(field, text)
		name, isDir, ok := f.resolve(r)
		switch {
		case !ok:
		case isDir:
			f.enter(r, name, pluginsOf)
		case pluginsOf != nil:
			f.pluginSettings(pluginsOf, f.readYAML(r, name))
		default:
			for _, doc := range f.readYAML(r, name) {
				f.objects++
				f.checkIdentity(doc)
				f.documents = append(f.documents, originOf(doc, false))
			}
			f.checkLimits(r)
		}
	}
}

// checkIdentity finds the line for an error that kustomize gives without one.
func (w *walker) checkIdentity(doc *v1.Node) {
	if doc.TextOf("kind") == "" || doc.TextOf("metadata", "name") == "" {
		w.doubt(v1.NewProblem(doc.At, field, "an object, or a patch that is a part of one, needs a kind and metadata.name"))
	}
}

// settings reads YAML files that hold no objects.
func (f fields) settings(field string, texts ...string) (documents []*v1.Node) {
	for _, text := range texts {
		r := f.reference(field, text)
		if name, ok := f.resolveFile(r); ok {
			documents = append(documents, f.readYAML(r, name)...)
		}
	}
	return documents
}

func (f fields) generator(field, kind string, g types.GeneratorArgs) {
	named := f.reference(field, g.Name)
	entry := &v1.Node{At: named.at()}
	f.objects++
	f.checkLimits(named)
	f.documents = append(f.documents, origin{kind: kind, name: g.Name, namespace: g.Namespace, node: entry})
	for _, source := range g.FileSources {
		f.readData(f.reference(field, source[strings.Index(source, "=")+1:]))
	}
	for _, text := range g.EnvSources {
		r := f.reference(field, text)
		if name, ok := f.resolveFile(r); ok {
			f.readText(r, name)
			f.Generated[name] = cmp.Or(f.Generated[name], AsVariables)
		}
	}
}

func (f fields) replacements(all []types.ReplacementField) {
	for _, replacement := range all {
		if replacement.Path != "" {
			f.settings("replacements", replacement.Path)
		}
	}
}

// isInline tells YAML from a path, in the fields that take either.
func isInline(text string) bool {
	return strings.Contains(text, "\n") || strings.Contains(text, ": ") || strings.HasPrefix(text, "{")
}

// inline returns the documents of YAML that stands in a field.
func (f fields) inline(field, text string) []*v1.Node {
	if f.stopped {
		return nil
	}
	r := f.reference(field, text)
	written := f.from.find(r.within, text)
	locate := func(at v1.Position) v1.Position {
		if written.Block {
			return v1.Position{File: written.At.File, Line: written.At.Line + at.Line}
		}
		return written.At
	}
	problems, doubts := len(f.problems), len(f.doubts)
	documents := f.parse("", []byte(text))
	for _, found := range []v1.Problems{f.problems[problems:], f.doubts[doubts:]} {
		for i := range found {
			found[i].Position = locate(found[i].Position)
		}
	}
	for i, doc := range documents {
		documents[i] = doc.Copy(func(n *v1.Node) { n.At = locate(n.At) })
	}
	f.entries, f.bytes = f.entries+1, f.bytes+len(text)
	f.checkLimits(r)
	return documents
}

func (f fields) strategicPatches(field string, all []types.PatchStrategicMerge) {
	for _, p := range all {
		if isInline(string(p)) {
			f.patch(field, types.Patch{Patch: string(p)})
		} else {
			f.patch(field, types.Patch{Path: string(p)})
		}
	}
}

func (f fields) patch(field string, p types.Patch) {
	var documents []*v1.Node
	if p.Path != "" {
		documents = f.settings(field, p.Path)
	} else {
		documents = f.inline(field, p.Patch)
	}
	for _, doc := range documents {
		if doc.Get("op") == nil {
			f.checkIdentity(doc)
		}
		f.entries++
		patch := originOf(doc, true)
		if p.Target != nil {
			patch.kind, patch.name, patch.namespace = p.Target.Kind, p.Target.Name, p.Target.Namespace
		}
		f.documents = append(f.documents, patch)
	}
}

func (f fields) plugins(field string, entries []string) {
	for _, entry := range entries {
		if isInline(entry) {
			f.pluginSettings(f.from, f.inline(field, entry))
		} else {
			f.resources(field, []string{entry}, f.from)
		}
	}
}

// builtinSettings are the fields of the built-in plugins that name files or hold patches.
type builtinSettings struct {
	types.Patch
	types.KvPairSources
	Paths          []types.PatchStrategicMerge `json:"paths"`
	Replacements   []types.ReplacementField    `json:"replacements"`
	TargetFilePath string                      `json:"targetFilePath"`
}

// pluginSettings refuses all plugins but the built-in ones, and follows the paths of those.
func (w *walker) pluginSettings(of *kustomization, documents []*v1.Node) {
	for _, doc := range documents {
		kind := doc.TextOf("kind")
		w.entries++
		switch {
		case doc.TextOf("apiVersion") != konfig.BuiltinPluginApiVersion:
			w.report(doc.Where("kind"), "%s is a plugin or a function, and none is run for a kustomization; use a built-in one, with apiVersion: builtin",
				problem.Quote(kind))
			continue
		case kind == "HelmChartInflationGenerator":
			w.report(doc.Where("kind"), "%s", noHelm)
			continue
		}
		var settings builtinSettings
		_ = json.Unmarshal(doc.AppendJSON(nil), &settings) // Kustomize reports a field of the wrong type.
		f := fields{w, of, doc}
		f.patch("path", settings.Patch)
		f.strategicPatches("paths", settings.Paths)
		f.replacements(settings.Replacements)
		if settings.TargetFilePath != "" {
			f.settings("targetFilePath", settings.TargetFilePath)
		}
		if generated, generates := strings.CutSuffix(kind, "Generator"); generates {
			f.generator("kind", generated, types.GeneratorArgs{Name: doc.TextOf("metadata", "name"), KvPairSources: settings.KvPairSources})
		}
	}
}
