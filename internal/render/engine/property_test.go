package engine_test

import (
	"strings"
	"testing"
	"text/template"
	"unicode/utf8"

	"github.com/Masterminds/sprig/v3"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// routes are ways in which a value can reach the output. Each should put .v, whole, at "got".
var routes = []string{
	`got: {{ .v }}`, `got: "{{ .v }}"`, `got: '{{ .v }}'`, `got: {{ .v | quote }}`, `got: {{ .v | squote }}`, `got: !!str {{ .v }}`,
	"got: {{ .v }} # {{ .v }}\n# {{ .v }}", "got:\n  {{ .v }}", `got: {{ .v | nindent 2 }}`, "got:\n{{ .v | quote | indent 4 }}",
	`got: {{ $x := .v }}{{ $x }}`, `got: {{ with $x := list .v }}{{ index . 0 }}{{ end }}`, `got: {{ range list .v }}{{ . }}{{ end }}`,
	`got: {{ range $k, $_ := dict .v 1 }}{{ $k }}{{ end }}`, `got: {{ index . "v" }}`, `got: {{ get (dict "k" .v) "k" }}`,
	`got: {{ printf "%s" .v }}`, `got: {{ printf "%v%s" "" .v }}`, `got: {{ print .v }}`, `got: {{ cat .v }}`, `got: {{ toString .v }}`,
	`got: {{ .v | b64enc | b64dec }}`, `got: {{ ternary .v "x" true }}`, `got: {{ and true .v }}`, `got: {{ list .v | join "," }}`,
	`got: {{ template "echo" .v }}`, `got: {{ include "echo" .v }}`, `got: {{ include "echo" .v | quote }}`, `got: {{ block "b" .v }}{{ . }}{{ end }}`,
	`got: {{ toYaml .v }}`, `got: {{ toJson .v }}`, `{{ toYaml (dict "got" .v) }}`, `{{ toYaml (dict "got" .v) | trim }}`,
	`got: {{ (toYaml (dict "k" .v) | fromYaml).k }}`, `got: {{ (toJson (dict "k" .v) | fromJson).k }}`,
	`got: {{ (toJson (dict "k" .v) | b64enc | b64dec | fromJson).k }}`,
	`got: {{ (include "pair" (dict "s" .v) | fromYaml).k }}`, `got: {{ (printf "k: %s" .v | fromYaml).k }}`, `got: {{ (printf "k: %q" .v | fromYaml).k }}`,
	`got: {{ (printf "{\"k\": \"%s\"}" .v | fromJson).k }}`,
}

// contexts are places in which .v stands with other things, and what should come of each.
var contexts = withRoutes(map[string]func(v string) any{
	`got: [{{ .v }}, x]`:                                 func(v string) any { return []any{v, "x"} },
	`got: {k: {{ .v }}, x: x}`:                           func(v string) any { return map[string]any{"k": v, "x": "x"} },
	"got:\n- {{ .v }}\n- - {{ .v }}":                     func(v string) any { return []any{v, []any{v}} },
	"got:\n  {{ .v }}: x":                                func(v string) any { return map[string]any{v: "x"} },
	`got: { {{ .v }}: x }`:                               func(v string) any { return map[string]any{v: "x"} },
	`got: {{- toYaml (dict .v (list .v)) | nindent 2 }}`: func(v string) any { return map[string]any{v: []any{v}} },
	`got: a{{ .v }}b {{ .v }}`:                           func(v string) any { return "a" + v + "b " + v },
	`got: "a\t{{ .v }}\n"`:                               func(v string) any { return "a\t" + v + "\n" },
	"got: |\n  a{{ .v }}b\n":                             func(v string) any { return "a" + v + "b\n" },
	"got: >-\n  a\n  {{ .v }}b\n":                        func(v string) any { return "a " + v + "b" },
	"got: |+\n  {{- .v | nindent 2 }}":                   func(v string) any { return v + "\n" },
	"got: |-\n  {{- include \"echo\" .v | nindent 2 }}":  func(v string) any { return strings.TrimRight(v, "\n") },
})

func withRoutes(contexts map[string]func(v string) any) map[string]func(v string) any {
	for _, route := range routes {
		contexts[route] = func(v string) any { return v }
	}
	return contexts
}

// holds renders a context between two neighbours, and compares all that comes out.
func holds(t *testing.T, body *engine.Body, context, value string) {
	t.Helper()
	documents, problems := body.Execute(&engine.Render{}, map[string]any{"v": value})
	if problems != nil || len(documents) != 1 {
		t.Fatalf("%q in %q: %d documents, %v", value, context, len(documents), problems)
	}
	want := map[string]any{"before": "x", "got": contexts[context](value), "later": "x"}
	if diff := cmp.Diff(want, tree.Value(documents[0].Root)); diff != "" {
		t.Fatalf("%q in %q:\n%s", value, context, diff)
	}
}

func parseContexts() map[string]*engine.Body {
	shared, _ := engine.Parse(source("helpers", helpers), nil)
	bodies := map[string]*engine.Body{}
	for context := range contexts {
		bodies[context], _ = engine.Parse(source("body", "before: x\n"+strings.TrimSuffix(context, "\n")+"\nlater: x\n"), shared)
	}
	return bodies
}

func TestNoValueChangesTheStructure(t *testing.T) {
	tricky := rapid.SampledFrom([]string{
		"\n", "\n  ", "\n---\n", "\n...\n", "\nlater: y", ": ", " #", "- ", "? ", ",", "[", "]", "{", "}", `"`, "'", `\`, "|", ">", "&a ", "*a", "!!int ", "<<",
		"no", "true", "null", "~", "0123", "1e3", "1.30", "42", "", " ", "\t", "\r", "\x00", "\x7f", "\u0085", "\u2028", "\ufeff", "%s", "%", "{{ .v }}",
		"\uFDD0", "\uFDD00\uFDD1", `\uFDD0`, "\uFDD2",
	})
	values := rapid.Map(rapid.SliceOfN(rapid.OneOf(tricky, tricky, rapid.String()), 1, 5), func(parts []string) string { return strings.Join(parts, "") })
	bodies := parseContexts()
	for seed := range 600 {
		value := values.Example(seed)
		for context, body := range bodies {
			holds(t, body, context, value)
		}
	}
}

// FuzzBody checks that no body crashes the engine or prints Go's words for a missing value, and that no value escapes.
func FuzzBody(f *testing.F) {
	for context := range contexts {
		f.Add(context, "a\n---\nb: c")
	}
	for _, body := range goTemplates {
		f.Add("a: "+body, "no")
	}
	bodies := parseContexts()
	f.Fuzz(func(t *testing.T, body, value string) {
		if !utf8.ValidString(value) || !utf8.ValidString(body) {
			return // The document reader lets no such text through.
		}
		for context, known := range bodies {
			holds(t, known, context, value)
		}
		root := data()
		root["v"] = value
		documents, _ := run(body, root)
		if got := asJSON(documents); !strings.Contains(body+value, "<") && (strings.Contains(got, "<no value>") || strings.Contains(got, "<nil>")) {
			t.Errorf("got %s", got)
		}
	})
}

// goTemplates use the language and sprig in ways that must mean here what they mean anywhere.
var goTemplates = []string{
	`{{ if .missing }}a{{ else if .n }}b{{ else }}c{{ end }}{{ with .missing }}a{{ else with .s }}{{ . }}{{ end }}`,
	`{{ range $i, $e := .list }}{{ $i }}{{ $e }}{{ else }}none{{ end }}{{ range list }}x{{ else }}none{{ end }}`,
	`{{ range $k, $v := dict "b" 1 "a" 2 }}{{ $k }}{{ $v }}{{ end }}{{ range $i := 3 }}{{ $i }}{{ end }}`,
	`{{ range until 9 }}{{ if eq . 1 }}{{ continue }}{{ end }}{{ with eq . 4 }}{{ break }}{{ end }}{{ . }}{{ end }}`,
	`{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x }}{{ end }}{{ $x }}{{ range .list }}{{ $x = . }}{{ end }}{{ $x }}`,
	`{{ $e := 0 }}{{ range $e = .list }}{{ end }}{{ $e }}`,
	`{{ define "d" }}{{ . }}{{ $ }}{{ end }}{{ template "d" .n }}  {{- /* c */ -}}  {{ "a" | printf "%s-%s" "b" }}`,
	`{{ and 1 0 (fail "x") }}{{ or 0 "" "z" (fail "x") }}{{ not .list }}{{ 0 | and 1 }}{{ eq .n 1 2 3 }}{{ ne "a" .s }}{{ le "a" "b" }}`,
	`{{ len .list }}{{ len "é" }}{{ index .map "a" 0 }}{{ (index .map "z") }}{{ 'a' }}{{ 0x10 }}{{ 1.5 }}{{ print 1 2 "a" 3 }}{{ cat "a" 1 }}`,
	`{{ printf "%05d|%-4s|%x|%q|%6.2f|%t|%%|%[1]d" .n .s "hi" .s .f .yes }}`,
	`{{ trunc 2 "abc" }}{{ substr 1 2 "abc" }}{{ title "ab" }}{{ replace "a" "b" "aa" }}{{ trimPrefix "a" "ab" }}{{ repeat 2 "x" }}{{ kebabcase "aB" }}{{ plural "a" "b" 2 }}`,
	`{{ add 1 2 3 }}{{ sub .n 1 }}{{ div 7 2 }}{{ mod 7 2 }}{{ max 1 .n }}{{ ceil 1.2 }}{{ round 1.256 2 }}{{ round 3 1 }}{{ addf 0.1 0.2 }}{{ seq 3 }}`,
	`{{ sortAlpha .list | join "," }}{{ append .list "c" | rest | reverse | toJson }}{{ list "a" "b" "a" | uniq | toJson }}{{ without .list "a" | toJson }}`,
	`{{ has "a" .list }}{{ has 3 (list 3) }}{{ compact (list "" "a" 0) | toJson }}{{ concat .list (list 1) | toJson }}{{ chunk 1 .list | toJson }}{{ slice .list 1 | toJson }}`,
	`{{ dig "a" "b" "d" (dict "a" (dict "b" 1)) }}{{ dig "x" "d" .map }}{{ pick .map "z" | toJson }}{{ omit .map "a" | toJson }}{{ pluck "z" .map | toJson }}{{ get .map "q" }}`,
	`{{ merge (dict "a" "" "b" (dict "c" 1)) (dict "a" 1 "b" (dict "c" 2 "d" 2)) | toJson }}{{ mergeOverwrite (dict "a" 1 "b" (dict "c" 1)) (dict "a" 0 "b" (dict "d" 2)) | toJson }}`,
	`{{ $m := deepCopy .map }}{{ $_ := unset $m "a" }}{{ $_ := set $m "n" 1 }}{{ toJson $m }}{{ toPrettyJson .list }}{{ toJson "<" }}{{ toRawJson "<" }}`,
	`{{ coalesce "" .missing "x" }}{{ default 1 0 }}{{ empty (dict) }}{{ all 1 "" }}{{ any 1 "" }}{{ kindIs "string" .s }}{{ kindOf .map }}{{ deepEqual .list (list "b" "a") }}`,
	`{{ regexReplaceAll "(a)" "bab" "${1}x" }}{{ regexFindAll "." "ab" -1 | toJson }}{{ (split "." "a.b")._1 }}{{ sha256sum "a" }}{{ urlquery "a b" }}{{ html "<" }}{{ base "a/b" }}`,
	`{{ .lines | indent 2 | b64enc }}{{ .lines | quote | b64enc }}{{ quote 1 "a" }}{{ mustToJson .n }}{{ mustFirst .list }}`,
}

func TestTheLanguageMeansWhatItDoesInGo(t *testing.T) {
	for _, body := range goTemplates {
		var want strings.Builder
		if err := template.Must(template.New("").Funcs(sprig.TxtFuncMap()).Parse(body)).Execute(&want, data()); err != nil {
			t.Fatal(err)
		}
		documents, problems := run("a: |-\n  >"+body+"<", data())
		if problems != nil {
			t.Errorf("%s: %v", body, problems)
		} else if got := documents[0].Root.TextOf("a"); got != ">"+want.String()+"<" {
			t.Errorf("%s:\n got %s\nwant >%s<", body, got, want.String())
		}
	}
}

func TestRereadingGivesTheSameAfterOtherRenders(t *testing.T) {
	t.Parallel()
	const text = "patch: |\n  a: {{ .v }}\n  b: [x, \"{{ .v }}\"]\n  {{ .v }}: 1\n"
	reread := func(body *engine.Body, value any) []any {
		render := engine.Render{Nests: func(*v1.Node) bool { return true }}
		documents, problems := body.Execute(&render, map[string]any{"v": value})
		if problems != nil {
			t.Fatal(problems)
		}
		roots, problems := render.Reread(documents[0].Root.TextOf("patch"))
		return []any{roots, problems}
	}
	values := rapid.SampledFrom([]any{"a", "z", "1", int64(1), true, "x: y", form.Secret("a"), form.Secret("z")})
	warm, _ := engine.Parse(source("body", text), nil)
	for seed := range 100 {
		value := values.Example(seed)
		cold, _ := engine.Parse(source("body", text), nil)
		if diff := cmp.Diff(reread(cold, value), reread(warm, value)); diff != "" {
			t.Fatalf("%#v:\n%s", value, diff)
		}
	}
}
