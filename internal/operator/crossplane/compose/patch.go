package compose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// patch copies one value, or several that it combines, from one object to another.
type patch struct {
	v1.Source `json:"-"`

	Type          string `json:"type"`
	PatchSetName  string `json:"patchSetName"`
	FromFieldPath string `json:"fromFieldPath"`
	ToFieldPath   string `json:"toFieldPath"`
	Combine       struct {
		Variables []struct {
			FromFieldPath string `json:"fromFieldPath" required:"true"`
		} `json:"variables" required:"true"`
		Strategy string `json:"strategy" required:"true" enum:"string"`
		String   struct {
			Format string `json:"fmt" required:"true"`
		} `json:"string" required:"true"`
	} `json:"combine"`
	Transforms []transform `json:"transforms"`
	Policy     struct {
		From string `json:"fromFieldPath" enum:"Optional,Required"`
		To   string `json:"toFieldPath" enum:"Replace,MergeObjects,MergeObjectsAppendArrays,ForceMergeObjects,ForceMergeObjectsAppendArrays,MergeObject,AppendArray"`
	} `json:"policy"`

	name string
	route
	sources []string
	merging *fieldpath.MergeOptions
}

// endpoint is the source or the target of a patch.
type endpoint int

const (
	theComposite endpoint = iota
	theEnvironment
	theResource
)

type route struct{ from, to endpoint }

// What a patch's type means depends on where the patch is written.

func resourceRoutes() map[string]route {
	return map[string]route{
		"FromCompositeFieldPath": {theComposite, theResource}, "CombineFromComposite": {theComposite, theResource},
		"ToCompositeFieldPath": {theResource, theComposite}, "CombineToComposite": {theResource, theComposite},
		"FromEnvironmentFieldPath": {theEnvironment, theResource},
		"CombineFromEnvironment":   {theEnvironment, theResource},
		"ToEnvironmentFieldPath":   {theResource, theEnvironment},
		"CombineToEnvironment":     {theResource, theEnvironment},
	}
}

func environmentRoutes() map[string]route {
	in := route{theComposite, theEnvironment}
	out := route{theEnvironment, theComposite}
	return map[string]route{
		"FromCompositeFieldPath": in, "ToEnvironmentFieldPath": in, "CombineFromComposite": in,
		"ToCompositeFieldPath": out, "FromEnvironmentFieldPath": out, "CombineToComposite": out,
	}
}

func secretRoutes() map[string]route {
	return map[string]route{
		"FromCompositeFieldPath": {theComposite, theResource}, "CombineFromComposite": {theComposite, theResource},
	}
}

func suggest[V any](name string, known map[string]V) string {
	return problem.Suggest(name, slices.Collect(maps.Keys(known)))
}

// compilePatches compiles patches in place. format makes a patch's name from its index.
func compilePatches(patches []patch, format string, routes map[string]route) (problems v1.Problems) {
	for i := range patches {
		problems.Merge(patches[i].compile(fmt.Sprintf(format, i), routes))
	}
	return problems
}

func (p *patch) compile(name string, routes map[string]route) (problems v1.Problems) {
	var known bool
	p.name = name
	p.Type = cmp.Or(p.Type, "FromCompositeFieldPath")
	p.route, known = routes[p.Type]
	switch {
	case !known:
		problems.Add(p.At("type"), "type",
			"no patch here can have the type %s%s", problem.Quote(p.Type), suggest(p.Type, routes))
	case p.combines():
		problems = need(p.Source, "a patch of type "+p.Type, "combine.variables", "toFieldPath")
		for _, variable := range p.Combine.Variables {
			p.sources = append(p.sources, variable.FromFieldPath)
		}
	default:
		problems = need(p.Source, "a patch of type "+p.Type, "fromFieldPath")
		p.sources = []string{p.FromFieldPath}
		p.ToFieldPath = cmp.Or(p.ToFieldPath, p.FromFieldPath)
	}
	for _, path := range append(slices.Clone(p.sources), p.ToFieldPath) {
		segments, err := fieldpath.Parse(path)
		if problems == nil && (err != nil || len(segments) == 0) {
			problems.Add(p.At(), "", "%s is not a field path such as spec.rules[0].port", problem.Quote(path))
		}
	}
	to := cmp.Or(p.Policy.To, "Replace")
	if to != "Replace" {
		p.merging = &fieldpath.MergeOptions{
			KeepMapValues: new(strings.HasPrefix(to, "Merge")), AppendSlice: new(strings.Contains(to, "Append")),
		}
	}
	for i := range p.Transforms {
		problems.Merge(p.Transforms[i].compile())
	}
	return problems.In(name)
}

// need reports each of the fields at places that is missing or empty.
func need(s v1.Source, what string, places ...string) (problems v1.Problems) {
	for _, place := range places {
		keys := strings.Split(place, ".")
		node := s.Node.Get(keys...)
		if node.Absent() || !node.Scalar() && len(node.Items) == 0 {
			problems.Add(s.At(keys...), place, "%s needs %s", what, place)
		}
	}
	return problems
}

func (p *patch) combines() bool { return strings.HasPrefix(p.Type, "Combine") }
func (p *patch) required() bool { return p.Policy.From == "Required" }

// apply applies the patch. If a source field is missing, its error satisfies fieldpath.IsNotFound.
func (p *patch) apply(from, to Object) (err error) {
	values := make([]any, len(p.sources))
	for i, path := range p.sources {
		if values[i], err = fieldpath.Pave(from).GetValue(path); err != nil {
			return err
		}
	}
	value := values[0]
	if p.combines() {
		if value, err = format(p.Combine.String.Format, values...); err != nil {
			return err
		}
	}
	for i := range p.Transforms {
		if value, err = p.Transforms[i].apply(value, p.from == theComposite); err != nil {
			return fmt.Errorf("transform %d: %w", i, err)
		}
	}
	target := fieldpath.Pave(to)
	paths := []string{p.ToFieldPath}
	if strings.Contains(p.ToFieldPath, "[*]") {
		if paths, err = target.ExpandWildcards(p.ToFieldPath); err != nil {
			return err
		}
		if len(paths) == 0 {
			return fmt.Errorf("%s matches no field", p.ToFieldPath)
		}
	}
	for _, path := range paths {
		if err := target.MergeValue(path, value, p.merging); err != nil {
			return err
		}
	}
	return nil
}
