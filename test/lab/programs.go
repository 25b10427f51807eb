// Package lab runs real programs for the tests, the benchmarks and the demo:
// Kubernetes control planes, and Slipway's own server and agents.
package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/tidwall/gjson"
)

const kubernetesVersion = "1.34"

// Kubernetes returns a folder with etcd, the control plane's programs and kubectl.
// The first call on a machine fetches them from conda-forge into the user's cache folder.
func Kubernetes(ctx context.Context) (string, error) {
	return Conda(ctx, "kubernetes-"+kubernetesVersion, "kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, "etcd")
}

// Conda returns the folder of programs from conda-forge packages, which are fetched once under a name.
func Conda(ctx context.Context, name string, packages ...string) (string, error) {
	return cached(name, func(dir string) (string, error) { return filepath.Join(dir, "bin"), install(ctx, dir, packages...) })
}

func install(ctx context.Context, dir string, packages ...string) error {
	args := append([]string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}, packages...)
	_, err := output(exec.CommandContext(ctx, "micromamba", args...))
	return err
}

// Module returns the folder of a Go module at a version, such as PATH@v1.2.3, for the files that it holds.
func Module(ctx context.Context, module string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	cmd.Dir = os.TempDir() // Within this module, that would add it to go.sum.
	printed, err := output(cmd)
	if err != nil {
		return "", fmt.Errorf("%w%s", err, printed)
	}
	return gjson.Get(printed, "Dir").Str, nil
}

// cached runs a fetch unless one has finished before, also when several test programs ask at once.
func cached(name string, fetch func(dir string) (programs string, err error)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	if os.Geteuid() == 0 && (name == "postgresql" || strings.HasPrefix(name, "gitea")) { // It runs as another user, who may not be let into root's home.
		cache = "/var/cache"
	}
	dir := filepath.Join(cache, "slipway", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }() // The process's end unlocks it too.

	finished := filepath.Join(dir, "finished")
	if programs, err := os.ReadFile(finished); err == nil {
		return string(programs), nil
	}
	fmt.Fprintf(os.Stderr, "Fetching %s into %s; this happens once.\n", name, dir)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	programs, err := fetch(dir)
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", name, err)
	}
	return programs, os.WriteFile(finished, []byte(programs), 0o644)
}

// output runs a command, and returns what it prints, or what it said about its failure.
func output(cmd *exec.Cmd) (string, error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, complaints.String())
	}
	return strings.TrimSpace(string(out)), err
}

// Build builds slipway into a folder, and returns its path. Leaving out the debug information halves the time to link.
func Build(ctx context.Context, dir string) (string, error) {
	program := filepath.Join(dir, "slipway")
	_, err := output(exec.CommandContext(ctx, "go", "build", "-ldflags=-w", "-o", program, "github.com/slipway-fleet/slipway/cmd/slipway"))
	return program, err
}
