package compose

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// Files are the inputs of an offline render, in place of a cluster. Environment and XRD may be nil.
type Files struct {
	Composites, Observed, Required []*v1.Node
	Environment, XRD               *v1.Node
}

// Subject is one XR from files.
type Subject struct {
	Input
	// Name has the namespace too.
	Name string

	at       v1.Position
	problems v1.Problems
}

// Subjects returns the XRs that a pipeline is for, each with its own observed resources. If there are several
// documents, those of other kinds are skipped.
func (f Files) Subjects(p *Pipeline) (subjects []Subject, problems v1.Problems) {
	validator, problems := f.validator(p)
	observed := objects(f.Observed, &problems)
	required := objects(f.Required, &problems)
	for i, object := range observed {
		if xcrd.GetCompositionResourceName(view(object)) == "" && !isSecret(object) {
			problems.Warn(f.Observed[i].At, "", "this object is passed over, since it lacks the annotation %s",
				xcrd.AnnotationKeyCompositionResourceName)
		}
	}
	secrets := slices.DeleteFunc(slices.Clone(observed), func(o Object) bool { return !isSecret(o) })
	findable := slices.Concat(required, secrets)
	find := func(_ context.Context, selector Selector) ([]Object, error) {
		return slices.DeleteFunc(slices.Clone(findable), func(o Object) bool { return !selector.matches(o) }), nil
	}
	environment, _ := tree.Value(f.Environment).(Object)
	if environment["kind"] == "EnvironmentConfig" {
		environment, _ = environment["data"].(Object)
	}
	composites := slices.DeleteFunc(slices.Clone(f.Composites), func(xr *v1.Node) bool {
		return len(f.Composites) > 1 && xr.TextOf("kind") != p.Kind
	})
	named := map[string]v1.Position{}
	for i, xr := range objects(composites, &problems) {
		s := Subject{
			Name: strings.TrimPrefix(view(xr).GetNamespace()+"/"+view(xr).GetName(), "/"), at: composites[i].At,
		}
		if first, twice := named[s.Name]; twice {
			problems.Add(s.at, "metadata.name", "%s %s is given twice, first at %s", p.Kind, s.Name, first)
		}
		named[s.Name] = s.at
		if validator != nil {
			var defaulted Object
			defaulted, s.problems = validator.Admit(composites[i])
			delete(defaulted, "status")
			maps.Copy(xr, defaulted)
		}
		s.Input = Input{Composite: xr, Environment: environment, Seed: []byte(s.Name), Find: find}
		s.Observed = slices.DeleteFunc(slices.Clone(observed), func(o Object) bool {
			return len(composites) > 1 && !belongs(o, xr)
		})
		subjects = append(subjects, s)
	}
	return subjects, problems
}

func objects(nodes []*v1.Node, problems *v1.Problems) (all []Object) {
	for _, node := range nodes {
		object, _ := tree.Value(node).(Object)
		o := view(object)
		if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
			problems.Add(node.At, "", "an object needs an apiVersion, a kind and a metadata.name, each of them text")
		}
		all = append(all, clone(object))
	}
	return all
}

func (f Files) validator(p *Pipeline) (*validate.Validator, v1.Problems) {
	if f.XRD == nil {
		return nil, nil
	}
	object, _ := tree.Value(f.XRD).(Object)
	definition, err := ReadDefinition(object)
	if err != nil {
		return nil, v1.Problems{v1.NewProblem(f.XRD.At, "", "%v", err)}
	}
	crds, err := definition.CRDs()
	if err != nil {
		return nil, v1.Problems{v1.NewProblem(f.XRD.At, "", "%v", err)}
	}
	version, kind := definition.GetCompositeGroupVersionKind().ToAPIVersionAndKind()
	if version != p.APIVersion || kind != p.Kind {
		return nil, v1.Problems{
			v1.NewProblem(f.XRD.At, "", "the Composition is for %s of %s, but this XRD makes %s of %s referenceable",
				p.Kind, p.APIVersion, kind, version),
		}
	}
	return validate.New([]*v1.Node{tree.From(crds[0], f.XRD.At)})
}

// belongs reports whether an observed resource was composed for an XR.
func belongs(object, composite Object) bool {
	resource := view(object)
	xr := view(composite)
	if xr.GetNamespace() != "" && xr.GetNamespace() != resource.GetNamespace() {
		return false
	}
	if owner := metav1.GetControllerOf(resource); owner != nil {
		return owner.Kind == xr.GetKind() && owner.Name == xr.GetName()
	}
	return resource.GetLabels()[xcrd.LabelKeyNamePrefixForComposed] == xr.GetName()
}

func (s Selector) matches(object Object) bool {
	o := view(object)
	return o.GetAPIVersion() == s.APIVersion && o.GetKind() == s.Kind &&
		(s.Namespace == "" || o.GetNamespace() == "" || s.Namespace == o.GetNamespace()) &&
		(s.MatchName == nil || *s.MatchName == o.GetName()) &&
		labels.SelectorFromSet(s.MatchLabels).Matches(labels.Set(o.GetLabels()))
}

// Run returns nil if the XR is not valid or the pipeline fails. The functions' warnings are among the problems.
func (s Subject) Run(ctx context.Context, p *Pipeline) (*Output, v1.Problems) {
	problems := slices.Clone(s.problems)
	var out *Output
	if !problems.Failed() {
		var err error
		out, err = p.Run(ctx, s.Input)
		if failure, failed := errors.AsType[v1.Problem](err); failed {
			problems = append(problems, failure)
		}
	}
	if out != nil {
		for _, result := range out.Results {
			if result.Warning {
				problems = append(problems, result.Problem)
			}
		}
	}
	for i := range problems {
		if problems[i].File == "" {
			problems[i].Position = s.at
		}
	}
	return out, problems.In(p.Kind + " " + s.Name)
}

// Printed returns the documents that crossplane render prints.
func (o *Output) Printed(withResults bool) []Object {
	const renderTime = "2024-01-01T00:00:00Z" // It gives every condition this time.
	xr := clone(o.Composite)
	xr["status"] = o.Status(func(c Condition) Object { return c.Since(renderTime) })
	documents := append([]Object{xr}, o.Resources...)
	if !withResults {
		return documents
	}
	for _, result := range o.Results {
		severity := "SEVERITY_NORMAL"
		if result.Warning {
			severity = "SEVERITY_WARNING"
		}
		documents = append(documents, Object{
			"apiVersion": "render.crossplane.io/v1beta1", "kind": "Result",
			"step": result.Step, "severity": severity, "message": result.Message,
		})
	}
	return documents
}

// Compared returns the output for a plan: the XR's status without its conditions, and each resource under its name in
// the Composition.
func (o *Output) Compared() (objects []v1.Object) {
	add := func(object Object, name string) {
		id := v1.ObjectID{APIGroup: view(object).GroupVersionKind().Group, Kind: view(object).GetKind(), Name: name}
		objects = append(objects, v1.Object{ObjectID: id, JSON: tree.From(object, v1.Position{}).AppendJSON(nil)})
	}
	if o == nil || o.Composite == nil {
		return nil
	}
	status, _ := o.Composite["status"].(Object)
	add(Object{"apiVersion": o.Composite["apiVersion"], "kind": o.Composite["kind"], "status": clone(status)},
		"(the XR)")
	for _, resource := range o.Resources {
		add(resource, xcrd.GetCompositionResourceName(view(resource)))
	}
	return objects
}
