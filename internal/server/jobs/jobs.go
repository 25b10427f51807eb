// Package jobs runs the background work: River's jobs, the sweep, tasks and renewals. It calls the services or a webhook, and decides nothing.
package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/services"
)

const (
	// DefaultSweepInterval bounds how long a step waits whose job died with its server, or whose timer has no leader to fire it.
	DefaultSweepInterval = 5 * time.Second
	// stepTimeout leaves room for a policy to undo a rollout of the whole fleet.
	stepTimeout = 10 * time.Minute
	// stepWorkers is how many rollouts one server advances at once.
	stepWorkers = 8
)

// Config is what the workers need.
type Config struct {
	Services *services.Services
	Webhooks Webhooks
	// Keep is how long history is kept.
	Keep          time.Duration
	SweepInterval time.Duration
	Log           *slog.Logger
}

// Run works until the context ends.
func Run(ctx context.Context, config Config) error {
	ctx = auth.AsServer(ctx, auth.Everywhere)
	queue, err := newQueue(config)
	if err != nil {
		return fmt.Errorf("set up the job queue: %w", err)
	}
	if err := queue.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("start the job queue: %w", err)
	}
	var loops sync.WaitGroup
	loops.Go(func() { runTasks(ctx, config) })
	loops.Go(func() { runRenewals(ctx, config) })
	loops.Go(func() { runVault(ctx, config) })
	loops.Go(func() { config.Services.Git.Run(ctx) })
	// River finds a dead job only after its timeout, and a dead leader after its lease. The database knows better.
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := config.Services.Sweep(ctx, config.SweepInterval); err != nil && ctx.Err() == nil {
			config.Log.Error("cannot catch up with plans and rollouts", "error", err)
		}
	}, config.SweepInterval)
	loops.Wait()
	<-queue.Stopped()
	return nil
}

func newQueue(config Config) (*river.Client[*sql.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, &stepWorker{services: config.Services})
	river.AddWorker(workers, newWebhookWorker(config))
	river.AddWorker(workers, &pruneWorker{Config: config})
	// Each new leader asks for it, and the job's uniqueness makes that once a day.
	newPruneJob := func() (river.JobArgs, *river.InsertOpts) { return pruneJob{}, nil }
	pruning := river.NewPeriodicJob(river.PeriodicInterval(time.Hour), newPruneJob, &river.PeriodicJobOpts{RunOnStart: true})
	return config.Services.DB.Queue(&river.Config{
		Workers: workers, Logger: slog.New(fromLevel{config.Log.Handler(), slog.LevelWarn}),
		Queues: map[string]river.QueueConfig{
			rolloutdb.StepQueue: {MaxWorkers: stepWorkers},
			events.WebhookQueue: {MaxWorkers: config.Webhooks.workers()},
			choreQueue:          {MaxWorkers: 1, FetchPollInterval: time.Minute},
		},
		PeriodicJobs: []*river.PeriodicJob{pruning}, FetchPollInterval: 250 * time.Millisecond,
		JobTimeout: deliveryTimeout, RescueStuckJobsAfter: time.Minute, CompletedJobRetentionPeriod: pruneInterval,
	})
}

type stepWorker struct {
	river.WorkerDefaults[rolloutdb.StepJob]
	services *services.Services
}

func (w *stepWorker) Timeout(*river.Job[rolloutdb.StepJob]) time.Duration { return stepTimeout }

func (w *stepWorker) Work(ctx context.Context, job *river.Job[rolloutdb.StepJob]) error {
	return w.services.Step(auth.AsServer(ctx, auth.Everywhere), job.Args.Rollout, job.Args.Due)
}

// fromLevel keeps River's account of its routine out of the log.
type fromLevel struct {
	slog.Handler
	least slog.Level
}

func (h fromLevel) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }
