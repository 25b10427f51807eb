package opentofu

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// Settings configure how a server runs tofu.
type Settings struct {
	// Program is a path, or a name on the server's PATH.
	Program string
	// Mirrors are folders and URLs that providers come from, in place of their registries.
	Mirrors []string
	// Env holds NAME=VALUE for every run, such as a proxy. Nothing else of the server's environment is passed on.
	Env []string
}

// Tofu runs the tofu program, in working directories under one folder. It is safe for concurrent use.
type Tofu struct {
	Settings
	runs, plugins, config string
	// forecasts limits concurrent forecasts, since anyone who can plan starts them and providers use much memory.
	forecasts *semaphore.Weighted
}

const (
	maxForecasts    = 4
	forecastTimeout = 15 * time.Minute
)

// New checks the settings, and deletes what a crashed server has left in dir. The program need not be installed yet.
func New(settings Settings, dir string) (*Tofu, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	t := &Tofu{
		Settings:  settings,
		runs:      filepath.Join(dir, "runs"),
		plugins:   filepath.Join(dir, "plugins"),
		forecasts: semaphore.NewWeighted(maxForecasts),
	}
	for i, pair := range t.Env {
		if strings.Index(pair, "=") < 1 {
			return nil, fmt.Errorf("--tofu-env number %d is not NAME=VALUE", i+1)
		}
	}
	if t.config, err = configOf(t.Mirrors); err != nil {
		return nil, err
	}
	left, _ := os.ReadDir(t.runs) // There is none until tofu has run.
	for _, entry := range left {
		if f, err := t.open(entry.Name()); err == nil {
			f.close()
		}
	}
	return t, nil
}

// configOf returns tofu's CLI configuration. It lets a run without a lock file use cached providers, or each would
// download them again.
func configOf(mirrors []string) (string, error) {
	config := "plugin_cache_may_break_dependency_lock_file = true\n"
	var methods string
	for _, mirror := range mirrors {
		if strings.HasPrefix(mirror, "https://") {
			methods += fmt.Sprintf("  network_mirror { url = %q }\n", strings.TrimSuffix(mirror, "/")+"/")
			continue
		}
		path, err := filepath.Abs(mirror)
		if err == nil {
			_, err = os.ReadDir(path)
		}
		if err != nil {
			return "", fmt.Errorf("read --tofu-mirror, which is a folder or an https URL: %w", err)
		}
		methods += fmt.Sprintf("  filesystem_mirror { path = %q }\n", path)
	}
	if methods != "" {
		config += "provider_installation {\n" + methods + "}\n"
	}
	return config, nil
}

// newFolder creates and locks a working directory. The caller must close it.
func (t *Tofu) newFolder(cluster string) (*folder, error) {
	program, err := exec.LookPath(t.Program)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("the server has no OpenTofu; install it, or name it with --tofu: %w", err)
	}
	for _, dir := range []string{t.runs, t.plugins} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	dir, err := os.MkdirTemp(t.runs, cluster+"-")
	if err != nil {
		return nil, err
	}
	f, err := t.open(filepath.Base(dir))
	if err != nil {
		return nil, err
	}
	const configFile = "slipway.tfrc"
	f.program = program
	f.env = append([]string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + dir, "TF_IN_AUTOMATION=1",
		"TF_CLI_CONFIG_FILE=" + filepath.Join(dir, configFile), "TF_PLUGIN_CACHE_DIR=" + t.plugins,
	}, t.Env...)
	if err := f.write(configFile, []byte(t.config)); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// await opens a folder once no tofu runs in it any more. It returns nil if the folder is not on this server.
func (t *Tofu) await(ctx context.Context, name string) (*folder, error) {
	for {
		f, err := t.open(name)
		switch {
		case err == nil:
			return f, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case !errors.Is(err, errInUse):
			return nil, err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
