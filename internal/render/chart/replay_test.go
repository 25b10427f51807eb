package chart_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// uses are the ways in which a file can depend on a string, or leave something for later files.
var uses = []string{
	`{{ .Values.a }}`, `{{ .Values.b | upper }}`, `{{ .Values.nested }}`, `{{ toYaml .Values.nested | sha1sum }}`,
	`{{ range .Values.list }}{{ . }}{{ end }}`, `{{ .Values.YAML | sha1sum }}`, `{{ .Values.global.g }}`,
	`{{ len .Values.a }}`, `{{ .Values.b | len }}`, `{{ index .Values.a 0 }}`, `{{ index .Values.table .Values.a }}`,
	`{{ get .Values.table .Values.b }}`, `{{ hasKey .Values.table .Values.a }}`, `{{ dig .Values.a "none" .Values.table }}`,
	`{{ pick .Values.table .Values.a | len }}`, `{{ omit .Values.table .Values.b | len }}`, `{{ pluck .Values.a .Values.table | len }}`,
	`{{ dict .Values.a 1 "x" 2 | len }}`, `{{ kindIs .Values.a "" }}`, `{{ typeIs .Values.b "" }}`, `{{ .Files.Get .Values.a }}`,
	`{{ if eq .Values.a "x" }}yes{{ end }}`, `{{ if .Values.b }}yes{{ end }}`, `{{ default "none" .Values.b | kindOf }}`,
	`{{ include .Values.name . }}`, `{{ tpl .Values.a . }}`, `{{ tpl "{{ .Values.b }}" . }}`, `{{ randAlpha 8 }}`, `constant`,
	`{{ $_ := set .Values "left" (upper .Values.a) }}`, `{{ $_ := set . "left" (randAlpha 8) }}`, `{{ $_ := set .Values "left" "fixed" }}`,
	`{{ if eq .Values.a "x" }}{{ $_ := set .Values "left" "sometimes" }}{{ end }}`, `{{ if eq .Values.b "x" }}{{ $_ := unset .Values "left" }}{{ end }}`,
	`{{ $_ := mergeOverwrite .Values.table (dict "x" (upper .Values.b)) }}`, `{{ $_ := mergeOverwrite (dict) (dict "t" .Values.table) (dict "t" (dict "x" (upper .Values.a))) }}`,
	`{{ $_ := set .Values "own" (dict) }}`, `{{ if hasKey .Values "own" }}{{ $_ := set .Values.own "k" (upper .Values.a) }}{{ end }}`,
	`{{ $_ := set .Values "own" (dict "k" (splitList "," "b,a")) }}`,
	`{{ if and .Values.own (eq .Values.a "x") }}{{ $_ := sortAlpha .Values.own.k }}{{ end }}`,
	`{{ .Values.left }}`, `{{ .left }}`, `{{ .Values.table.x }}`, `{{ .Values.own }}`,
}

func randomChart(random *rand.Rand) files {
	f := files{
		"values.yaml": "table: {x: first, string: second}", "x": "text",
		"templates/_names.tpl":   `{{ define "x" }}one{{ end }}{{ define "string" }}two{{ end }}{{ define "long-one" }}three{{ end }}`,
		"charts/sub/Chart.yaml":  "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/sub/templates/w": `{apiVersion: example.org/v1, kind: Widget, metadata: {name: sub}, v: "{{ .Values.global.g }}"}`,
	}
	for i := range 6 {
		const object = "apiVersion: example.org/v1\nkind: Widget\nmetadata: {name: w%d}\nv: |\n  -%s\n"
		f[fmt.Sprintf("templates/%d.yaml", i)] = fmt.Sprintf(object, i, uses[random.IntN(len(uses))])
	}
	return f
}

func randomInput(t *testing.T, random *rand.Rand) chart.Input {
	text := func() string { return []string{"x", "string", "long-one"}[random.IntN(3)] }
	var values v1.Node
	const shape = `{"a": %q, "b": %q, "name": %q, "nested": {"c": %q}, "list": [%q], "global": {"g": %q}}`
	if err := values.UnmarshalJSON(fmt.Appendf(nil, shape, text(), text(), text(), "nested-"+text(), "listed-"+text(), "global-"+text())); err != nil {
		t.Fatal(err)
	}
	values.Get("b").Secret = random.IntN(4) == 0
	return chart.Input{Release: "app", Namespace: "shop", Kubernetes: "v1.34.0", Values: &values, Entropy: chart.Entropy{Seed: text()}}
}

