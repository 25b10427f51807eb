package planner

import (
	"context"
	"slices"
	"sync"
)

// fairQueue shares a few slots between workspaces. A free slot goes to the waiting
// workspace that holds the fewest, and among those to the one that was served longest ago.
type fairQueue struct {
	slots, perWorkspace int

	mutex   sync.Mutex
	taken   int
	shares  map[string]*share
	waiting []*waiter
	// grants counts the slots that were ever given, which orders them.
	grants int
}

// share is what one workspace has of a queue.
type share struct{ held, lastGrant int }

type waiter struct {
	*share
	granted chan struct{}
}

func newFairQueue(slots, perWorkspace int) *fairQueue {
	return &fairQueue{slots: slots, perWorkspace: perWorkspace, shares: map[string]*share{}}
}

// acquire waits for a slot. The function that releases it may be called more than once.
func (q *fairQueue) acquire(ctx context.Context, workspace string) (release func(), err error) {
	w := q.join(workspace)
	select {
	case <-w.granted:
		return sync.OnceFunc(func() { q.leave(w) }), nil
	case <-ctx.Done():
		q.leave(w)
		return nil, ctx.Err()
	}
}

func (q *fairQueue) join(workspace string) *waiter {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.shares[workspace] == nil {
		q.shares[workspace] = &share{}
	}
	w := &waiter{q.shares[workspace], make(chan struct{})}
	q.waiting = append(q.waiting, w)
	q.grant()
	return w
}

func (q *fairQueue) leave(w *waiter) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if i := slices.Index(q.waiting, w); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
		return
	}
	w.held--
	q.taken--
	q.grant()
}

// grant gives out a slot if it can. One is enough, since it follows each arrival and each release.
func (q *fairQueue) grant() {
	if q.taken == q.slots || len(q.waiting) == 0 {
		return
	}
	first := 0
	for i, w := range q.waiting {
		if best := q.waiting[first]; w.held < best.held || w.held == best.held && w.lastGrant < best.lastGrant {
			first = i
		}
	}
	w := q.waiting[first]
	if w.held == q.perWorkspace {
		return
	}
	q.waiting = slices.Delete(q.waiting, first, first+1)
	q.taken++
	q.grants++
	w.held++
	w.lastGrant = q.grants
	close(w.granted)
}
