package chart

import "sync"

// memo makes each value once, also when many goroutines ask for it together. It starts over when it is full.
type memo[V any] struct {
	mutex  sync.Mutex
	values map[string]func() V
	bytes  int
}

const memoBytes = 16 << 20

// get returns the value of a key. Compute tells how many bytes of text that stands for.
func (m *memo[V]) get(key string, compute func() (V, int)) V {
	m.mutex.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil || m.bytes > memoBytes {
			m.values, m.bytes = map[string]func() V{}, 0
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
