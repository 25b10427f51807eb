package plan

import (
	"slices"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// updateCache keeps updates, since large objects such as CRDs mostly change alike in every cluster.
type updateCache struct {
	mutex sync.Mutex
	// updates are by the JSON before, then by that after.
	updates map[string]map[string]func() objectDiff
	bytes   int
}

const (
	// smallObject is the size below which comparing costs no more than asking the cache.
	smallObject = 256
	// The cache starts over at maxCacheBytes. An update takes about updateBytes beside its two objects.
	maxCacheBytes, updateBytes = 8 << 20, 4 << 10
)

func (m *updateCache) update(old, object placedObject) objectDiff {
	if len(object.JSON) < smallObject || object.mode != v1.ModeSync || len(old.Secrets)+len(object.Secrets)+len(object.Ignore) > 0 {
		return update(old, object)
	}
	m.mutex.Lock()
	get := m.updates[string(old.JSON)][string(object.JSON)]
	if get == nil {
		m.bytes += len(old.JSON) + len(object.JSON) + updateBytes
		if m.updates == nil || m.bytes > maxCacheBytes {
			m.updates, m.bytes = map[string]map[string]func() objectDiff{}, 0
		}
		if m.updates[string(old.JSON)] == nil {
			m.updates[string(old.JSON)] = map[string]func() objectDiff{}
		}
		get = sync.OnceValue(func() objectDiff { return update(old, object) })
		m.updates[string(old.JSON)][string(object.JSON)] = get
	}
	m.mutex.Unlock()
	change := get()
	change.Fields = slices.Clone(change.Fields) // Grouping writes to them.
	return change
}
