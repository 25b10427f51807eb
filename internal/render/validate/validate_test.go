package validate_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, creationTimestamp: null}
spec:
  replicas: 1
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 1}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          resources: {limits: {cpu: 1, memory: 1Gi}}
          livenessProbe: {httpGet: {port: http}}
`

const crd = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
spec:
  group: example.org
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [high]
              x-kubernetes-validations: [{rule: self.low <= self.high, message: low must not pass high}]
              properties:
                tier: {type: string, enum: [standard, premium]}
                mail: {type: string, format: email}
                low: {type: integer, default: 0}
                high: {type: integer, default: 9}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func widget(spec string) string {
	return "apiVersion: example.org/v1\nkind: Widget\nmetadata: {name: w}\nspec:\n  " + spec + "\n"
}

func parse(t *testing.T, text string) []*v1.Node {
	t.Helper()
	nodes, problems := document.Parse("f", []byte(text))
	if problems != nil {
		t.Fatal(problems)
	}
	return nodes
}

// check validates the objects of one revision, in which any text that holds "hunter2" counts as a secret.
func check(t *testing.T, given, text string) (problems v1.Problems) {
	t.Helper()
	validator, problems := validate.New(parse(t, given))
	var manifests []validate.Manifest
	for _, root := range parse(t, text) {
		for _, node := range root.Walk() {
			node.Secret = strings.Contains(node.Text, "hunter2")
		}
		group, _, _ := strings.Cut(root.TextOf("apiVersion"), "/")
		manifests = append(manifests, validate.Manifest{Root: root, Object: v1.Object{ObjectID: v1.ObjectID{APIGroup: group, Kind: root.TextOf("kind")}, JSON: root.AppendJSON(nil)}})
	}
	validator.Check(manifests, func(_ int, found v1.Problems) { problems.Merge(found) })
	return problems
}

func TestWhatKubernetesAcceptsPasses(t *testing.T) {
	for name, text := range map[string]string{
		"a Deployment":          deployment,
		"a role's odd name":     "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'system:Odd_name'}}",
		"a kind with no schema": widget("anything: [goes]"),
		"a custom resource":     widget("{tier: premium, tags: null, free: {a: 1}}") + "---\n" + crd,
	} {
		if problems := check(t, "", text); problems != nil {
			t.Errorf("%s: %v", name, problems)
		}
	}
}

func TestWhatKubernetesRefusesIsFoundAtItsLine(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(deployment) }
	secret := func(data string) string { return "{apiVersion: v1, kind: Secret, metadata: {name: s}, " + data + "}" }
	for text, want := range map[string]string{
		edit("replicas", "replicaz"):                 `f:5: unknown field "replicaz" in spec; did you mean "replicas"?`,
		edit("replicas", "Replicas"):                 `unknown field "Replicas"`,
		edit("replicas: 1", `replicas: "1"`):         "f:5: spec.replicas: must be a whole number, not text",
		edit("replicas: 1", "replicas: 3e9"):         "fits in 32 bits",
		edit("1Gi", "1GB"):                           `f:13: spec.template.spec.containers[0].resources.limits.memory: "1GB" is not a quantity`,
		edit("1Gi", `"1e-2000000000"`):               "is not a quantity",
		edit("1Gi", "hunter2"):                       "the value is not a quantity",
		edit("port: http", "port: [1]"):              "is not a whole number or text",
		edit("name: web,", "name: My_Shop,"):         `f:3: metadata.name: "My_Shop" is not valid`,
		edit("shop", "a.b"):                          `metadata.namespace: "a.b" is not valid`,
		edit("- name: web", "- name: Web"):           `f:12: spec.template.spec.containers[0].name: "Web" is not valid`,
		edit("labels: {app: web", "labels: {a: 1"):   "f:9: spec.template.metadata.labels.a: must be text, not a number",
		edit("app: web", "app: a hunter2"):           "f:9: spec.template.metadata.labels.app: the value is not valid",
		edit("replicas: 1", "paused: 1", "1Gi", "x"): "must be true or false, not a number\nf:13:",
		edit("apps/v1", "v1"):                        "warning: v1 has no such kind, so it is not checked; did you mean apiVersion apps/v1?",
		secret("data: {a: hunter2!}"):                "data.a: must be base64",
		secret("stringData: {a b: c}"):               `the key "a b" is not valid`,

		widget("tier: gold") + "---\n" + crd:                               `f:5: spec.tier: Unsupported value: "gold"`,
		widget("tier: hunter2") + "---\n" + crd:                            "spec.tier: Unsupported value: supported values",
		widget("mail: hunter2") + "---\n" + crd:                            "must be of type email",
		widget("teir: premium") + "---\n" + crd:                            `f:5: spec.teir: unknown field; did you mean "tier"?`,
		widget("low: 10") + "---\n" + crd:                                  "f:4: spec: Invalid value: low must not pass high",
		widget("low: x") + "---\n" + crd:                                   "must be of type integer",
		widget("tags: [a, a]") + "---\n" + crd:                             `f:5: spec.tags[1]: duplicate value "a"`,
		strings.Replace(widget("low: 1"), "/v1", "/v2", 1) + "---\n" + crd: `f:1: its CRD does not serve version "v2"`,
		strings.Replace(crd, "self.low", "self.lwo", 1):                    "undefined field 'lwo'",
		strings.Replace(crd, "name: widgets.", "name: gadgets.", 1):        "f:3: metadata.name",
	} {
		if got := check(t, "", text).Error(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestGivenCRDsApplyUnlessTheRevisionHasItsOwn(t *testing.T) {
	gold := widget("tier: gold")
	if check(t, crd, gold) == nil {
		t.Error("the given CRD was not used")
	}
	if problems := check(t, crd, gold+"---\n"+strings.Replace(crd, "premium", "gold", 1)); problems != nil {
		t.Error(problems)
	}
}

func BenchmarkCheckADeployment(b *testing.B) {
	nodes, _ := document.Parse("f", []byte(deployment+`          ports: [{containerPort: 80}, {containerPort: 53}, {containerPort: 53, protocol: UDP}]
          env: [{name: H}, {name: G}, {name: A}, {name: F}, {name: B}, {name: E}, {name: C}, {name: D}]
          volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]
      volumes: [{name: a}, {name: b}]
`))
	validator, _ := validate.New(nil)
	manifests := []validate.Manifest{{Root: nodes[0]}}
	b.ReportAllocs()
	for b.Loop() {
		validator.Check(manifests, func(_ int, found v1.Problems) {
			if found != nil {
				b.Fatal(found)
			}
		})
	}
}

func TestTheCELRulesOfARevisionShareALimit(t *testing.T) {
	costly := strings.NewReplacer(
		"self.low <= self.high", `"self.text.contains(self.text)"`,
		"mail: {type: string, format: email}", "text: {type: string, maxLength: 7000}",
	).Replace(crd)
	one := widget("text: "+strings.Repeat("x", 7000)) + "---\n"
	if problems := check(t, "", one+costly); problems != nil {
		t.Fatal(problems)
	}
	if got := check(t, "", strings.Repeat(one, 50)+costly).Error(); !strings.Contains(got, "limit on their cost") {
		t.Errorf("got %.300s", got)
	}
}
