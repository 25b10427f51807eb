package plan

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// updateCache keeps what follows from the two states of an object, since most objects change alike in every cluster.
// It keeps nothing of an object that has a value from a secret.
type updateCache struct {
	mutex sync.Mutex
	// changes are by the JSON before, which is empty for a new object, then by the object after.
	changes map[string]map[objectState]*cachedChange
	// latest has the last change of each large object. Comparing with that is quicker than hashing, and takes no time
	// where clusters share the JSON itself.
	latest map[v1.ObjectID]latestChange
	bytes  int
}

type latestChange struct {
	before, after []byte
	*cachedChange
}

// objectState has the ID beside the JSON, because an object that occurs twice gets a number.
type objectState struct {
	id   v1.ObjectID
	json string
}

// cachedChange has the differences and the risks of one change, each from when it is first needed.
type cachedChange struct {
	mutex sync.Mutex
	diff  *objectDiff
	risks map[riskContext][]v1.Risk
}

// riskContext is all that risks depend on, apart from the two states of the object.
type riskContext struct {
	wasInForce bool
	// roles is the digest of the revisions' roles, if the object is a role or a binding.
	roles [sha256.Size]byte
}

const (
	// smallObject is the size below which comparing costs no more than asking the cache.
	smallObject = 256
	// largeObject is the size from which an object is among the latest.
	largeObject = 4 << 10
	// The cache starts over at maxCacheBytes. A change takes about changeBytes beside its two objects.
	maxCacheBytes, changeBytes = 8 << 20, 4 << 10
	// maxContexts bounds the risks of one change, for fleets whose roles differ from cluster to cluster.
	maxContexts = 16
)

// entry returns that of a change, or nil if it is not to be cached. The old object is empty for a new one.
func (m *updateCache) entry(old, object placedObject) *cachedChange {
	if len(object.JSON) < smallObject || object.mode != v1.ModeSync || len(old.Secrets)+len(object.Secrets)+len(object.Ignore) > 0 {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(object.JSON) < largeObject {
		return m.byContent(old, object)
	}
	latest := m.latest[object.ObjectID]
	if !bytes.Equal(latest.before, old.JSON) || !bytes.Equal(latest.after, object.JSON) {
		latest = latestChange{old.JSON, object.JSON, m.byContent(old, object)}
		m.latest[object.ObjectID] = latest
	}
	return latest.cachedChange
}

func (m *updateCache) byContent(old, object placedObject) *cachedChange {
	change := m.changes[string(old.JSON)][objectState{object.ObjectID, string(object.JSON)}]
	if change != nil {
		return change
	}
	m.bytes += len(old.JSON) + len(object.JSON) + changeBytes
	if m.changes == nil || m.bytes > maxCacheBytes {
		m.changes = map[string]map[objectState]*cachedChange{}
		m.latest = map[v1.ObjectID]latestChange{}
		m.bytes = 0
	}
	if m.changes[string(old.JSON)] == nil {
		m.changes[string(old.JSON)] = map[objectState]*cachedChange{}
	}
	change = &cachedChange{}
	m.changes[string(old.JSON)][objectState{object.ObjectID, string(object.JSON)}] = change
	return change
}

func (m *updateCache) creation(object placedObject, before []placedObject) objectDiff {
	change := creation(object, before)
	change.cached = m.entry(placedObject{}, object)
	return change
}

func (m *updateCache) update(old, object placedObject) objectDiff {
	cached := m.entry(old, object)
	if cached == nil {
		return update(old, object)
	}
	cached.mutex.Lock()
	defer cached.mutex.Unlock()
	if cached.diff == nil {
		cached.diff = new(update(old, object))
	}
	change := *cached.diff
	change.Fields = slices.Clone(change.Fields) // Grouping writes to them.
	change.cached = cached
	return change
}

// cachedRisks is risks, through the change's entry in the cache.
func (c *objectDiff) cachedRisks(roles *roleIndex) []v1.Risk {
	cached := c.cached
	if cached == nil {
		return c.risks(roles)
	}
	context := riskContext{wasInForce: c.before != nil}
	if c.APIGroup == rbacGroup {
		context.roles = roles.digest()
	}
	cached.mutex.Lock()
	defer cached.mutex.Unlock()
	risks, known := cached.risks[context]
	if !known {
		risks = c.risks(roles)
		if cached.risks == nil || len(cached.risks) >= maxContexts {
			cached.risks = map[riskContext][]v1.Risk{}
		}
		cached.risks[context] = risks
	}
	return slices.Clone(risks) // Grouping writes to them.
}
