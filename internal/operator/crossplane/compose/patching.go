package compose

import (
	"context"
	"fmt"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// patching is the function patch-and-transform, with its input.
type patching struct {
	header
	PatchSets []patchSet `json:"patchSets"`
	// Environment has the patches between the XR and the environment, which come first.
	Environment struct {
		Patches []patch `json:"patches"`
	} `json:"environment"`
	Resources []resourceTemplate `json:"resources"`
	SecretRef secretRef          `json:"writeConnectionSecretToRef"`
}

type patchSet struct {
	Name    string  `json:"name" required:"true"`
	Patches []patch `json:"patches"`
}

type resourceTemplate struct {
	v1.Source `json:"-"`

	Name string `json:"name" required:"true"`
	// Base is left out to patch what an earlier step has made.
	Base              *v1.Node           `json:"base"`
	Patches           []patch            `json:"patches"`
	ConnectionDetails []connectionDetail `json:"connectionDetails"`
	ReadinessChecks   []readinessCheck   `json:"readinessChecks"`
}

func compilePatching(input *v1.Node) (Function, v1.Problems) {
	f := &patching{}
	problems := tree.Decode(input, f)
	if problems != nil {
		return nil, problems
	}
	if len(f.Resources)+len(f.Environment.Patches) == 0 {
		problems.Add(input.At, "resources", "its input needs resources, or patches of the environment")
	}
	problems.Merge(compilePatches(f.Environment.Patches, "environment patch %d", environmentRoutes()))
	problems.Merge(compilePatches(f.SecretRef.Patches, "patch %d of writeConnectionSecretToRef", secretRoutes()))
	sets := map[string][]patch{}
	for _, set := range f.PatchSets {
		problems.Merge(compilePatches(set.Patches, "patch %d", resourceRoutes()))
		for i := range set.Patches {
			set.Patches[i].name += " of patch set " + set.Name
		}
		sets[set.Name] = set.Patches
	}
	for i := range f.Resources {
		r := &f.Resources[i]
		mistakes := r.compile(sets)
		if slices.ContainsFunc(f.Resources[:i], func(other resourceTemplate) bool { return other.Name == r.Name }) {
			mistakes.Add(r.At("name"), "name", "another resource has this name; rename one")
		}
		problems.Merge(mistakes.In("resource " + r.Name))
	}
	return f.run, problems
}

func (r *resourceTemplate) compile(sets map[string][]patch) (problems v1.Problems) {
	if !r.Base.Absent() && !r.Base.Is(v1.MapNode) {
		problems.Add(r.At("base"), "base", "base must be a map, not %s", r.Base.Kind)
	}
	var patches []patch
	for i, p := range r.Patches {
		if p.Type != "PatchSet" {
			problems.Merge(p.compile(fmt.Sprintf("patch %d", i), resourceRoutes()))
			patches = append(patches, p)
		} else if set, known := sets[p.PatchSetName]; known {
			patches = append(patches, set...)
		} else {
			problems.Add(p.At("patchSetName"), "patchSetName", "no patch set %s%s", problem.Quote(p.PatchSetName),
				suggest(p.PatchSetName, sets))
		}
	}
	r.Patches = patches
	for _, detail := range r.ConnectionDetails {
		problems.Merge(detail.check())
	}
	for _, check := range r.ReadinessChecks {
		problems.Merge(check.check())
	}
	return problems
}

// patcher is one run of the function.
type patcher struct {
	*Request
	response    *Response
	environment Object
}

func (f *patching) run(_ context.Context, request *Request) (*Response, error) {
	p := patcher{Request: request, response: request.respond()}
	p.environment, _ = p.response.Context[environmentKey].(Object)
	if p.environment == nil {
		p.environment = Object{}
	}
	if p.environment["kind"] == nil {
		p.environment["apiVersion"] = "internal.crossplane.io/v1alpha1"
		p.environment["kind"] = "Environment"
	}
	p.response.Context[environmentKey] = p.environment
	for i := range f.Environment.Patches {
		patch := &f.Environment.Patches[i]
		err := p.apply(patch, "", nil)
		if err != nil && (patch.required() || !fieldpath.IsNotFound(err)) {
			return nil, v1.NewProblem(patch.At(), "", "%s: %v", patch.name, err)
		}
	}
	for i := range f.Resources {
		if err := p.compose(&f.Resources[i]); err != nil {
			return nil, err
		}
	}
	if err := f.SecretRef.compose(p); err != nil {
		return nil, err
	}
	return p.response, nil
}

// compose adds one resource to the desired state. A new resource is left out while a required source is missing.
func (p patcher) compose(t *resourceTemplate) error {
	var resource Resource
	earlier, made := p.response.Desired.Resources[t.Name]
	switch {
	case !t.Base.Absent():
		resource.Object, _ = tree.Value(t.Base).(Object)
		p.trace.note(t.Name, resource.Object, "base", always(t.At("base")))
	case made:
		resource.Object = clone(earlier.Object)
	default:
		return v1.NewProblem(t.At(), "", "resource %s has no base, and no earlier step has made it", t.Name)
	}
	observed, exists := p.Observed.Resources[t.Name]
	if exists {
		for _, detail := range t.ConnectionDetails {
			detail.extract(observed, p.response.Desired.Composite.Connection)
		}
		if ready, err := isReady(observed.Object, t.ReadinessChecks); err != nil {
			p.response.warn(t.At("readinessChecks"), "resource %s: check its readiness: %v", t.Name, err)
		} else if ready {
			resource.Ready = Ready
		}
	}
	for i := range t.Patches {
		patch := &t.Patches[i]
		err := p.apply(patch, t.Name, resource.Object)
		switch {
		case err == nil:
		case !fieldpath.IsNotFound(err):
			return v1.NewProblem(patch.At(), "", "resource %s: %s: %v", t.Name, patch.name, err)
		case !patch.required():
		case exists:
			p.response.warn(patch.At(),
				"resource %s exists, so it goes without %s, whose source is required: %v", t.Name, patch.name, err)
		default:
			p.response.warn(patch.At(), "resource %s waits for the source of %s: %v", t.Name, patch.name, err)
			p.response.Desired.Composite.Ready = Unready
			return nil
		}
	}
	p.response.Desired.Resources[t.Name] = resource
	return nil
}

// apply reads from what is observed, and writes to what is desired. A patch from a resource that does not exist yet
// does nothing.
func (p patcher) apply(patch *patch, name string, resource Object) error {
	from := [...]Object{
		theComposite:   p.Observed.Composite.Object,
		theEnvironment: p.environment,
		theResource:    p.Observed.Resources[name].Object,
	}[patch.from]
	to := [...]Object{
		theComposite:   p.response.Desired.Composite.Object,
		theEnvironment: p.environment,
		theResource:    resource,
	}[patch.to]
	if from == nil {
		return nil
	}
	err := patch.apply(from, to)
	switch patch.to {
	case theResource:
		p.trace.note(name, to, patch.name, always(patch.At()))
	case theComposite:
		p.trace.note("", to, patch.name, always(patch.At()))
	case theEnvironment:
	}
	return err
}
