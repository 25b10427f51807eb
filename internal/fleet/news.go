package fleet

import "sync"

// news wakes the long polls of a cluster. It carries nothing: a woken poll reads the store.
type news struct {
	mutex   sync.Mutex
	waiting map[string]chan struct{}
}

// next returns a channel that is closed at the cluster's next announcement.
func (n *news) next(clusterID string) <-chan struct{} {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.waiting == nil {
		n.waiting = map[string]chan struct{}{}
	}
	if n.waiting[clusterID] == nil {
		n.waiting[clusterID] = make(chan struct{})
	}
	return n.waiting[clusterID]
}

func (n *news) announce(clusterIDs []string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, id := range clusterIDs {
		if waiting := n.waiting[id]; waiting != nil {
			close(waiting)
			delete(n.waiting, id)
		}
	}
}
