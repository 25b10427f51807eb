package kube

import (
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// Watcher reports which of some objects have changed. It watches the metadata of
// whole resources and keeps no cache, so it needs no label on the objects, and
// its memory does not grow with the objects that it does not report.
type Watcher struct {
	// Notify receives a value whenever Changes has something to return.
	Notify chan struct{}

	client   *Client
	starting sync.Mutex
	running  sync.WaitGroup

	mutex   sync.Mutex
	watches map[schema.GroupVersionResource]*resourceWatch
	changes map[Target]string
}

type resourceWatch struct {
	stop context.CancelFunc
	// wanted holds the objects to report. One with no name stands for all.
	wanted map[Target]bool
}

// NewWatcher returns a watcher with no watches. The caller must close it.
func NewWatcher(c *Client) *Watcher {
	return &Watcher{
		client:  c,
		Notify:  make(chan struct{}, 1),
		watches: map[schema.GroupVersionResource]*resourceWatch{},
		changes: map[Target]string{},
	}
}

// Watch makes sure that every change to an object after it returns is reported.
// If a watch breaks, its objects are reported as changed, and must be watched again.
func (w *Watcher) Watch(ctx context.Context, t Target) error {
	w.starting.Lock()
	defer w.starting.Unlock()
	w.mutex.Lock()
	current := w.watches[t.GroupVersionResource]
	if current != nil {
		current.wanted[t] = true
	}
	w.mutex.Unlock()
	if current != nil {
		return nil
	}

	resource := w.client.metadata.Resource(t.GroupVersionResource)
	listing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	page, err := resource.List(listing, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	events, err := watchtools.NewRetryWatcherWithContext(ctx, page.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: resource.Watch})
	if err != nil {
		stop()
		return err
	}
	started := &resourceWatch{stop: stop, wanted: map[Target]bool{t: true}}
	w.mutex.Lock()
	w.watches[t.GroupVersionResource] = started
	w.mutex.Unlock()
	w.running.Go(func() { w.forward(ctx, t.GroupVersionResource, started, events) })
	return nil
}

// forward records the events of one watch until it ends.
func (w *Watcher) forward(ctx context.Context, resource schema.GroupVersionResource, r *resourceWatch, events watch.Interface) {
	defer r.stop()
	minLifetime := time.After(time.Second) // So that a watch that is always refused does not spin.
	for event := range events.ResultChan() {
		object, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			continue
		}
		version := object.ResourceVersion
		if event.Type == watch.Deleted {
			version = ""
		}
		w.mutex.Lock()
		for _, t := range []Target{{resource, object.Namespace, object.Name}, {GroupVersionResource: resource}} {
			if r.wanted[t] {
				w.record(t, version)
			}
		}
		w.mutex.Unlock()
	}
	select {
	case <-ctx.Done():
		return
	case <-minLifetime:
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.watches[resource] == r {
		delete(w.watches, resource)
	}
	for t := range r.wanted {
		w.record(t, "")
	}
}

// record must be called with the mutex held.
func (w *Watcher) record(t Target, version string) {
	w.changes[t] = version
	select {
	case w.Notify <- struct{}{}:
	default:
	}
}

// Changes returns the objects that have changed since the last call, each with
// its latest resource version, or "" if it is gone or that is not known.
func (w *Watcher) Changes() map[Target]string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	changes := w.changes
	w.changes = map[Target]string{}
	return changes
}

// Changed reports whether the next call of Changes will return an object.
func (w *Watcher) Changed(t Target) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	_, changed := w.changes[t]
	return changed
}

// Retain forgets all other objects, and ends the watches that are left with none.
func (w *Watcher) Retain(keep map[Target]bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for resource, r := range w.watches {
		maps.DeleteFunc(r.wanted, func(t Target, _ bool) bool { return !keep[t] })
		if len(r.wanted) == 0 {
			r.stop()
			delete(w.watches, resource)
		}
	}
}

// Close ends all watches and waits for them.
func (w *Watcher) Close() {
	w.Retain(nil)
	w.running.Wait()
}
