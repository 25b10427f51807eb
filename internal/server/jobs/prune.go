package jobs

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"github.com/slipway-fleet/slipway/internal/server/auth"
)

const (
	choreQueue = "chores"
	// pruneInterval is how often old history is pruned.
	pruneInterval = 24 * time.Hour
)

type pruneJob struct{}

func (pruneJob) Kind() string { return "prune" }

func (pruneJob) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: choreQueue, MaxAttempts: 3, UniqueOpts: river.UniqueOpts{ByPeriod: pruneInterval}}
}

type pruneWorker struct {
	river.WorkerDefaults[pruneJob]
	Config
}

func (w *pruneWorker) Timeout(*river.Job[pruneJob]) time.Duration { return time.Hour }

func (w *pruneWorker) Work(ctx context.Context, _ *river.Job[pruneJob]) error {
	return w.Services.Maintenance.Prune(auth.AsServer(ctx, auth.Everywhere), w.Keep)
}
