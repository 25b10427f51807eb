package render_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/test/lab"
)

type fakeReleases []string

func (f fakeReleases) Versions() ([]string, error)            { return f, nil }
func (fakeReleases) Files(version string) (flux.Files, error) { return lab.FakeFlux(version), nil }

const instanceHead = `apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata: {name: flux, namespace: gitops}
spec:
  distribution: {version: 2.x, registry: ghcr.io/fluxcd}
`

// expanded is the objects of one cluster, by their paths.
type expanded struct {
	objects  map[string]v1.Object
	problems v1.Problems
}

func (e expanded) at(object, path string) string {
	return gjson.GetBytes(e.objects[object].JSON, path).String()
}

// expand renders a body, which can read a value v and a password pw, for each of some clusters with one library.
func expand(t *testing.T, body string, clusters ...string) (all []expanded) {
	t.Helper()
	text := "apiVersion: slipway.dev/v1\nkind: Template\nmetadata: {name: t}\nspec:\n  version: 1\n" +
		"  parameters: [{key: v, type: string, default: x}, {key: pw, type: string, format: password, default: hunter2}]\n" +
		"  groups:\n  - name: g\n    body: |\n      " + strings.ReplaceAll(body, "\n", "\n      ")
	for i, spec := range clusters {
		text += fmt.Sprintf("\n---\n{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c%d, labels: {env: %s}}, spec: {template: {name: t, version: 1}, %s}}", i, []string{"pre-prod", "prod"}[i%2], spec)
	}
	nodes, problems := document.Parse("f.yaml", []byte(text))
	set, more := document.Decode(nodes)
	if problems.Merge(more); problems != nil {
		t.Fatal(problems)
	}
	for _, c := range render.Prepare(set, render.Stored{}, render.Environment{Flux: flux.NewLibrary(fakeReleases{"v2.4.0", "v2.10.1", "v2.9.0"})}).Clusters {
		r, problems := c.Render(t.Context())
		e := expanded{map[string]v1.Object{}, append(problems, c.Advice...)}
		if r != nil {
			for _, object := range revision.Objects(r.Groups) {
				e.objects[object.Path()] = object
			}
		}
		all = append(all, e)
	}
	return all
}

const (
	sourceController = "Deployment/gitops/source-controller"
	managerOf        = "spec.template.spec.containers.0."
)

func TestWhatAnInstanceAsksForIsInItsObjects(t *testing.T) {
	sync := func(rest string) string { return "  sync: {url: 'oci://a/b', ref: '1.10', path: p, " + rest + "}" }
	for _, c := range []struct{ spec, object, path, want string }{
		{"", sourceController, managerOf + "image", "ghcr.io/fluxcd/source-controller:v2.10.1"},
		{"  cluster: {type: gcp}", "NetworkPolicy/gitops/allow-egress", "kind", "NetworkPolicy"},
		{"  wait: true\n  migrateResources: true\nstatus: {a: b}", sourceController, "kind", "Deployment"},
		{"  storage: {class: fast, size: 10Gi}", "PersistentVolumeClaim/gitops/source-controller", "spec", `{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"10Gi"}},"storageClassName":"fast"}`},
		{"  storage: {class: fast, size: 10Gi}", sourceController, "spec.template.spec.[volumes.1,containers.0.volumeMounts]",
			`[{"name":"persistent-data","persistentVolumeClaim":{"claimName":"source-controller"}},[{"mountPath":"/data","name":"persistent-data"}]]`},
		{"  commonMetadata: {labels: {team: a}, annotations: {by: b}}\n" + sync("kind: Bucket"), "Kustomization/gitops/gitops", "metadata.[labels.team,annotations.by]", `["a","b"]`},
		{sync("kind: OCIRepository, interval: 90s, name: apps"), "OCIRepository/gitops/apps", "spec", `{"interval":"1m30s","ref":{"tag":"1.10"},"url":"oci://a/b"}`},
		{sync("kind: Bucket, provider: aws, pullSecret: s"), "Bucket/gitops/gitops", "spec", `{"bucketName":"1.10","endpoint":"oci://a/b","interval":"1m0s","provider":"aws","secretRef":{"name":"s"}}`},
		{"  kustomize: {patches: [{target: {name: crd-controller}, patch: '[{op: add, path: /metadata/labels/a, value: b}]'}]}", "ClusterRole/crd-controller-gitops", "metadata.labels.a", "b"},
		{sync("kind: Bucket") + "\n  kustomize: {patches: [{target: {kind: Kustomization}, patch: 'spec: {prune: false}'}]}", "Kustomization/gitops/gitops", "spec.prune", "false"},
		{"---\n{apiVersion: v1, kind: Namespace, metadata: {name: gitops, labels: {own: a}}}", "Namespace/gitops", "metadata.labels", `{"own":"a"}`},
	} {
		if e := expand(t, instanceHead+c.spec, "")[0]; e.problems != nil || e.at(c.object, c.path) != c.want {
			t.Errorf("%s: %s is %s, want %s\n%v", c.spec, c.path, e.at(c.object, c.path), c.want, e.problems)
		}
	}
}

