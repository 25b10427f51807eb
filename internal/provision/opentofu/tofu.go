package opentofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// Settings tell how a server runs tofu.
type Settings struct {
	// Program is a path, or a name on the server's PATH.
	Program string
	// Mirrors are folders and URLs that providers come from, in place of their registries.
	Mirrors []string
	// Env holds NAME=VALUE for every run, such as a proxy. Nothing else of the server's environment is passed on.
	Env []string
}

// Tofu is the program, with a folder for its work.
type Tofu struct {
	Settings
	runs, plugins, config string
	// forecasts bounds those that run at once, as anyone who can plan starts them and a provider takes much memory.
	forecasts *semaphore.Weighted
}

const mostForecasts, longestForecast = 4, 15 * time.Minute

// New checks the settings, and clears away what a server that has died has left in a folder. The program is not needed yet.
func New(settings Settings, dir string) (*Tofu, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	t := &Tofu{Settings: settings, runs: filepath.Join(dir, "runs"), plugins: filepath.Join(dir, "plugins"), forecasts: semaphore.NewWeighted(mostForecasts)}
	if i := slices.IndexFunc(t.Env, func(pair string) bool { return strings.Index(pair, "=") < 1 }); i >= 0 {
		return nil, fmt.Errorf("--tofu-env number %d is not NAME=VALUE", i+1)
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

// configOf returns tofu's own configuration. A cached provider may serve a run that has no lock file yet, or each would fetch it again.
func configOf(mirrors []string) (string, error) {
	config, methods := "plugin_cache_may_break_dependency_lock_file = true\n", ""
	for _, mirror := range mirrors {
		if strings.HasPrefix(mirror, "https://") {
			methods += fmt.Sprintf("  network_mirror { url = %q }\n", strings.TrimSuffix(mirror, "/")+"/")
			continue
		}
		path, err := filepath.Abs(mirror)
		if _, unread := os.ReadDir(path); err != nil || unread != nil {
			return "", fmt.Errorf("read --tofu-mirror, which is a folder or an https URL: %w", cmp.Or(err, unread))
		}
		methods += fmt.Sprintf("  filesystem_mirror { path = %q }\n", path)
	}
	if methods != "" {
		config += "provider_installation {\n" + methods + "}\n"
	}
	return config, nil
}

func (t *Tofu) newFolder(cluster string) (*folder, error) {
	program, err := exec.LookPath(t.Program)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("the server has no OpenTofu; install it, or name it with --tofu: %w", err)
	}
	if err := errors.Join(os.MkdirAll(t.runs, 0o700), os.MkdirAll(t.plugins, 0o700)); err != nil {
		return nil, err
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
	f.program, f.env = program, append([]string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + dir, "TF_IN_AUTOMATION=1",
		"TF_CLI_CONFIG_FILE=" + filepath.Join(dir, configFile), "TF_PLUGIN_CACHE_DIR=" + t.plugins,
	}, t.Env...)
	return f, f.write(configFile, []byte(t.config))
}

// await returns a folder once no tofu works in it any more; or nil if it is not on this server.
func (t *Tofu) await(ctx context.Context, name string) (*folder, error) {
	for name != "" {
		switch f, err := t.open(name); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case !errors.Is(err, errInUse):
			return f, err
		}
		select {
		case <-time.After(readEvery):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, nil
}
