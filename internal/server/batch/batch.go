// Package batch lets requests that arrive together share one query or one transaction. It also keeps
// the database's deep call stacks off the goroutines of thousands of waiting requests.
package batch

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

// Batcher runs its requests in batches, one batch at a time.
type Batcher[In, Out any] struct {
	// Run returns a result for each input. If it fails, the halves of the batch are run again, so
	// that one request's failure is not the others'. A refusal that is to be expected belongs in Out.
	Run func([]In) ([]Out, error)
	// Limit is the size of the largest batch.
	Limit int
	// Interval is the least time from one batch to the next, unless that is full. It applies only while batches are shared.
	Interval time.Duration

	mutex   sync.Mutex
	waiting []*request[In, Out]
	running bool
	// last is when the last batch began, and busyUntil how long Interval applies.
	last, busyUntil time.Time
}

type request[In, Out any] struct {
	in   In
	out  Out
	err  error
	done chan struct{}
}

// ForReads returns a Batcher for cheap lookups.
func ForReads[In, Out any](run func([]In) ([]Out, error)) *Batcher[In, Out] {
	return &Batcher[In, Out]{Run: run, Limit: 200, Interval: 10 * time.Millisecond}
}

// Do waits for the result of one input. A batch belongs to no one caller, so none can cancel it.
func (b *Batcher[In, Out]) Do(in In) (Out, error) {
	r := &request[In, Out]{in: in, done: make(chan struct{})}
	b.mutex.Lock()
	b.waiting = append(b.waiting, r)
	if !b.running {
		b.running = true
		go b.drain()
	}
	b.mutex.Unlock()
	<-r.done
	return r.out, r.err
}

func (b *Batcher[In, Out]) drain() {
	for {
		time.Sleep(b.pause())
		requests := b.next()
		if len(requests) == 0 {
			return
		}
		b.run(requests)
	}
}

// pause returns how long to wait for more requests. A lone client never waits.
func (b *Batcher[In, Out]) pause() time.Duration {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.waiting) >= b.Limit || time.Now().After(b.busyUntil) {
		return 0
	}
	return time.Until(b.last.Add(b.Interval))
}

func (b *Batcher[In, Out]) next() []*request[In, Out] {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	size := min(len(b.waiting), b.Limit)
	requests := slices.Clone(b.waiting[:size])
	clear(b.waiting[:size])
	b.waiting = b.waiting[size:]
	b.running = size > 0
	if size > 0 {
		b.last = time.Now()
	}
	if size > 1 {
		b.busyUntil = b.last.Add(time.Second)
	}
	return requests
}

func (b *Batcher[In, Out]) run(requests []*request[In, Out]) {
	inputs := make([]In, len(requests))
	for i, r := range requests {
		inputs[i] = r.in
	}
	outputs, err := b.runRecovering(inputs)
	if err != nil && len(requests) > 1 {
		b.run(requests[:len(requests)/2])
		b.run(requests[len(requests)/2:])
		return
	}
	for i, r := range requests {
		r.err = err
		if err == nil {
			r.out = outputs[i]
		}
		close(r.done)
	}
}

// runRecovering keeps a panic to the request that has caused it, as an HTTP server does.
func (b *Batcher[In, Out]) runRecovering(inputs []In) (outputs []Out, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return b.Run(inputs)
}
