package agent

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// newBackoff returns delays that double from a second up to a limit. Each is
// spread over its upper half, so that a fleet does not retry all at once.
func newBackoff(limit time.Duration) wait.Backoff {
	return wait.Backoff{Duration: time.Second / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: limit / 2}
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
