// Package sopstest encrypts files for tests, with the real sops.
package sopstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/slipway-fleet/slipway/test/lab"
)

// Key is an age key.
type Key struct{ Secret, Recipient string }

// NewKey makes one.
func NewKey(t testing.TB) Key {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return Key{identity.String(), identity.Recipient().String()}
}

// Encrypt returns what sops makes of a file, whose name tells the format.
func (k Key) Encrypt(t testing.TB, name, content string, flags ...string) string {
	t.Helper()
	return k.Run(t, name, content, "", append([]string{"encrypt", "--age", k.Recipient}, flags...)...)
}

// Run returns what sops prints for a file. The settings are those of a .sops.yaml, or empty.
func (k Key) Run(t testing.TB, name, content, settings string, args ...string) string {
	t.Helper()
	program, err := lab.SOPS(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{name: content, ".sops.yaml": settings} {
		if text == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, append(args, name)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"HOME=" + dir, "SOPS_AGE_KEY=" + k.Secret}, &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("sops %v: %v\n%s", args, err, complaints.String())
	}
	return string(out)
}
