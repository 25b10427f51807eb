package render_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// holeyBody prints a value that is a secret in some clusters, in each kind of place.
const holeyBody = `{{- $v := ternary .pw .v .hide }}
{{- range list "a" "b" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ . }}, labels: {v: {{ $v }} }}
data: {{- toYaml (dict $v . "k" $v) | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ . }}, annotations: {{ toJson (dict "v" $v) }} }
spec: {ports: [{port: 80}, {port: {{ $.port }} }]}
{{- end }}
---
{apiVersion: v1, kind: List, items: [{apiVersion: a.org/v1, kind: W, metadata: {name: w}, v: "x{{ $v }}"}]}
---
{apiVersion: a.org/v1, kind: W, metadata: {name: raw}, v: {{ raw $v }} }
`

func TestAClusterRendersTheSameAloneAndInAFleet(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	documents := []string{fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: 1, groups: [{name: main, body: %q}], parameters: [`+
		`{key: v, type: string}, {key: pw, type: string, format: password}, {key: hide, type: boolean}, {key: port, type: number}]}}`, holeyBody)}
	for i := range 200 {
		documents = append(documents, fmt.Sprintf(head+`kind: Cluster, metadata: {name: c%03d}, spec: {template: {name: t, version: 1}, `+
			`values: {v: %q, pw: %q, hide: %s, port: %s}, patches: [%s]}}`,
			i, pick("a", "z", "1", "a", "k", "not valid"), pick("a", "z", "hunter2"), pick("true", "false"), pick("80", "81", "82", "83"),
			pick("", "", `{patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {patched: x}}"}`)))
	}
	type result struct {
		Groups   []v1.ObjectGroup
		Problems v1.Problems
	}
	renderAll := func(documents ...string) (results []result) {
		for _, c := range prepare(t, render.Stored{}, render.Environment{}, documents...).Clusters {
			r, problems := c.Render(t.Context())
			if r == nil {
				r = &revision.Revision{}
			}
			results = append(results, result{r.Groups, problems})
		}
		return results
	}
	rendered := 0
	for i, got := range renderAll(documents...) {
		want := renderAll(documents[0], strings.Repeat("\n", 2*i)+documents[i+1])[0] // On the same line as in the fleet.
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s:\n%s", documents[i+1], diff)
		}
		if got.Groups != nil {
			rendered++
		}
	}
	if rendered < 50 || rendered > 180 {
		t.Errorf("%d of 200 clusters render; the test needs both outcomes", rendered)
	}
}
