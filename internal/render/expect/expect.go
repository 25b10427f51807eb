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

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Run renders a test's cluster as the only one of the fleet. It returns the
// output, for a snapshot, and each expectation that does not hold.
func Run(ctx context.Context, test *document.Test, set *document.Set, env render.Environment) (output []byte, failures problem.List) {
	if test.Problems != nil {
		return nil, test.Problems
	}
	cluster := &document.Cluster{Header: test.Header, Spec: document.ClusterSpec{Template: test.Spec.Template, Profile: test.Spec.Profile, Values: test.Spec.Values}}
	cluster.Metadata, cluster.Spec.Kubernetes = *cmp.Or(test.Spec.Cluster, &test.Metadata), test.Spec.Kubernetes
	env.Set = test.Spec.Set
	fleet := render.Prepare(&document.Set{Templates: set.Templates, Catalogs: set.Catalogs, Profiles: set.Profiles, Secrets: set.Secrets, Clusters: []*document.Cluster{cluster}}, render.Stored{}, env)
	_, unknown := fleet.Placeholders()
	for _, name := range unknown {
		failures.Add(test.At("spec", "set", name), name, "set: %s is not a generated value or a dc_ variable", name)
	}
	result, problems := fleet.Clusters[0].Render(ctx)
	expected := test.Spec.Expect
	switch {
	case len(expected.Errors) > 0 && fleet.Clusters[0].Version != nil:
		return nil, append(failures, checkErrors(expected.Errors, problems.Errors())...)
	case result == nil:
		return nil, append(failures, problems.Errors()...)
	}
	var objects []revision.Object
	for _, object := range revision.Objects(result.Sections()) {
		objects = append(objects, object)
	}
	if expected.Count != nil && *expected.Count != len(objects) {
		failures.Add(expected.At("count"), "count", "got %s, want %d", problem.Count(len(objects), "object"), *expected.Count)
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

func checkErrors(expected []document.ExpectedError, got problem.List) (failures problem.List) {
	matches := func(want document.ExpectedError, p problem.Problem) bool {
		return (want.Field == "" || want.Field == p.Field) && strings.Contains(p.Message, want.Contains)
	}
	for _, want := range expected {
		if !slices.ContainsFunc(got, func(p problem.Problem) bool { return matches(want, p) }) {
			failures.Add(want.At(), want.Field, "no error with field %q that contains %q", want.Field, want.Contains)
		}
	}
	for _, p := range got {
		if !slices.ContainsFunc(expected, func(want document.ExpectedError) bool { return matches(want, p) }) {
			p.Message = "unexpected error: " + p.Message
			failures = append(failures, p)
		}
	}
	return failures
}

// checkObject holds an expectation against every object that it selects.
func checkObject(want document.ExpectedObject, objects []revision.Object) (failures problem.List) {
	found := false
	for _, got := range objects {
		if got.Kind != want.Kind || got.Name != cmp.Or(want.Name, got.Name) || got.Namespace != cmp.Or(want.Namespace, got.Namespace) {
			continue
		}
		found = true
		var root tree.Node
		if err := root.UnmarshalJSON(got.JSON); err != nil || want.Absent {
			failures.Add(want.At(), "", "%s is rendered, but should be absent", got.ID)
			continue
		}
		values := maps.Collect(root.Walk())
		for _, pointer := range slices.Sorted(maps.Keys(want.Fields)) {
			wanted := want.Fields[pointer]
			if !strings.HasPrefix(pointer, "/") {
				failures.Add(wanted.At, pointer, "%s is not a JSON pointer, such as /spec/replicas", strconv.Quote(pointer))
			} else if !reflect.DeepEqual(values[pointer].Exact(), wanted.Exact()) {
				failures.Add(wanted.At, pointer, "%s %s: got %s, want %s", got.ID, pointer, values[pointer].AppendJSON(nil), wanted.AppendJSON(nil))
			}
		}
	}
	if !found && !want.Absent {
		failures.Add(want.At(), "", "%s is not rendered", revision.ID{Kind: want.Kind, Namespace: want.Namespace, Name: want.Name})
	}
	return failures
}
