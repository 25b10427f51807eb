package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestAChartIsTestedAndThenRemovedWithItsDeleteHook(t *testing.T) {
	parallel(t, 2)
	s, plane := newSite(t), planes[2]
	fleet := filepath.Join(s.Dir, "fleet")
	hook := func(name, event, data string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, annotations: {helm.sh/hook: ` + event + `}}, data: ` + data + `}`)}
	}
	s.ok(os.CopyFS(fleet, fstest.MapFS{
		"chart/Chart.yaml":           {Data: []byte("{apiVersion: v2, name: store, version: 1.0.0}")},
		"chart/templates/store.yaml": {Data: []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: store}}`)},
		"chart/templates/ping.yaml":  hook("store-ping", "test", `{"{{ .Values.key }}": a}`),
		"chart/templates/erase.yaml": hook("store-erase", "pre-delete", "{}"),
		"fleet.yaml": {Data: []byte(`
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: t}
spec:
  version: 1
  parameters: [{key: key, type: string}]
  groups: [{name: store, chart: {file: chart, namespace: default}, body: "key: {{ .key }}"}]
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c}, spec: {template: {name: t, version: 1}, values: {key: good}}}`)},
	}))
	s.slipway("apply", "-f", fleet, "--yes")
	s.agent("c", plane)
	s.awaitSynced("c")
	s.says(s.slipway("cluster", "test", "c"), `Succeeded +store: ConfigMap default/store-ping`, `All tests have succeeded`)

	s.edit(filepath.Join(fleet, "fleet.yaml"), "key: good", "key: not a key")
	s.slipway("apply", "-f", fleet, "--yes", "--wait")
	s.says(s.exits(1, "cluster", "test", "c"), `Failed +store: ConfigMap default/store-ping: .*is invalid`)
	s.says(s.exits(1, "cluster", "test", "c", "-o", "json"), `"state": "Failed"`)

	empty := s.file("empty.yaml", `
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 2, groups: [{name: none}]}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c}, spec: {template: {name: t, version: 2}}}`)
	s.says(s.slipway("plan", "-f", empty, "-o", "markdown"), `store-erase.*DESTRUCTIVE run`)
	s.says(s.exits(3, "apply", "-f", empty, "--yes"), `> ConfigMap default/store-erase +DESTRUCTIVE run: a delete hook, which runs before store is deleted`)
	s.slipway("approve", s.status("c").OpenPlan, "--wait")
	s.expect(plane, "configmap store-erase", ".kind", "ConfigMap")
	s.expectGone(plane, "configmap store")
}
