package lab

import (
	"context"
	"path/filepath"
)

// Helm returns the path of the helm program.
func Helm(ctx context.Context) (string, error) {
	dir, err := Conda(ctx, "helm-4.2", "kubernetes-helm=4.2")
	return filepath.Join(dir, "helm"), err
}
