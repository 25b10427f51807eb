package chart_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// inputs says, for each kind of input of a fleet, which of its choices holds.
type inputs map[string]int

const patchOf = `[{target: {kind: %s}, patch: "[{op: add, path: /metadata/labels, value: {patched: %s}}]"}]`

// choices has the texts that take the place of each $NAME in the fleet.
var choices = map[string][]string{
	"VALUE":         {"one", "two", `"a: b"`},
	"PASSWORD":      {"first-secret", "second-secret"},
	"LABEL":         {"dev", "prod"},
	"PROFILE":       {"north", "south"},
	"PROFILE_PATCH": {"[]", fmt.Sprintf(patchOf, "Widget", "profile")},
	"PATCH":         {"[]", fmt.Sprintf(patchOf, "Secret", "own"), fmt.Sprintf(patchOf, "Secret", "other"), fmt.Sprintf(patchOf, "ConfigMap", "plain")},
	"RECORD":        {"192.0.2.1", "192.0.2.2"},
	"KUBERNETES":    {"1.33.0", "1.34.0"},
	"ROTATE":        {"", "", "token", "chart:app"},
	"SEED":          {"", "", "taken from an add-on"},
	"OLDER_AGENT":   {"", "", "", "yes"},
	"CONFINED":      {"", "", "", "shop"},
	// The rest makes a new version of the template.
	"HELPER":    {"left", "right"},
	"IGNORE":    {"[]", "[{target: {kind: Widget}, paths: [/v]}]"},
	"MODE":      {"sync", "report"},
	"DEPENDS":   {"[]", "[crds]"},
	"NAMESPACE": {"shop", "store"},
	"CHART":     {"old", "new"},
	"SCHEMA":    {"{type: string}", "{type: string, maxLength: 500}", "{type: string}", "{type: integer}"},
	"PLAIN":     {"plain", "plainer", "plain", "twice"},
}

const reusedFleet = `
{apiVersion: slipway.dev/v1, kind: Catalog, metadata: {name: hosts}, spec: {fields: [{key: ip, type: string}], records: [{name: h, values: {ip: $RECORD}}]}}
---
{apiVersion: slipway.dev/v1, kind: ClusterProfile, metadata: {name: p}, spec: {values: {region: $PROFILE}, patches: $PROFILE_PATCH}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: a, labels: {env: $LABEL}}, spec: {template: {name: t, version: %[1]d}, profile: p,
 kubernetesVersion: $KUBERNETES, values: {text: $VALUE, password: $PASSWORD, host: h}, patches: $PATCH}}
---
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: t}
spec:
  version: %[1]d
  parameters: [{key: text, type: string}, {key: region, type: string}, {key: password, type: string, format: password}, {key: host, catalog: hosts}]
  generated: [{key: token, kind: password}]
  helpers: {body: '{{ define "side" }}$HELPER{{ end }}'}
  ignoreFields: $IGNORE
  groups:
  - {name: crds, chart: {archive: %[2]s, namespace: shop}, body: ""}
  - name: app
    mode: $MODE
    dependsOn: $DEPENDS
    chart: {archive: %[3]s, namespace: $NAMESPACE}
    body: |
      all: ['{{ .text }}', '{{ .region }}', '{{ .host.ip }}', '{{ .Cluster.Labels.env }}', '{{ include "side" . }}']
      secrets: ['{{ .password }}', '{{ .token }}']
  - {name: plain, dependsOn: [app], verbatim: true, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: $PLAIN, namespace: shop}, data: {v: %[4]s}}"}
`

func (in inputs) text(name string) string { return choices[name][in[name]] }

func (in inputs) documents(t *testing.T, version int) *document.Set {
	t.Helper()
	crds := files{"crds/w.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.org},
  spec: {group: example.org, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {v: ` + in.text("SCHEMA") + `}}}}]}}`}
	app := printing(`{{ print .Values.all .Capabilities.KubeVersion.Minor "` + in.text("CHART") + `" | quote }}`).with(files{
		"templates/s.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {own: {{ randAlpha 9 }}x, given: "{{ .Values.secrets }}"}}`,
		"templates/c.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: twice}}`,
		"templates/h.yaml": `{apiVersion: v1, kind: ServiceAccount, metadata: {name: hook, annotations: {helm.sh/hook: "post-install,pre-rollback"}}}`,
		"templates/t.yaml": `{apiVersion: v1, kind: ServiceAccount, metadata: {name: test, annotations: {helm.sh/hook: test}}}`,
	})
	text := fmt.Sprintf(reusedFleet, version, crds.archive(t), app.archive(t), strings.Repeat("x", 20_000))
	nodes, problems := document.Parse("f.yaml", []byte(os.Expand(text, in.text)))
	set, more := document.Decode(nodes)
	if problems.Merge(more); problems != nil {
		t.Fatal(problems)
	}
	return set
}

