package jobs

import (
	"context"

	"k8s.io/apimachinery/pkg/util/wait"
)

// runVault polls Vault until the context ends. It renders, so it runs apart from the steps of rollouts.
func runVault(ctx context.Context, config Config) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := config.Services.VaultPoller.Poll(ctx); err != nil && ctx.Err() == nil {
			config.Log.Error("cannot roll out what has changed in Vault", "error", err)
		}
	}, config.Services.Vault.Interval)
}
