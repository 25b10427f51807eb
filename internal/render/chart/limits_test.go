package chart_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFunctionRefusesWhatWouldExhaustTheServer(t *testing.T) {
	const aliases = `(print "a: &a " (repeat 100000 "x") "\nb: [" (repeat 500 "*a,") "]")`
	for name, action := range map[string]string{
		"nested TOML":                "{{ fromToml (print `a=` (repeat 5000000 `[`)) }}",
		"a dotted key in TOML":       `{{ print (repeat 20000 "a.") "a=1" | fromToml | len }}`,
		"a long list in YAML":        `{{ fromYaml (print "a: [" (repeat 300000 "1,") "]") | len }}`,
		"a long array in YAML":       `{{ repeat 300000 "- 1\n" | fromYamlArray | len }}`,
		"aliases of long text":       `{{ fromYaml ` + aliases + ` | len }}`,
		"a long array in JSON":       `{{ fromJsonArray (print "[" (repeat 300000 "{},") "1]") | len }}`,
		"encoding a long list":       `{{ toYaml (until 300000) | len }}`,
		"the paths of TOML":          `{{ $d := dict }}{{ range until 1000 }}{{ $_ := set $d (toString .) dict }}{{ end }}{{ toToml (dict (repeat 50000 "k") $d) | len }}`,
		"many long arguments":        `{{ $s := repeat 5000000 "x" }}{{ cat` + strings.Repeat(" $s", 10) + ` | len }}`,
		"a later argument's cycle":   `{{ $d := dict }}{{ add $d (len (set $d "d" $d)) }}`,
		"a piped argument's cycle":   `{{ $d := dict }}{{ $d | add (len (set $d "d" $d)) }}`,
		"a cycle between merges":     `{{ $d := dict }}{{ mergeOverwrite $d (dict "k" $d) $d $d | toJson }}`,
		"a glob":                     `{{ .Files.Glob (repeat 20 "*a") | len }}`,
		"a long glob":                `{{ .Files.Glob (repeat 257 "a") | len }}`,
		"a search":                   `{{ regexMatch "[a-z]{1,1000}[0-9]" (repeat 50000 "a") }}`,
		"a large expression":         `{{ regexMatch (repeat 200 "a{1000}") "" }}`,
		"a long key, many times":     `{{ $s := repeat 1000000 "x" }}{{ range 10000 }}{{ $_ := hasKey $ $s }}{{ end }}`,
		"text read letter by letter": `{{ initials (repeat 26000000 "x") }}`,
	} {
		t.Run(name, func(t *testing.T) { expectPart(t, fleet{chart: printing(action)}.offline(t).said, "limit") })
	}
}

func TestAMergeOfSharedMapsEnds(t *testing.T) {
	const action = `{{ range 50 }}{{ $x := dict }}{{ $_ := merge (dict "a" $x "b" $x) (dict "a" (dict "k" $x) "b" $x) }}{{ end }}1`
	if said := (fleet{chart: printing(action)}).offline(t).said; said != "" {
		t.Error(said)
	}
}

func TestAChartsFilesAreMeasuredBeforeTheyAreParsed(t *testing.T) {
	for name, f := range map[string]files{
		"values":  {"values.yaml": "a: [" + strings.Repeat("1,", 1_000_000) + "]"},
		"aliases": {"values.yaml": "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 700) + "]"},
		"words":   {"templates/w.yaml": "{{ list" + strings.Repeat(" 1", 2_000_000) + " | len }}"},
		"lines":   {"lines": strings.Repeat("\n", 2_000_001)},
		"a pattern of the schema": {
			"values.yaml":        "a: " + strings.Repeat("a", 20_000),
			"values.schema.json": `{"properties": {"a": {"pattern": "[a-z]{1,1000}[0-9]"}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) { expectPart(t, fleet{chart: f}.offline(t).said, "limit") })
	}
}

func TestAChartIsBoundedInWhatItUnpacksToAndPrints(t *testing.T) {
	subcharts := files{}
	for i := range 501 {
		subcharts[fmt.Sprintf("charts/c%d/Chart.yaml", i)] = fmt.Sprintf("{apiVersion: v2, name: c%d, version: 1.0.0}", i)
	}
	for want, f := range map[string]files{
		"limit of 64 MiB":                  ballast(17),
		"500 subcharts":                    subcharts,
		"limit of 3000000 keys and values": printing(`[{{ repeat 3000000 "1," }}]`),
		"limit of 10000 brackets":          printing(`{{ fromToml (print "a=" (repeat 10001 "[")) | len }}`),
	} {
		t.Run(want, func(t *testing.T) { expectPart(t, fleet{chart: f}.offline(t).said, want) })
	}
}

// ballast returns so many files of 4 MiB.
func ballast(count int) files {
	f, text := files{}, strings.Repeat("x", 4<<20)
	for i := range count {
		f[fmt.Sprint("file", i)] = text
	}
	return f
}

func TestTheChartsOfAPlanShareALimit(t *testing.T) {
	var groups []string
	for i := range 6 {
		archive := ballast(14).with(files{"own": fmt.Sprint(i)}).archive(t)
		groups = append(groups, fmt.Sprintf("{name: g%d, chart: {archive: %q, namespace: shop}}", i, archive))
	}
	expectPart(t, fleet{groups: strings.Join(groups, ", ")}.offline(t).said, "limit of 256 MiB in memory")
}
