package e2e

import (
	"os/exec"
	"testing"

	"github.com/slipway-fleet/slipway/test/lab"
)

func TestOutputMatchesThatOfThePeers(t *testing.T) {
	parallel(t)
	check := lab.Shared("bin/check-peers")
	if check == "" || exec.CommandContext(t.Context(), "python3", "-c", "import yaml").Run() != nil {
		t.Skip("this needs the recorded output beside the project, and PyYAML")
	}
	for _, peer := range []string{"peers/flux", "peers/crossplane"} {
		if out, err := exec.CommandContext(t.Context(), "python3", check, program, lab.Shared(peer)).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
}
