package compose

import (
	"cmp"
	"path"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Group is the API group of XRDs and Compositions.
const Group = "apiextensions.crossplane.io"

const maxSteps = 99

// Pipeline is a compiled Composition. It is safe for concurrent use.
type Pipeline struct {
	// APIVersion and Kind are those of its XRs.
	APIVersion, Kind string
	// SecretNamespace is the default namespace for the connection Secrets of v1 XRs.
	SecretNamespace string

	steps []step
}

type step struct {
	v1.Source `json:"-"`

	Name        string `json:"step" required:"true"`
	FunctionRef struct {
		Name string `json:"name"`
	} `json:"functionRef"`
	Package     string   `json:"function"`
	Input       *v1.Node `json:"input"`
	Credentials []struct {
		Name          string `json:"name" required:"true"`
		Source        string `json:"source" enum:"None,Secret"`
		ResolvePolicy string `json:"resolvePolicy" enum:"Required,Optional"`
		SecretRef     struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"secretRef"`
	} `json:"credentials"`
	Requirements struct {
		RequiredResources []struct {
			RequirementName string            `json:"requirementName" required:"true"`
			APIVersion      string            `json:"apiVersion" required:"true"`
			Kind            string            `json:"kind" required:"true"`
			Namespace       string            `json:"namespace"`
			Name            *string           `json:"name"`
			MatchLabels     map[string]string `json:"matchLabels"`
		} `json:"requiredResources"`
	} `json:"requirements"`

	input Object
	run   Function
}

// header is what the inputs of all functions have.
type header struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   *v1.Node `json:"metadata"`
	// TTL is how long a response may be cached. Slipway caches none.
	TTL string `json:"ttl"`
}

// Compile checks a Composition or a CompositionRevision. A remote function replaces a built-in one with the same name.
func Compile(composition *v1.Node, remote map[string]Function) (*Pipeline, v1.Problems) {
	var written struct {
		Spec struct {
			CompositeTypeRef struct {
				APIVersion string `json:"apiVersion" required:"true"`
				Kind       string `json:"kind" required:"true"`
			} `json:"compositeTypeRef" required:"true"`
			Mode            string `json:"mode" enum:"Pipeline"`
			Pipeline        []step `json:"pipeline" required:"true"`
			SecretNamespace string `json:"writeConnectionSecretsToNamespace"`
			Revision        int    `json:"revision"`
		} `json:"spec" required:"true"`
	}
	var problems v1.Problems
	kind := composition.TextOf("kind")
	switch {
	case kind != "Composition" && kind != "CompositionRevision" || composition.TextOf("apiVersion") != Group+"/v1":
		problems.Add(composition.Where("kind"), "kind", "this is not a Composition of %s/v1", Group)
	case composition.Get("spec", "resources") != nil:
		problems.Add(composition.Where("spec", "resources"), "spec.resources",
			"spec.resources belongs in the input of a patch-and-transform step; crossplane beta convert pipeline-composition moves it")
	default:
		problems = tree.Decode(composition.Without("apiVersion", "kind", "metadata", "status"), &written)
	}
	spec := written.Spec
	if problems == nil && (len(spec.Pipeline) == 0 || len(spec.Pipeline) > maxSteps) {
		problems.Add(composition.Where("spec", "pipeline"), "spec.pipeline",
			"a pipeline has at least one step, and a limit of %d", maxSteps)
	}
	for i := range spec.Pipeline {
		s := &spec.Pipeline[i]
		mistakes := s.compile(remote)
		if slices.ContainsFunc(spec.Pipeline[:i], func(other step) bool { return other.Name == s.Name }) {
			mistakes.Add(s.At("step"), "step", "another step has this name; rename one")
		}
		problems.Merge(mistakes.In("step " + s.Name))
	}
	if problems.Failed() {
		return nil, problems
	}
	return &Pipeline{
		APIVersion: spec.CompositeTypeRef.APIVersion, Kind: spec.CompositeTypeRef.Kind,
		SecretNamespace: spec.SecretNamespace, steps: spec.Pipeline,
	}, nil
}

// Functions returns the name of each step's function. A nil pipeline has none.
func (p *Pipeline) Functions() (names []string) {
	if p == nil {
		return nil
	}
	for i := range p.steps {
		names = append(names, p.steps[i].function())
	}
	return names
}

func (s *step) function() string {
	packaged, _, _ := strings.Cut(strings.ReplaceAll(path.Base("/"+s.Package), "@", ":"), ":")
	return cmp.Or(s.FunctionRef.Name, strings.Trim(packaged, "/"))
}

func (s *step) compile(remote map[string]Function) (problems v1.Problems) {
	name := s.function()
	s.input, _ = tree.Value(s.Input).(Object)
	input := cmp.Or(s.Input, &v1.Node{Kind: v1.MapNode, At: s.At()})
	// An installation may give its functions any name, so the input's API group identifies a built-in one too.
	is := func(suffix, group string) bool {
		return strings.HasSuffix(name, suffix) ||
			strings.HasPrefix(input.TextOf("apiVersion"), group+".fn.crossplane.io/")
	}
	switch {
	case name == "":
		problems.Add(s.At(), "functionRef", "functionRef.name is required")
	case remote[name] != nil:
		s.run = remote[name]
	case is("patch-and-transform", "pt"):
		s.run, problems = compilePatching(input)
	case is("go-templating", "gotemplating"):
		s.run, problems = compileTemplating(input)
	case is("auto-ready", "autoready"):
		s.run = autoReady
		problems = tree.Decode(input, &header{})
	default:
		problems.Add(s.At("functionRef"), "functionRef.name",
			"function %s is not built in; run it, and give its address with --function %[1]s=HOST:PORT", name)
	}
	return problems
}
