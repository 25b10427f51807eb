// Package agent keeps one cluster as its release says. It only ever calls out:
// to the server for releases, and to the cluster's API.
//
// Two loops meet here. The link talks to the server, and may be down for days.
// The enforcer works from the last release, which it keeps in the cluster.
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// Config is what an agent needs.
type Config struct {
	Server  *client.Client
	Cluster *kube.Client
	Log     *slog.Logger
	Version string

	// namespace takes the place of Namespace in tests, so that their agents can share a cluster.
	namespace string
}

// ownNamespace returns the namespace that holds the agent and its state.
func (c Config) ownNamespace() string { return cmp.Or(c.namespace, Namespace) }

// Run works until the context ends. It fails only if the server turns its token
// away while it has no release to enforce.
func Run(ctx context.Context, config Config) error {
	e := newEnforcer(config)
	defer e.watcher.Close()
	t := &trust{Config: config}
	if !start(ctx, e, t) {
		return nil
	}
	l := newLink(config, e.poll(), &e.superseded)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return t.follow(running) })
	group.Go(func() error { return l.fetch(running) })
	group.Go(func() error { return l.report(running) })
	group.Go(func() error { return l.answer(running) })
	group.Go(func() error { return enforce(running, e, l) })
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// start reads the agent's state from the cluster, and reports false if the context ends first.
// For as long as it cannot, it tells the server why.
func start(ctx context.Context, e *enforcer, t *trust) bool {
	for attempt := 1; ; attempt++ {
		cause := e.load(ctx)
		if cause == nil {
			cause = t.load(ctx)
		}
		if cause == nil {
			return true
		}
		if ctx.Err() != nil {
			return false
		}
		e.Log.Warn("cannot start", "error", cause)
		call, cancel := context.WithTimeout(ctx, longestReconnect)
		err := e.Server.Agent().Report(call, v1.Report{Disconnected: "the agent cannot start: " + cause.Error(), Sync: v1.SyncFailed, Health: v1.HealthUnknown})
		cancel()
		if err != nil && ctx.Err() == nil {
			e.Log.Warn("cannot send a report", "error", err)
		}
		if !sleep(ctx, backoff(attempt, longestReconnect)) {
			return false
		}
	}
}

// firstAnswerWithin is how long an agent that starts waits to hear whether its stored release is still the newest.
const firstAnswerWithin = 10 * time.Second

// enforce makes a pass whenever a release, a watched object or the clock calls for one.
func enforce(ctx context.Context, e *enforcer, l *link) error {
	receive := func(release *v1.Release) {
		e.receive(release)
		l.polls <- e.poll()
	}
	select {
	case release := <-l.releases:
		receive(release)
	case <-l.answered:
	case <-time.After(firstAnswerWithin):
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		next := e.pass(ctx, time.Now())
		woken, due := e.watcher.Woken, time.After(time.Until(next))
		if e.superseded.Load() { // The pass may be half done, and the link is about to hand the release over.
			woken, due = nil, nil
		} else if report, ok := e.report(); ok && ctx.Err() == nil && !e.again {
			l.send(report)
		}
		select {
		case release := <-l.releases:
			receive(release)
		case <-woken:
		case <-due:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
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
