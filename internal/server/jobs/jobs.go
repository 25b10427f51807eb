// Package jobs is the door for background work: River hands it the jobs that
// the fleet has stored, and it calls the fleet or a webhook. It decides nothing.
package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"github.com/slipway-fleet/slipway/internal/server/fleet"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

const (
	// longestStep leaves room for a policy to undo a rollout of the whole fleet.
	longestStep = 10 * time.Minute
	// catchUpEvery bounds how long a step waits whose job died with its server, or whose timer has no leader to fire it.
	catchUpEvery = 5 * time.Second
)

// Config is what the workers need.
type Config struct {
	Store    *store.Store
	Fleet    *fleet.Fleet
	Webhooks Webhooks
	// Keep is how long history is kept.
	Keep time.Duration
	Log  *slog.Logger
}

// Run works until the context ends.
func Run(ctx context.Context, config Config) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, &stepWorker{fleet: config.Fleet})
	river.AddWorker(workers, newWebhookWorker(config))
	river.AddWorker(workers, &pruneWorker{Config: config})
	// Each new leader asks for it, and the job's uniqueness makes that once a day.
	pruning := river.NewPeriodicJob(river.PeriodicInterval(time.Hour), func() (river.JobArgs, *river.InsertOpts) { return store.PruneJob{}, nil }, &river.PeriodicJobOpts{RunOnStart: true})
	queue, err := config.Store.Queue(&river.Config{
		Workers: workers, Logger: slog.New(fromLevel{config.Log.Handler(), slog.LevelWarn}),
		Queues: map[string]river.QueueConfig{
			store.StepQueue:    {MaxWorkers: 2},
			store.WebhookQueue: {MaxWorkers: config.Webhooks.workers()},
			store.ChoreQueue:   {MaxWorkers: 1, FetchPollInterval: time.Minute},
		},
		PeriodicJobs: []*river.PeriodicJob{pruning}, FetchPollInterval: 250 * time.Millisecond,
		JobTimeout: deliveryTimeout, RescueStuckJobsAfter: time.Minute, CompletedJobRetentionPeriod: store.PruneEvery,
	})
	if err == nil {
		err = queue.Start(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { runTasks(ctx, config) })
	tasks.Go(func() { runRenewals(ctx, config) })
	// River finds a dead job only after its timeout, and a dead leader after its lease. The database knows better.
	for ctx.Err() == nil {
		if err := config.Fleet.CatchUp(ctx); err != nil && ctx.Err() == nil {
			config.Log.Error("cannot catch up with rollouts", "error", err)
		}
		select {
		case <-time.After(catchUpEvery):
		case <-ctx.Done():
		}
	}
	if err == nil {
		<-queue.Stopped()
	}
	return nil
}

type stepWorker struct {
	river.WorkerDefaults[store.StepJob]
	fleet *fleet.Fleet
}

func (w *stepWorker) Timeout(*river.Job[store.StepJob]) time.Duration { return longestStep }

func (w *stepWorker) Work(ctx context.Context, job *river.Job[store.StepJob]) error {
	return w.fleet.Step(ctx, job.Args.Rollout, job.Args.Due)
}

type pruneWorker struct {
	river.WorkerDefaults[store.PruneJob]
	Config
}

func (w *pruneWorker) Timeout(*river.Job[store.PruneJob]) time.Duration { return time.Hour }

func (w *pruneWorker) Work(ctx context.Context, _ *river.Job[store.PruneJob]) error {
	return w.Fleet.DropHistory(ctx, w.Keep)
}

// fromLevel keeps River's account of its routine out of the log.
type fromLevel struct {
	slog.Handler
	least slog.Level
}

func (h fromLevel) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }
