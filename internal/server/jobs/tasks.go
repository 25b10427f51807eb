package jobs

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// mostTasks is how many clusters' machines one server works on at once.
	mostTasks = 32
	lookEvery = 500 * time.Millisecond
)

// runTasks works on machines. Those tasks are no River jobs: one may take an hour, and must still be resumed
// within a minute of its server's death. So each is held by a lease, which the fleet renews.
func runTasks(ctx context.Context, config Config) {
	var workers errgroup.Group
	workers.SetLimit(mostTasks)
	for ctx.Err() == nil {
		found := make(chan bool)
		workers.Go(func() error { // It waits for a free place before it takes a lease.
			run, err := config.Fleet.NextTask(ctx)
			if found <- run != nil; run != nil {
				err = run(ctx)
			}
			if err != nil && ctx.Err() == nil {
				config.Log.Error("cannot run a task", "error", err)
			}
			return nil
		})
		if !<-found {
			select {
			case <-time.After(lookEvery):
			case <-ctx.Done():
			}
		}
	}
	_ = workers.Wait() // Each has logged its own error.
}
