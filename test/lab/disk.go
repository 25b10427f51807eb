package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SmallDisk returns a folder that is a file system of 32 MiB. It skips the test where none can be mounted.
func SmallDisk(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "slipway-disk-") //nolint:usetesting // PostgreSQL's user cannot enter the test's own folder.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Remove(dir) }) // It is empty.
	if _, err := output(exec.CommandContext(t.Context(), "mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", dir)); err != nil {
		t.Skipf("this needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() {
		if _, err := output(exec.CommandContext(context.WithoutCancel(t.Context()), "umount", "--lazy", dir)); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// Fill takes all the room of a SmallDisk, and returns the function that frees it.
func Fill(t *testing.T, disk string) (free func()) {
	t.Helper()
	filler := filepath.Join(disk, "filler")
	if os.WriteFile(filler, make([]byte, 33<<20), 0o600) == nil {
		t.Fatalf("%s is no small disk", disk)
	}
	return func() {
		if err := os.Remove(filler); err != nil {
			t.Fatal(err)
		}
	}
}
