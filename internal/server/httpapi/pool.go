package httpapi

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxSmallRequests bounds the small bodies that one plan-only token has in memory.
	maxSmallRequests = 16
	// While others wait for its memory, an upload must keep to slowestUpload bytes a second, after uploadGrace.
	slowestUpload = 4 << 20
	uploadGrace   = 3 * time.Second
)

// bodyPools keeps callers apart, so that a token that can only plan holds up no change, and no change an emergency.
type bodyPools struct {
	ordinary, planOnly, emergency *bodyPool
	// small has a *semaphore.Weighted for the digest of each plan-only token.
	small sync.Map
}

func newBodyPools() *bodyPools {
	return &bodyPools{ordinary: newBodyPool(), planOnly: newBodyPool(), emergency: newBodyPool()}
}

// admitSmall waits until a token has fewer than maxSmallRequests.
func (p *bodyPools) admitSmall(ctx context.Context, tokenHash string) (release func(), err error) {
	stored, _ := p.small.LoadOrStore(tokenHash, semaphore.NewWeighted(maxSmallRequests))
	places := stored.(*semaphore.Weighted)
	if err := places.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("wait for the token's other requests: %w", err)
	}
	return func() { places.Release(1) }, nil
}

// bodyPool bounds the large bodies that are in memory at once, to as much as the largest may be.
// A request takes bytes before values, so no two wait for each other.
type bodyPool struct {
	bytes, values *semaphore.Weighted
	// waiting counts the requests that wait for bytes.
	waiting atomic.Int64
}

func newBodyPool() *bodyPool {
	return &bodyPool{bytes: semaphore.NewWeighted(maxPlanBytes), values: semaphore.NewWeighted(maxBodyValues)}
}

func (p *bodyPool) reserveBytes(ctx context.Context, bytes int64) error {
	if p.bytes.TryAcquire(bytes) {
		return nil
	}
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	return p.bytes.Acquire(ctx, bytes)
}

// watchUpload calls abort if an upload falls behind while others wait. No call comes after stop has returned.
func (p *bodyPool) watchUpload(received *atomic.Int64, abort func()) (stop func()) {
	started, stopped := time.Now(), make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(uploadGrace / 10)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			due := (time.Since(started) - uploadGrace).Seconds() * slowestUpload
			if p.waiting.Load() > 0 && float64(received.Load()) < due {
				abort()
				return
			}
		}
	})
	return func() {
		close(stopped)
		watching.Wait()
	}
}
