package control

import (
	"cmp"
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Cache is one whose kinds come and go while it runs. It forgets a kind that the API server no longer serves.
type Cache struct {
	cache.Cache
	mutex     sync.Mutex
	informers map[schema.GroupVersionKind]cache.Informer
}

// NewCache adds one to a manager.
func NewCache(m manager.Manager, options cache.Options) (_ *Cache, err error) {
	c := &Cache{informers: map[schema.GroupVersionKind]cache.Informer{}}
	options.HTTPClient, options.Mapper, options.ReaderFailOnMissingInformer = m.GetHTTPClient(), m.GetRESTMapper(), true
	options.DefaultWatchErrorHandler = func(ctx context.Context, r *toolscache.Reflector, err error) {
		if toolscache.DefaultWatchErrorHandler(ctx, r, err); apierrors.IsNotFound(err) {
			_ = c.drop(ctx, func(kind schema.GroupVersionKind) bool { return kind.String() == r.TypeDescription() }) // The next error tries again.
		}
	}
	if c.Cache, err = cache.New(m.GetConfig(), options); err != nil {
		return nil, err
	}
	return c, m.Add(c)
}

// Watch starts on a kind, unless it has. changed gets each object before and after each change; gone tells that it has been deleted.
func (c *Cache) Watch(ctx context.Context, kind schema.GroupVersionKind, changed func(o *Object, gone bool)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.informers[kind] != nil {
		return nil
	}
	informer, err := c.GetInformer(ctx, Blank(kind), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	tell := func(item any, gone bool) {
		if last, missed := item.(toolscache.DeletedFinalStateUnknown); missed {
			item = last.Obj
		}
		if o, ok := item.(*Object); ok {
			changed(o, gone)
		}
	}
	c.informers[kind] = informer
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(item any) { tell(item, false) }, DeleteFunc: func(item any) { tell(item, true) },
		UpdateFunc: func(old, item any) {
			tell(old, false)
			tell(item, false)
		},
	})
	return err
}

// Forget stops watching a kind in all versions but one, which may be empty.
func (c *Cache) Forget(ctx context.Context, kind schema.GroupKind, except string) error {
	return c.drop(ctx, func(watching schema.GroupVersionKind) bool {
		return watching.GroupKind() == kind && watching.Version != except
	})
}

func (c *Cache) drop(ctx context.Context, unwanted func(schema.GroupVersionKind) bool) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for kind := range c.informers {
		if unwanted(kind) {
			delete(c.informers, kind)
			err = cmp.Or(err, c.RemoveInformer(ctx, Blank(kind)))
		}
	}
	return err
}

// Has reports whether it holds all objects of a kind.
func (c *Cache) Has(kind schema.GroupVersionKind) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.informers[kind] != nil && c.informers[kind].HasSynced()
}
