package agent

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestPublicChartsLeaveWithTheirDeleteHooks(t *testing.T) {
	if lab.ChartsFolder() == "" {
		t.Skip("REAL_CHARTS does not name the folder of the public charts")
	}
	for _, test := range []struct {
		name, version string
		tests         int
		jobs          []string
	}{
		{"kyverno", "3.4.6", 5, []string{"kyverno-scale-to-zero", "kyverno-remove-configmap"}},
		{"kyverno", "3.5.3", 5, []string{"kyverno-scale-to-zero", "kyverno-rm-mutatingwhconfig", "kyverno-rm-validatingwhconfig"}},
		{"longhorn", "1.6.0", 0, []string{"longhorn-uninstall"}},
	} {
		t.Run(test.name+"-"+test.version, func(t *testing.T) {
			w := newExclusiveWorld(t)
			w.logs("")
			archive := must(os.ReadFile(filepath.Join(lab.ChartsFolder(), test.name+"-"+test.version+".tgz")))
			encoded := strings.ReplaceAll(base64.StdEncoding.EncodeToString(archive), "NS", "N S")
			w.installed()
			w.applyAddons(addon("a", 1, "", fmt.Sprintf("{name: %s, chart: {namespace: NS, archive: %s}}", test.name, encoded)))
			w.awaitAddon("a", v1.SyncSynced, "")
			if test.tests > 0 {
				w.tested(v1.ChartTestRequest{}, slices.Repeat([]v1.TestState{v1.TestSucceeded}, test.tests)...)
			}

			w.written("")
			w.removeAddon("a")
			w.expectJobs("")
			var jobs []string
			for _, write := range w.written("^PATCH .*/jobs/") {
				jobs = append(jobs, filepath.Base(write))
			}
			if !slices.Equal(jobs, test.jobs) {
				t.Errorf("%v have run, want %v", jobs, test.jobs)
			}
			w.expectField("deployments", ".items[*].metadata.name", "")
		})
	}
}
