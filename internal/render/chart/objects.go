package chart

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	kubeyaml "sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

const mostProblems = 50

// Object is one that a chart has printed. Clusters share it, so nothing may change it.
type Object struct {
	engine.Document
	// JSON is that of the root, unless that holds a secret. Valid is for the validator.
	JSON  []byte
	Valid *atomic.Bool

	// file is Helm's name for the one that printed it, and number its turn there.
	file   string
	number int
	isCRDs bool
}

var separator = regexp.MustCompile(`(?m)^---[ \t]*`)

// read parses the files of crds folders and what the templates have printed.
func (r *run) read(chosen *helm.Chart, printed map[string]string) {
	size := 0
	for _, text := range printed {
		size += len(text)
	}
	if size > revision.MaxBytes {
		r.overflow()
		return
	}
	for _, crd := range chosen.CRDObjects() {
		r.readFile(filepath.ToSlash(crd.Filename), string(crd.File.Data), true)
	}
	for _, name := range slices.Sorted(maps.Keys(printed)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			r.readFile(name, printed[name], false)
		}
	}
}

func (r *run) overflow() {
	passed := v1.NewProblem(r.chart.position(r.chart.Name), "chart", "the revision passes the limit of %d objects and %d MiB", revision.MaxObjects, revision.MaxBytes>>20)
	r.passed, r.problems = passed, v1.Problems{passed}
}

// readFile cuts a file into documents where Helm does.
func (r *run) readFile(name, text string, isCRDs bool) {
	file, origins, lines, number := r.chart.position(name).File, r.origins[name], 0, 0
	if p := r.programs[name]; p != nil {
		file = p.file // A subchart's alias is no folder.
	}
	parts := separator.Split(strings.TrimLeftFunc(text, unicode.IsSpace), 10*revision.MaxObjects)
	lines = strings.Count(text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace))], "\n")
	for _, part := range parts {
		content := strings.TrimLeftFunc(part, unicode.IsSpace)
		above := lines + strings.Count(part[:len(part)-len(content)], "\n")
		if lines += strings.Count(part, "\n"); content == "" || r.passed != nil || len(r.problems) >= mostProblems {
			continue
		}
		if !r.admitPrinted(name, content) {
			return
		}
		locate := func(printed v1.Position) v1.Position {
			line := above + max(printed.Line, 1)
			if origins != nil {
				line = int(origins[min(line, len(origins))-1])
			}
			return v1.Position{File: file, Line: line}
		}
		found := r.chart.documents.get(content, func() (parsed, int) { return parseDocument(content), 0 })
		for _, p := range found.problems {
			p.Position = locate(p.Position)
			r.problems = append(r.problems, p)
		}
		for _, o := range found.objects {
			o.Document, o.file, o.number, o.isCRDs = engine.Foreign(o.Root, locate), name, number, isCRDs
			r.objects, number = append(r.objects, o), number+1
		}
		if len(r.objects) > revision.MaxObjects {
			r.overflow()
		}
	}
}

// parsed is a document, which most clusters print alike.
type parsed struct {
	objects  []Object
	problems v1.Problems
}

func parseDocument(text string) parsed {
	roots, problems := engine.Objects("", []byte(text))
	if problems != nil && !strings.Contains(problems.Error(), "limit") { // Helm reads more: of a repeated key, it takes the last.
		var root v1.Node
		if converted, err := kubeyaml.YAMLToJSON([]byte(text)); err == nil && root.UnmarshalJSON(converted) == nil {
			root.Place(v1.Position{Line: 1})
			roots, problems = []*v1.Node{root.Sorted()}, nil
		}
	}
	result := parsed{problems: problems}
	for _, root := range roots {
		listed := []*v1.Node{root}
		if items := root.Get("items"); strings.HasSuffix(root.TextOf("kind"), "List") && items != nil && root.Get("metadata", "name") == nil {
			listed = items.Children()
		}
		for _, object := range listed {
			if !object.Is(v1.MapNode) {
				result.problems.Add(object.At, "chart", "a document must be a map, not %s", object.Kind)
			} else if len(object.Items) > 0 {
				result.objects = append(result.objects, Object{Document: engine.Document{Root: object}, JSON: object.AppendJSON(nil), Valid: &atomic.Bool{}})
			}
		}
	}
	return result
}

// inNamespace names the release's namespace in the objects that Helm would put there.
// A kind that neither Kubernetes nor the chart defines gets it too: where there is none, the agent passes over it.
func inNamespace(objects []Object, namespace string) {
	wide := map[schema.GroupKind]bool{}
	for _, o := range objects {
		if spec := o.Root.Get("spec"); o.Root.TextOf("kind") == "CustomResourceDefinition" && spec.TextOf("scope") == "Cluster" {
			wide[schema.GroupKind{Group: spec.TextOf("group"), Kind: spec.TextOf("names", "kind")}] = true
		}
	}
	for i := range objects {
		o := &objects[i]
		kind, metadata := schema.FromAPIVersionAndKind(o.Root.TextOf("apiVersion"), o.Root.TextOf("kind")).GroupKind(), o.Root.Get("metadata")
		builtIn := scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Group == "apiregistration.k8s.io"
		if !metadata.Is(v1.MapNode) || metadata.TextOf("namespace") != "" || wide[kind] || builtIn && slices.Contains(clusterWide, kind.Kind) {
			continue
		}
		o.Root = o.Root.Set(&v1.Node{Kind: v1.StringNode, Text: namespace, At: metadata.At}, "metadata", "namespace").Sorted()
		if o.Valid = (&atomic.Bool{}); o.JSON != nil {
			o.JSON = o.Root.AppendJSON(nil)
		}
	}
}