func TestAnInstanceIsPassedThroughOnRequest(t *testing.T) {
	body := strings.Replace(instanceHead, "gitops}", `gitops, annotations: {slipway.dev/expand: "false"}}`, 1) + "  sharding: {key: a}"
	if e := expand(t, body, "")[0]; len(e.objects) != 1 || e.at("FluxInstance/gitops/flux", "spec.sharding.key") != "a" {
		t.Errorf("got %v", e)
	}
}

func TestABadInstanceIsRefusedByNameAndLine(t *testing.T) {
	for body, want := range map[string]string{
		instanceHead + "  sharding: {key: a}":                                                                                                     "f.yaml:15: cluster c0: FluxInstance: spec.sharding is not supported",
		instanceHead + "  wait: false":                                                                                                            "spec.wait is not supported",
		instanceHead + "  cluster: {multiTenant: true}":                                                                                           `unknown field "multiTenant" in spec.cluster; did you mean "multitenant"?`,
		instanceHead + "  cluster: {type: bogus}":                                                                                                 `spec.cluster.type: "bogus" is not one of`,
		instanceHead + "  cluster: {domain: 'a --b'}":                                                                                             `spec.cluster.domain: "a --b" is not valid`,
		instanceHead + "  cluster: {domain: {{ .pw }} }":                                                                                          "spec.cluster.domain comes from a secret",
		instanceHead + "  components: [helm-controler]":                                                                                           `did you mean "helm-controller"?`,
		instanceHead + "  components: [source-watcher]":                                                                                           "v2.10.1 has no source-watcher",
		instanceHead + "  storage: {class: a, size: big}":                                                                                         `"big" is not a size`,
		instanceHead + "  sync: {kind: Bucket, url: u, ref: 1.10, path: p}":                                                                       "spec.sync.ref: must be text",
		instanceHead + "  components: [helm-controller]\n  sync: {kind: Bucket, url: u, ref: r, path: p}":                                         "it needs source-controller",
		instanceHead + "  kustomize: {patches: [{patch: '{kind: Job, metadata: {name: a}}'}]}":                                                    "patches[0]: the patch matches no object",
		instanceHead + "  kustomize: {patches: [{target: {kind: Deployment}, patch: 'spec: {replica: 2}'}]}":                                      `f.yaml:15: cluster c0: Deployment gitops/source-controller: unknown field "replica" in spec`,
		instanceHead + "  kustomize: {patches: [{target: {kind: Deployment}, patch: '[{op: add, path: /spec/{{ .pw }}, value: 1}]'}]}":            "has a secret in its path",
		instanceHead + "  kustomize: {patches: [{target: {kind: Deployment}, patch: 'spec: {template: {spec: {containers: [{name: app}]} } }'}]}": "is named manager",
		strings.Replace(instanceHead, "FluxInstance", "Fluxinstance", 1):                                                                          "kind: it must be FluxInstance",
		instanceHead + "---\n" + instanceHead:                                                                                                     "a cluster has one Flux",
		strings.Replace(instanceHead, "name: flux", "name: other", 1):                                                                             "metadata.name: it must be flux",
		strings.Replace(instanceHead, "2.x", "2.5.0", 1):                                                                                          "there are only v2.10.1, v2.9.0, v2.4.0; run slipway flux import 2.5.0",
		strings.Replace(instanceHead, "gitops}", "gitops, annotations: {slipway.dev/expand: false}}", 1):                                          "must be text, not a boolean",
		strings.Replace(instanceHead, "ghcr.io/fluxcd", "'https://ghcr.io', artifact: 'oci://ghcr.io/a'", 1):                                      "spec.distribution.artifact is not supported",
	} {
		if got := expand(t, body, "")[0].problems.Errors().Error(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngot %s\nwant %s", body, got, want)
		}
	}
}

