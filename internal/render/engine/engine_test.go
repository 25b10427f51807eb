package engine_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

const helpers = `{{- define "pair" }}k: {{ .s }}{{ end }}
{{- define "echo" }}{{ . }}{{ end }}
{{- define "nothing" }}{{ end }}
{{- define "again" }}{{ include "again" . }}{{ end }}
{{- define "broken" }}
a: 1
a: 2{{ end }}`

func source(file, text string) engine.Source {
	return engine.Source{Text: text, At: v1.Position{File: file}, Block: true}
}

func data() map[string]any {
	return map[string]any{
		"s": "no", "version": "1.30", "digits": "42", "lines": "one\n  two\n", "pw": form.Secret("hunter2"), "pin": form.Secret("1234"),
		"n": int64(3), "big": int64(9007199254740993), "f": 0.7, "yes": true,
		"list": []any{"b", "a"}, "map": map[string]any{"z": "on", "a": []any{int64(1), map[string]any{"x": nil}}},
	}
}

// run checks a body against a root of which nothing is known, then executes it.
func run(text string, data map[string]any) ([]engine.Document, v1.Problems) {
	shared, _ := engine.Parse(source("helpers", helpers), nil)
	body, problems := engine.Parse(source("body", text), shared)
	if problems == nil {
		problems = engine.NewChecker(&engine.Type{Fields: map[string]*engine.Type{}, Open: true}).Check(body)
	}
	if problems != nil {
		return nil, problems
	}
	return body.Execute(&engine.Render{}, data)
}

func asJSON(documents []engine.Document) string {
	var texts []string
	for _, doc := range documents {
		texts = append(texts, string(doc.Root.AppendJSON(nil)))
	}
	return strings.Join(texts, " ")
}

