package lab

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const giteaVersion = "1.25"

// giteaConfig takes its folder, its port and its URL. It calls no other host, and sends webhooks only to loopback.
const giteaConfig = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = %[3]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
`

// Gitea is a Git server on loopback, without TLS. It is also a Helm repository and an OCI registry.
type Gitea struct {
	*Process
	// Host has the port. User is an administrator.
	URL, Host, User, Password string
	dir, programs             string
}

// StartGitea starts one in a temporary folder, which Stop removes. Settings are more lines of its app.ini.
func StartGitea(ctx context.Context, settings ...string) (*Gitea, error) {
	programs, err := Conda(ctx, "gitea-"+giteaVersion, "gitea="+giteaVersion)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "slipway-gitea-")
	if err != nil {
		return nil, err
	}
	g := &Gitea{User: "lab", Password: rand.Text(), dir: dir, programs: programs}
	if err := g.start(ctx, strings.Join(settings, "\n")); err != nil {
		return nil, errors.Join(fmt.Errorf("start Gitea: %w", err), g.Stop())
	}
	return g, nil
}

func (g *Gitea) start(ctx context.Context, settings string) error {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("find a port: %w", err)
	}
	g.Host = free.Addr().String()
	g.URL = "http://" + g.Host
	_ = free.Close() // Gitea says so if it cannot have the port.

	config := filepath.Join(g.dir, "app.ini")
	if err := os.WriteFile(config, fmt.Appendf(nil, giteaConfig+"%[4]s\n", g.dir, free.Addr().(*net.TCPAddr).Port, g.URL, settings), 0o600); err != nil {
		return err
	}
	user, err := unprivileged(g.dir, config) // Gitea refuses to run as root.
	if err != nil {
		return err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(g.programs, "gitea"), append([]string{"--config", config}, args...)...)
		cmd.Dir, cmd.SysProcAttr = g.dir, user
		cmd.Env = []string{"HOME=" + g.dir, "USER=lab", "PATH=" + g.programs + ":/usr/bin:/bin"}
		return cmd
	}
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", g.User, "--password", g.Password, "--email", "lab@example.org"},
	} {
		if printed, err := output(command(args...)); err != nil {
			return fmt.Errorf("%w%s", err, printed)
		}
	}
	g.Process, err = start(command("web"), filepath.Join(g.dir, "gitea.log"))
	if err != nil {
		return err
	}
	for {
		if _, err := g.Call(ctx, http.MethodGet, "/api/v1/user", nil); err == nil {
			return nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		case <-g.Ended:
			log, _ := os.ReadFile(g.Log) // Without it, only the reason is lost.
			return fmt.Errorf("it has ended: %s", log)
		}
	}
}

// unprivileged returns how to run a program as nobody, and gives that user some files. It returns nil unless this is root.
func unprivileged(paths ...string) (*syscall.SysProcAttr, error) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return nil, err
		}
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, nil
}

// Call sends a request as the administrator, and returns the body of the answer.
func (g *Gitea) Call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	return g.callAs(ctx, g.User, g.Password, method, path, body)
}

func (g *Gitea) callAs(ctx context.Context, user, password, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, g.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(user, password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

// Stop ends it, and removes its data.
func (g *Gitea) Stop() error {
	if g.Process != nil {
		g.Kill()
	}
	return os.RemoveAll(g.dir)
}
