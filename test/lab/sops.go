package lab

import (
	"context"
	"path/filepath"
)

// SOPS returns the path of sops.
func SOPS(ctx context.Context) (string, error) {
	dir, err := Conda(ctx, "sops-3.13", "go-sops=3.13")
	return filepath.Join(dir, "sops"), err
}
