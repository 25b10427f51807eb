package compose_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

const meta = "\n---\napiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1\nkind: "

func TestTemplates(t *testing.T) {
	try(t,
		trial{
			name: "strings stay strings, and whole numbers whole", spec: `version: "1.30", country: "NO", big: 10000000`,
			steps: templating(thing + "spec: {a: {{ $spec.version }}, b: {{ $spec.country }}, c: {{ $spec.big }}, d: {{ mul $spec.big 2 }} }"),
			want:  map[string]string{"r.spec": `{"a":"1.30","b":"NO","c":10000000,"d":20000000}`},
		},
		trial{
			name: "a value that is not set is left out, with a warning", steps: templating(thing + "spec:\n  a: {{ $spec.absent }}\n  b: x"),
			problem: "uses a value that is not set", want: map[string]string{"r.spec": `{"b":"x"}`},
		},
		trial{
			name: "or fails, on request", problem: "reads .absent, which is not there",
			steps: strings.Replace(templating(thing+"spec: {{ $spec.absent }}"), "source:", "options: [missingkey=error], source:", 1),
		},
		trial{
			name: "toYaml makes structure", spec: "tags: {a: b}", steps: templating(thing + "spec:\n  {{- toYaml $spec.tags | nindent 2 }}"),
			want: map[string]string{"r.spec": `{"a":"b"}`},
		},
		trial{
			name: "it sets the XR's status and conditions from what is observed", observed: seen(`status: {id: t-1, conditions: [{type: Ready, status: "True", reason: Fine}]}`),
			steps: templating(thing+"---\n{apiVersion: test/v1, kind: App, status: {id: {{ (getComposedResource . \"r\").status.id }} }}"+meta+
				"ClaimConditions\nconditions: [{type: Usable, status: \"True\", reason: {{ (getResourceCondition \"Ready\" .observed.resources.r).Reason }} }]") + "," + autoReady,
			want: map[string]string{"xr.status.id": `"t-1"`, `xr.status.conditions.#(type=="Usable").reason`: `"Fine"`, ready: `"True"`},
		},
		trial{
			name: "its own opinion of readiness beats auto-ready's", observed: seen(`status: {conditions: [{type: Ready, status: "True"}]}`),
			steps: templating(thing+"    gotemplating.fn.crossplane.io/ready: \"False\"") + "," + autoReady, want: map[string]string{ready: `"False"`},
		},
		trial{
			name: "required resources come on the next round, and the context goes on", spec: "pick: b",
			required: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {zone: a}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {zone: south}}",
			steps: templating(meta+"ExtraResources\nrequirements: {maps: {apiVersion: v1, kind: ConfigMap, matchName: {{ $spec.pick }} }}\n{{ range getExtraResources . \"maps\" }}"+
				meta+"Context\ndata: {apiextensions.crossplane.io/environment: {zone: {{ .resource.data.zone }} }}\n{{ end }}") + "," +
				patching("", "patches: [{type: FromEnvironmentFieldPath, fromFieldPath: zone, toFieldPath: spec.zone}]"),
			want: map[string]string{"r.spec.zone": `"south"`},
		},
		trial{
			name: "a name that is not set finds nothing", required: "{apiVersion: v1, kind: Secret, metadata: {name: a}}", problem: "not set",
			steps: templating(thing + "spec: {found: {{ len (getExtraResources . \"s\" | default list) }} }" + meta + "ExtraResources\nrequirements:\n  s:\n    apiVersion: v1\n    kind: Secret\n    matchName: {{ $spec.absent }}"),
			want:  map[string]string{"r.spec.found": "0"},
		},
		trial{
			name:     "nor do labels that are not set, and others find only what is in the XR's namespace",
			required: "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: shop}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: b, namespace: bank}}",
			steps: templating(thing + "spec: [{{ len (getExtraResources . \"unset\" | default list) }}, {{ len (getExtraResources . \"all\" | default list) }}]" + meta +
				"ExtraResources\nrequirements:\n  all: {apiVersion: v1, kind: Secret, matchLabels: {}}\n  unset: {apiVersion: v1, kind: Secret, matchLabels: {{ toJson $spec.absent }} }"),
			want: map[string]string{"r.spec": "[0,1]"},
		},
		trial{
			name: "a function that only ever asks deletes nothing", steps: "{step: s, functionRef: {name: asking}}", problem: "would delete every resource",
			remote: map[string]compose.Function{"asking": func(context.Context, *compose.Request) (*compose.Response, error) {
				return &compose.Response{Stateless: true, Requirements: map[string]compose.Selector{"a": {APIVersion: "v1", Kind: "ConfigMap"}}}, nil
			}},
		},
		trial{name: "a Secret holds text", steps: templating(strings.Replace(thing, "test/v1\nkind: Thing", "v1\nkind: Secret", 1) + "stringData: {port: 5432}"), problem: "stringData.port must be text"},
		trial{name: "a resource keeps its name", observed: seen("spec: {}"), steps: templating(thing + "  name: b"), problem: "keeps the name a-1", want: map[string]string{"r.metadata.name": `"a-1"`}},
		trial{name: "a resource needs a name", steps: templating("{apiVersion: v1, kind: ConfigMap}"), problem: "ConfigMap needs the annotation"},
		trial{name: "Ready is not a template's to set", steps: templating(meta + "ClaimConditions\nconditions: [{type: Ready}]"), problem: "is reserved"},
		trial{name: "the environment of the process is out of reach", steps: templating(`{{ env "HOME" }}`), problem: "env"},
		trial{name: "so are its files", steps: "{step: s, functionRef: {name: function-go-templating}, input: {source: FileSystem, fileSystem: {dirPath: /etc}}}", problem: "FileSystem is not supported"},
		trial{name: "a loop meets the limit", steps: templating("{{ range until 2000 }}{{ range until 2000 }}{{ end }}{{ end }}"), problem: "limit"},
		trial{name: "a function that is not built in is asked for", steps: "{step: s, functionRef: {name: function-kcl}}", problem: "--function function-kcl=HOST:PORT"},
		trial{
			name: "one that never settles meets the limit", steps: "{step: s, functionRef: {name: greedy}}", problem: "limit of 5 rounds",
			remote: map[string]compose.Function{"greedy": func(_ context.Context, r *compose.Request) (*compose.Response, error) {
				next := fmt.Sprint(r.Required)
				return &compose.Response{Requirements: map[string]compose.Selector{next: {APIVersion: "v1", Kind: "ConfigMap"}}}, nil
			}},
		})
}

