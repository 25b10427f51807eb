package engine

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// freeBytes is what a render may use without asking, so that a small one never waits.
	freeBytes = 16 << 20
	// bytesPerParsedNode is about what a YAML parser holds for a key or a value.
	bytesPerParsedNode = 400
	// largeDocument is the size from which it is worth counting those.
	largeDocument = 64 << 10
)

// Memory bounds what many renders use together. When it is used up, they continue one at a time, so each gets as far as
// it would alone and none waits forever.
type Memory struct {
	shared *semaphore.Weighted
	// overdraft is held by the one render that may use more than is left.
	overdraft chan struct{}
}

// NewMemory returns a Memory of the given size.
func NewMemory(bytes int64) *Memory {
	return &Memory{shared: semaphore.NewWeighted(bytes), overdraft: make(chan struct{}, 1)}
}

type memoryKey struct{}

// WithMemory returns a context whose renders share m.
func WithMemory(ctx context.Context, m *Memory) context.Context {
	return context.WithValue(ctx, memoryKey{}, m)
}

// Lease is one goroutine's share of a Memory. A nil Lease is unlimited.
type Lease struct {
	memory     *Memory
	cancel     <-chan struct{}
	used, held int64
	overdrawn  bool
}

// NewLease returns an empty lease on the context's Memory, or nil if it has none. End it with Shrink(0).
func NewLease(ctx context.Context) *Lease {
	memory, _ := ctx.Value(memoryKey{}).(*Memory)
	if memory == nil {
		return nil
	}
	return &Lease{memory: memory, cancel: ctx.Done()}
}

// Used returns the bytes that have been counted.
func (l *Lease) Used() int64 {
	if l == nil {
		return 0
	}
	return l.used
}

// Overdrawn reports whether other renders may be waiting for this one, which then must not wait for them.
func (l *Lease) Overdrawn() bool { return l != nil && l.overdrawn }

// Shrink lowers the bytes in use to used, and releases the rest.
func (l *Lease) Shrink(used int64) {
	if l == nil {
		return
	}
	l.used = used
	needed := max(0, used-freeBytes)
	if needed > l.held {
		return
	}
	if needed < l.held {
		l.memory.shared.Release(l.held - needed)
		l.held = needed
	}
	if l.overdrawn {
		<-l.memory.overdraft
		l.overdrawn = false
	}
}

// cover waits until there is room for bytes more. It reports false if the render is cancelled first.
func (l *Lease) cover(bytes int64) bool {
	const step = 1 << 20
	if l == nil || l.overdrawn || l.used+bytes <= freeBytes+l.held {
		return true
	}
	lacking := l.used + bytes - freeBytes - l.held + step
	if l.memory.shared.TryAcquire(lacking) {
		l.held += lacking
		return true
	}
	select {
	case l.memory.overdraft <- struct{}{}:
		l.overdrawn = true
		return true
	case <-l.cancel:
		return false
	}
}

func (t *tracker) awaitMemory(bytes int) {
	if !t.Lease.cover(int64(bytes)) {
		t.exhausted = true
		t.fail("the render was cancelled")
	}
}

// useMemory counts bytes against the lease, and against no limit of the render.
func (t *tracker) useMemory(bytes int) {
	if t.Lease != nil {
		t.awaitMemory(bytes)
		t.Lease.used += int64(bytes)
	}
}
