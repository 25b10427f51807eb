package jobs

import (
	"context"
	"time"
)

// runRenewals renews certificates until the context ends. It renders, so it runs apart from the steps of rollouts.
func runRenewals(ctx context.Context, config Config) {
	for ctx.Err() == nil {
		if err := config.Services.Tasks.QueueRenewals(ctx); err != nil && ctx.Err() == nil {
			config.Log.Error("cannot renew the certificates of control planes", "error", err)
		}
		more, err := config.Services.Renewals.RenewDue(ctx)
		if err != nil && ctx.Err() == nil {
			config.Log.Error("cannot renew certificates", "error", err)
		}
		if more && err == nil {
			continue
		}
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
}