func TestWhatABodyPrints(t *testing.T) {
	for name, test := range map[string]struct{ body, want string }{
		"the author's text is read as Kubernetes reads it": {`[yes, Off, n, 0644, 0x1F, 1e3, 1.30, ~, 2026-03-01, 1_000, "no", !!str 5, 12:30]`, `[true,false,false,420,31,1000,1.3,null,"2026-03-01",1000,"no","5","12:30"]`},
		"and so are its keys":                              {"on: 1\n8080: 2", `{"8080":2,"true":1}`},
		"a string stays a string":                          {`[{{ .s }}, {{ .version }}, {{ .digits }}, 1{{ .digits }}]`, `["no","1.30","42","142"]`},
		"also through functions":                           {`[{{ .digits | trim | lower }}, {{ printf "%s" .digits }}, {{ .digits | default 1 }}, {{ list .digits | first }}, {{ splitList "," .digits | last }}]`, `["42","42","42","42","42"]`},
		"also as a key of a map":                           {`[{{ range $k, $v := dict .digits 1 }}{{ $k }}{{ end }}, {{ keys (dict .digits 1) | first }}]`, `["42","42"]`},
		"int converts on purpose":                          {`[{{ int .digits }}, {{ atoi .digits }}, {{ float64 .version }}, {{ add .digits 1 }}]`, `[42,42,1.3,43]`},
		"the author's results get a type":                  {`[{{ ternary "true" "false" .yes }}, {{ printf "80%d" 80 }}, {{ .n }}0, {{ .missing | default "8" }}]`, `[true,8080,30,8]`},
		"only if they print back the same":                 {`[{{ "1.30" }}, {{ "007" }}, {{ "yes" }}, {{ "null" }}, {{ "" }}, {{ "a: b" }}]`, `["1.30","007","yes","null","","a: b"]`},
		"arithmetic is exact":                              {`[{{ int "010" }}, {{ ceil .big }}, {{ sub .big 1 }}, {{ max .f 0 }}, {{ int 2.9 }}]`, `[10,9007199254740993,9007199254740992,0.7,2]`},
		"raw vouches for a blend":                          {`a: {{ (include "pair" . | upper | raw | fromYaml).K }}`, `{"a":false}`},
		"numbers keep their digits":                        {`[{{ .big }}, {{ .f }}, {{ mulf 1000 1000 }}, {{ mulf 1000000.5 2.5 }}, {{ .big | quote }}, {{ (fromJson "[9007199254740993]" | first) }}]`, `[9007199254740993,0.7,1000000,2500001.25,"9007199254740993",9007199254740993]`},
		"whole and fractional numbers mix":                 {`[{{ lt .n 3.5 }}, {{ gt .f 0 }}, {{ eq .big 9007199254740992 }}, "{{ printf "%.1f" .n }}"]`, `[true,true,false,"3.0"]`},
		"quote marks a string":                             {`[{{ .n | quote }}, {{ .yes | squote }}, {{ .s | quote | upper }}, "{{ .n }}"]`, `["3","true","NO","3"]`},
		"and shows inside a longer scalar":                 {`a: x={{ .lines | quote }} {{ .s | squote }}`, `{"a":"x=\"one\\n  two\\n\" 'no'"}`},
		"a block scalar is clipped after it is filled":     {"a: |\n  {{- .lines | nindent 2 }}\nb: |\n  {{ .s }}\n", `{"a":"one\n  two\n","b":"no\n"}`},
		"or stripped, or kept":                             {"a: |-\n{{ .lines | indent 2 }}\nb: |+\n{{ .lines | indent 2 }}\n", `{"a":"one\n  two","b":"one\n  two\n\n"}`},
		"an indent past the margin aligns a value":         {"a: |\n  pem:\n    {{- trim .lines | nindent 4 }}\n", `{"a":"pem:\n  one\n    two\n"}`},
		"toYaml makes structure":                           {"a:\n  first: 1\n  {{- toYaml .map | nindent 2 }}", `{"a":{"a":[1,{"x":null}],"first":1,"z":"on"}}`},
		"and is YAML text inside a scalar":                 {"a: |\n  {{- toYaml .map | nindent 2 }}\n", `{"a":"a:\n- 1\n- x: null\nz: \"on\"\n"}`},
		"toJson makes structure, or text":                  {`[{{ toJson .list }}, '{{ toJson .list }}', {{ toJson .list | quote }}]`, `[["b","a"],"[\"b\",\"a\"]","[\"b\",\"a\"]"]`},
		"include makes structure":                          {`a: {{- include "pair" . | trim | nindent 2 }}{{ include "nothing" . }}`, `{"a":{"k":"no"}}`},
		"a function sees an include's real text":           {`[{{ include "pair" . | b64enc }}, {{ include "nothing" . | default "d" }}, {{ include "echo" .lines | indent 1 | len }}]`, `["azogbm8=","d",13]`},
		"raw makes structure of a value":                   {`a: {{ raw "[1, 2]" }}` + "\nb: {{ raw .digits }}", `{"a":[1,2],"b":42}`},
		"fromYaml reads a value on purpose":                {`a: {{ (fromYaml (b64dec "azogWzFd")).k | toJson }}`, `{"a":[1]}`},
		"a value may be a key":                             {"{{ .s }}: 1\n{{ .n }}: 2\n{{ quote .version }}: 3\nm: 4", `{"1.30":3,"3":2,"m":4,"no":1}`},
		"an alias repeats a value":                         {"a: &x {k: {{ .s }} }\nb: {<<: *x, j: 1}", `{"a":{"k":"no"},"b":{"j":1,"k":"no"}}`},
		"empty documents are passed over":                  {"---\n---\n# {{ .lines }}\n---\na: {{ .n }}\n--- \n{{ if false }}b: 1{{ end }}\n---\nb: {{ .s }}", `{"a":3} {"b":"no"}`},
		"what is not set can be tested":                    {`[{{ empty .missing.deep }}, {{ len .missing }}, {{ eq .missing "x" }}, {{ hasKey . "missing" }}, {{ toJson .missing }}{{ range .missing }}x{{ end }}]`, `[true,0,false,false,null]`},
		"maps have one order":                              {`[{{ keys .map | join "" }}, {{ values (dict "b" 1 "a" 2) | join "" }}]`, `["az",21]`},
		"a version has fields":                             {`[{{ (semver "1.30.4").Minor }}, {{ semverCompare ">=1.29" .version }}]`, `[30,true]`},
	} {
		t.Run(name, func(t *testing.T) {
			documents, problems := run(test.body, data())
			if got := asJSON(documents); got != test.want || problems != nil {
				t.Errorf("\n got %s\nwant %s\n%v", got, test.want, problems)
			}
		})
	}
}

