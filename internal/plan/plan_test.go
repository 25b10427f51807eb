package plan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
)

// fleet is a version whose groups are given, and a cluster for each of values.
func fleet(t *testing.T, version int, groups string, values ...string) *document.Set {
	t.Helper()
	text := fmt.Sprintf(`{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: %d, groups: [%s],
	  parameters: [{key: site, type: string, default: x}, {key: pw, type: string, format: password, default: hunter%[1]d}]}}`, version, groups)
	for i, v := range values {
		text += fmt.Sprintf("\n---\n{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c%d}, spec: {template: {name: t, version: %d}, values: {%s}}}", i, version, v)
	}
	nodes, problems := document.Parse("f", []byte(text))
	if problems != nil {
		t.Fatal(problems)
	}
	set, _ := document.Decode(nodes)
	return set
}

func group(head string, objects ...string) string {
	return fmt.Sprintf("{%s, body: %q}", head, strings.Join(objects, "\n---\n"))
}

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, name, rest)
}

func widget(name, spec string) string { return object("a/v1", "W", name, "spec: "+spec) }

func between(t *testing.T, before, after *document.Set) *plan.Plan {
	t.Helper()
	p, err := plan.Offline(t.Context(), before, after, render.Environment{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// brief writes the changes of a plan's first group on one line. A destructive one has a "!".
func brief(p *plan.Plan) string {
	var words []string
	for _, group := range p.Groups[:min(1, len(p.Groups))] {
		for _, change := range group.Changes {
			words = append(words, string(change.Action)+map[bool]string{true: "!"}[change.Destructive], change.Name)
			for _, field := range change.Fields {
				if field.Hidden {
					words = append(words, field.Path+":hidden")
				} else {
					words = append(words, fmt.Sprintf("%s:%s→%s", field.Path, field.Before, field.After))
				}
			}
		}
	}
	return strings.Join(words, " ") + p.Errors().Error()
}

func TestDifferences(t *testing.T) {
	main := func(objects ...string) string { return group("name: main", objects...) }
	spec := func(spec string) string { return main(widget("w", spec)) }
	a, b, c := widget("a", "1"), widget("b", "1"), widget("c", "1")
	namespace := object("v1", "Namespace", "ns", "")
	secret := func(rest string) string { return main(object("v1", "Secret", "s", rest)) }
	for name, test := range map[string]struct{ before, after, want string }{
		"order and comments are no change": {spec("{a: 1, b: 2}"), main("# note\n" + widget("w", "{b: 2, a: 1}")), ""},
		"nor is a move between groups":     {main(a), group("name: other", a), ""},
		"fields":                           {spec("{a: 9007199254740993, b/c: 1}"), spec("{a: 9007199254740992, d: [1]}"), "update w /spec/a:9007199254740993→9007199254740992 /spec/b~1c:1→null /spec/d:null→[1]"},
		"lists go by their merge key":      {spec("[{name: a, v: 1}, {name: b}]"), spec("[{name: z}, {name: a, v: 2}]"), `update w /spec/0:null→{"name":"z"} /spec/1/v:1→2 /spec/1:{"name":"b"}→null`},
		"a new order is a change":          {spec("[{name: a}, {name: b}]"), spec("[{name: b}, {name: a}]"), `update w /spec:["a","b"]→["b","a"]`},
		"a secret in any kind":             {spec(`{dsn: "db://{{ .pw }}", sum: "{{ sha1sum .pw }}"}`), spec(`{dsn: "db://{{ .pw }}", sum: "{{ sha1sum .pw }}"}`), "update w /spec/dsn:hidden /spec/sum:hidden"},
		"a secret within what is added":    {spec("{}"), spec(`{a: {b: "{{ .pw }}"}}`), "update w /spec/a:hidden"},
		"a secret that is taken out":       {spec(`[{name: a, v: "{{ .pw }}"}]`), spec("[{name: z}, {name: a, v: plain}]"), `update w /spec/0:null→{"name":"z"} /spec/1/v:hidden`},
		"a secret as a key":                {spec(`{"{{ .pw }}": 1}`), spec(`{"{{ .pw }}": 1}`), "update w /spec:hidden"},
		"all that a Secret holds":          {secret("stringData: {a: hunter1}"), secret("stringData: {a: hunter2}"), "update s /stringData/a:hidden"},
		"one object of three":              {main(a, b, c), main(a, b), "delete c"},
		"most objects":                     {main(a, b, c), main(a), "delete! b delete! c"},
		"most of those that are enforced":  {main(a) + "," + group("name: r, mode: report", b, c), group("name: r, mode: report", b, c), "delete! a"},
		"what holds data":                  {main(a, b, namespace), main(a, b), "delete! ns"},
		"unless it is never pruned":        {group("name: main, mode: once", namespace), "", "delete ns"},
		"an immutable field":               {secret("type: a"), secret("type: b"), `replace! s /type:"a"→"b"`},
		"a default that is spelled out":    {secret(""), secret("type: Opaque"), `update s /type:null→"Opaque"`},
		"an immutable object":              {secret("immutable: true"), secret("immutable: true, stringData: {a: b}"), "replace! s /stringData:hidden"},
	} {
		t.Run(name, func(t *testing.T) {
			p := between(t, fleet(t, 1, test.before, ""), fleet(t, 2, test.after, ""))
			text, _ := json.Marshal(p.PlanSummary)
			if got := brief(p); got != test.want || strings.Contains(string(text), "hunter") || p.NeedsApproval() != strings.Contains(got, "!") {
				t.Errorf("\n got %s\nwant %s\n%s", got, test.want, text)
			}
		})
	}
}

func TestClustersThatChangeAlikeFormOneGroup(t *testing.T) {
	values := []string{"site: a", "site: b", "site: gpu", "site: broken", "site: same"}
	before := fleet(t, 1, group("name: main", widget("w", `{image: "1", url: same}`)), values...)
	after := fleet(t, 2, group("name: main",
		widget("w", `{image: "{{ ternary 1 2 (eq .site "same") }}", url: "{{ .site }}"}`),
		`{{ if eq .site "gpu" }}`+widget("gpu", "1")+`{{ else if eq .site "broken" }}{{ fail "no" }}{{ end }}`), values...)
	p := between(t, before, after)

	fields := p.Groups[0].Changes[0].Fields
	got := fmt.Sprintln(p.Groups[0].Clusters, p.Groups[1].Clusters, p.Blocked[0].Cluster, p.Unchanged, p.SpecOnly, fields[0].Varies, fields[1].Varies)
	if want := "[c0 c1] [c2] c3 1 [c4] false true\n"; got != want {
		t.Errorf("\n got %swant %s", got, want)
	}
	if again := between(t, before, after); again.ID != p.ID || between(t, before, before).ID == p.ID {
		t.Errorf("the ID %s does not follow the input", p.ID)
	}
}

func TestAHundredClustersWithThreeExceptionsAreTwoGroups(t *testing.T) {
	values := slices.Repeat([]string{""}, 100)
	values[7], values[8], values[9] = "site: gpu", "site: gpu", "site: gpu"
	p := between(t, fleet(t, 1, group("name: main", widget("w", "{image: a}")), values...),
		fleet(t, 2, group("name: main", widget("w", "{image: b}"), `{{ if eq .site "gpu" }}`+widget("gpu", "1")+"{{ end }}"), values...))
	if len(p.Groups) != 2 || len(p.Groups[0].Clusters) != 97 || len(p.Groups[1].Clusters) != 3 || p.Groups[0].Changes[0].Fields[0].Varies {
		t.Errorf("got %+v", p.Groups)
	}
}

func TestWhatMakesTwoChangesTheSame(t *testing.T) {
	for name, test := range map[string]struct {
		body   string
		groups int
	}{
		"a name made from the cluster's": {widget(`"cfg-{{ .Cluster.Name }}"`, "{v: VERSION}"), 1},
		"a name made from a value":       {widget(`"{{ .site }}-cfg"`, "{v: VERSION}"), 1},
		"a key made from a value":        {widget("w", `{"{{ .site }}": VERSION}`), 1},
		"another place in a list":        {widget("w", `[{{ if eq .site "a" }}{name: extra}, {{ end }}{name: web, v: VERSION}]`), 1},
		"another item of a list":         {widget("w", `[{name: {{ ternary "web" "api" (eq .site "a") }}, v: VERSION}]`), 2},
		"another object":                 {widget(`{{ ternary "web" "api" (eq .site "a") }}`, "{v: VERSION}"), 2},
	} {
		t.Run(name, func(t *testing.T) {
			at := func(version int) *document.Set {
				return fleet(t, version, group("name: main", strings.ReplaceAll(test.body, "VERSION", fmt.Sprint(version))), "site: a", "site: b")
			}
			if p := between(t, at(1), at(2)); len(p.Groups) != test.groups {
				t.Errorf("got %+v %v", p.Groups, p.Errors())
			}
		})
	}
}

func TestRemovingAMachineIsDestructive(t *testing.T) {
	infrastructure := func(version int, documents ...string) *document.Set {
		return fleet(t, version, "], infrastructure: {sections: ["+group("name: hosts", documents...)+"]}, generated: [", "")
	}
	host := func(address string) string { return "{kind: SSHHost, host: " + address + "}" }
	pools := func(pools string) string { return "{kind: CloudConfiguration, nodeGroups: [" + pools + "]}" }
	for name, test := range map[string]struct {
		before, after []string
		want          string
	}{
		"the first of three": {[]string{host("a"), host("b"), host("c")}, []string{host("b"), host("c")}, "delete! a"},
		"one for another":    {[]string{host("a")}, []string{host("b")}, "create b delete! a"},
		"a new order":        {[]string{host("a"), host("b")}, []string{host("b"), host("a")}, ""},
		"a secret address":   {[]string{host("a"), host(`"{{ .pw }}"`)}, []string{host("a")}, "delete! #1"},
		"more replicas":      {[]string{pools("{name: w, replicas: 2}")}, []string{pools("{name: w, replicas: 3}")}, "update #1 /nodeGroups/0/replicas:2→3"},
		"fewer replicas":     {[]string{pools("{name: w, replicas: 2}")}, []string{pools("{name: w, replicas: 1}")}, "update! #1 /nodeGroups/0/replicas:2→1"},
		"an autoscaled pool": {[]string{"{kind: C, workers: {machinePools: [{name: w}]}}"}, []string{"{kind: C, workers: {machinePools: []}}"}, `update! #1 /workers/machinePools/0:{"name":"w"}→null`},
		"a pool less":        {[]string{pools("{name: w, replicas: 2}")}, []string{pools("")}, `update! #1 /nodeGroups/0:{"name":"w","replicas":2}→null`},
	} {
		t.Run(name, func(t *testing.T) {
			p := between(t, infrastructure(1, test.before...), infrastructure(2, test.after...))
			warned := slices.ContainsFunc(p.Notices, func(n v1.PlanNotice) bool { return n.Kind == v1.NoticeIrreversible })
			if got := brief(p); got != test.want || warned != strings.Contains(got, "!") || len(p.Parts[0].Grants) > 0 {
				t.Errorf("\n got %s %v\nwant %s", got, p.Notices, test.want)
			}
		})
	}
}

func TestAPasswordIsHiddenWhereverItLands(t *testing.T) {
	at := func(version int) *document.Set {
		return fleet(t, version, group("name: main", object("v1", "ConfigMap", "c", `data: {plain: "{{ .pw }}", encoded: "{{ b64enc .pw }}"}`), widget("w", `[{name: "{{ .pw }}"}]`))+
			"], infrastructure: {sections: ["+group("name: ssh", `{kind: SSHConfig, sudoPassword: "{{ .pw }}"}`)+"]}, generated: [", "")
	}
	p := between(t, at(1), at(2))
	text, _ := json.Marshal(p.PlanSummary)
	want := "update #1 /sudoPassword:hidden update c /data/encoded:hidden /data/plain:hidden update w /spec/0:hidden /spec/0:hidden"
	if got := brief(p); got != want || strings.Contains(string(text), "hunter") || strings.Contains(string(text), "aHVudGVy") {
		t.Errorf("\n got %s\nwant %s\n%s", got, want, text)
	}
}
