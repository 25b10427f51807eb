package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// forAgent is the kind of a notice that wakes a cluster's long polls. Its name is the cluster's UUID.
const forAgent = "agent"

// wake tells a cluster's agent that there may be news, on whichever replica it waits.
func (c *change) wake(clusterID string) { c.Notify(forAgent, clusterID) }

// news passes on the store's notices. It carries nothing: whoever is woken reads the store.
type news struct {
	mutex    sync.Mutex
	polls    map[string]chan struct{}
	watchers map[*watcher]bool
}

// mostChanged is how many changes a watcher is told of one by one.
const mostChanged = 1000

// watcher collects the changes in a workspace. One that reads slowly holds nobody up.
type watcher struct {
	workspace string
	changed   map[v1.ChangeEvent]bool
}

// next returns a channel that is closed at the next news for a cluster's agent.
func (n *news) next(clusterID string) <-chan struct{} {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.polls == nil {
		n.polls = map[string]chan struct{}{}
	}
	if n.polls[clusterID] == nil {
		n.polls[clusterID] = make(chan struct{})
	}
	return n.polls[clusterID]
}

func (n *news) hear(notices []store.Notice) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, notice := range notices {
		switch notice.Kind {
		case forAgent:
			n.wake(notice.Name)
			continue
		case "":
			for id := range n.polls {
				n.wake(id)
			}
		}
		for w := range n.watchers {
			if notice.Workspace != w.workspace && notice.Kind != "" || w.changed[v1.ChangeEvent{}] {
				continue
			}
			w.changed[v1.ChangeEvent{Kind: notice.Kind, Name: notice.Name}] = true
			if notice.Kind == "" || len(w.changed) > mostChanged {
				w.changed = map[v1.ChangeEvent]bool{{}: true}
			}
		}
	}
}

func (n *news) wake(clusterID string) {
	if poll := n.polls[clusterID]; poll != nil {
		close(poll)
		delete(n.polls, clusterID)
	}
}

func (n *news) locked(run func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	run()
}

// Watch sends what changes in the workspace, a few times a second, until the context ends. It starts by saying that anything may have.
func (f *Fleet) Watch(ctx context.Context, send func([]v1.ChangeEvent) error) error {
	if err := f.May(auth.Read); err != nil {
		return err
	}
	w := &watcher{f.by.Workspace, map[v1.ChangeEvent]bool{{}: true}}
	f.news.locked(func() {
		if f.news.watchers == nil {
			f.news.watchers = map[*watcher]bool{}
		}
		f.news.watchers[w] = true
	})
	defer f.news.locked(func() { delete(f.news.watchers, w) })
	for {
		var changed []v1.ChangeEvent
		f.news.locked(func() {
			changed = slices.Collect(maps.Keys(w.changed))
			clear(w.changed)
		})
		slices.SortFunc(changed, func(a, b v1.ChangeEvent) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
		if err := send(changed); err != nil {
			return err
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return nil
		}
	}
}