func TestAValueInAPatchStaysData(t *testing.T) {
	const operation = "op: add, path: /spec/template/spec/containers/0/env/0/value"
	for _, patch := range []string{
		"|\n        - op: add\n          path: /spec/template/spec/containers/0/env/0/value\n          value: {{ .v }}",
		"|\n        - op: add\n          path: /spec/template/spec/containers/0/env/0/value\n          value: |-\n            {{- .v | nindent 12 }}",
		"|\n        spec: {template: {spec: {containers: [{name: manager, env: [{name: MODE, value: {{ .v | quote }} }]}]} } }",
		`"[{` + operation + `, value: '{{ .v }}'}]"`,
		`|` + "\n" + `        {{- list (dict "op" "add" "path" "/spec/template/spec/containers/0/env/0/value" "value" .v) | toYaml | nindent 8 }}`,
		`|` + "\n" + `        {{ list (dict "op" "add" "path" "/spec/template/spec/containers/0/env/0/value" "value" .v) | toJson }}`,
	} {
		values := []string{"x\n- {op: add, path: /spec/replicas, value: 7}", "1.30", "NO", "a'}, {op: remove, path: '/spec", "a: b # c"}
		var clusters []string
		for _, v := range values {
			clusters = append(clusters, "values: {v: "+strconv.Quote(v)+"}")
		}
		for i, e := range expand(t, instanceHead+"  kustomize:\n    patches:\n    - target: {kind: Deployment}\n      patch: "+patch, clusters...) {
			if got := e.at(sourceController, "[spec.replicas,"+managerOf+"env.0.value]"); got != "[1,"+strconv.Quote(values[i])+"]" {
				t.Errorf("%s\ngot %s for %q\n%v", patch, got, values[i], e.problems.Errors())
			}
		}
	}
	for _, blended := range []string{
		`[{patch: {{ printf "[{` + operation + `, value: %s}]" .v | quote }}, target: {kind: Deployment} }]`,
		`{{ list (dict "target" (dict "kind" "Deployment") "patch" (printf "[{` + operation + `, value: %s}]" .v)) | toJson }}`,
		`{{ list (dict "target" (dict "kind" "Deployment") "patch" (printf "[{` + operation + `, value: %s}]" .v)) | toYaml | nindent 4 }}`,
		`{{ printf "[{target: {kind: Deployment}, patch: '[{` + operation + `, value: %s}]'}]" .v | fromYaml | toJson }}`,
		`[{target: {kind: Deployment}, patch: {{ .v }} }]`,
	} {
		if e := expand(t, instanceHead+"  kustomize:\n    patches: "+blended, "")[0]; !strings.Contains(e.problems.Error(), "a printed value stays text") {
			t.Errorf("%s: got %v", blended, e.problems)
		}
	}
}

func TestAValueThatAPatchMovesIntoAPatchStaysData(t *testing.T) {
	body := instanceHead + "  kustomize: {patches: [{target: {kind: Deployment}, patch: 'a: b'}]}\nstatus: {draft: '{spec: {replicas: {{ .v }} } }'}"
	moving := `values: {v: "7, paused: true"}, patches: [{target: {kind: FluxInstance}, patch: "[{op: move, from: /status/draft, path: /spec/kustomize/patches/0/patch}]"}]`
	if got := expand(t, body, moving)[0].problems.Error(); !strings.Contains(got, "spec.replicas: must be a whole number, not text") {
		t.Errorf("got %s", got)
	}
}

