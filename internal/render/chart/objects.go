package chart

import (
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	kubeyaml "sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

const maxProblems = 50

// Object is one that a chart has printed. Clusters share it, so nothing may change it.
type Object struct {
	engine.Document
	// JSON is the encoded root, or nil if that holds a secret. Valid lets the validator cache its result.
	JSON  []byte
	Valid *atomic.Bool

	// file is Helm's name for the file that printed it, and number its index among that file's objects.
	file   string
	number int
	isCRDs bool
}

// readObjects parses the files of crds folders, and what the templates have printed. Outputs that were replayed are parsed already.
func (r *run) readObjects(l *layout, made *recording) {
	size, order := 0, make([]int, len(made.files))
	for i, file := range made.files {
		size += file.bytes
		order[i] = i
	}
	if size > revision.MaxBytes {
		r.overflow()
		return
	}

	if made.crds != nil {
		r.addParsed(made.crds)
	} else {
		made.crds = &fileOutput{}
		for _, crd := range l.chosen.CRDObjects() {
			name := filepath.ToSlash(crd.Filename)
			r.readFile(printedFile{name: name, file: r.chart.position(name).File, text: string(crd.File.Data), isCRDs: true})
		}
		made.crds.objects, made.crds.nodes = slices.Clone(r.objects), r.printedNodes
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(l.files[a].name, l.files[b].name) })
	for _, i := range order {
		r.readOutput(l.files[i], made.files[i])
	}
}

func (r *run) readOutput(file *templateFile, out *fileOutput) {
	if out.text == "" {
		r.addParsed(out)
		return
	}
	objects, nodes := len(r.objects), r.printedNodes
	if !strings.HasSuffix(out.text, "\n") && !r.in.Unobserved { // It belongs to a block scalar that ends the file.
		out.text += "\n"
	}
	if !strings.HasSuffix(file.name, "NOTES.txt") {
		r.readFile(printedFile{name: file.name, file: file.file, text: out.text, origins: out.origins})
	}
	out.objects, out.nodes = slices.Clone(r.objects[objects:]), r.printedNodes-nodes
	out.text, out.origins = "", nil
}

func (r *run) addParsed(out *fileOutput) {
	if r.exceeded != nil {
		return
	}
	r.objects = append(r.objects, out.objects...)
	r.printedNodes += out.nodes
	if len(r.objects) > revision.MaxObjects || r.printedNodes > maxPrintedNodes {
		r.overflow()
	}
}

func (r *run) overflow() {
	tooLarge := v1.NewProblem(r.chart.position(r.chart.Name), "chart",
		"the revision exceeds the limit of %d objects and %d MiB", revision.MaxObjects, revision.MaxBytes>>20)
	r.exceeded = tooLarge
	r.problems = v1.Problems{tooLarge}
}

// printedFile is a text of YAML documents.
type printedFile struct {
	// name is Helm's, and file the author's. They differ in more than their start if a subchart has an alias.
	name, file string
	text       string
	// origins holds the author's line for each line of the text, unless the author wrote that as it is.
	origins []int32
	isCRDs  bool
}

// splitDocuments cuts a text at each line that starts with three dashes, as Helm does.
func splitDocuments(text string) []string {
	parts := strings.SplitN("\n"+text, "\n---", 10*revision.MaxObjects)
	for i := range parts[:len(parts)-1] {
		parts[i] += "\n"
	}
	parts[0] = parts[0][1:]
	return parts
}

// readFile parses the documents of a file.
func (r *run) readFile(f printedFile) {
	name, file, text, origins := f.name, f.file, f.text, f.origins
	number := 0
	parts := splitDocuments(strings.TrimLeftFunc(text, unicode.IsSpace))
	lines := strings.Count(text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace))], "\n")
	for _, part := range parts {
		content := strings.TrimLeftFunc(part, unicode.IsSpace)
		above := lines + strings.Count(part[:len(part)-len(content)], "\n")
		lines += strings.Count(part, "\n")
		if content == "" || r.exceeded != nil || len(r.problems) >= maxProblems {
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
		found := r.chart.documents.Get(content, func() (parsed, int) { return parseDocument(content), 0 })
		for _, p := range found.problems {
			p.Position = locate(p.Position)
			r.problems = append(r.problems, p)
		}
		for _, o := range found.objects {
			o.Document = engine.Foreign(o.Root, locate)
			o.file = name
			o.number = number
			o.isCRDs = f.isCRDs
			r.objects = append(r.objects, o)
			number++
		}
		if len(r.objects) > revision.MaxObjects {
			r.overflow()
		}
	}
}

// parsed is a parsed document. It is cached, since most clusters print the same text.
type parsed struct {
	objects  []Object
	problems v1.Problems
}

func parseDocument(text string) parsed {
	roots, problems := engine.Objects("", []byte(text))
	if problems != nil && !strings.Contains(problems.Error(), "limit") {
		// Helm accepts more: of a repeated key, it takes the last.
		var root v1.Node
		converted, err := kubeyaml.YAMLToJSON([]byte(text))
		if err == nil && root.UnmarshalJSON(converted) == nil {
			root.Place(v1.Position{Line: 1})
			roots = []*v1.Node{root.Sorted()}
			problems = nil
		}
	}
	result := parsed{problems: problems}
	for _, root := range roots {
		listed := []*v1.Node{root}
		items := root.Get("items")
		if strings.HasSuffix(root.TextOf("kind"), "List") && items != nil && root.Get("metadata", "name") == nil {
			listed = items.Children()
		}
		for _, object := range listed {
			if !object.Is(v1.MapNode) {
				result.problems.Add(object.At, "chart", "a document must be a map, not %s", object.Kind)
			} else if len(object.Items) > 0 {
				result.objects = append(result.objects, Object{
					Document: engine.Document{Root: object}, JSON: object.AppendJSON(nil), Valid: &atomic.Bool{},
				})
			}
		}
	}
	return result
}

// inNamespace sets the release's namespace in the objects that Helm would put there. A kind that neither Kubernetes nor
// the chart defines gets it too, and the agent ignores it if the kind turns out to be cluster-scoped.
func inNamespace(objects []Object, namespace string) {
	wide := map[schema.GroupKind]bool{}
	for _, o := range objects {
		spec := o.Root.Get("spec")
		if o.Root.TextOf("kind") == "CustomResourceDefinition" && spec.TextOf("scope") == "Cluster" {
			wide[schema.GroupKind{Group: spec.TextOf("group"), Kind: spec.TextOf("names", "kind")}] = true
		}
	}
	for i := range objects {
		o := &objects[i]
		kind := schema.FromAPIVersionAndKind(o.Root.TextOf("apiVersion"), o.Root.TextOf("kind")).GroupKind()
		metadata := o.Root.Get("metadata")
		builtIn := scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Group == "apiregistration.k8s.io"
		clusterScoped := wide[kind] || builtIn && slices.Contains(clusterWide, kind.Kind)
		if !metadata.Is(v1.MapNode) || metadata.TextOf("namespace") != "" || clusterScoped {
			continue
		}
		value := &v1.Node{Kind: v1.StringNode, Text: namespace, At: metadata.At}
		o.Root = o.Root.Set(value, "metadata", "namespace").Sorted()
		o.Valid = &atomic.Bool{}
		if o.JSON != nil {
			o.JSON = o.Root.AppendJSON(nil)
		}
	}
}
