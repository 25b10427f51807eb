package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// PooledURL returns the URL of an empty database behind the machine's PgBouncer, which has its default settings.
func PooledURL(t *testing.T) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start PgBouncer: %v", err)
		}
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		t.Skip("this needs PgBouncer, as Debian's package pgbouncer has it; .ci/run installs that")
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(err)
	check(free.Close())
	server, address := SharedPostgres(t).address, free.Addr().String()
	settings := fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%s user=slipway
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
`, strings.TrimPrefix(server, "127.0.0.1:"), strings.TrimPrefix(address, "127.0.0.1:"))
	dir := t.TempDir()
	args := []string{filepath.Join(dir, "pgbouncer.ini")}
	check(os.WriteFile(args[0], []byte(settings), 0o600))
	if os.Geteuid() == 0 { // PgBouncer refuses to run as root.
		args = append([]string{"--user", "nobody"}, args...)
	}
	process, err := start(exec.CommandContext(context.WithoutCancel(t.Context()), program, args...), filepath.Join(dir, "log"))
	check(err)
	t.Cleanup(process.Kill)
	url := strings.Replace(PostgresURL(t), server, address, 1)
	check(awaitDatabase(t.Context(), url, process))
	return url
}

// awaitDatabase waits until a process serves a URL.
func awaitDatabase(ctx context.Context, url string, process *Process) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, url)
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-process.Ended:
			log, _ := os.ReadFile(process.Log) // Without it the error is only shorter.
			return fmt.Errorf("it ended: %s", log)
		case <-ctx.Done():
			return err
		}
	}
}
