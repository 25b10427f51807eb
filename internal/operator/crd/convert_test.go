package crd_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// api takes the rest of the spec of each version, from 1.
func api(t *testing.T, specs ...string) crd.API {
	t.Helper()
	var versions []crd.Published
	for i, spec := range specs {
		nodes, problems := document.Parse("t.yaml", fmt.Appendf(nil, "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: edge}, spec: {version: %d, api: {group: example.org, kind: Edge}, %s}}", i+1, spec))
		set, _ := document.Decode(nodes)
		if problems != nil || set.Templates[0].Problems != nil {
			t.Fatal(problems, set.Templates)
		}
		versions = append(versions, crd.Published{TemplateDocument: set.Templates[0]})
	}
	return crd.APIs(versions)[0]
}

func read(text string) (object crd.Object) {
	must(0, kubejson.Unmarshal(must(yaml.YAMLToJSON([]byte(text))), &object))
	return object
}

func edge(version int, values string) crd.Object {
	return read(fmt.Sprintf("{apiVersion: example.org/v%d, kind: Edge, metadata: {name: a}, spec: {templateVersion: 1, values: {%s}}}", version, values))
}

// at converts by way of JSON, as the API server's objects come.
func at(c *crd.Converter, object crd.Object, version int) (converted crd.Object) {
	must(0, kubejson.Unmarshal(must(json.Marshal(must(c.Convert(object, fmt.Sprint("example.org/v", version))))), &converted))
	return converted
}

func valuesOf(object crd.Object) crd.Object {
	return object["spec"].(crd.Object)["values"].(crd.Object)
}

func expectValues(t *testing.T, got crd.Object, want string) {
	t.Helper()
	if diff := cmp.Diff(read("{"+want+"}"), got); diff != "" {
		t.Error(diff)
	}
}

var history = []string{
	`parameters: [{key: host, type: string}, {key: legacy, type: boolean}, {key: size, enum: [Small, Big, Huge]}, {key: port, type: string}]`,
	`parameters: [{key: domain, type: string}, {key: size, enum: [Small, Large]}, {key: port, type: number}, {key: tier, type: string}],
	 migrations: [{from: 1, rename: {host: domain}, drop: [legacy], map: {size: {Big: Large, Huge: Large}}, set: {tier: basic}}]`,
	`parameters: [{key: name, type: string}, {key: host, type: string}, {key: size, enum: [Small, Large]}, {key: port, type: number, minItems: 1, maxItems: 2}],
	 migrations: [{from: 2, rename: {domain: name}, drop: [tier]}]`,
}

