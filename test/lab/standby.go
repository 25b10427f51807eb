package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Address returns the server's host and port.
func (p *Postgres) Address() string { return p.address }

// StartStandby starts a server that replicates this one.
func (p *Postgres) StartStandby(ctx context.Context) (_ *Postgres, err error) {
	standby := &Postgres{}
	if standby.dir, err = os.MkdirTemp("", "slipway-postgres-"); err != nil {
		return nil, err
	}
	if err := standby.follow(ctx, p); err != nil {
		return nil, errors.Join(fmt.Errorf("start a standby: %w", err), standby.Stop())
	}
	return standby, nil
}

func (p *Postgres) follow(ctx context.Context, primary *Postgres) error {
	user := primary.process.SysProcAttr
	if user != nil {
		if err := os.Chown(p.dir, int(user.Credential.Uid), int(user.Credential.Gid)); err != nil {
			return err
		}
	}
	command := func(name string, args ...string) *exec.Cmd {
		program := filepath.Join(filepath.Dir(primary.process.Path), name)
		cmd := exec.CommandContext(context.WithoutCancel(ctx), program, append(args, "-D", p.Data())...)
		cmd.Dir, cmd.SysProcAttr = p.dir, user
		return cmd
	}
	if _, err := output(command("pg_basebackup", "-d", primary.url("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")); err != nil {
		return err
	}
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	p.address = free.Addr().String()
	if err := free.Close(); err != nil {
		return err
	}
	port := strings.TrimPrefix(p.address, "127.0.0.1:")
	if p.process, err = start(command("postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "fsync=off"), filepath.Join(p.dir, "log")); err != nil {
		return err
	}
	return awaitDatabase(ctx, p.url("postgres"), p.process)
}
