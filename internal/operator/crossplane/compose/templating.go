package compose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dario.cat/mergo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

const (
	nameAnnotation  = "gotemplating.fn.crossplane.io/composition-resource-name"
	readyAnnotation = "gotemplating.fn.crossplane.io/ready"
	// metaAPIVersion is the apiVersion of the documents that are instructions to the function, not resources.
	metaAPIVersion = "meta.gotemplating.fn.crossplane.io/v1alpha1"
)

// templating is the function go-templating, with its input.
type templating struct {
	v1.Source `json:"-"`
	header

	From   string `json:"source" required:"true" enum:"Inline,Environment,FileSystem"`
	Delims struct {
		Left  string `json:"left"`
		Right string `json:"right"`
	} `json:"delims"`
	Inline struct {
		Template  string   `json:"template"`
		Templates []string `json:"templates"`
	} `json:"inline"`
	Environment struct {
		Key string `json:"key"`
	} `json:"environment"`
	FileSystem *v1.Node `json:"fileSystem"`
	Options    []string `json:"options"`

	dialect engine.Dialect
	body    *engine.Body
}

func compileTemplating(input *v1.Node) (Function, v1.Problems) {
	f := &templating{}
	problems := tree.Decode(input, f)
	if problems != nil {
		return nil, problems
	}
	f.dialect = engine.Dialect{
		Left: f.Delims.Left, Right: f.Delims.Right, Helpers: helpers(), Lenient: true, Missing: conditionField,
	}
	for _, option := range f.Options {
		switch option {
		case "missingkey=error":
			f.dialect.MissingFails = true
		case "missingkey=default", "missingkey=invalid", "missingkey=zero":
		default:
			problems.Add(f.At("options"), "options", "no option %s; there is missingkey=error", problem.Quote(option))
		}
	}
	var mistakes v1.Problems
	written := input.Get("inline", "template")
	switch {
	case f.From == "FileSystem":
		mistakes.Add(f.At("source"), "source",
			"the source FileSystem is not supported, since a Composition must not read the operator's files; use Inline")
	case f.From == "Environment":
		mistakes = need(f.Source, "the source Environment", "environment.key")
	case f.Inline.Template != "":
		f.body, mistakes = f.parse(engine.Source{Text: f.Inline.Template, At: written.At, Block: written.Block})
	case len(f.Inline.Templates) > 0:
		f.body, mistakes = f.parse(engine.Source{
			Text: strings.Join(f.Inline.Templates, "\n---\n"), At: f.At("inline", "templates"),
		})
	default:
		mistakes.Add(f.At("inline"), "inline.template", "the source Inline needs inline.template or inline.templates")
	}
	return f.run, append(problems, mistakes...)
}

func (f *templating) parse(source engine.Source) (*engine.Body, v1.Problems) {
	if source.At.File == "" { // It comes from a cluster, so lines count from its own start.
		source.At = v1.Position{File: "template"}
		source.Block = true
	}
	body, problems := f.dialect.Parse(source, nil)
	if problems != nil {
		return nil, problems
	}
	return body, engine.NewChecker(&engine.Type{Open: true}).Check(body)
}

func (f *templating) run(ctx context.Context, request *Request) (*Response, error) {
	body := f.body
	if body == nil {
		text := textAt(request.Context, environmentKey, f.Environment.Key)
		if text == "" {
			return nil, fmt.Errorf("the environment has no template under the key %s", problem.Quote(f.Environment.Key))
		}
		var problems v1.Problems
		body, problems = f.parse(engine.Source{Text: text})
		if problems != nil {
			return nil, problems[0]
		}
	}
	render := engine.Render{Cancel: ctx.Done(), State: &seededRandom{seed: request.seed}}
	defer render.Close()
	documents, problems := body.Execute(&render, templateData(request))
	if problems != nil {
		return nil, problems[0]
	}
	t := templated{Request: request, response: request.respond(), named: map[string]bool{}}
	for _, doc := range documents {
		if err := t.take(doc); err != nil {
			return nil, v1.NewProblem(doc.Locate(doc.Root.At), "", "%v", err)
		}
	}
	for _, gap := range render.Gaps.Sorted() {
		t.response.warn(gap.Position, "%s", gap.Message)
	}
	if len(request.Required) > 0 { // For the steps that follow.
		all, _ := t.response.Context[requiredKey].(Object)
		all = clone(all)
		maps.Copy(all, listed(request.Required, clone))
		t.response.Context[requiredKey] = all
	}
	return t.response, nil
}

// templated collects the documents that a template has printed into a response.
type templated struct {
	*Request
	response *Response
	named    map[string]bool
}

