package store

import (
	"context"
	"sync"
)

// largestBatch bounds how long a batch keeps other writers waiting.
const largestBatch = 100

// batch is the small writes that wait to share a commit.
type batch struct {
	mutex   sync.Mutex
	waiting []*write
	running bool
}

type write struct {
	scope Scope
	run   func(*Tx) error
	done  chan error
}

// WriteSmall is Write for what thousands of agents do at once. The writes that
// arrive during a commit share the next, so run may be called more than once.
func (s *Store) WriteSmall(scope Scope, run func(*Tx) error) error {
	w := &write{scope, run, make(chan error, 1)}
	s.batch.mutex.Lock()
	if s.batch.waiting = append(s.batch.waiting, w); !s.batch.running {
		s.batch.running = true
		go s.drain()
	}
	s.batch.mutex.Unlock()
	return <-w.done
}

func (s *Store) drain() {
	for writes := s.batch.next(); len(writes) > 0; writes = s.batch.next() {
		err := s.commit(writes)
		for _, w := range writes {
			if err != nil && len(writes) > 1 { // One's failure must not be the others'.
				w.done <- s.commit([]*write{w})
			} else {
				w.done <- err
			}
		}
	}
}

func (b *batch) next() (writes []*write) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	n := min(len(b.waiting), largestBatch)
	writes, b.waiting, b.running = b.waiting[:n:n], b.waiting[n:], n > 0
	return writes
}

// commit belongs to no one caller, so none can cancel it.
func (s *Store) commit(writes []*write) error {
	return s.Write(context.Background(), Scope{}, func(t *Tx) (err error) {
		for i := 0; i < len(writes) && err == nil; i++ {
			t.Scope = writes[i].scope
			err = writes[i].run(t)
		}
		return err
	})
}