func load(t *testing.T, archive string) *chart.Chart {
	t.Helper()
	packed, _ := base64.StdEncoding.DecodeString(archive)
	loaded, problems := chart.Load(packed, "app")
	if loaded == nil {
		t.Fatal(problems)
	}
	return loaded
}

func describe(out *chart.Output) (lines []string) {
	for _, o := range out.Objects {
		line := string(o.Root.AppendJSON(nil))
		for pointer, node := range o.Root.Walk() {
			line += fmt.Sprint(" ", pointer, node.Secret, o.Locate(node.At))
		}
		lines = append(lines, line)
	}
	return append(lines, fmt.Sprint(out.Problems, out.Usage, out.Drew))
}

func TestAChartThatHasRenderedOtherValuesGivesWhatAFreshOneDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(160) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := randomChart(random)
		archive := f.archive(t)
		warm := load(t, archive)
		for range 4 {
			in := randomInput(t, random)
			want := load(t, archive).Render(in)
			if want.Problems != nil {
				t.Fatalf("seed %d: %v", seed, want.Problems)
			}
			if diff := cmp.Diff(describe(want), describe(warm.Render(in))); diff != "" {
				t.Fatalf("seed %d, %s: -fresh +warm:\n%s\n%s", seed, in.Values.AppendJSON(nil), diff, strings.ReplaceAll(fmt.Sprint(f), "templates/", "\n"))
			}
		}
	}
}

func TestOnlyTheFilesThatReadAChangedStringRunAgain(t *testing.T) {
	t.Parallel()
	other := strings.Replace(printing("{{ .Values.a }}")["templates/w.yaml"], "name: w", "name: other", 1)
	loaded := load(t, printing("{{ .Values.b }}").with(files{"templates/x.yaml": other}).archive(t))
	render := func(values string) []chart.Object {
		in := chart.Input{Kubernetes: "v1.34.0", Values: &v1.Node{}}
		if err := in.Values.UnmarshalJSON([]byte(values)); err != nil {
			t.Fatal(err)
		}
		return loaded.Render(in).Objects
	}
	render(`{"a": "one", "b": "same"}`)
	loaded.BreakTemplate("templates/w.yaml")
	if objects := render(`{"a": "two", "b": "same"}`); len(objects) != 2 || objects[1].Root.TextOf("v") != "two" {
		t.Errorf("got %d objects", len(objects))
	}
	if objects := render(`{"a": "two", "b": "changed"}`); len(objects) != 1 {
		t.Errorf("the file that reads the string has not run: there are %d objects", len(objects))
	}
}

func TestTwoSubchartsWithOneNameEachHaveTheirOwnContext(t *testing.T) {
	t.Parallel()
	const object = `{apiVersion: example.org/v1, kind: Widget, metadata: {name: %s}, v: "{{ .Chart.Version }}"}`
	r := fleet{chart: files{
		"charts/old/Chart.yaml":                   "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/old/templates/w.yaml":             fmt.Sprintf(object, "old"),
		"charts/old/charts/deep/Chart.yaml":       "{apiVersion: v2, name: deep, version: 3.0.0}",
		"charts/old/charts/deep/templates/w.yaml": fmt.Sprintf(object, "deep"),
		"charts/new/Chart.yaml":                   "{apiVersion: v2, name: sub, version: 2.0.0}",
	}}.offline(t)
	if got := r.v(t, "a").Str + " " + gjson.GetBytes(r.revisions["a"].Groups[0].Objects[1].JSON, "v").Str; got != "3.0.0 1.0.0" {
		t.Errorf("the versions are %s", got)
	}
}

func TestFunctionsThatCostMoreThanTheySeemAreBounded(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{{ tpl (printf "{{ toToml %s }}" (repeat 20000 "1 ")) . }}`:                                  "it is given 20000 arguments",
		`{{ $s := repeat 20000000 "x" }}{{ range until 3000 }}{{ if kindIs $s 1 }}{{ end }}{{ end }}`: "exceeds the limit",
	} {
		expectPart(t, fleet{chart: printing(text)}.offline(t).said, want)
	}
}

func TestHelmsOwnFunctionsGiveItsResults(t *testing.T) {
	t.Parallel()
	const text = `{{ list (toToml (dict "a" 1)) (fromToml "b = 2").b (durationSeconds "1m") (toYamlPretty (dict "c" (list 3))) | toJson }}`
	expectPart(t, fleet{chart: printing(text)}.offline(t).v(t, "a").Raw, `["a = 1\n",2,60,"c:\n  - 3"]`)
}
