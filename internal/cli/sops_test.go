package cli_test

import (
	"cmp"
	"context"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway-fleet/slipway/test/lab"
)

// encrypt runs sops encrypt on a file, in place. The first call makes a key, and sets $AGE_KEY to it.
func encrypt(ts *testscript.TestScript, _ bool, args []string) {
	program, err := lab.SOPS(context.Background())
	ts.Check(err)
	fresh, err := age.GenerateX25519Identity()
	ts.Check(err)
	ts.Setenv("AGE_KEY", cmp.Or(ts.Getenv("AGE_KEY"), fresh.String()))
	key, err := age.ParseX25519Identity(ts.Getenv("AGE_KEY"))
	ts.Check(err)
	ts.Check(ts.Exec(program, append([]string{"encrypt", "--in-place", "--age", key.Recipient().String()}, args...)...))
}
