package compose_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// trial is one run of a pipeline on an XR named shop/a.
type trial struct {
	name string
	// spec is the XR's, and steps are the items of the pipeline, both in flow style.
	spec, steps                     string
	observed, required, environment string
	remote                          map[string]compose.Function
	// want holds JSON by gjson paths into {xr, connection, and each resource by its name}. problem is part of an error or a warning.
	want    map[string]string
	problem string
}

func parse(t *testing.T, text string) []*v1.Node {
	t.Helper()
	nodes, problems := engine.Objects("test.yaml", []byte(text))
	if problems != nil {
		t.Fatal(problems)
	}
	return nodes
}

func (c trial) run(t *testing.T) (printed, problems string) {
	t.Helper()
	pipeline, mistakes := compose.Compile(parse(t, `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition,
		spec: {compositeTypeRef: {apiVersion: test/v1, kind: App}, pipeline: [`+c.steps+`]}}`)[0], c.remote)
	if pipeline == nil {
		return "", mistakes.Error()
	}
	files := compose.Files{
		Composites: parse(t, "{apiVersion: test/v1, kind: App, metadata: {name: a, namespace: shop}, spec: {"+c.spec+"}}"),
		Observed:   parse(t, c.observed), Required: parse(t, c.required),
	}
	if c.environment != "" {
		files.Environment = parse(t, c.environment)[0]
	}
	subjects, _ := files.Subjects(pipeline)
	out, mistakes := subjects[0].Run(t.Context(), pipeline)
	if out == nil {
		return "", mistakes.Error()
	}
	connection := map[string]string{}
	for key, value := range out.Connection {
		connection[key] = string(value)
	}
	all := map[string]any{"xr": out.Printed(false)[0], "connection": connection}
	for _, resource := range out.Resources {
		all[xcrd.GetCompositionResourceName(&unstructured.Unstructured{Object: resource})] = resource
	}
	text, _ := json.Marshal(all)
	return string(text), mistakes.Error()
}

func try(t *testing.T, trials ...trial) {
	t.Helper()
	for _, c := range trials {
		t.Run(c.name, func(t *testing.T) {
			printed, problems := c.run(t)
			if !strings.Contains(problems, c.problem) || c.problem == "" && problems != "" || (printed == "") != (c.want == nil) {
				t.Fatalf("got the problems %q, want %q\noutput: %s", problems, c.problem, printed)
			}
			for path, want := range c.want {
				if got := gjson.Get(printed, path).Raw; got != want {
					t.Errorf("%s is %s, want %s", path, got, want)
				}
			}
		})
	}
}

const (
	autoReady = "{step: ready, functionRef: {name: function-auto-ready}}"
	ready     = `xr.status.conditions.#(type=="Ready").status`
)

// patching returns a step with more input, and a resource r that has more fields.
func patching(input, resource string) string {
	return fmt.Sprintf(`{step: patch, functionRef: {name: function-patch-and-transform}, input: {%s
		resources: [{name: r, base: {apiVersion: test/v1, kind: Thing, spec: {tags: {a: base}, list: [1], rules: [{port: 1}, {port: 2}]}}, %s}]}}`, input, resource)
}

func templating(template string) string {
	return fmt.Sprintf("{step: template, functionRef: {name: function-go-templating}, input: {source: Inline, inline: {template: %q}}}", "{{ $spec := .observed.composite.resource.spec }}"+template)
}

// thing starts a template's resource r.
const thing = "apiVersion: test/v1\nkind: Thing\nmetadata:\n  annotations:\n    {{ setResourceNameAnnotation \"r\" }}\n"

// seen is r as it exists, with more fields.
func seen(fields string) string {
	return "{apiVersion: test/v1, kind: Thing, metadata: {name: a-1, namespace: shop, annotations: {crossplane.io/composition-resource-name: r}}, " + fields + "}"
}
