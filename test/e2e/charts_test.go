package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tidwall/gjson"
)

func TestAChartWithARandomPasswordDoesNotDrift(t *testing.T) {
	parallel(t, 2)
	s, plane := newSite(t), planes[2]
	fleet := filepath.Join(s.Dir, "fleet")
	s.ok(os.CopyFS(fleet, fstest.MapFS{
		"chart/Chart.yaml": {Data: []byte("{apiVersion: v2, name: vault, version: 1.0.0}")},
		"chart/templates/secret.yaml": {Data: []byte(`{{ $ca := genCA "vault" 30 }}
apiVersion: v1
kind: Secret
metadata: {name: vault}
data: {password: {{ randAlphaNum 24 | b64enc }}, ca: {{ b64enc $ca.Cert }}, made: {{ now | unixEpoch | b64enc }}}`)},
		"chart/templates/round.yaml": {Data: []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: round}, data: {number: "{{ .Values.round }}", minor: "{{ .Capabilities.KubeVersion.Minor }}"}}`)},
		"fleet.yaml": {Data: []byte(`
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: t}
spec:
  version: 1
  parameters: [{key: round, type: number}]
  groups:
    - {name: namespace, body: "{apiVersion: v1, kind: Namespace, metadata: {name: vault}}"}
    - {name: vault, chart: {file: chart, namespace: vault}, body: "round: {{ .round }}", dependsOn: [namespace]}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c}, spec: {template: {name: t, version: 1}, values: {round: 0}}}`)},
	}))
	secret := func(path string) string {
		return s.get(plane, "secret vault -n vault", path)
	}
	s.slipway("apply", "-f", fleet, "--yes")
	s.agent("c", plane)
	s.awaitSynced("c")
	data, written := secret(".data"), secret(".metadata.resourceVersion")

	// Each round renders the chart again, and has the agent sync a new release.
	for round := 1; round <= 10; round++ {
		if round == 6 {
			s.Server.Kill()
			s.ok(s.Start(t.Context()))
		}
		s.edit(filepath.Join(fleet, "fleet.yaml"), fmt.Sprintf("{round: %d}", round-1), fmt.Sprintf("{round: %d}", round))
		if out := s.slipway("apply", "-f", fleet, "--yes"); strings.Contains(out, "Secret") {
			t.Fatalf("round %d:\n%s", round, out)
		}
		s.awaitSynced("c")
		s.expect(plane, "configmap round -n vault", ".data.number", fmt.Sprint(round))
		s.slipway("plan", "-f", fleet, "--exit-code")
		if secret(".metadata.resourceVersion") != written {
			t.Fatalf("round %d wrote the Secret", round)
		}
	}
	s.expect(plane, "configmap round -n vault", ".data.minor", gjson.Get(s.kubectl(plane, "get", "--raw", "/version"), "minor").Str)

	s.kubectl(plane, "delete", "secret", "vault", "-n", "vault")
	s.expect(plane, "secret vault -n vault", ".data", data)
}
