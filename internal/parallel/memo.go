package parallel

import (
	"cmp"
	"sync"
)

// Memo computes each value once, even if many goroutines ask for it together. It is emptied when it is full.
// Its zero value is ready to use.
type Memo[V any] struct {
	// Limit is how many bytes it holds, and 16 MiB if it is zero.
	Limit int

	mutex  sync.Mutex
	values map[string]func() V
	bytes  int
}

// Get returns the value of a key. compute returns a missing value, and its size in bytes.
func (m *Memo[V]) Get(key string, compute func() (V, int)) V {
	m.mutex.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil || m.bytes > cmp.Or(m.Limit, 16<<20) {
			m.values = map[string]func() V{}
			m.bytes = 0
		}
		value = sync.OnceValue(func() V {
			v, size := compute()
			m.Grow(len(key) + size)
			return v
		})
		m.values[key] = value
	}
	m.mutex.Unlock()
	return value()
}

// Grow counts bytes that one of its values has come to hold.
func (m *Memo[V]) Grow(bytes int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.bytes += bytes
}