// outcome is all that a plan takes from a render.
type outcome struct {
	Revision, Spec, Problems string
	Advice                   []string
	Unmatched                bool
}

func renderChange(t *testing.T, set *document.Set, stored render.Stored, env render.Environment) (*render.Fleet, *revision.Revision, outcome) {
	t.Helper()
	fleet := render.Prepare(set, stored, env)
	c := fleet.Clusters[0]
	rendered, _, problems := c.RenderChange(t.Context())
	got := outcome{Problems: slices.Concat(fleet.Problems(), problems).Error(), Unmatched: c.HasUnmatchedPatch()}
	if rendered != nil {
		spec, _ := json.Marshal(c.Spec)
		content, _ := json.Marshal(rendered)
		got.Revision, got.Spec = string(content), string(spec)
		for _, advice := range c.Advice {
			got.Advice = append(got.Advice, advice.Message)
		}
	}
	return fleet, rendered, got
}

// environment generates the same for the same request within one step, however many others there are.
func (in inputs) environment(step int) render.Environment {
	return render.Environment{
		Rotate: map[string][]string{"a": strings.Fields(in.text("ROTATE"))},
		Generate: func(request render.Request) (map[string]string, error) {
			return map[string]string{render.PartValue: fmt.Sprintf("g%x", sha256.Sum256(fmt.Append(nil, step, request.Kind, request.Length)))}, nil
		},
	}
}

func TestAPlanThatReusesGroupsGivesWhatAColdOneDoes(t *testing.T) {
	t.Parallel()
	names, reused, refused := slices.Sorted(maps.Keys(choices)), map[string]int{}, 0
	for seed := range uint64(6) {
		random, entries := rand.New(rand.NewPCG(seed, 0)), map[string][]byte{}
		good, stored, order := inputs{}, render.Stored{}, random.Perm(len(names))
		for step := 1; step <= 40; step++ {
			in, changed := maps.Clone(good), names[order[step%len(names)]]
			in["ROTATE"], in["SEED"] = 0, 0
			if step > 1 {
				in[changed] = random.IntN(len(choices[changed]))
			}
			stored.Reported = map[string]render.Reported{"a": {Older: in.text("OLDER_AGENT") != ""}}
			if seed := in.text("SEED"); seed != "" {
				stored.Clusters["a"].Generated["chart:app"].Parts["seed"] = fmt.Sprint(seed, step)
			}
			stored.Confined = nil
			if namespace := in.text("CONFINED"); namespace != "" {
				stored.Confined = map[v1.TemplateRef][]string{{Name: "t", Version: step}: {namespace}}
			}

			env := in.environment(step)
			_, _, want := renderChange(t, in.documents(t, step), stored, env)
			env.Cache = &render.Cache{Objects: &revision.Pool{}, Read: func(key string) []byte { return entries[key] }}
			fleet, rendered, got := renderChange(t, in.documents(t, step), stored, env)
			maps.Copy(entries, env.Cache.Added())
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("seed %d, step %d, after a change of %s: -cold +warm:\n%s", seed, step, changed, diff)
			}
			for _, group := range fleet.Clusters[0].ReusedGroups() {
				reused[group]++
			}
			if rendered == nil {
				if step == 1 {
					t.Fatal(got.Problems)
				}
				refused++
				continue
			}
			good, stored = in, fleet.AsStored()
			stored.Released = func(context.Context, string) (*revision.Revision, error) { return rendered, nil }
		}
	}
	if min(reused["app"], reused["crds"], reused["plain"]) < 50 || refused < 5 {
		t.Errorf("of 240 plans, %d were refused, and these were reused: %v", refused, reused)
	}
}
