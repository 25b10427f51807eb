package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

const upgradeFleet = `
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: t}
spec:
  version: 1
  parameters: [{key: round, type: number}]
  groups:
    - {name: namespace, body: "{apiVersion: v1, kind: Namespace, metadata: {name: upgrade}}"}
    - {name: app, chart: {file: chart, namespace: upgrade}, body: "round: {{ .round }}", dependsOn: [namespace]}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c}, spec: {template: {name: t, version: 1}, kubernetesVersion: "1.34", values: {round: 1}}}`

const upgradeChart = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: steady}, data: {a: b}}
---
{apiVersion: v1, kind: Secret, metadata: {name: steady}, stringData: {a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "round-{{ .Values.round }}", labels: {round: "yes"}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}`

func TestAReleasedAgentWorksWithThisServerAndThisAgentTakesOver(t *testing.T) {
	releasedProgram := os.Getenv("RELEASED_SLIPWAY")
	if releasedProgram == "" {
		t.Skip("RELEASED_SLIPWAY names no program of an earlier release")
	}
	parallel(t, 0)
	s, plane := newSite(t), planes[0]
	fleet := filepath.Join(s.Dir, "fleet")
	s.ok(os.CopyFS(fleet, fstest.MapFS{
		"fleet.yaml":               {Data: []byte(upgradeFleet)},
		"chart/Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"chart/templates/all.yaml": {Data: []byte(upgradeChart)},
	}))
	nextRound := func(from, to string) {
		t.Helper()
		s.edit(filepath.Join(fleet, "fleet.yaml"), "{round: "+from+"}", "{round: "+to+"}")
		s.slipway("apply", "-f", fleet, "--yes", "--wait", "--timeout", "2m")
		s.expect(plane, "configmaps -n upgrade -l round", ".items[*].metadata.name", "round-"+to)
	}
	const objects, identity = "configmaps,secrets,jobs -n upgrade", ".items[*].metadata['name','uid']"

	s.slipway("apply", "-f", fleet, "--yes")
	s.Program = releasedProgram // Its command also makes the token.
	released := s.agent("c", plane)
	s.Program = program
	s.slipway("wait", "cluster", "c", "--timeout", "2m")
	nextRound("1", "2")
	released.Stop()

	t.Log("this agent continues from the released agent's state: it recreates nothing, and runs no hook again")
	before := s.get(plane, objects, identity)
	s.kubectl(plane, "patch", "configmap/steady", "-n", "upgrade", "-p", `{"data": {"a": "drift"}}`)
	s.agent("c", plane)
	s.expect(plane, "configmap steady -n upgrade", ".data.a", "b")
	s.expect(plane, objects, identity, before)
	nextRound("2", "3")
}
