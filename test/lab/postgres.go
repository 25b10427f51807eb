package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Postgres is a real PostgreSQL server on loopback.
type Postgres struct {
	dir, address string
	process      *Process
}

// PostgresPrograms returns the folder of the machine's own PostgreSQL, or else fetches conda-forge's.
func PostgresPrograms(ctx context.Context) (string, error) {
	debians, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres") // The pattern is valid.
	for _, name := range append([]string{"postgres"}, debians...) {
		if program, err := exec.LookPath(name); err == nil {
			program, err = filepath.EvalSymlinks(program)
			return filepath.Dir(program), err
		}
	}
	programs, err := Conda(ctx, "postgresql", "postgresql")
	if err != nil {
		return "", fmt.Errorf("install PostgreSQL, or put micromamba on PATH: %w", err)
	}
	return programs, nil
}

// StartPostgres starts a server with some settings, each as NAME=VALUE.
func StartPostgres(ctx context.Context, settings ...string) (_ *Postgres, err error) {
	programs, err := PostgresPrograms(ctx)
	if err != nil {
		return nil, err
	}
	p := &Postgres{}
	if p.dir, err = os.MkdirTemp("", "slipway-postgres-"); err != nil {
		return nil, err
	}
	if err := p.start(ctx, programs, settings); err != nil {
		return nil, errors.Join(fmt.Errorf("start PostgreSQL: %w", err), p.Stop())
	}
	return p, nil
}

func (p *Postgres) start(ctx context.Context, programs string, settings []string) error {
	user, err := unprivileged(p.dir) // PostgreSQL refuses to run as root.
	if err != nil {
		return err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(programs, name), append(args, "-D", filepath.Join(p.dir, "data"))...)
		cmd.Dir, cmd.SysProcAttr = p.dir, user
		return cmd
	}
	if _, err := output(command("initdb", "--username=slipway", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")); err != nil {
		return err
	}
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	p.address = free.Addr().String()
	args := []string{"-h", "127.0.0.1", "-p", strings.TrimPrefix(p.address, "127.0.0.1:"), "-k", ""}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	if err := free.Close(); err != nil {
		return err
	}
	if p.process, err = start(command("postgres", args...), filepath.Join(p.dir, "log")); err != nil {
		return err
	}
	for p.Exec(ctx, "SELECT 1") != nil {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-p.process.Ended:
			log, _ := os.ReadFile(p.process.Log) // Without it the error is only shorter.
			return fmt.Errorf("it ended: %s", log)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (p *Postgres) url(database string) string {
	return "postgres://slipway@" + p.address + "/" + database + "?sslmode=disable"
}

// Exec runs a statement outside any of Slipway's databases.
func (p *Postgres) Exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, p.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase(ctx context.Context) (string, error) {
	name := "slipway_" + strings.ToLower(rand.Text())
	return p.url(name), p.Exec(ctx, "CREATE DATABASE "+name)
}

// PID returns the server's main process.
func (p *Postgres) PID() int { return p.process.Process.Pid }

// Data returns the folder with the server's files.
func (p *Postgres) Data() string { return filepath.Join(p.dir, "data") }

// Stop ends the server and deletes its data.
func (p *Postgres) Stop() error {
	if p.process != nil {
		_ = p.process.Process.Signal(syscall.SIGQUIT) // It may have ended already. SIGTERM would wait for its clients.
		<-p.process.Ended
	}
	return os.RemoveAll(p.dir)
}

// shared is the one server of a test program, which starts when a test first asks for it.
var shared struct {
	once   sync.Once
	server *Postgres
	err    error
}

// WithDatabases runs the tests of a package that asks for databases or for SharedGitea, and cleans up after them.
func WithDatabases(m *testing.M) int {
	status := m.Run()
	if shared.server != nil && shared.server.Stop() != nil {
		status = 1
	}
	if sharedGitea.server != nil && sharedGitea.server.Stop() != nil {
		status = 1
	}
	return status
}

// SharedPostgres returns the test program's server.
func SharedPostgres(t *testing.T) *Postgres {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = StartPostgres(context.WithoutCancel(t.Context()), "fsync=off") })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server
}

// PostgresURL returns the URL of an empty database.
func PostgresURL(t *testing.T) string {
	t.Helper()
	url, err := SharedPostgres(t).NewDatabase(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return url
}

// Database returns the location of an empty database: SQLite, or PostgreSQL if SLIPWAY_TEST_DATABASE says so.
func Database(t *testing.T) string {
	t.Helper()
	if os.Getenv("SLIPWAY_TEST_DATABASE") == "postgres" {
		return PostgresURL(t)
	}
	return filepath.Join(t.TempDir(), "an odd name?#%.db")
}