func (t templated) take(doc engine.Document) error {
	object, isMap := tree.Value(withoutGaps(doc.Root)).(Object)
	if !isMap {
		return fmt.Errorf("a document must be a map, not %s; only toYaml, toJson, include and raw print structure",
			doc.Root.Kind)
	}
	if object["apiVersion"] == metaAPIVersion {
		return t.applyMeta(doc.Root, object)
	}
	annotations := doc.Root.Get("metadata", "annotations")
	name := annotations.TextOf(nameAnnotation)
	declared := annotations.TextOf(readyAnnotation)
	ready, known := map[string]Readiness{
		"True": Ready, "true": Ready, "False": Unready, "false": Unready, "Unspecified": "", "Unknown": "", "": "",
	}[declared]
	unstructured.RemoveNestedField(object, "metadata", "annotations", nameAnnotation)
	unstructured.RemoveNestedField(object, "metadata", "annotations", readyAnnotation)
	xr := &t.response.Desired.Composite
	switch {
	case !known:
		return fmt.Errorf("%s must be True, False or Unspecified", readyAnnotation)
	case name == "" && view(object).GroupVersionKind() == view(t.Observed.Composite.Object).GroupVersionKind():
		xr.Ready = cmp.Or(ready, xr.Ready)
		if status := object["status"]; status != nil {
			if err := mergo.Merge(&xr.Object, Object{"status": status}, mergo.WithOverride); err != nil {
				return err
			}
		}
		object = xr.Object
	case name == "":
		return fmt.Errorf("%s needs the annotation %s; print it with setResourceNameAnnotation",
			cmp.Or(view(object).GetKind(), "a resource"), nameAnnotation)
	default:
		if t.named[name] {
			t.response.warn(doc.Locate(doc.Root.At), "resource %s is printed twice, and the last one counts", name)
		}
		t.named[name] = true
		t.response.Desired.Resources[name] = Resource{Object: object, Ready: ready}
	}
	t.trace.note(name, object, "template", func(pointer string) v1.Position {
		for within, node := range doc.Root.Walk() {
			if within == pointer {
				return doc.Locate(node.At)
			}
		}
		return doc.Locate(doc.Root.At)
	})
	return nil
}

// withoutGaps leaves out the fields and items whose whole value is not set.
func withoutGaps(root *v1.Node) *v1.Node {
	return root.Copy(func(n *v1.Node) { n.Items = slices.DeleteFunc(n.Items, engine.IsGap) })
}

// applyMeta applies a document of metaAPIVersion.
func (t templated) applyMeta(root *v1.Node, object Object) error {
	var doc struct {
		header
		Data         *v1.Node            `json:"data"`
		Requirements map[string]Selector `json:"requirements"`
		Conditions   []struct {
			Type    string   `json:"type" required:"true"`
			Status  string   `json:"status"`
			Reason  string   `json:"reason"`
			Message string   `json:"message"`
			Target  string   `json:"target" enum:"Composite,CompositeAndClaim"`
			Since   *v1.Node `json:"lastTransitionTime"`
		} `json:"conditions"`
	}
	if problems := tree.Decode(root, &doc); problems != nil {
		return fmt.Errorf("%s: %s", doc.Kind, problems[0].Message)
	}
	r := t.response
	switch doc.Kind {
	case "CompositeConnectionDetails":
		details, err := decodeValues(object["data"])
		if err != nil {
			return err
		}
		maps.Copy(r.Desired.Composite.Connection, details)
	case "Context":
		data, _ := object["data"].(Object)
		return mergo.Merge(&r.Context, data, mergo.WithOverride)
	case "ExtraResources":
		for name, selector := range doc.Requirements {
			if _, twice := r.Requirements[name]; twice {
				return fmt.Errorf("the requirement %s is given twice", problem.Quote(name))
			}
			// A name or labels that are not set must not match every object of the kind.
			written := root.Get("requirements", name)
			if written.Get("matchName") != nil || written.Get("matchLabels").Is(v1.NullNode) {
				selector.MatchName = cmp.Or(selector.MatchName, new(""))
			}
			r.Requirements[name] = selector
		}
	case "ClaimConditions":
		for _, c := range doc.Conditions {
			if reserved(c.Type) {
				return fmt.Errorf("the condition %s is reserved; choose another type", c.Type)
			}
			status := cmp.Or(map[string]string{"true": "True", "false": "False"}[strings.ToLower(c.Status)], "Unknown")
			r.Conditions = append(r.Conditions, Condition{
				c.Type, status, c.Reason, c.Message, c.Target == "CompositeAndClaim",
			})
		}
	default:
		return fmt.Errorf("%s has no kind %s; it has ClaimConditions, CompositeConnectionDetails, Context and ExtraResources",
			metaAPIVersion, problem.Quote(doc.Kind))
	}
	return nil
}
