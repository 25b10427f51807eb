package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
)

// documents reads some that are given without their braces and apiVersion.
func documents(t *testing.T, docs ...string) *document.Set {
	t.Helper()
	nodes, problems := document.Parse("f", []byte("{apiVersion: slipway.dev/v1, "+strings.Join(docs, "}\n---\n{apiVersion: slipway.dev/v1, ")+"}"))
	set, unread := document.Decode(nodes)
	if problems.Merge(unread); problems.Failed() {
		t.Fatal(problems)
	}
	return set
}

func edge(version int, rest string, objects ...string) string {
	return fmt.Sprintf("kind: Template, metadata: {name: edge}, spec: {version: %d, %s groups: [%s]}", version, rest, group("name: main", objects...))
}

func onEdge(metadata string, version int, rest string) string {
	return fmt.Sprintf("kind: Cluster, metadata: {name: %s}, spec: {template: {name: edge, version: %d}, %s}", metadata, version, rest)
}

func TestAPlanOpensWithWhatWasDeclared(t *testing.T) {
	first := edge(1, `parameters: [{key: host, type: string}, {key: size, type: string}, {key: old, type: string}, {key: pods, type: number, default: 1},
	  {key: token, type: string}],`)
	v2 := edge(2, `parameters: [{key: domain, type: string}, {key: size, type: string}, {key: tier, type: string}, {key: pods, type: number, default: 2},
	  {key: pw, type: string, format: password}],
	  migrations: [{from: 1, drop: [old], rename: {host: domain, token: pw}, map: {size: {s: small}}, set: {tier: gold}}],`)
	p := between(t,
		documents(t, first, onEdge("a, labels: {example.org/env: dev}", 1, "values: {host: a.org, size: s, old: x, token: hunter1}")),
		documents(t, first, v2, onEdge("a, labels: {example.org/env: prod}", 2, "values: {domain: b.org, size: small, pw: hunter2}")))
	want := `template edge v1 → v2
a migration renames host to domain
a migration renames token to pw
value domain: "a.org" → "b.org"
value old: "x" → none (dropped by a migration)
value pods: 1 → 2 (the default)
value pw: hidden, changed
value size: "s" → "small" (mapped by a migration)
value tier: none → "gold" (set by a migration)
label example.org/env: "dev" → "prod"`
	got := entries(p, v1.SectionDeclared)
	if text, _ := json.Marshal(p.PlanSummary); got != want || len(p.Groups) > 0 || strings.Contains(string(text), "hunter") {
		t.Errorf("got\n%s\nwant\n%s\n%s", got, want, text)
	}
}

func TestANewDocumentShowsItsContentWithoutItsSecrets(t *testing.T) {
	p := between(t, &document.Set{}, documents(t,
		"kind: ClusterProfile, metadata: {name: p}, spec: {license: hunter1, values: {zone: south, token: {value: hunter2, secret: true}}}",
		"kind: RolloutPolicy, metadata: {name: r}, spec: {waves: [{name: canary}]}",
		"kind: Catalog, metadata: {name: c}, spec: {fields: [{key: ip, type: string}, {key: pw, type: string, format: password, default: hunter3}]}"))
	text, _ := json.Marshal(p.Additions)
	for _, want := range []string{`"values.zone","before":null,"after":"south"`, `"waves[canary]"`, `"fields[ip]"`} {
		if !strings.Contains(string(text), want) || strings.Contains(string(text), "hunter") {
			t.Errorf("got %s\nwant %s", text, want)
		}
	}
}

func TestALabelThatChangesEverywhereIsOneLine(t *testing.T) {
	at := func(version int) *document.Set {
		var objects []string
		for i := range 400 {
			objects = append(objects, widget(fmt.Sprintf("w%d, labels: {app.kubernetes.io/version: v%d}", i, version), fmt.Sprint(i == 7 && version == 2)))
		}
		return fleet(t, version, group("name: main", objects...), "")
	}
	p := between(t, at(1), at(2))
	if got, want := entries(p, v1.SectionRepeated), `label app.kubernetes.io/version: "v1" → "v2", in 400 objects`; got != want {
		t.Errorf("got %s", got)
	}
	for i, change := range p.Groups[0].Changes {
		if change.Folded != (i != 7) {
			t.Errorf("got %+v", change)
		}
	}
}

