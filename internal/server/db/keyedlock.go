package db

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// keyedLock is a mutex for each key. Waiters get it in the order in which they came, so none starves.
type keyedLock struct {
	mutex sync.Mutex
	lines map[string]*line
}

type line struct {
	*semaphore.Weighted
	users int
}

func (k *keyedLock) lock(ctx context.Context, key string) (unlock func(), _ error) {
	l := k.join(key)
	if err := l.Acquire(ctx, 1); err != nil {
		k.leave(key)
		return nil, err
	}
	return func() {
		l.Release(1)
		k.leave(key)
	}, nil
}

func (k *keyedLock) join(key string) *line {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.lines == nil {
		k.lines = map[string]*line{}
	}
	if k.lines[key] == nil {
		k.lines[key] = &line{Weighted: semaphore.NewWeighted(1)}
	}
	k.lines[key].users++
	return k.lines[key]
}

func (k *keyedLock) leave(key string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.lines[key].users--
	if k.lines[key].users == 0 {
		delete(k.lines, key)
	}
}
