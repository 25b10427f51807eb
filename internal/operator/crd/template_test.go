package crd_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// admitting holds CRDs against the API server's own checks, and then objects against those.
func admitting(t *testing.T, crds ...crd.Object) func(object crd.Object) string {
	t.Helper()
	var nodes []*v1.Node
	for _, definition := range crds {
		nodes = append(nodes, tree.From(definition, v1.Position{}))
	}
	validator, problems := validate.New(nodes)
	if problems != nil {
		t.Fatal(problems)
	}
	return func(object crd.Object) string {
		_, problems := validator.Admit(tree.From(object, v1.Position{}))
		return problems.Error()
	}
}

func expectRefusal(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestAFormBecomesASchema(t *testing.T) {
	definition := api(t, `parameters: [
		{header: Basics}, {key: domain, type: string, format: hostname, pattern: example, title: Domain, description: Where it is served, immutable: true},
		{key: replicas, type: number, min: 1, max: 9, default: 2}, {key: size, select: [{text: Small, value: {cpu: 1}}], optional: true},
		{key: ports, type: number, enum: [80, 443], minItems: 0, maxItems: 2, immutable: true}, {key: token, type: string, format: password, default: hunter2},
		{key: pod-cidr, type: string, format: cidr, optional: true, immutable: true}, {key: зона, type: string, maxLength: 2, optional: true, immutable: true},
		{key: tls, type: boolean, default: false, immutable: true}, {key: issuer, type: string, when: {tls: true}}, {key: hosts, catalog: machines, autoselect: true, minItems: 2, maxItems: 3}]`).CRD(nil, false)
	admit := admitting(t, crd.WithWebhook(definition, crd.Service("slipway-system", "edges.example.org")))
	for values, want := range map[string]string{
		"domain: example.dc1": "", "replicas: 2": "domain: Required", "domain: other.org": "should match 'example'", "domain: example_": "should match",
		"domain: example, replicas: 10": "less than or equal to 9", `domain: example, replicas: "2"`: "must be of type number", "domain: example, replica: 2": "unknown field",
		"domain: example, size: Large": `supported values: "Small"`, "domain: example, ports: [80, 22]": "Unsupported value", "domain: example, ports: [80, 80, 80]": "at most 2",
		"domain: example, token: hunter2": "must be of type object", "domain: example, token: {secretKeyRef: {name: s}}": "key: Required", "domain: example, token: {secretKeyRef: {name: s, key: k}}": "",
		`domain: example, token: {fromVault: "kv/a#b"}`: "", `domain: example, token: {fromVault: "kv/a#b", keep: true}`: "at most 1",
		"domain: example, pod-cidr: 10.0.0.0": "cidr", "domain: example, зона: юг, hosts: [vm-1], ports: [443]": "",
	} {
		expectRefusal(t, values, admit(edge(1, values)), want)
	}
	text := string(must(json.Marshal(definition)))
	spec := gjson.Get(text, "spec.versions.0.schema.openAPIV3Schema.properties.spec")
	if strings.Contains(spec.Raw, `"default"`) || strings.Contains(text, "hunter2") {
		t.Errorf("it has a default: %s", text)
	}
	if got := spec.Get("properties.values.properties.[domain,replicas].#.description").Raw; got != `["Domain. Where it is served. It cannot change once it has a value.","Left out, it is 2."]` {
		t.Error(got)
	}
}

func TestEachVersionIsServedAndTheNewestStored(t *testing.T) {
	all := api(t, history...)
	live := all.CRD(nil, false)
	all.Versions, all.Versions[1].Withdrawn = all.Versions[1:], true
	for bridge, want := range map[bool]string{true: `[["v1",true,false],["v2",true,false,true],["v3",true,true]]`, false: `[["v2",true,false,true],["v3",true,true]]`} {
		if got := gjson.GetBytes(must(json.Marshal(all.CRD(live, bridge))), "spec.versions.#.[name,served,storage,deprecated]").Raw; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAValueIsRequiredOnlyByTheVersionThatTheClusterRuns(t *testing.T) {
	admit := admitting(t, api(t, history...).CRD(nil, false))
	running := func(version int64, object crd.Object) string {
		object["spec"].(crd.Object)["templateVersion"] = version
		return admit(object)
	}
	expectRefusal(t, "a new one", running(1, edge(3, "name: a, size: Small, port: [1]")), "")
	expectRefusal(t, "a new one, at its version", running(3, edge(3, "name: a, size: Small, port: [1]")), "values.host is required with templateVersion 3")
	expectRefusal(t, "a dropped one", running(2, edge(1, `host: a, size: Small, port: "1"`)), "")
	expectRefusal(t, "one that a migration sets", running(2, edge(2, "domain: a, size: Small, port: 1")), "")
	expectRefusal(t, "one that all have", running(1, edge(3, "size: Small, port: [1]")), "name: Required")
}

func TestSlipwaysOwnKindsRefuseMistakes(t *testing.T) {
	var crds []crd.Object
	for _, kind := range crd.Kinds() {
		crds = append(crds, kind.CRD())
	}
	admit := admitting(t, crds...)
	for doc, want := range map[string]string{
		"kind: Template, spec: {name: t, version: 1, parameters: [{key: a, enum: [1, b], default: 1, when: {b: [c]}}], groups: [{name: g, body: x}]}": "",
		"kind: Template, spec: {version: 0}": "1 or more", "kind: Template, spec: {version: 1, groups: [{name: g, file: g.yaml}]}": "cannot name a file",
		"kind: Template, spec: {version: 1, parameters: [{key: a, minItems: 1}]}": "go together", "kind: Catalog, spec: {use: private}": "Unsupported value",
		"kind: Cluster, spec: {template: {name: t, version: 1}, values: {a: [1]}, deletionPolicy: Destroy}": "", "kind: Cluster, spec: {values: {}}": "template: Required",
		"kind: RolloutPolicy, spec: {waves: [{name: a, batch: 10%}, {name: b, batch: 2}]}":                        "",
		"kind: RolloutPolicy, spec: {waves: [{name: a, selector: {matchExpressions: [{key: k, operator: In}]}}]}": "need values",
		"kind: ClusterProfile, spec: {time_zone: UTC, kubeletConfiguration: {enableProfiling.Handler: false}}":    "", "kind: ClusterProfile, spec: {timezone: UTC}": "unknown field",
	} {
		expectRefusal(t, doc, admit(read("{apiVersion: slipway.dev/v1, metadata: {name: a}, "+doc+"}")), want)
	}
}
