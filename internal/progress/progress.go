// Package progress counts work for whoever waits for it. The count travels in a context, and is read by whoever has a clock.
package progress

import (
	"context"
	"iter"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/parallel"
)

// Meter holds the count of the current step of some work. It is safe for concurrent use.
type Meter struct {
	mutex   sync.Mutex
	current v1.Progress
}

type meterKey struct{}

// WithMeter returns a context whose work is counted.
func WithMeter(ctx context.Context) (context.Context, *Meter) {
	meter := &Meter{}
	return context.WithValue(ctx, meterKey{}, meter), meter
}

// MeterOf returns the context's meter, or else one that nobody reads.
func MeterOf(ctx context.Context) *Meter {
	if meter, found := ctx.Value(meterKey{}).(*Meter); found {
		return meter
	}
	return &Meter{}
}

// Set starts a step, or takes over a count that is made elsewhere. A step with nothing to do leaves the last count standing.
func (m *Meter) Set(count v1.Progress) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if count.Total > 0 {
		m.current = count
	}
}

// Add counts one more item as done.
func (m *Meter) Add() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.current.Done++
}

// Read returns the count, and whether any step has started.
func (m *Meter) Read() (_ v1.Progress, started bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.current, m.current.Total > 0
}

// MapClusters is parallel.Map as a step that counts each cluster when it is done. Once the context has ended it starts
// no more work, and the remaining results are zero. So its caller must check the context before it uses one.
func MapClusters[C, R any](ctx context.Context, action string, clusters []C, work func(C) R) iter.Seq2[C, R] {
	meter := MeterOf(ctx)
	meter.Set(v1.Progress{Action: action, Total: len(clusters), Noun: "cluster"})
	return parallel.Map(clusters, func(cluster C) (result R) {
		if ctx.Err() != nil {
			return result
		}
		defer meter.Add()
		return work(cluster)
	})
}
