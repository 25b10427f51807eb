package render

import (
	"bytes"
	"encoding/json"
	"maps"
	"sync"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Cache holds what rendering has found out, each fact under a digest of all that it follows from.
// So an entry is never out of date, and losing one costs only time. It holds no object and no value.
// It is safe for concurrent use, and a nil Cache knows nothing.
type Cache struct {
	// Program names the build of Slipway, which is an input of every fact.
	Program string
	Objects *revision.Pool
	// Read returns an entry that an earlier Cache has added, or nil. It may be nil itself.
	Read func(key string) []byte

	mutex        sync.Mutex
	known, added map[string][]byte
}

// Added returns the entries that are new.
func (c *Cache) Added() map[string][]byte {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return maps.Clone(c.added)
}

// key returns that of a kind of fact with some inputs.
func (c *Cache) key(kind string, inputs ...any) string {
	if c == nil {
		return ""
	}
	text, _ := json.Marshal([]any{c.Program, kind, inputs}) // All inputs were read from documents.
	return c.Objects.Key.Digest(text)
}

// get reports whether there is an entry.
func (c *Cache) get(key string, into any) bool {
	if c == nil {
		return false
	}
	c.mutex.Lock()
	entry := c.known[key]
	c.mutex.Unlock()
	if entry == nil && c.Read != nil {
		entry = c.Read(key)
		c.keep(key, entry, false)
	}
	return entry != nil && json.Unmarshal(entry, into) == nil
}

func (c *Cache) put(key string, fact any) {
	if c != nil {
		entry, _ := json.Marshal(fact) // Facts are plain data.
		c.keep(key, entry, true)
	}
}

func (c *Cache) keep(key string, entry []byte, isNew bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry == nil || bytes.Equal(c.known[key], entry) {
		return
	}
	if c.known == nil {
		c.known, c.added = map[string][]byte{}, map[string][]byte{}
	}
	c.known[key] = entry
	if isNew {
		c.added[key] = entry
	}
}

// validCRDs implements validate.Record.
type validCRDs struct{ *Cache }

func (c validCRDs) keyOf(crd []byte) string { return c.key("valid CRD", c.Objects.Digest(crd)) }

func (c validCRDs) Has(crd []byte) bool { return c.get(c.keyOf(crd), new(bool)) }

func (c validCRDs) Add(crd []byte) { c.put(c.keyOf(crd), true) }
