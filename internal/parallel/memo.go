package parallel

import "sync"

// Memo computes each value once, even if many goroutines ask for it together. It is emptied when it is full.
// Its zero value is ready to use.
type Memo[V any] struct {
	mutex  sync.Mutex
	values map[string]func() V
	bytes  int
}

const memoBytes = 16 << 20

// Get returns the value of a key. compute returns a missing value, and its size in bytes.
func (m *Memo[V]) Get(key string, compute func() (V, int)) V {
	m.mutex.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil || m.bytes > memoBytes {
			m.values = map[string]func() V{}
			m.bytes = 0
		}
		value = sync.OnceValue(func() V {
			v, size := compute()
			m.mutex.Lock()
			defer m.mutex.Unlock()
			m.bytes += len(key) + size
			return v
		})
		m.values[key] = value
	}
	m.mutex.Unlock()
	return value()
}
