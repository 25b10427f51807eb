package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// replicas times a wave in one workspace, alone and then while another replica is stopped in the middle of
// a wave in another workspace. Two cores cannot tell waiting from sharing the CPU, so the other must use none.
func (b *bench) replicas(ctx context.Context, postgres *lab.Postgres) error {
	const size = fleetSize / 5
	first, err := b.startSite(ctx, postgres)
	if err != nil {
		return err
	}
	defer first.close()
	second := &site{
		Installation: &lab.Installation{Program: b.program, Dir: filepath.Join(first.Dir, "second"), Token: first.Token},
		flags:        []string{"--database", first.database, "--key-file", filepath.Join(first.Dir, "data", "encryption.key")},
	}
	if err := os.Mkdir(second.Dir, 0o700); err != nil {
		return err
	}
	if err := second.start(ctx); err != nil {
		return err
	}
	defer second.close()
	for _, name := range []string{"one", "two"} {
		if err := first.admin.Workspaces().Save(ctx, v1.Workspace{Name: name}); err != nil {
			return err
		}
		if err := first.createFleet(ctx, name, size); err != nil {
			return err
		}
	}
	alone, err := second.timeWave(ctx, "two", 2, func() error { return nil })
	if err != nil {
		return err
	}
	var other errgroup.Group
	beside, err := second.timeWave(ctx, "two", 3, func() error { return first.stopInWave(ctx, "one", &other) })
	if err := errors.Join(err, first.Server.Process.Signal(syscall.SIGCONT), other.Wait()); err != nil {
		return err
	}
	b.note("a wave of 2,000: alone, and while another holds its lock", "%.1f s, %.1f s", alone.Seconds(), beside.Seconds())
	ratio := beside.Seconds() / alone.Seconds()
	b.hold("  times as long", "%.2f", ratio, "at most 1.5", ratio <= 1.5)
	return nil
}

// timeWave plans an upgrade, calls a function, and returns how long it then takes to release every cluster.
func (s *site) timeWave(ctx context.Context, workspace string, version int, before func() error) (time.Duration, error) {
	id, err := s.planUpgrade(ctx, workspace, version)
	if err != nil {
		return 0, err
	}
	admin, err := s.client(s.Token, workspace)
	if err != nil {
		return 0, err
	}
	if err := before(); err != nil {
		return 0, err
	}
	start := time.Now()
	p, err := admin.Plans().Start(ctx, id, v1.StartOptions{Emergency: true})
	if err == nil && p.State != v1.PlanReleased {
		return 0, fmt.Errorf("the plan in workspace %s is %s", workspace, p.State)
	}
	return time.Since(start), err
}

// stopInWave starts a wave in the background, and stops the server's process inside one of the transactions that release it.
func (s *site) stopInWave(ctx context.Context, workspace string, background *errgroup.Group) (err error) {
	connection, err := pgx.Connect(ctx, s.database)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, connection.Close(ctx)) }()
	background.Go(func() error {
		_, err := s.timeWave(ctx, workspace, 2, func() error { return nil })
		return err
	})
	const stopped, running = 50 * time.Millisecond, 50 * time.Millisecond
	return wait.PollUntilContextTimeout(ctx, stopped+running, time.Minute, false, func(ctx context.Context) (caught bool, _ error) {
		if err := s.Server.Process.Signal(syscall.SIGSTOP); err != nil {
			return false, err
		}
		time.Sleep(stopped) // A commit that was sent ends meanwhile.
		err := connection.QueryRow(ctx, `SELECT EXISTS (
			SELECT FROM pg_locks l JOIN pg_stat_activity a USING (pid)
			WHERE l.relation = 'releases'::regclass AND l.mode = 'RowExclusiveLock' AND a.state = 'idle in transaction')`).Scan(&caught)
		if err != nil || caught {
			return caught, err
		}
		return false, s.Server.Process.Signal(syscall.SIGCONT)
	})
}
