package agents

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// heartbeatDelay is how long routine calls are collected before they are stored.
const heartbeatDelay = time.Second

// heartbeats are the routine calls that have not been stored yet. Losing them makes their agents look a minute older.
type heartbeats struct {
	db  *db.DB
	log *slog.Logger

	mutex    sync.Mutex
	clusters []string
}

// add has a call stored with the others of its second, as of the first.
func (h *heartbeats) add(clusterID string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.clusters == nil {
		first := h.db.Now()
		time.AfterFunc(heartbeatDelay, func() { h.save(first) })
	}
	h.clusters = append(h.clusters, clusterID)
}

func (h *heartbeats) save(at time.Time) {
	const chunkSize = 1000
	h.mutex.Lock()
	clusters := h.clusters
	h.clusters = nil
	h.mutex.Unlock()

	ctx := auth.AsServer(context.Background(), auth.Everywhere)
	for chunk := range slices.Chunk(clusters, chunkSize) {
		err := h.db.WriteShared(ctx, auth.GlobalAdmin, func(tx *db.Tx) error { return clusterdb.SaveHeartbeats(tx, chunk, at) })
		if err != nil {
			h.log.Warn("cannot note that agents have called", "error", err)
			return
		}
	}
}