func TestErrorsPointToTheAuthorsLine(t *testing.T) {
	const before = "{{- range 3 }}\nk{{ . }}: {{ $.lines }}\n{{- end }}\nm: {{- toYaml .map | nindent 2 }}\n" // Four lines that print eight.
	for body, want := range map[string]string{
		`a: {{ .missing }}`:                                    `body:5: {{ .missing }} uses a value that is not set`,
		`a: {{ .missing | quote }}`:                            `body:5: {{ .missing | quote }} uses a value that is not set`,
		`a: {{ printf "%v" .missing }}`:                        `body:5: {{ printf "%v" .missing }} uses a value that is not set`,
		`a: {{ list .missing | join "," }}`:                    `body:5: {{ list .missing | join "," }} uses a value that is not set`,
		`a: {{ .missing | toString | b64enc }}`:                `body:5: {{ .missing | toString }} uses a value that is not set`,
		`a: {{ .list }}`:                                       `body:5: {{ .list }} is a list, which has no text`,
		`a: {{ printf "%d" .s }}`:                              `%d cannot print text`,
		`a: {{ printf "%s %s" .s }}`:                           `the format does not fit its values`,
		`a: {{ printf "%p" .map }}`:                            `the format holds %T, %p`,
		`a: {{ eq .version 1.3 }}`:                             `compares text with a number`,
		`a: {{ div 1 0 }}`:                                     `body:5: {{ div 1 0 }} divides by zero`,
		`a: {{ int .s }}`:                                      `text that is not a decimal number`,
		`a: {{ mulf .s 2 }}`:                                   `text that is not a decimal number`,
		`a: {{ mul .f 1024 }}`:                                 `is given a fraction`,
		`a: {{ mul .big .big }}`:                               `does not fit in 64 bits`,
		`{{ include "pair" . | replace "\t" " " | fromYaml }}`: `would read values as structure`,
		`{{ printf "k: %s" .s | trim | fromYaml }}`:            `would read values as structure`,
		`{{ printf "[%q]" .s | lower | fromJson }}`:            `would read values as structure`,
		`{{ replace "X" .s "k: X" | fromYaml }}`:               `would read values as structure`,
		`{{ print .s .lines | fromYaml }}`:                     `would read values as structure`,
		`a: {{ b64dec "!" }}`:                                  `illegal base64`,
		`a: {{ b64dec "/w==" }}`:                               `body:5: a value here is not valid UTF-8`,
		"\n{{ required \"give a zone\" .missing }}":            `body:6: give a zone`,
		"a: 1\nb: 2\na: 3":                                     `body:7: key "a" is given twice`,
		"\"no\": 1\n{{ .s }}: 2":                               `key "no" is given twice`,
		"a: 1\n  b: 2":                                         `body:6: invalid YAML`,
		"---\n\na: [1,\nb: 2":                                  `body:7: invalid YAML`,
		`{{ include "broken" . }}`:                             `helpers:7: key "a" is given twice`,
		"\n{{ if }}":                                           `body:6: invalid template: missing value for if`,
		"{{ if true }}":                                        `has no {{ end }}`,
		`{{ $m := dict }}{{ $_ := set $m "m" $m }}`:            `would put a map inside itself`,
		"a: \"\\uFDD00\\uFDD1\"":                               `body:5: the character U+FDD0 is reserved`,
		`a: {{ raw "\uFDD00\uFDD1" }}`:                         `body:5: the character U+FDD0 is reserved`,
	} {
		if documents, problems := run(before+body, data()); !strings.Contains(problems.Error(), want) {
			t.Errorf("%s:\n got %q %s\nwant %q", body, problems.Error(), asJSON(documents), want)
		}
	}
}

func TestASecretKeepsItsMark(t *testing.T) {
	for _, body := range []string{
		`{{ .pw }}`, `x{{ .pw | b64enc | sha256sum | trunc 8 }}`, `{{ printf "a:%s" .pw | quote }}`, `{{ .pin | int | add 1 }}`, `{{ len .pw }}`,
		`{{ include "echo" .pw | upper }}`, `{{ toJson (dict "a" .pw) }}`, `{{ toYaml (list .pw) | b64enc }}`, `{{ list .pw | join "," }}`,
		`{{ (printf "k: %s" .pw | fromYaml).k }}`, `{{ (toJson (list .pw) | fromJson) | first }}`, `{{ splitList "t" .pw | last }}`,
		`{{ range $k, $v := dict .pw 1 }}{{ $k }}{{ end }}`, `{{ (merge (dict) (dict "a" .pw)).a }}`, `{{ .missing | default .pw }}`,
		`{ {{ .pw }}: 1 }`, `{{ list .pw | uniq | first }}`, `{{ regexReplaceAll "x" "x" .pw }}`, `{{ (urlParse .pw).path }}`,
	} {
		documents, problems := run("plain: {{ .s }}\nv: "+body, data())
		if problems != nil || !documents[0].Root.Get("v").Secret || documents[0].Root.Get("plain").Secret {
			t.Errorf("%s: got %s, %v", body, asJSON(documents), problems)
		}
	}
	if documents, _ := run("v: {{ raw .pw }}", data()); !documents[0].Root.Secret {
		t.Error("a secret that is read as YAML does not hide its document")
	}
}