func TestAnXRsValueStaysData(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\n---\n", ": ", " #", `"`, "'", "{{", "}}", "{", "[", "- ", "&a", "*a", "!!int ", "|", "  ", "kind: Secret", "1", "true", "null", "é", "\\"})
	steps := templating(thing + "spec:\n  plain: {{ $spec.v }}\n  quoted: \"{{ $spec.v }}\"\n  flow: [{{ $spec.v }}]\n  keyed: {x{{ $spec.v }}: 1}")
	for seed := range 200 {
		value := strings.Join(rapid.SliceOfN(pieces, 1, 6).Example(seed), "")
		text, _ := json.Marshal(value)
		want, _ := json.Marshal(map[string]any{"plain": value, "quoted": value, "flow": []string{value}, "keyed": map[string]int{"x" + value: 1}})
		try(t, trial{name: fmt.Sprint(seed), spec: "v: " + string(text), steps: steps, want: map[string]string{"r.spec": string(want), "@keys": `["connection","r","xr"]`}})
	}
}

func TestASecretStaysOutOfErrors(t *testing.T) {
	_, problems := trial{
		required: "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}, stringData: {key: hunter2}}",
		steps: strings.Replace(templating(`{{ fail (printf "bad key %s" (getCredentialData . "c").key) }}`),
			"input:", "credentials: [{name: c, source: Secret, secretRef: {name: s, namespace: shop}}], input:", 1),
	}.run(t)
	if !strings.Contains(problems, "step template") || strings.Contains(problems, "hunter2") {
		t.Error(problems)
	}
}
