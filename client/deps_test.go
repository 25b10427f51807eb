package client_test

import (
	"os/exec"
	"strings"
	"testing"
)

// A program that imports these must get no internal package, and no library such as client-go.
func TestThePublicPackagesNeedOnlyTheStandardLibrary(t *testing.T) {
	t.Parallel()
	const api, client = "github.com/slipway-fleet/slipway/api/v1", "github.com/slipway-fleet/slipway/client"
	for _, public := range []string{api, client} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", public).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", public, err)
		}
		for dependency := range strings.FieldsSeq(string(out)) {
			if dependency != api && dependency != public {
				t.Errorf("%s depends on %s", public, dependency)
			}
		}
	}
}