func TestACRDIsToldByTheVersionsAndFieldsThatComeAndGo(t *testing.T) {
	version := func(name, fields string) string {
		return fmt.Sprintf("{name: %s, served: true, storage: %v, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}", name, name == "v1", fields)
	}
	crd := func(versions ...string) string {
		return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "ws.a.org",
			"spec: {group: a.org, scope: Cluster, names: {kind: W, plural: ws}, versions: ["+strings.Join(versions, ", ")+"]}")
	}
	const name = "CustomResourceDefinition ws.a.org: "
	expectRisks(t, v1.SectionCRDs, map[string]riskCase{
		"versions": {crd(version("v0", ""), version("v1", "")), crd(version("v1", ""), version("v2", "")), name + "adds version v2; !removes version v0"},
		"fields": {
			crd(version("v1", "a: {type: string}, l: {type: array, items: {type: object, properties: {x1: {type: string}}}}")),
			crd(version("v1", "l: {type: array, items: {type: object, properties: {x1: {type: integer}, properties: {type: string}}}}")),
			name + "!removes spec.a; changes the type of spec.l[].x1; adds spec.l[].properties",
		},
		"descriptions": {
			crd(version("v1", "a: {type: string}")), crd(version("v1", "a: {type: string, description: text}")),
			name + "1 change to descriptions, defaults or validation",
		},
	})
}