func TestASecretStaysMarkedInFluxsObjects(t *testing.T) {
	e := expand(t, instanceHead+`  sync: {kind: GitRepository, url: "https://u:{{ .pw }}@git", ref: refs/heads/r, path: p}
  kustomize:
    patches:
    - target: {kind: Deployment}
      patch: |
        - {op: add, path: /spec/template/spec/containers/0/args/-, value: --token={{ .pw }} }`, "")[0]
	for _, object := range []string{sourceController, "GitRepository/gitops/gitops"} {
		if o := e.objects[object]; len(o.Secrets) != 1 || !strings.Contains(string(o.JSON), "hunter2") || strings.Contains(string(revision.Masked(o).AppendJSON(nil)), "hunter2") {
			t.Errorf("%s has the secrets %v\n%v", object, o.Secrets, e.problems)
		}
	}
}

func TestAClustersPatchesReachItsInstanceAndItsObjectsOnly(t *testing.T) {
	all := expand(t, instanceHead, "",
		`patches: [{target: {kind: FluxInstance}, patch: "spec: {distribution: {version: 2.4.0}}"}]`,
		`patches: [{target: {name: source-controller, kind: Deployment}, patch: "spec: {replicas: 3}"}]`, "")
	for i, want := range []string{`["v2.10.1",1]`, `["v2.4.0",1]`, `["v2.10.1",3]`, `["v2.10.1",1]`} {
		if got := all[i].at(sourceController, `[metadata.labels.app\.kubernetes\.io/version,spec.replicas]`); got != want {
			t.Errorf("cluster %d has %s, want %s\n%v", i, got, want, all[i].problems)
		}
	}
	if first, last := all[0].objects[sourceController].JSON, all[3].objects[sourceController].JSON; &first[0] != &last[0] {
		t.Error("equal instances were built twice")
	}
}

func TestAdviceOnAnInstance(t *testing.T) {
	const replacing = `{target: {name: kustomize-controller, kind: Deployment}, patch: "spec: {template: {spec: {containers: [{name: manager, args: [--no-cross-namespace-refs]}]} } }"}`
	appending := func(arg string) string {
		return `  kustomize: {patches: [{target: {name: helm-controller, kind: Deployment}, patch: "[{op: add, path: /spec/template/spec/containers/0/args/-, value: '` + arg + `'}]"}]}`
	}
	const tenants = "  cluster: {multitenant: true}\n"
	for _, c := range []struct {
		spec, cluster string
		want          []string
	}{
		{tenants + appending("--concurrent=9"), "", nil},
		{"  cluster: {networkPolicy: false}", "", []string{"network policies are off"}},
		{"  cluster: {tenantDefaultServiceAccount: a}", "", []string{"multitenancy is off"}},
		{tenants + appending("--no-cross-namespace-refs=false"), "", []string{"multitenancy is weakened"}},
		{tenants + appending("--default-service-account="), "", []string{"multitenancy is weakened"}},
		{tenants + appending("--default-service-account=kustomize-controller"), "", []string{"multitenancy is weakened"}},
		{"", `patches: [{target: {kind: NetworkPolicy}, patch: "$patch: delete"}]`, []string{"network policies are off"}},
		{`  kustomize: {patches: [{target: {kind: NetworkPolicy}, patch: "$patch: delete"}]}`, "", []string{"network policies are off"}},
		{appending("--enable-leader-election=false"), "", []string{"leader election"}},
		{tenants + "  kustomize: {patches: [" + replacing + "]}", "", []string{"without leader election", "takes --no-remote-bases=true, --default-service-account=default from"}},
		{"", "patches: [" + replacing + "]", []string{"replaces the args of kustomize-controller"}},
		{"  kustomize: {patches: [{target: {name: none}, patch: 'a: b'}]}", "", []string{"matches no object"}},
	} {
		got := expand(t, instanceHead+c.spec, c.cluster)[0].problems
		for i := 0; i < max(len(got), len(c.want)); i++ {
			if len(got) != len(c.want) || !got[i].Warning || !strings.Contains(got[i].Message, c.want[i]) {
				t.Errorf("%s%s\ngot %v\nwant %q", c.spec, c.cluster, got, c.want)
			}
		}
	}
	if got := expand(t, instanceHead, "", "")[1].problems.Error(); !strings.Contains(got, "floating version on a production cluster") {
		t.Errorf("got %s", got)
	}
}