func TestConversionFollowsTheMigrations(t *testing.T) {
	c := crd.NewConverter(api(t, history...).CRD(nil, false))
	first := edge(1, `host: a.example, legacy: true, size: Huge, port: "80"`)
	expectValues(t, valuesOf(at(c, first, 2)), "domain: a.example, size: Large, port: 80")
	expectValues(t, valuesOf(at(c, first, 3)), "name: a.example, size: Large")
	expectValues(t, valuesOf(at(c, edge(3, "name: a, host: b, size: Large"), 1)), "host: a, size: Big")

	t.Run("what is only renamed needs no annotation", func(t *testing.T) {
		if diff := cmp.Diff(edge(2, "domain: a, size: Small"), at(c, edge(1, "host: a, size: Small"), 2)); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("an edit in another version counts, and leaves the rest", func(t *testing.T) {
		second := at(c, first, 2)
		valuesOf(second)["domain"] = "b.example"
		expectValues(t, valuesOf(at(c, second, 1)), `host: b.example, legacy: true, size: Huge, port: "80"`)
		valuesOf(second)["size"] = "Small"
		delete(valuesOf(second), "port")
		expectValues(t, valuesOf(at(c, second, 1)), "host: b.example, legacy: true, size: Small")
	})
	t.Run("the server gets what does not fit, so that it can refuse it", func(t *testing.T) {
		expectValues(t, c.Values(first, 3), `name: a.example, size: Large, port: "80"`)
	})
	t.Run("a retired version's migrations still count", func(t *testing.T) {
		all := api(t, history...)
		live := all.CRD(nil, false)
		all.Versions = slices.Delete(all.Versions, 1, 2)
		expectValues(t, valuesOf(at(crd.NewConverter(all.CRD(live, false)), at(c, first, 3), 1)), `host: a.example, legacy: true, size: Huge, port: "80"`)
	})
	t.Run("what is too large for an annotation is kept all the same", func(t *testing.T) {
		large := edge(2, "tier: "+strings.Repeat("x", 300<<10))
		if third := at(c, large, 3); third["metadata"].(crd.Object)["annotations"] != nil || !cmp.Equal(large, at(c, third, 2)) {
			t.Error("it is in an annotation, or lost")
		}
	})
	t.Run("a spoilt annotation fails nothing", func(t *testing.T) {
		for _, text := range []string{"{", "7", `[{"version": 99}]`, `[null, {"version": 1, "key": "size", "value": [[{}]]}]`} {
			spoilt := &unstructured.Unstructured{Object: edge(2, "domain: a")}
			spoilt.SetAnnotations(map[string]string{crd.KeptAnnotation: text})
			expectValues(t, valuesOf(at(c, spoilt.Object, 3)), "name: a")
		}
	})
}

// chance makes up templates whose few keys and texts keep running into each other.
type chance struct{ *rand.Rand }

func (c chance) of(choices ...string) string { return choices[c.IntN(len(choices))] }
func (c chance) key() string                 { return c.of("a", "b", "c", "d", "e") }
func (c chance) text() string                { return c.of(`"1"`, `"1.0"`, `"true"`, `"x"`, `"y"`) }

// version also returns a way to make up values for it.
func (c chance) version(number int) (spec string, values func() string) {
	samples := map[string]func() string{
		"type: string": c.text, `enum: ["x", "y", "1"]`: func() string { return c.of(`"x"`, `"y"`, `"1"`) },
		"type: number": func() string { return c.of("1", "2.5", "9007199254740993") }, "type: boolean": func() string { return c.of("true", "false") },
		"type: string, format: password": func() string { return "{secretKeyRef: {name: s, key: " + c.key() + "}}" },
	}
	var parameters []string
	makers := map[string]func() string{}
	for range 4 {
		key, kind := c.key(), c.of(slices.Sorted(maps.Keys(samples))...)
		if sample := samples[kind]; makers[key] == nil {
			if makers[key] = sample; c.IntN(4) == 0 {
				kind, makers[key] = kind+", minItems: 0, maxItems: 2", func() string { return c.of("[]", "["+sample()+", "+sample()+"]") }
			}
			parameters = append(parameters, fmt.Sprintf("{key: %s, %s}", key, kind))
		}
	}
	if spec = "parameters: [" + strings.Join(parameters, ", ") + "]"; number > 1 && c.IntN(5) > 0 {
		spec += fmt.Sprintf(`, migrations: [{from: %d, drop: [%s], rename: {%s: %s, %s: %s}, map: {%s: {"x": %s, "1": %s}}}]`,
			max(1, number-1-c.IntN(5)/4), c.key(), c.of("a", "b"), c.key(), c.of("c", "d", "z"), c.key(), c.key(), c.text(), c.text())
	}
	return spec, func() (all string) {
		for _, key := range slices.Sorted(maps.Keys(makers)) {
			if c.IntN(4) > 0 {
				all += key + ": " + makers[key]() + ", "
			}
		}
		return all
	}
}

func TestConversionLosesNothing(t *testing.T) {
	const versions = 4
	annotated := 0
	for seed := range uint64(500) {
		c := chance{rand.New(rand.NewPCG(seed, 0))}
		specs, values := make([]string, versions), make([]func() string, versions)
		for i := range specs {
			specs[i], values[i] = c.version(i + 1)
		}
		converter, home := crd.NewConverter(api(t, specs...).CRD(nil, false)), 1+c.IntN(versions)
		object := edge(home, values[home-1]())
		expect := func(what string, want, got any) {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("seed %d: %s\nversions:\n%s\nobject: %v\n%s", seed, what, strings.Join(specs, "\n"), object, diff)
			}
		}
		for range 4 {
			// What was written reads back the same, by any way.
			travelled := at(converter, object, 1+c.IntN(versions))
			for range 3 {
				next := 1 + c.IntN(versions)
				travelled = at(converter, travelled, next)
				expect("the way matters", at(converter, object, next), travelled)
				expect("the server would get other values", converter.Values(object, home), converter.Values(travelled, home))
			}
			expect("a round trip changes the values", valuesOf(object), valuesOf(at(converter, travelled, home)))
			settled := at(converter, object, home) // An edit may have left entries that no longer count.
			expect("a round trip changes the object", settled, at(converter, travelled, home))
			if settled["metadata"].(crd.Object)["annotations"] != nil {
				annotated++
			}

			// Then someone edits it in another version.
			home = 1 + c.IntN(versions)
			object = at(converter, travelled, home)
			maps.Copy(valuesOf(object), valuesOf(edge(home, values[home-1]())))
			delete(valuesOf(object), c.key())
		}
	}
	if annotated < 500 {
		t.Errorf("only %d objects had anything to keep", annotated)
	}
}
