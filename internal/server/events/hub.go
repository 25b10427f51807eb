// Package events tells of what happens: waiting agents and open consoles at once, and webhooks reliably.
package events

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

const (
	// agentNotice is the kind of a notice that ends a cluster's long polls. Its name is the cluster's ID.
	agentNotice = "agent"
	// maxChanges is how many changes a watcher is told of one by one.
	maxChanges = 1000
	// watchInterval is how often a watcher is told.
	watchInterval = 250 * time.Millisecond
)

// WakeAgent tells a cluster's agent that there may be something new, on whichever replica it waits.
func WakeAgent(tx *db.Tx, clusterID string) { tx.Notify(agentNotice, clusterID) }

// Hub passes on the database's notices. They carry nothing: whoever is woken reads the database.
type Hub struct {
	mutex    sync.Mutex
	polls    map[string]chan struct{}
	watchers map[*watcher]bool
}

// watcher collects the changes in a workspace. One that reads slowly holds nobody up.
type watcher struct {
	workspace string
	changed   map[v1.ChangeEvent]bool
}

// NewHub returns one that gets the notices of a database.
func NewHub(database *db.DB) *Hub {
	h := &Hub{polls: map[string]chan struct{}{}, watchers: map[*watcher]bool{}}
	database.Subscribe(h.receive)
	return h
}

// NextWake returns a channel that is closed when a cluster's agent is next woken.
func (h *Hub) NextWake(clusterID string) <-chan struct{} {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.polls[clusterID] == nil {
		h.polls[clusterID] = make(chan struct{})
	}
	return h.polls[clusterID]
}

func (h *Hub) receive(notices []db.Notice) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, notice := range notices {
		if notice.Kind == agentNotice {
			h.wake(notice.Name)
			continue
		}
		if notice.Kind == "" {
			for id := range h.polls {
				h.wake(id)
			}
		}
		for w := range h.watchers {
			w.note(notice)
		}
	}
}

func (h *Hub) wake(clusterID string) {
	if poll := h.polls[clusterID]; poll != nil {
		close(poll)
		delete(h.polls, clusterID)
	}
}

func (w *watcher) note(notice db.Notice) {
	anything := v1.ChangeEvent{}
	if notice.Workspace != w.workspace && notice.Kind != "" || w.changed[anything] {
		return
	}
	w.changed[v1.ChangeEvent{Kind: notice.Kind, Name: notice.Name}] = true
	if notice.Kind == "" || len(w.changed) > maxChanges {
		w.changed = map[v1.ChangeEvent]bool{anything: true}
	}
}

// Watch sends what changes in the caller's workspace, a few times a second, until the context ends.
// It starts by saying that anything may have.
func (h *Hub) Watch(ctx context.Context, send func([]v1.ChangeEvent) error) error {
	if err := auth.Require(ctx, auth.Read); err != nil {
		return err
	}
	w := &watcher{auth.CallerOf(ctx).Workspace, map[v1.ChangeEvent]bool{{}: true}}
	h.locked(func() { h.watchers[w] = true })
	defer h.locked(func() { delete(h.watchers, w) })
	for {
		var changed []v1.ChangeEvent
		h.locked(func() {
			changed = slices.Collect(maps.Keys(w.changed))
			clear(w.changed)
		})
		slices.SortFunc(changed, func(a, b v1.ChangeEvent) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
		if err := send(changed); err != nil {
			return err
		}
		select {
		case <-time.After(watchInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (h *Hub) locked(run func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	run()
}