func TestListsWithNoMergeKeyAreComparedItemByItem(t *testing.T) {
	for name, test := range map[string]riskCase{
		"an insertion":  {"[a, b, c]", "[a, x, b, c]", `/spec/1:null→"x"`},
		"a shift":       {"[a, b, c]", "[b, c, d]", `/spec/0:"a"→null /spec/2:null→"d"`},
		"a flag":        {"[--a=1, --b=1]", "[--new, --a=2, --b=1]", `/spec/1:"--a=1"→"--a=2" /spec/0:null→"--new"`},
		"an edited map": {"[{a: 1, b: 1, c: [p]}]", "[{z: 1}, {a: 1, b: 1, c: [p, q]}]", `/spec/1/c/1:null→"q" /spec/0:null→{"z":1}`},
		"a secret":      {`[a, "{{ .pw }}"]`, `[b, c, a, "{{ .pw }}"]`, `/spec/0:null→"b" /spec/1:null→"c" /spec/3:hidden`},
	} {
		t.Run(name, func(t *testing.T) {
			p := between(t, fleet(t, 1, group("name: main", widget("w", test.before)), ""), fleet(t, 2, group("name: main", widget("w", test.after)), ""))
			if got := brief(p); got != "update w "+test.want {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAPatchThatHidesAChangeIsToldOf(t *testing.T) {
	image := func(name string) string {
		return "{spec: {template: {spec: {containers: [{name: app, image: " + name + "}]}}}}"
	}
	const prefix = "its patch hides a change to Deployment web: spec.template.spec.containers[app]."
	for name, test := range map[string]struct {
		patch   string
		version int
		want    string
	}{
		"a forgotten hotfix":       {image("hotfix"), 2, prefix + `image would be "v2", but the patch sets "hotfix"`},
		"a version that's a draft": {image("hotfix"), 1, prefix + `image would be "v2", but the patch sets "hotfix"`},
		"a list that is replaced":  {"{spec: {template: {spec: {containers: [{name: app, args: [a]}]}}}}", 2, prefix + `args[] would get "b", but the patch leaves that out`},
		"a patch that agrees":      {image("v2"), 2, ""},
		"another field":            {"{spec: {replicas: 3}}", 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			patches := fmt.Sprintf("patches: [{target: {kind: Deployment}, patch: %q}]", test.patch)
			p := between(t,
				documents(t, edge(1, "", deployment("", "image: v1, args: [a]")), onEdge("a", 1, patches)),
				documents(t, edge(test.version, "", deployment("", "image: v2, args: [a, b]")), onEdge("a", test.version, patches)))
			if got := entries(p, v1.SectionPatches); got != test.want {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAProfilesPatchMustMatchInSomeCluster(t *testing.T) {
	template := edge(1, "", widget(`"{{ .Cluster.Name }}"`, "{}"))
	for name, test := range map[string]struct {
		target   string
		clusters []string
		refused  bool
	}{
		"in none":       {"typo", []string{"a", "b"}, true},
		"in one":        {"b", []string{"a", "b"}, false},
		"with no users": {"typo", nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			docs := []string{template, "kind: ClusterProfile, metadata: {name: p}, spec: {patches: [{target: {name: " + test.target + "}, patch: '{spec: {a: 1}}'}]}"}
			for _, cluster := range test.clusters {
				docs = append(docs, onEdge(cluster, 1, "profile: p"))
			}
			_, err := plan.Offline(t.Context(), &document.Set{}, documents(t, docs...), render.Environment{})
			if refused := err != nil && strings.Contains(err.Error(), "profile p: the patch matches no object in any cluster"); refused != test.refused || !refused && err != nil {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAnObjectOpensInFullForOneCluster(t *testing.T) {
	at := func(version int, more string) *document.Set {
		return fleet(t, version, group("name: main", widget(`"w-{{ .site }}"`, fmt.Sprintf(`{same: "{{ .site }}", pw: "{{ .pw }}", url: "a://u:hunter@h", v: %d}`, version)), more), "site: a", "site: b")
	}
	p := between(t, at(1, object("v1", "Secret", "old", "stringData: {k: hunter}")), at(2, widget("new", `"{{ .pw }}"`)))
	opened, err := p.OpenOffline(t.Context(), plan.ObjectQuery{Cluster: "c1", Pattern: "*"})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(opened)
	for _, want := range []string{`"name":"w-b"`, `"   same: b"`, `"-  v: 1"`, `"+  v: 2"`, `"+  pw: (hidden, changed)"`, `"+spec: (hidden)"`, `"-  k: (hidden)"`} {
		if !strings.Contains(string(text), want) || strings.Contains(string(text), "hunter") {
			t.Errorf("got %s\nwant %s", text, want)
		}
	}
}

func TestAShortPlanNamesEachObjectOfARepeatedChange(t *testing.T) {
	t.Parallel()
	at := func(version int) *document.Set {
		var objects []string
		for i := range 6 {
			objects = append(objects, widget(fmt.Sprintf("w%d, labels: {team: t%d%d, example.org/version: c%[3]d}", i, i, version), fmt.Sprintf("{size: %d}", version)))
		}
		return fleet(t, version, group("name: main", objects...), "")
	}
	if got := entries(between(t, at(1), at(2)), v1.SectionRepeated); got != `label example.org/version: "c1" → "c2", in 6 objects` {
		t.Errorf("got %s", got)
	}
}

func TestAPatchThatHidesWhatALabelChangesIsToldOf(t *testing.T) {
	t.Parallel()
	at := func(env string) *document.Set {
		return documents(t, edge(1, "", widget("w", `{env: "{{ .Cluster.Labels.env }}"}`)),
			onEdge("a, labels: {env: "+env+"}", 1, "patches: [{target: {kind: W}, patch: '{spec: {env: old}}'}]"))
	}
	if got := entries(between(t, at("dev"), at("prod")), v1.SectionPatches); !strings.Contains(got, `spec.env would be "prod"`) {
		t.Errorf("got %s", got)
	}
}

func TestAnUpgradeAfterWhichAProfilesPatchMatchesNothing(t *testing.T) {
	const note = "a patch of profile p has changed W old, and now matches no object"
	for name, test := range map[string]struct {
		target   string
		upgraded []string
		want     string
	}{
		"in some clusters it is noted":  {"old", []string{"a"}, note},
		"in all clusters it is refused": {"old", []string{"a", "b"}, "profile p: the patch has changed W old, and would match no object in any cluster"},
		"one that matches both":         {"old|new", []string{"a", "b"}, ""},
		"one that has never matched":    {"typo", []string{"a", "b"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stored := documents(t, edge(1, "", widget("old", "{}")), edge(2, "", widget("new", "{}")), onEdge("a", 1, "profile: p"), onEdge("b", 1, "profile: p"),
				"kind: ClusterProfile, metadata: {name: p}, spec: {patches: [{target: {name: "+test.target+"}, patch: '{spec: {a: 1}}'}]}")
			var moved []string
			for _, cluster := range test.upgraded {
				moved = append(moved, onEdge(cluster, 2, "profile: p"))
			}
			p, err := plan.Offline(t.Context(), stored, documents(t, moved...), render.Environment{})
			got := fmt.Sprint(err)
			if err == nil {
				got = entries(p, v1.SectionNotes)
			}
			if !strings.Contains(got, test.want) || test.want == "" && got != "" {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}
