package e2e

import (
	"slices"
	"sync"
	"testing"

	"github.com/slipway-fleet/slipway/test/lab"
)

// maxRunning bounds the tests that run at once. Each has several processes, and must not starve the others.
const maxRunning = 6

// schedule shares the clusters between parallel tests. An agent has fixed names in its cluster, so each test needs its own.
type schedule struct {
	changed *sync.Cond
	running int
	busy    [len(planes)]bool
}

var turns = schedule{changed: sync.NewCond(&sync.Mutex{})}

// parallel makes a test a parallel one, and waits until it has the planes with the given indexes to itself.
// It clears what an earlier test's agent has stored in them.
func parallel(t *testing.T, indexes ...int) {
	t.Helper()
	t.Parallel()
	turns.acquire(indexes)
	t.Cleanup(func() { turns.release(indexes) })
	for _, i := range indexes {
		site{T: t}.kubectl(planes[i], "delete", "secrets", "--all", "-n", "slipway-system")
	}
}

// allowAllToWait is for TestMain. A test that waits for its planes counts against go test's own limit.
func allowAllToWait() { lab.RunAtOnce(100) }

// acquire takes all the planes in one step, so that no test holds one while it waits for another.
// The limit does not hold back a test that needs planes: those take turns, and decide how long the package takes.
func (s *schedule) acquire(indexes []int) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	isBusy := func(i int) bool { return s.busy[i] }
	for slices.ContainsFunc(indexes, isBusy) || len(indexes) == 0 && s.running >= maxRunning {
		s.changed.Wait()
	}
	s.running++
	for _, i := range indexes {
		s.busy[i] = true
	}
}

func (s *schedule) release(indexes []int) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	s.running--
	for _, i := range indexes {
		s.busy[i] = false
	}
	s.changed.Broadcast()
}
