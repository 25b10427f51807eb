package compose

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Input is one XR, and the world around it.
type Input struct {
	Composite Object
	// Observed are the resources that have been composed for it. Their annotations tell which is which.
	Observed    []Object
	Environment Object
	// Find returns required resources and Secrets.
	Find func(context.Context, Selector) ([]Object, error)
	// Seed decides what the random functions of templates give.
	Seed []byte
	// Trace may be nil.
	Trace *Trace
}

// mostRounds bounds how often a step can ask for other resources.
const mostRounds = 5

// Run returns what an XR should have. Its error is a problem.Problem.
func (p *Pipeline) Run(ctx context.Context, in Input) (*Output, error) {
	if xr := view(in.Composite); xr.GetAPIVersion() != p.APIVersion || xr.GetKind() != p.Kind {
		return nil, v1.NewProblem(v1.Position{}, "spec.compositeTypeRef", "the Composition is for %s of %s, not %s of %s", p.Kind, p.APIVersion, xr.GetKind(), xr.GetAPIVersion())
	}
	out, find := &Output{SawSecrets: slices.ContainsFunc(in.Observed, isSecret)}, in.Find
	in.Find = func(ctx context.Context, s Selector) ([]Object, error) {
		s.Namespace = cmp.Or(s.Namespace, view(in.Composite).GetNamespace())
		found, err := find(ctx, s)
		out.SawSecrets = out.SawSecrets || slices.ContainsFunc(found, isSecret)
		return found, err
	}
	observed, err := in.observe(ctx)
	if err != nil {
		return nil, v1.NewProblem(v1.Position{}, "", "%v", err)
	}
	last := &Response{Context: Object{}}
	if in.Environment != nil {
		last.Context[environmentKey] = in.Environment
	}
	for _, s := range p.steps {
		in.Trace.enter(s.Name)
		request := &Request{Observed: observed, Desired: last.Desired, Input: s.input, Context: last.Context, seed: slices.Concat(in.Seed, []byte(s.Name)), trace: in.Trace}
		if last, err = s.call(ctx, in, request); err != nil {
			failure, placed := errors.AsType[v1.Problem](err)
			if !placed {
				failure = v1.NewProblem(s.At(), "", "%v", err)
			}
			return nil, v1.Problems{failure}.In("step " + s.Name)[0]
		}
		in.Trace.state(last.Desired)
		for _, result := range last.Results {
			result.Step, result.Position = s.Name, cmp.Or(result.Position, s.At())
			out.Results = append(out.Results, result)
		}
		for _, condition := range last.Conditions {
			out.set(condition)
		}
	}
	if err := out.finish(observed, last.Desired); err != nil {
		return nil, v1.NewProblem(v1.Position{}, "", "%v", err)
	}
	return out, nil
}

func isSecret(object Object) bool { return object["kind"] == "Secret" }

func (in Input) observe(ctx context.Context) (state State, err error) {
	state.Resources = map[string]Resource{}
	state.Composite, err = in.connect(ctx, in.Composite)
	for i := 0; i < len(in.Observed) && err == nil; i++ {
		if name := xcrd.GetCompositionResourceName(view(in.Observed[i])); name != "" {
			state.Resources[name], err = in.connect(ctx, in.Observed[i])
		}
	}
	return state, err
}

// connect reads the Secret that an object writes its connection details to. A namespaced XR sees none from elsewhere.
func (in Input) connect(ctx context.Context, object Object) (r Resource, err error) {
	ref, _ := valueAt(object, "spec", "writeConnectionSecretToRef").(Object)
	if r.Object = object; textAt(ref, "name") != "" {
		r.Connection, err = in.secret(ctx, cmp.Or(view(in.Composite).GetNamespace(), view(object).GetNamespace(), textAt(ref, "namespace")), textAt(ref, "name"))
	}
	return r, err
}

// secret returns the data of one, and nil if it does not exist.
func (in Input) secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	found, err := in.Find(ctx, Selector{APIVersion: "v1", Kind: "Secret", Namespace: namespace, MatchName: &name})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	data, err := decodeValues(found[0]["data"])
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", name, err)
	}
	plain, _ := found[0]["stringData"].(Object)
	for key := range plain {
		data[key] = []byte(textAt(plain, key))
	}
	return data, nil
}

func decodeValues(encoded any) (data map[string][]byte, err error) {
	object, _ := encoded.(Object)
	data = map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if data[key], err = base64.StdEncoding.DecodeString(textAt(object, key)); err != nil {
			return nil, fmt.Errorf("data.%s must be base64", key)
		}
	}
	return data, nil
}

// call runs a step until it asks for nothing new.
func (s *step) call(ctx context.Context, in Input, request *Request) (*Response, error) {
	request.Credentials = map[string]map[string][]byte{}
	for _, c := range s.Credentials {
		if c.Source == "None" {
			continue
		}
		data, err := in.secret(ctx, c.SecretRef.Namespace, c.SecretRef.Name)
		if err == nil && data == nil && c.ResolvePolicy != "Optional" {
			err = fmt.Errorf("credentials %s: there is no Secret %s/%s", c.Name, c.SecretRef.Namespace, c.SecretRef.Name)
		}
		if request.Credentials[c.Name] = data; err != nil {
			return nil, err
		}
	}
	var asked map[string]Selector
	for range mostRounds {
		if err := s.fetch(ctx, in, asked, request); err != nil {
			return nil, err
		}
		response, err := s.run(ctx, request)
		switch settled := err == nil && (len(response.Requirements)+len(asked) == 0 || reflect.DeepEqual(response.Requirements, asked)); {
		case settled && response.Stateless:
			return nil, errors.New("its response has no desired state, which would delete every resource; a function must pass on what it is given")
		case settled || err != nil:
			return response, err
		}
		asked, request.Context = response.Requirements, response.Context
	}
	return nil, fmt.Errorf("it keeps asking for other resources, past the limit of %d rounds", mostRounds)
}

func (s *step) fetch(ctx context.Context, in Input, asked map[string]Selector, request *Request) (err error) {
	selectors := map[string]Selector{}
	for _, r := range s.Requirements.RequiredResources {
		selectors[r.RequirementName] = Selector{r.APIVersion, r.Kind, r.Namespace, r.Name, r.MatchLabels}
	}
	maps.Copy(selectors, asked)
	request.Required = map[string][]Object{}
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		if request.Required[name], err = in.Find(ctx, selectors[name]); err != nil {
			return fmt.Errorf("find the required resource %s: %w", name, err)
		}
	}
	return nil
}
