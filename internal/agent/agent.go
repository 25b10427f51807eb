// Package agent keeps one cluster as its release says. It only ever calls out:
// to the server for releases, and to the cluster's API.
//
// Two loops meet here. The link talks to the server, and may be down for days.
// The enforcer works from the last release, which it keeps in the cluster.
package agent

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-fleet/slipway/internal/client"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// Config is what an agent needs.
type Config struct {
	Server  *client.Client
	Cluster *kube.Client
	Log     *slog.Logger
	Version string
}

// Run works until the context ends. It fails only if the server turns its token
// away while it has no release to enforce.
func Run(ctx context.Context, config Config) error {
	e := newEnforcer(config)
	defer e.watcher.Close()
	for attempt := 1; ; attempt++ {
		err := e.load(ctx)
		if err == nil {
			break
		}
		if ctx.Err() == nil {
			config.Log.Warn("cannot read the agent's state from the cluster", "error", err)
		}
		if !sleep(ctx, backoff(attempt, longestReconnect)) {
			return nil
		}
	}
	l := newLink(config, e.poll(), &e.pausing)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return l.fetch(running) })
	group.Go(func() error { return l.report(running) })
	group.Go(func() error { return l.answer(running) })
	group.Go(func() error { return enforce(running, e, l) })
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// enforce makes a pass whenever a release, a watched object or the clock calls
// for one. The first finishes what an earlier run may have been killed in, so
// that all it created is in the inventory before a newer release is taken.
func enforce(ctx context.Context, e *enforcer, l *link) error {
	for {
		next := e.pass(ctx, time.Now())
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if report, ok := e.report(); ok {
			l.send(report)
		}
		select {
		case release := <-l.releases:
			e.receive(release)
			l.polls <- e.poll()
		case <-e.watcher.Woken:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
	}
}

// backoff doubles from a second up to a ceiling. It is spread over its upper
// half, so that a fleet does not return all at once.
func backoff(attempt int, ceiling time.Duration) time.Duration {
	full := min(time.Second<<min(attempt-1, 20), ceiling)
	return full/2 + rand.N(full/2)
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
