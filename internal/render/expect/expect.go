// Package expect runs a template's own tests.
package expect

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Run renders a test's cluster as the only one of the fleet. It returns the
// output, for a snapshot, and each expectation that does not hold.
func Run(
	ctx context.Context, test *v1.TestDocument, set *document.Set, env render.Environment,
) (output []byte, failures v1.Problems) {
	if test.Problems != nil {
		return nil, test.Problems
	}
	cluster := &v1.ClusterDocument{Header: test.Header, Spec: v1.ClusterSpec{
		Template: test.Spec.Template, Profile: test.Spec.Profile, Values: test.Spec.Values,
		Kubernetes: test.Spec.Kubernetes,
	}}
	cluster.Metadata = *cmp.Or(test.Spec.Cluster, &test.Metadata)
	env.Set = test.Spec.Set
	alone := &document.Set{
		Templates: set.Templates, Catalogs: set.Catalogs, Profiles: set.Profiles, Secrets: set.Secrets,
		Clusters: []*v1.ClusterDocument{cluster},
	}
	if test.Spec.Addon != "" {
		alone.Addons, alone.Policies = set.Addons, set.Policies
		cluster.Spec.Addons = map[string]v1.AddonSettings{test.Spec.Addon: {Values: test.Spec.Values}}
	}
	fleet := render.Prepare(alone, render.Stored{}, env)
	name := v1.UnitName(cluster.Metadata.Name, test.Spec.Addon)
	i := slices.IndexFunc(fleet.Clusters, func(c *render.Cluster) bool { return c.Spec.Name == name })
	if i < 0 {
		failures.Add(test.At("spec", "addon"), "spec.addon", "no add-on %s selects the test's cluster", problem.Quote(test.Spec.Addon))
		return nil, failures
	}
	unit := fleet.Clusters[i]
	_, unknown := fleet.Placeholders()
	for _, name := range unknown {
		failures.Add(test.At("spec", "set", name), name, "set: %s is not a generated value or a dc_ variable", name)
	}
	result, problems := unit.Render(ctx)
	expected := test.Spec.Expect
	switch {
	case len(expected.Errors) > 0 && unit.Version != nil:
		return nil, append(failures, checkErrors(expected.Errors, problems.Errors())...)
	case result == nil:
		return nil, append(failures, problems.Errors()...)
	}
	var objects []v1.Object
	for _, object := range revision.Objects(result.Sections()) {
		objects = append(objects, object)
	}
	if expected.Count != nil && *expected.Count != len(objects) {
		failures.Add(expected.At("count"), "count", "got %s, want %d", problem.Count(len(objects), "object"),
			*expected.Count)
	}
	for _, want := range expected.Objects {
		failures.Merge(checkObject(want, objects))
	}
	output, err := revision.YAML(cluster.Metadata.Name, result.Sections())
	if err != nil {
		failures.Add(test.At(), "", "%v", err)
	}
	return output, failures
}

func checkErrors(expected []v1.ExpectedError, got v1.Problems) (failures v1.Problems) {
	matches := func(want v1.ExpectedError, p v1.Problem) bool {
		return (want.Field == "" || want.Field == p.Field) && strings.Contains(p.Message, want.Contains)
	}
	for _, want := range expected {
		if !slices.ContainsFunc(got, func(p v1.Problem) bool { return matches(want, p) }) {
			failures.Add(want.At(), want.Field, "no error with field %q that contains %q", want.Field, want.Contains)
		}
	}
	for _, p := range got {
		if !slices.ContainsFunc(expected, func(want v1.ExpectedError) bool { return matches(want, p) }) {
			p.Message = "unexpected error: " + p.Message
			failures = append(failures, p)
		}
	}
	return failures
}

// checkObject checks an expectation against every object that it selects.
func checkObject(want v1.ExpectedObject, objects []v1.Object) (failures v1.Problems) {
	found := false
	for _, got := range objects {
		if got.Kind != want.Kind || got.Name != cmp.Or(want.Name, got.Name) ||
			got.Namespace != cmp.Or(want.Namespace, got.Namespace) {
			continue
		}
		found = true
		var root v1.Node
		if err := root.UnmarshalJSON(got.JSON); err != nil || want.Absent {
			failures.Add(want.At(), "", "%s is rendered, but should be absent", got.ObjectID)
			continue
		}
		values := maps.Collect(root.Walk())
		for _, pointer := range slices.Sorted(maps.Keys(want.Fields)) {
			wanted := want.Fields[pointer]
			if !strings.HasPrefix(pointer, "/") {
				failures.Add(wanted.At, pointer,
					"%s is not a JSON pointer, such as /spec/replicas", strconv.Quote(pointer))
			} else if !reflect.DeepEqual(tree.Exact(values[pointer]), tree.Exact(wanted)) {
				failures.Add(wanted.At, pointer,
					"%s %s: got %s, want %s", got.ObjectID, pointer, values[pointer].AppendJSON(nil), wanted.AppendJSON(nil))
			}
		}
	}
	if !found && !want.Absent {
		failures.Add(want.At(), "", "%s is not rendered", v1.ObjectID{
			Kind: want.Kind, Namespace: want.Namespace, Name: want.Name,
		})
	}
	return failures
}
