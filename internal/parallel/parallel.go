// Package parallel spreads pure work over all cores and keeps its order.
package parallel

import (
	"iter"
	"runtime"
	"slices"
	"sync"
)

// batch is how many items a goroutine takes at once. It keeps scheduling cheap
// beside work that takes a tenth of a millisecond.
const batch = 16

// Map yields each item with its result, in order. It works only a little ahead
// of its consumer, so results need not all fit in memory, and it leaves no
// goroutine running when the consumer stops.
func Map[T, R any](items []T, work func(T) R) iter.Seq2[T, R] {
	return func(yield func(T, R) bool) {
		type job struct {
			items   []T
			results chan []R
		}
		var (
			running sync.WaitGroup
			queue   []job
			ahead   = 2 * runtime.GOMAXPROCS(0)
		)
		defer running.Wait()
		// drain yields the results of the oldest jobs until only keep are left. It reports whether to continue.
		drain := func(keep int) bool {
			for ; len(queue) > keep; queue = queue[1:] {
				for i, result := range <-queue[0].results {
					if !yield(queue[0].items[i], result) {
						return false
					}
				}
			}
			return true
		}
		for chunk := range slices.Chunk(items, min(batch, len(items)/(8*ahead)+1)) {
			next := job{chunk, make(chan []R, 1)}
			running.Go(func() {
				results := make([]R, len(chunk))
				for i, item := range chunk {
					results[i] = work(item)
				}
				next.results <- results
			})
			queue = append(queue, next)
			if !drain(ahead) {
				return
			}
		}
		drain(0)
	}
}
