package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/test/lab"
)

// test/hosts installs the chart.
func TestTheChartRefusesValuesThatWouldNotDoWhatTheySay(t *testing.T) {
	parallel(t)
	helm, err := lab.Helm(t.Context())
	site{T: t}.ok(err)
	for values, want := range map[string]string{
		"server.tls=secret,server.tlsSecret=mine,server.tlsSecretHasCA=true": "--tls-ca=/tls/ca.crt",
		"operator.enabled=true,operator.bind.a=b":                            "--bind=a=b",
		"server.replicas=2": "needs server.database: postgresql",
		"server.replica=2":  "'replica' not allowed",
		"server.vault.address=https://vault.example.org":                               "exactly one of kubernetesRole",
		"server.vault.address=https://vault.example.org,server.vault.tokenSecret=mine": "--vault-token-file=/vault/token",
		"server.tlsSecret=mine":          "needs server.tls: secret",
		"operator.bind.a=b":              "needs operator.enabled",
		"url=slipway.example.org":        "does not match pattern",
		"url=http://slipway.example.org": "needs server.tls: none",
	} {
		out, err := exec.CommandContext(t.Context(), helm, "template", "../../deploy/chart", "--set", "image=slipway:1,url=https://slipway.example.org", "--set", values).CombinedOutput()
		if !strings.Contains(string(out), want) || (err == nil) != strings.HasPrefix(want, "--") {
			t.Errorf("%s: want %q, got %v:\n%s", values, want, err, out)
		}
	}
}
