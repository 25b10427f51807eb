// Browser starts two clusters, a Vault and Gitea, and runs the console's tests beside them. Its arguments go to Playwright.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/slipway-fleet/slipway/test/lab"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "browser:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "slipway-browser-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	tests := exec.CommandContext(ctx, "npx", append([]string{"playwright", "test"}, os.Args[1:]...)...)
	tests.Dir, tests.Env, tests.Stdout, tests.Stderr = "web", os.Environ(), os.Stdout, os.Stderr
	tests.Cancel = func() error { return tests.Process.Signal(os.Interrupt) } // It has servers of its own to stop.
	tofu, err := lab.Tofu(ctx)
	if err != nil {
		return err
	}
	tests.Env = append(tests.Env, "TOFU="+tofu)
	vault, err := lab.StartVault(ctx, dir)
	if err != nil {
		return err
	}
	defer vault.Stop()
	tests.Env = append(tests.Env, "TEST_VAULT_URL="+vault.URL, "TEST_VAULT_TOKEN="+vault.Token)
	gitea, err := lab.StartGitea(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gitea.Stop()) }()
	tests.Env = append(tests.Env, "GITEA_URL="+gitea.URL, "GITEA_USER="+gitea.User, "GITEA_PASSWORD="+gitea.Password)
	for _, name := range []string{"DEV", "PROD"} {
		plane, failed := lab.StartCluster(ctx, filepath.Join(dir, name), nil)
		if failed != nil {
			return failed
		}
		defer func() { err = errors.Join(err, plane.Stop()) }()
		tests.Env = append(tests.Env, name+"_KUBECONFIG="+plane.Kubeconfig, "KUBECTL="+filepath.Join(plane.Programs, "kubectl"))
	}
	return tests.Run()
}
