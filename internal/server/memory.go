package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Pace tells how far the heap may grow between two collections: up to RoomyHeap bytes, within two percentages of the
// memory in use.
type Pace struct {
	RoomyHeap               uint64
	LeastGrowth, MostGrowth int
}

// ServingPace is a server's. A small heap may triple, since a plan makes much garbage. A large one is mostly
// agents' connections or one large plan, which stay, and doubling that would be waste.
func ServingPace() Pace { return Pace{RoomyHeap: 256 << 20, LeastGrowth: 20, MostGrowth: 200} }

// PaceCollector has the process collect garbage earlier the more memory it uses, until the context ends. It does nothing if GOGC is set.
func PaceCollector(ctx context.Context, pace Pace) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	growth := 100 // Go's default.
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(samples)
		used := samples[0].Value.Uint64() + samples[1].Value.Uint64()
		if allowed := pace.allowedGrowth(used); allowed != growth {
			growth = allowed
			debug.SetGCPercent(growth)
		}
	}, 100*time.Millisecond)
}

// allowedGrowth goes in steps of ten, since each change stops the program for a moment.
func (p Pace) allowedGrowth(used uint64) int {
	percent := int(10*p.RoomyHeap/used)*10 - 100
	return min(max(percent, p.LeastGrowth), p.MostGrowth)
}
