// Package jobs is the door for background work: River hands it the jobs that
// the fleet has stored, and it calls the fleet or a webhook. It decides nothing.
package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/store"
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
	Log      *slog.Logger
}

// Run works until the context ends.
func Run(ctx context.Context, config Config) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, &stepWorker{fleet: config.Fleet})
	river.AddWorker(workers, newWebhookWorker(config))
	queue, err := config.Store.Queue(&river.Config{
		Workers: workers, Logger: slog.New(fromLevel{config.Log.Handler(), slog.LevelWarn}),
		Queues: map[string]river.QueueConfig{
			store.StepQueue:    {MaxWorkers: 2},
			store.WebhookQueue: {MaxWorkers: 8},
		},
		JobTimeout: deliveryTimeout, RescueStuckJobsAfter: time.Minute, CompletedJobRetentionPeriod: time.Hour,
	})
	if err == nil {
		err = queue.Start(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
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

// fromLevel keeps River's account of its routine out of the log.
type fromLevel struct {
	slog.Handler
	least slog.Level
}

func (h fromLevel) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }
