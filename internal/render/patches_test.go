package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

const patchable = `apiVersion: slipway.dev/v1
kind: Template
metadata: {name: t}
spec:
  version: 1
  parameters: [{key: pw, type: string, format: password}, {key: text, type: string}]
  groups:
  - name: main
    body: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, labels: {tier: front}}
      spec:
        selector: {matchLabels: {a: b}}
        template:
          metadata: {labels: {a: b}}
          spec:
            containers:
            - {name: web, image: old, ports: [{containerPort: 80}], env: [{name: PW, value: "{{ .pw }}"}]}
            - {name: proxy, image: proxy}
      ---
      apiVersion: a/v1
      kind: W
      metadata: {name: w}
      spec: {big: 9007199254740993, million: 1000000, text: "{{ .text }}", word: "1e3", list: [1]}
---
apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: a}
spec:
  template: {name: t, version: 1}
  values: {pw: hunter2, text: "no\n$patch: delete"}
  patches:
`

func TestPatches(t *testing.T) {
	const containers, untouched = "/spec/template/spec/containers/", `"million":1000000,"text":"no\n$patch: delete","word":"1e3"`
	web := func(containers string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [" + containers + "]}}}}"
	}
	for name, test := range map[string]struct{ target, patch, want string }{
		"lists merge by their key":     {"", web("{name: web, image: new, ports: [{containerPort: 80, name: http}]}"), `"image":"new","name":"web","ports":[{"containerPort":80,"name":"http"}]},{"image":"proxy"`},
		"an item can be deleted":       {"", web("{name: proxy, $patch: delete}"), `"ports":[{"containerPort":80}]}]`},
		"so can a field":               {"{kind: W}", "{spec: {list: null}}", `{"big":9007199254740993,` + untouched},
		"so can an object":             {"", "{kind: Deployment, metadata: {name: web}, $patch: delete}", "1 objects"},
		"a merge keeps every value":    {"{name: 'w|x'}", "{kind: Any, metadata: {name: any}, spec: {list: [2], on: 'yes'}}", `"kind":"W","metadata":{"name":"w"},"spec":{"big":9007199254740993,"list":[2],"million":1000000`},
		"a merge can change a type":    {"{kind: W}", "{spec: {word: 5, million: '5'}}", `"million":"5","text":"no\n$patch: delete","word":5`},
		"so does a JSON patch":         {"{group: a}", "[{op: add, path: /spec/list/-, value: '{{ .pw }}'}]", `{"big":9007199254740993,"list":[1,"{{ .pw }}"],` + untouched},
		"a secret that moves":          {"{labelSelector: tier=front}", "[{op: add, path: " + containers + "0/env/0, value: {name: A}}]", "[" + containers + "0/env/1/value]"},
		"a secret that is copied":      {"{kind: Deployment}", "[{op: copy, from: " + containers + "0/env/0/value, path: " + containers + "1/image}]", "/0/env/0/value " + containers + "1/image]"},
		"a secret that becomes a name": {"{kind: Deployment}", "[{op: copy, from: " + containers + "0/env/0/value, path: /metadata/name}]", "metadata.name comes from a secret"},
		"the result is checked":        {"", web("{name: web, imag: new}"), `f.yaml:34: cluster a: Deployment web: unknown field "imag"`},
		"a patch that finds nothing":   {"{kind: Deploy}", "{spec: {}}", "f.yaml:34: cluster a: the patch matches no object"},
		"a path that is not there":     {"{kind: W}", "[{op: replace, path: /spec/a/b, value: 1}]", "f.yaml:34: cluster a: patch W w: "},
		"a JSON patch with no target":  {"", "[{op: remove, path: /spec}]", "needs a target"},
		"an unknown operation":         {"{kind: W}", "[{op: set, path: /spec}]", "operation 1 needs an op"},
		"a bad target":                 {"{name: '('}", "{spec: {}}", "not a regular expression"},
		"copies that explode":          {"{kind: W}", "[" + strings.Repeat("{op: copy, from: /spec, path: /spec/list/-}, ", 40) + "]", "limit"},
	} {
		t.Run(name, func(t *testing.T) {
			nodes, problems := document.Parse("f.yaml", fmt.Appendf(nil, "%s  - {patch: %q, target: %s}", patchable, test.patch, test.target))
			if problems != nil {
				t.Fatal(problems)
			}
			set, _ := document.Decode(nodes)
			r, problems := render.Prepare(set, render.Stored{}, render.Environment{}).Clusters[0].Render(t.Context())
			got := problems.Error()
			if r != nil {
				got = fmt.Sprintln(len(r.Groups[0].Objects), "objects")
				for _, object := range revision.Objects(r.Groups) {
					got += fmt.Sprintln(string(object.JSON), object.Secrets)
				}
			}
			if !strings.Contains(got, test.want) {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}
