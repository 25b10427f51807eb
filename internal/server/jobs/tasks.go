package jobs

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// maxTasks is how many clusters' machines one server works on at once.
	maxTasks     = 32
	pollInterval = 500 * time.Millisecond
)

// runTasks works on machines. Those tasks are no River jobs: one may take an hour, and must still be resumed
// within a minute of its server's death. So each is held by a lease, which its worker renews.
func runTasks(ctx context.Context, config Config) {
	var workers errgroup.Group
	workers.SetLimit(maxTasks)
	for ctx.Err() == nil {
		found := make(chan bool)
		workers.Go(func() error { // It waits for a free place before it takes a lease.
			run, err := config.Services.Tasks.Next(ctx)
			found <- run != nil
			if run != nil {
				err = run(ctx)
			}
			if err != nil && ctx.Err() == nil {
				config.Log.Error("cannot run a task", "error", err)
			}
			return nil
		})
		if !<-found {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
			}
		}
	}
	_ = workers.Wait() // Each has logged its own error.
}
