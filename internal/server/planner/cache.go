package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// renewAfter is the age at which an entry that is still in use is stored again, so that it is not pruned.
const renewAfter = 7 * 24 * time.Hour

// renderCache keeps a render.Cache in the database, where it outlasts a restart and serves all replicas.
// Each workspace has its own entries.
type renderCache struct {
	*render.Cache
	db *db.DB

	mutex sync.Mutex
	aging map[string][]byte
}

func (s *Service) newRenderCache(ctx context.Context, objects *revision.Pool) *renderCache {
	c := &renderCache{db: s.DB, aging: map[string][]byte{}}
	c.Cache = &render.Cache{Program: s.Program, Objects: objects, Read: func(key string) []byte {
		entry, _ := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]byte, error) { return c.read(tx, key) }) // Without it, the plan only takes longer.
		return entry
	}}
	return c
}

func cachePlace(key string) string { return "render " + key }

func (c *renderCache) read(tx *db.Tx, key string) ([]byte, error) {
	var rows []struct {
		Entry []byte
		Age   int64
	}
	err := tx.Select(&rows, `SELECT sealed_entry AS entry, @now - stored_at AS age FROM render_cache WHERE digest = ? AND workspace = @workspace`, key)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	entry, err := tx.Box.Open(cachePlace(key), rows[0].Entry)
	if err == nil && rows[0].Age > renewAfter.Milliseconds() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.aging[key] = entry
	}
	return entry, err
}

// save stores what the plan has added. It goes in order, so two transactions cannot deadlock.
func (c *renderCache) save(ctx context.Context) error {
	const rowsPerChunk = 500
	entries := c.aging
	maps.Copy(entries, c.Added())
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(entries)), rowsPerChunk) {
		rows := make([][]any, len(keys))
		for i, key := range keys {
			rows[i] = []any{key, c.db.SealJSON(cachePlace(key), entries[key])}
		}
		err := c.db.WriteShared(ctx, auth.Read, func(tx *db.Tx) error {
			return tx.ExecEach(`
				INSERT INTO render_cache (digest, workspace, sealed_entry, stored_at) VALUES (?, @workspace, ?, @now)
				ON CONFLICT (digest, workspace) DO UPDATE SET sealed_entry = excluded.sealed_entry, stored_at = excluded.stored_at`, rows)
		})
		if err != nil {
			return fmt.Errorf("store what rendering has found: %w", err)
		}
	}
	return nil
}
