package progress_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/progress"
)

func TestEachClusterIsCountedWhenItIsDone(t *testing.T) {
	t.Parallel()
	ctx, meter := progress.WithMeter(t.Context())
	if _, started := meter.Read(); started {
		t.Error("a step has started before any work")
	}
	taken := 0
	for range progress.MapClusters(ctx, "Planned", make([]int, 1000), func(int) int { return 0 }) {
		taken++
		if count, _ := meter.Read(); count.Done < taken {
			t.Fatalf("the count is %d after %d results", count.Done, taken)
		}
	}
	if count, _ := meter.Read(); count != (v1.Progress{Action: "Planned", Done: 1000, Total: 1000, Noun: "cluster"}) {
		t.Errorf("got %+v", count)
	}
}

func TestNoClusterIsStartedOnceTheContextHasEnded(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var started atomic.Int64
	for range progress.MapClusters(ctx, "Planned", make([]int, 10_000), func(int) int64 {
		cancel()
		return started.Add(1)
	}) {
		break
	}
	if batchesAtOnce := int64(2*runtime.GOMAXPROCS(0) + 1); started.Load() > batchesAtOnce {
		t.Errorf("%d were started", started.Load())
	}
}
