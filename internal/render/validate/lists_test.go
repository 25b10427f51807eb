package validate_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdapply "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/openapi"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/slipway-fleet/slipway/test/lab"
)

var update = flag.Bool("update", false, "rewrite lists.json")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// plane is shared by the tests that compare Slipway's checks with the API server's.
var plane *lab.ControlPlane

func TestMain(m *testing.M) { os.Exit(lab.WithControlPlane(m, &plane)) }

// publishedTypes returns the schema that an API server publishes.
func publishedTypes(t *testing.T, plane *lab.ControlPlane) managedfields.TypeConverter {
	t.Helper()
	client, err := discovery.NewDiscoveryClientForConfig(plane.Config)
	must(t, err)
	converter, err := openapi.NewTypeConverter(client.OpenAPIV3(), false)
	must(t, err)
	return converter
}

// typeOf returns a nil schema for a kind that cannot be applied, such as a list.
func typeOf(converter managedfields.TypeConverter, kind schema.GroupVersionKind) (*smd.Schema, smd.TypeRef) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	value, err := converter.ObjectToTyped(object)
	if err != nil {
		return nil, smd.TypeRef{}
	}
	return value.Schema(), value.TypeRef()
}

func TestTheTableOfKeyedListsIsCurrent(t *testing.T) {
	t.Parallel()
	table := extract{kinds: map[string]map[string]string{}, types: map[string]map[string]any{}}
	builtIn := applyconfigurations.NewTypeConverter(scheme.Scheme)
	for kind := range scheme.Scheme.AllKnownTypes() {
		table.addKind(builtIn, kind)
	}
	crds := runtime.NewScheme()
	must(t, apiextensionsv1.AddToScheme(crds))
	table.addKind(crdapply.NewTypeConverter(crds), apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	// No module that Slipway depends on has the schema of APIService.
	table.addKind(publishedTypes(t, plane), schema.FromAPIVersionAndKind("apiregistration.k8s.io/v1", "APIService"))

	want := fmt.Sprintf("{\n\"comment\": %q,\n\"metadata\": %q,\n\"kinds\": %s,\n\"types\": %s\n}\n",
		"Generated from Kubernetes' schema by go generate. DO NOT EDIT.", objectMeta, entryPerLine(t, table.kinds), entryPerLine(t, table.types))
	if *update {
		must(t, os.WriteFile("lists.json", []byte(want), 0o644))
	}
	got, err := os.ReadFile("lists.json")
	must(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("lists.json is stale; run go generate ./internal/render/validate:\n%s", diff)
	}
}

func entryPerLine[T any](t *testing.T, entries map[string]T) string {
	t.Helper()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		text, err := json.Marshal(entries[name])
		must(t, err)
		lines = append(lines, fmt.Sprintf("  %q: %s", name, text))
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}"
}

const objectMeta = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"

// extract is the content of lists.json.
type extract struct {
	kinds map[string]map[string]string
	types map[string]map[string]any
}

// addKind leaves out a kind that has keyed lists only in its metadata.
func (e extract) addKind(converter managedfields.TypeConverter, kind schema.GroupVersionKind) {
	s, ref := typeOf(converter, kind)
	if s == nil {
		return
	}
	atom, _ := s.Resolve(ref)
	if !slices.ContainsFunc(atom.Map.Fields, func(f smd.StructField) bool { return f.Name != "metadata" && leadsToKeys(s, f.Type, map[string]bool{}) }) {
		return
	}
	e.describe(s, ref)
	apiVersion := kind.GroupVersion().String()
	if e.kinds[apiVersion] == nil {
		e.kinds[apiVersion] = map[string]string{}
	}
	e.kinds[apiVersion][kind.Kind] = *ref.NamedType
}

// describe returns nil for a type that leads to no keyed list. Of two schemas that have a named type, the first is used.
func (e extract) describe(s *smd.Schema, ref smd.TypeRef) map[string]any {
	if !leadsToKeys(s, ref, map[string]bool{}) {
		return nil
	}
	atom, _ := s.Resolve(ref)
	described := map[string]any{}
	if ref.NamedType == nil {
		e.fill(described, s, atom)
		return described
	}
	if e.types[*ref.NamedType] == nil {
		e.types[*ref.NamedType] = described // Before it is filled, since a type may contain itself.
		e.fill(described, s, atom)
	}
	return map[string]any{"ref": *ref.NamedType}
}

func (e extract) fill(described map[string]any, s *smd.Schema, atom smd.Atom) {
	put := func(into map[string]any, name string, value map[string]any) {
		if len(value) > 0 {
			into[name] = value
		}
	}
	if atom.Map != nil {
		fields := map[string]any{}
		for _, field := range atom.Map.Fields {
			put(fields, field.Name, e.describe(s, field.Type))
		}
		put(described, "fields", fields)
		put(described, "values", e.describe(s, atom.Map.ElementType))
	}
	if atom.List == nil {
		return
	}
	put(described, "items", e.describe(s, atom.List.ElementType))
	if atom.List.ElementRelationship != smd.Associative {
		return
	}
	if len(atom.List.Keys) == 0 {
		described["set"] = true
		return
	}
	entry, _ := s.Resolve(atom.List.ElementType)
	var keys []map[string]any
	for _, name := range atom.List.Keys {
		key := map[string]any{"name": name}
		if field, _ := entry.Map.FindField(name); field.Default != nil {
			key["default"] = field.Default
		}
		keys = append(keys, key)
	}
	described["keys"] = keys
}

func leadsToKeys(s *smd.Schema, ref smd.TypeRef, seen map[string]bool) bool {
	if ref.NamedType != nil {
		if seen[*ref.NamedType] {
			return false
		}
		seen[*ref.NamedType] = true
	}
	atom, _ := s.Resolve(ref)
	if atom.List != nil && (atom.List.ElementRelationship == smd.Associative || leadsToKeys(s, atom.List.ElementType, seen)) {
		return true
	}
	return atom.Map != nil && (leadsToKeys(s, atom.Map.ElementType, seen) ||
		slices.ContainsFunc(atom.Map.Fields, func(f smd.StructField) bool { return leadsToKeys(s, f.Type, seen) }))
}
