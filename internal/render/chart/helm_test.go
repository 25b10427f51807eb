package chart_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestPublicChartsGiveTheObjectsOfHelmTemplate(t *testing.T) {
	for name, c := range map[string]struct{ module, dir, values string }{
		"metrics-server": {"sigs.k8s.io/metrics-server@v0.8.1", "charts/metrics-server", `
replicas: 2
podDisruptionBudget: {enabled: true, minAvailable: 1}
addonResizer: {enabled: true}
metrics: {enabled: true}
serviceMonitor: {enabled: true}
args: [--kubelet-insecure-tls]
resources: {requests: {cpu: null}}`},
		"frr-k8s": {"github.com/metallb/frr-k8s@v0.0.21", "charts/frr-k8s", `
crds: {validationFailurePolicy: Ignore}
frrk8s: {logLevel: debug, nodeSelector: {edge: "true"}}`},
		"kueue": {"sigs.k8s.io/kueue@v0.17.0", "charts/kueue", `
enablePrometheus: true
enableCertManager: true
enableKueueViz: true`},
		"cert-manager": {"github.com/cert-manager/cert-manager@v1.21.3", "deploy/charts/cert-manager", `
crds: {enabled: true}
global: {priorityClassName: system-cluster-critical, commonLabels: {team: platform}}
podDisruptionBudget: {enabled: true}
extraObjects: ['{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-{{ .Capabilities.KubeVersion.Minor }}"}}']`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			module, err := lab.Module(t.Context(), c.module)
			if err != nil {
				t.Fatal(err)
			}
			compareWithHelm(t, name, filepath.Join(module, c.dir), c.values)
		})
	}
}

// Templates are rewritten before they run, which must not change what any part of the language means.
func TestTheLanguageAndSubchartsMeanWhatTheyDoInHelm(t *testing.T) {
	compareWithHelm(t, "umbrella", "testdata/umbrella", "{global: {region: north}, tags: {extras: false}, second: {size: 1000000}, dropped: null}")
}

func compareWithHelm(t *testing.T, release, chart, values string) {
	t.Helper()
	helm, err := lab.Helm(t.Context())
	chart, _ = filepath.Abs(chart)
	dir := t.TempDir()
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(values), 0o600), os.WriteFile(filepath.Join(dir, "fleet.yaml"), fmt.Appendf(nil, `
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 1, groups: [{name: %s, chart: {file: %q, namespace: add-ons}, file: values.yaml, verbatim: true}]}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: a}, spec: {template: {name: t, version: 1}, kubernetesVersion: 1.33.4}}`, release, chart), 0o600)); err != nil {
		t.Fatal(err)
	}
	template := exec.CommandContext(t.Context(), helm, "template", release, chart, "-n", "add-ons", "-f", filepath.Join(dir, "values.yaml"), "--kube-version", "v1.33.4", "--include-crds")
	template.Stderr = t.Output()
	printed, err := template.Output()
	if err != nil {
		t.Fatal(err)
	}
	want, runs := map[string]any{}, regexp.MustCompile(`^$|install|upgrade`)
	for documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(printed), 0); !errors.Is(err, io.EOF); {
		var object map[string]any
		if err = documents.Decode(&object); err != nil && !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		if hook, _, _ := unstructured.NestedString(object, "metadata", "annotations", "helm.sh/hook"); object != nil && runs.MatchString(hook) {
			want[identify(object)] = object
		}
	}

	nodes, problems := folder.Read([]string{dir}, nil)
	set, unread := document.Decode(nodes)
	r := renderSet(t, set, render.Stored{}, render.Environment{})
	if len(problems)+len(unread) > 0 || r.revisions["a"] == nil {
		t.Fatal(problems, unread, r.said)
	}
	got := map[string]any{}
	for _, o := range revision.Objects(r.revisions["a"].Groups) {
		var object map[string]any
		if err := json.Unmarshal(o.JSON, &object); err != nil {
			t.Fatal(err)
		}
		got[identify(object)] = object
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Errorf("-helm +slipway:\n%s", diff)
	}
	t.Logf("%d objects", len(want))
}

// identify takes out the release's namespace, which Helm adds only when it installs.
func identify(object map[string]any) string {
	u := unstructured.Unstructured{Object: object}
	if u.GetNamespace() == "add-ons" {
		u.SetNamespace("")
	}
	return u.GetKind() + " " + u.GetNamespace() + "/" + u.GetName()
}
