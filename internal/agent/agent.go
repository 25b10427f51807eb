// Package agent keeps one cluster as its release says. It only makes outgoing
// calls: to the server for releases, and to the cluster's API.
//
// It has two loops. The connection talks to the server, which may be offline for
// days. The reconciler applies the last release, which it stores in the cluster.
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// firstPollTimeout is how long a starting agent waits to hear whether its stored release is still the newest.
const firstPollTimeout = 10 * time.Second

// Config is what an agent needs.
type Config struct {
	Server  *client.Client
	Cluster *kube.Client
	Log     *slog.Logger
	// Version is the program's, which the agent reports.
	Version string

	// namespace takes the place of Namespace in tests, so that their agents can share a cluster.
	namespace string
}

// ownNamespace returns the namespace that holds the agent and its state.
func (c Config) ownNamespace() string { return cmp.Or(c.namespace, Namespace) }

// Run works until the context ends. It fails only if the server rejects
// its token while it has no release to apply.
func Run(ctx context.Context, config Config) error {
	r := newReconciler(config)
	defer r.watcher.Close()
	ca := &caUpdater{Config: config}
	if !start(ctx, r, ca) {
		return nil
	}
	conn := newConnection(config, nextPoll{r.poll(), r.held()}, &r.superseded)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return ca.run(running) })
	group.Go(func() error { return conn.fetchReleases(running) })
	group.Go(func() error { return conn.sendReports(running) })
	group.Go(func() error { return conn.answerDryRuns(running) })
	group.Go(func() error { return conn.answerTestRuns(running) })
	group.Go(func() error { return reconcileLoop(running, r, conn) })
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// start reads the agent's state from the cluster, and reports false if the context ends first.
// For as long as it cannot, it tells the server why.
func start(ctx context.Context, r *reconciler, ca *caUpdater) bool {
	backoff := newBackoff(maxReconnectDelay)
	for {
		err := r.load(ctx)
		if err == nil {
			err = ca.load(ctx)
		}
		if err == nil {
			return true
		}
		if ctx.Err() != nil {
			return false
		}
		reportStartFailure(ctx, r.Config, err)
		if !sleep(ctx, backoff.Step()) {
			return false
		}
	}
}

func reportStartFailure(ctx context.Context, config Config, cause error) {
	config.Log.Warn("cannot start", "error", cause)
	call, cancel := context.WithTimeout(ctx, maxReconnectDelay)
	defer cancel()
	report := v1.Report{Disconnected: "the agent cannot start: " + cause.Error(), Sync: v1.SyncFailed, Health: v1.HealthUnknown}
	if err := config.Server.Agent().Report(call, report); err != nil && ctx.Err() == nil {
		config.Log.Warn("cannot send a report", "error", err)
	}
}

// reconcileLoop makes a pass whenever a release arrives, a watched object changes or a retry is due.
func reconcileLoop(ctx context.Context, r *reconciler, conn *connection) error {
	receive := func(release *v1.Release) {
		r.receive(release)
		conn.polls <- nextPoll{r.poll(), r.held()}
	}
	select {
	case release := <-conn.releases:
		receive(release)
	case <-conn.firstPollDone:
	case <-time.After(firstPollTimeout):
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		next := r.reconcile(ctx, time.Now())
		changed := r.watcher.Notify
		due := time.After(time.Until(next))
		switch {
		case r.superseded.Load(): // The pass may be half done, and the connection is about to hand over the release.
			changed, due = nil, nil
		case ctx.Err() == nil && !r.requeue:
			conn.queueReports(r.reports())
		}
		select {
		case release := <-conn.releases:
			receive(release)
		case <-changed:
		case <-due:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
