package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// Up to roomyHeap, the heap may triple between two collections, since a plan makes much garbage. Beyond it,
	// most memory is agents' connections or one large plan, which stay, and doubling that would be waste.
	roomyHeap = 256 << 20
	// These are percentages of the memory in use.
	leastGrowth, mostGrowth = 20, 200
)

// PaceCollector has the process collect garbage earlier the more memory it uses, until the context ends. It does nothing if GOGC is set.
func PaceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	growth := 100 // Go's default.
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(samples)
		used := samples[0].Value.Uint64() + samples[1].Value.Uint64()
		if allowed := allowedGrowth(used); allowed != growth {
			growth = allowed
			debug.SetGCPercent(growth)
		}
	}, 100*time.Millisecond)
}

// allowedGrowth goes in steps of ten, since each change stops the program for a moment.
func allowedGrowth(used uint64) int {
	percent := int(10*roomyHeap/used)*10 - 100
	return min(max(percent, leastGrowth), mostGrowth)
}
