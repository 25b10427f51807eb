package parallel_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/slipway-fleet/slipway/internal/parallel"
)

func numbers(n int) []int {
	items := make([]int, n)
	for i := range items {
		items[i] = i
	}
	return items
}

func TestResultsComeInOrder(t *testing.T) {
	for _, n := range []int{0, 1, 17, 5000} {
		next := 0
		for item, square := range parallel.Map(numbers(n), func(i int) int { return i * i }) {
			if item != next || square != next*next {
				t.Fatalf("got %d, %d at %d", item, square, next)
			}
			next++
		}
		if next != n {
			t.Errorf("got %d results of %d", next, n)
		}
	}
}

func TestWorkStopsWithItsConsumer(t *testing.T) {
	var done atomic.Int64
	n := 10_000 * runtime.GOMAXPROCS(0)
	for range parallel.Map(numbers(n), func(int) int64 { return done.Add(1) }) {
		break
	}
	if done.Load() > int64(n/10) {
		t.Errorf("%d of %d items were worked on for a consumer that took one", done.Load(), n)
	}
}
