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

// Input is one XR, with all that its pipeline can read.
type Input struct {
	Composite Object
	// Observed are the resources that have been composed for it. An annotation holds each one's name in the
	// Composition.
	Observed    []Object
	Environment Object
	// Find returns required resources and Secrets.
	Find func(context.Context, Selector) ([]Object, error)
	// Seed decides what the random functions of templates give.
	Seed []byte
	// Trace may be nil.
	Trace *Trace
}

// maxRounds bounds how often a step can ask for other resources.
const maxRounds = 5

// Run returns the desired state of an XR. Its error is a problem.Problem.
func (p *Pipeline) Run(ctx context.Context, in Input) (*Output, error) {
	xr := view(in.Composite)
	if xr.GetAPIVersion() != p.APIVersion || xr.GetKind() != p.Kind {
		return nil, v1.NewProblem(v1.Position{}, "spec.compositeTypeRef",
			"the Composition is for %s of %s, not %s of %s", p.Kind, p.APIVersion, xr.GetKind(), xr.GetAPIVersion())
	}
	out := &Output{SawSecrets: slices.ContainsFunc(in.Observed, isSecret)}
	find := in.Find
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
		request := &Request{
			Observed: observed,
			Desired:  last.Desired,
			Input:    s.input,
			Context:  last.Context,
			seed:     slices.Concat(in.Seed, []byte(s.Name)),
			trace:    in.Trace,
		}
		if last, err = s.call(ctx, in, request); err != nil {
			failure, placed := errors.AsType[v1.Problem](err)
			if !placed {
				failure = v1.NewProblem(s.At(), "", "%v", err)
			}
			return nil, v1.Problems{failure}.In("step " + s.Name)[0]
		}
		in.Trace.state(last.Desired)
		for _, result := range last.Results {
			result.Step = s.Name
			result.Position = cmp.Or(result.Position, s.At())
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

// observe returns the XR and its resources, each with its connection details.
func (in Input) observe(ctx context.Context) (State, error) {
	composite, err := in.connect(ctx, in.Composite)
	if err != nil {
		return State{}, err
	}
	state := State{Composite: composite, Resources: map[string]Resource{}}
	for _, object := range in.Observed {
		name := xcrd.GetCompositionResourceName(view(object))
		if name == "" {
			continue
		}
		if state.Resources[name], err = in.connect(ctx, object); err != nil {
			return State{}, err
		}
	}
	return state, nil
}

// connect reads the Secret that an object writes its connection details to. A namespaced XR reads only its own
// namespace.
func (in Input) connect(ctx context.Context, object Object) (Resource, error) {
	ref, _ := valueAt(object, "spec", "writeConnectionSecretToRef").(Object)
	if textAt(ref, "name") == "" {
		return Resource{Object: object}, nil
	}
	namespace := cmp.Or(view(in.Composite).GetNamespace(), view(object).GetNamespace(), textAt(ref, "namespace"))
	details, err := in.secret(ctx, namespace, textAt(ref, "name"))
	if err != nil {
		return Resource{}, err
	}
	return Resource{Object: object, Connection: details}, nil
}

// secret returns the data of a Secret, or nil if it does not exist.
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
		if err != nil {
			return nil, err
		}
		if data == nil && c.ResolvePolicy != "Optional" {
			return nil, fmt.Errorf("credentials %s: there is no Secret %s/%s",
				c.Name, c.SecretRef.Namespace, c.SecretRef.Name)
		}
		request.Credentials[c.Name] = data
	}
	var asked map[string]Selector
	for range maxRounds {
		if err := s.fetch(ctx, in, asked, request); err != nil {
			return nil, err
		}
		response, err := s.run(ctx, request)
		if err != nil {
			return nil, err
		}
		settled := len(response.Requirements)+len(asked) == 0 || reflect.DeepEqual(response.Requirements, asked)
		if settled && response.Stateless {
			return nil, errors.New("its response has no desired state, which would delete every resource; a function must pass on what it is given")
		}
		if settled {
			return response, nil
		}
		asked = response.Requirements
		request.Context = response.Context
	}
	return nil, fmt.Errorf("it keeps asking for other resources, past the limit of %d rounds", maxRounds)
}

// fetch adds to the request the resources that the step declares, and those that its function has asked for.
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
