package control

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Cache is an informer cache whose kinds come and go while it runs. Reading a kind that is not watched
// fails, and a kind that the API server no longer serves is forgotten. It is safe for concurrent use.
type Cache struct {
	cache.Cache
	mutex     sync.Mutex
	informers map[schema.GroupVersionKind]cache.Informer
}

// NewCache adds an empty cache to a manager, which starts it.
func NewCache(m manager.Manager, options cache.Options) (*Cache, error) {
	c := &Cache{}
	options.HTTPClient = m.GetHTTPClient()
	options.Mapper = m.GetRESTMapper()
	options.ReaderFailOnMissingInformer = true
	options.DefaultWatchErrorHandler = c.onWatchError
	informers, err := cache.New(m.GetConfig(), options)
	if err != nil {
		return nil, fmt.Errorf("create a cache: %w", err)
	}
	c.Cache = informers
	if err := m.Add(c); err != nil {
		return nil, fmt.Errorf("add a cache to the manager: %w", err)
	}
	return c, nil
}

func (c *Cache) onWatchError(ctx context.Context, reflector *toolscache.Reflector, err error) {
	toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
	if apierrors.IsNotFound(err) {
		isGone := func(kind schema.GroupVersionKind) bool { return kind.String() == reflector.TypeDescription() }
		_ = c.remove(ctx, isGone) // The next error tries again.
	}
}

// Watch starts to watch a kind, and does not wait for its objects. For a kind that is watched already it does nothing.
// changed gets each object both before and after an update; gone is true if the object has been deleted.
func (c *Cache) Watch(ctx context.Context, kind schema.GroupVersionKind, changed func(o *Object, gone bool)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.informers[kind] != nil {
		return nil
	}
	informer, err := c.GetInformer(ctx, NewObject(kind), cache.BlockUntilSynced(false))
	if err != nil {
		return fmt.Errorf("watch %s: %w", kind.GroupKind(), err)
	}
	if c.informers == nil {
		c.informers = map[schema.GroupVersionKind]cache.Informer{}
	}
	c.informers[kind] = informer
	if _, err := informer.AddEventHandler(eventHandler(changed)); err != nil {
		return fmt.Errorf("watch %s: %w", kind.GroupKind(), err)
	}
	return nil
}

func eventHandler(changed func(o *Object, gone bool)) toolscache.ResourceEventHandler {
	notify := func(item any, gone bool) {
		if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		if o, ok := item.(*Object); ok {
			changed(o, gone)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { notify(item, false) },
		DeleteFunc: func(item any) { notify(item, true) },
		UpdateFunc: func(old, item any) {
			notify(old, false)
			notify(item, false)
		},
	}
}

// Forget stops watching a kind in all versions but one. With an empty version it stops them all.
func (c *Cache) Forget(ctx context.Context, kind schema.GroupKind, except string) error {
	return c.remove(ctx, func(watched schema.GroupVersionKind) bool {
		return watched.GroupKind() == kind && watched.Version != except
	})
}

func (c *Cache) remove(ctx context.Context, unwanted func(schema.GroupVersionKind) bool) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var failures []error
	for kind := range c.informers {
		if !unwanted(kind) {
			continue
		}
		delete(c.informers, kind)
		if err := c.RemoveInformer(ctx, NewObject(kind)); err != nil {
			failures = append(failures, fmt.Errorf("stop watching %s: %w", kind, err))
		}
	}
	return errors.Join(failures...)
}

// Has reports whether a kind is watched and synced, so that the cache holds all its objects.
func (c *Cache) Has(kind schema.GroupVersionKind) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.informers[kind] != nil && c.informers[kind].HasSynced()
}