func TestAnErrorNeverShowsASecret(t *testing.T) {
	for _, body := range []string{
		`{{ fail (printf "bad %s" .pw) }}`, `{{ required .pw .missing }}`, `{{ semver .pw }}`, `{{ range .pw }}{{ end }}`, `{{ .pw.field }}`,
		`{{ regexMatch (printf "(%s" .pw) "" }}`, `{{ include .pw . }}`, `{{ fromJson .pw }}`, `{{ first .pw }}`, `{{ printf .pw 1 }}`,
		"{{ .pw }}: 1\n{{ .pw }}: 2", "{{ raw .pw }}: 1\n{{ raw .pw }}: 2", `{{ fromYaml (printf "%s: 1\n%s: 2" .pw .pw | raw) }}`,
	} {
		if _, problems := run(body, data()); problems == nil || strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("%s: got %v", body, problems)
		}
	}
}

func TestARunawayMeetsALimit(t *testing.T) {
	const doubled = `{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}`
	const long = `{{ $s := repeat 1000000 "x" }}`
	for name, body := range map[string]string{
		"loops":                     `{{ range 2000000000 }}{{ range 2000000000 }}{{ end }}{{ end }}`,
		"a long loop body":          `{{ range 999999 }}` + strings.Repeat(`{{ if 0 }}{{ end }}`, 500) + `{{ end }}`,
		"recursion":                 `{{ include "again" . }}`,
		"recursion by template":     `{{ define "a" }}{{ template "a" . }}{{ end }}{{ template "a" . }}`,
		"a doubling string":         `{{ $s := "x" }}{{ range 60 }}{{ $s = cat $s $s }}{{ end }}`,
		"a doubling phrase":         `{{ $s := .s }}{{ range 60 }}{{ $s = printf "%s-%s" $s $s }}{{ end }}`,
		"a doubling list":           `{{ $l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end }}`,
		"a list that shares itself": doubled + `{{ toJson $l }}`,
		"the same, as YAML":         doubled + `{{ toYaml $l }}`,
		"the same, copied":          doubled + `{{ deepCopy $l }}`,
		"a deep value":              `{{ $l := list }}{{ range 100000 }}{{ $l = list $l }}{{ end }}{{ toJson $l }}`,
		"repeat":                    `{{ repeat 9000000000000000000 "xx" }}`,
		"until":                     `{{ until 2000000000 }}`,
		"untilStep that wraps":      `{{ untilStep 0 9223372036854775807 4611686018427387904 }}`,
		"seq":                       `{{ seq 2000000000 }}`,
		"indent":                    `{{ indent 2000000000 "x" }}`,
		"replace":                   long + `{{ replace "x" $s $s }}`,
		"regexReplaceAll":           long + `{{ regexReplaceAll "x" $s $s }}`,
		"join":                      long + `{{ join $s (until 100000) }}`,
		"wrapWith":                  long + `{{ wrapWith 1 $s $s }}`,
		"printf widths":             `{{ printf (repeat 1000 "%999999[1]d") 1 }}`,
		"much reading":              long + `{{ range 999999 }}{{ $_ := contains "y" $s }}{{ end }}`,
		"a costly pattern":          long + `{{ regexMatch "(x{1,30}){1,30}y" $s }}`,
		"a pattern slow to compile": "{{ range 900000 }}{{ $_ := regexMatch `(?i)[\\x{42}-\\x{1E942}]` `a` }}{{ end }}",
		"a quadratic search":        `{{ regexFindAll "a.*b|a" (repeat 100000 "a") -1 }}`,
		"uniq of large items":       `{{ $l := list }}{{ range 3000 }}{{ $l = append $l (list (until 100) .) }}{{ end }}{{ uniq $l }}`,
		"a long key":                long + `{{ $s }}: 1`,
		"uniq":                      `{{ uniq (until 1000000) }}`,
		"much output":               long + `{{ range 999999 }}{{ $s }}{{ end }}`,
		"many objects":              "{{ range 20000 }}\n---\na: 1\n{{ end }}",
		"many nodes":                `a: [{{ raw (repeat 2000000 "a,") }}]`,
		"deep nesting":              strings.Repeat("{{ if 1 }}", 2000) + strings.Repeat("{{ end }}", 2000),
		"many actions":              strings.Repeat("{{ 1 }}", 100001),
		"endless nesting":           strings.Repeat("{{ if 1 }}", 200000),
	} {
		t.Run(name, func(t *testing.T) {
			if _, problems := run(body, data()); !strings.Contains(problems.Error(), "limit") {
				t.Errorf("got %.200q", problems.Error())
			}
		})
	}
}

func TestARenderCanBeCancelled(t *testing.T) {
	body, _ := engine.Parse(source("body", `{{ range 900000 }}{{ end }}{{ range 90000 }}{{ $x := 1 }}{{ end }}`), nil)
	cancelled := make(chan struct{})
	close(cancelled)
	if _, problems := body.Execute(&engine.Render{Cancel: cancelled}, nil); !strings.Contains(problems.Error(), "cancelled") {
		t.Errorf("got %v", problems)
	}
}
