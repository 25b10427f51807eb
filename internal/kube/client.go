// Package kube is what Slipway does to a Kubernetes cluster: apply, compare,
// watch, migrate and delete. It holds no policy on when to do which.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Manager is Slipway's name as a field manager.
const Manager = "slipway"

// requestTimeout bounds every request but a watch.
const requestTimeout = 30 * time.Second

// ErrUnknownKind tells that the cluster does not serve a kind, or not yet.
var ErrUnknownKind = errors.New("the cluster does not serve this kind")

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	// Core is for Slipway's own Secrets and Namespace.
	Core corev1.CoreV1Interface

	dynamic   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
	mapper    *restmapper.DeferredDiscoveryRESTMapper
	// doubt tells that the next unknown kind is worth asking the API server about.
	doubt    atomic.Bool
	doubting sync.Mutex
}

// Connect returns a client. It makes no call.
func Connect(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = Manager
	config.QPS = -1                           // Callers bound their concurrency, and the API server has its own fairness.
	config.WarningHandler = rest.NoWarnings{} // A warning may quote a secret.
	c := &Client{}
	var errs [4]error
	c.metadata, errs[0] = metadata.NewForConfig(config)
	config.Timeout = requestTimeout
	c.dynamic, errs[1] = dynamic.NewForConfig(config)
	c.Core, errs[2] = corev1.NewForConfig(config)
	c.discovery, errs[3] = discovery.NewDiscoveryClientForConfig(config)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.discovery))
	return c, nil
}

// Target is where an object lives in the API.
type Target struct {
	schema.GroupVersionResource
	Namespace, Name string
}

// DoubtKinds makes Locate ask the API server again, once, if it meets a kind that it does not know.
func (c *Client) DoubtKinds() { c.doubt.Store(true) }

// settleDoubt forgets the kinds if they are in doubt. A second caller waits for that, or it would look at the old ones again.
func (c *Client) settleDoubt() {
	c.doubting.Lock()
	defer c.doubting.Unlock()
	if c.doubt.Swap(false) {
		c.mapper.Reset()
	}
}

// ForgetKinds is for when a kind that was located has turned out not to be served any more.
func (c *Client) ForgetKinds() { c.mapper.Reset() }

// Locate finds an object's place, at the given version or else the cluster's preferred one.
func (c *Client) Locate(id v1.ObjectID, version ...string) (Target, error) {
	kind := schema.GroupKind{Group: id.APIGroup, Kind: id.Kind}
	mapping, err := c.mapper.RESTMapping(kind, version...)
	if meta.IsNoMatchError(err) {
		c.settleDoubt()
		mapping, err = c.mapper.RESTMapping(kind, version...)
	}
	if meta.IsNoMatchError(err) {
		return Target{}, ErrUnknownKind
	}
	if err != nil {
		return Target{}, err
	}
	target := Target{GroupVersionResource: mapping.Resource, Name: id.Name}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		target.Namespace = cmp.Or(id.Namespace, metav1.NamespaceDefault)
	}
	return target, nil
}

// KindRemoved reports whether a kind that is not served is really gone, and its
// objects with it: no CRD defines it, and no API server of its group is down.
func (c *Client) KindRemoved(ctx context.Context, id v1.ObjectID) (bool, error) {
	_, _, err := c.discovery.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return false, err
	}
	for version := range failed {
		if version.Group == id.APIGroup {
			return false, nil
		}
	}
	defined := false
	err = c.each(ctx, CRDs(), func(crd *unstructured.Unstructured) error {
		defined = defined || id.Is(Defines(crd))
		return nil
	})
	return !defined, err
}

func (c *Client) at(t Target) dynamic.ResourceInterface {
	return c.dynamic.Resource(t.GroupVersionResource).Namespace(t.Namespace)
}

// Get returns an object, or nil if it does not exist.
func (c *Client) Get(ctx context.Context, t Target) (*unstructured.Unstructured, error) {
	live, err := c.at(t).Get(ctx, t.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// Delete deletes an object and its dependents, only if it is still the one with this UID.
func (c *Client) Delete(ctx context.Context, t Target, uid types.UID) error {
	return c.delete(ctx, t, uid, metav1.DeletePropagationBackground)
}

// DeleteOrphaning is Delete, but leaves what the object owns.
func (c *Client) DeleteOrphaning(ctx context.Context, t Target, uid types.UID) error {
	return c.delete(ctx, t, uid, metav1.DeletePropagationOrphan)
}

func (c *Client) delete(ctx context.Context, t Target, uid types.UID, policy metav1.DeletionPropagation) error {
	err := c.at(t).Delete(ctx, t.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: &policy})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// each visits all objects of a resource, a page at a time.
func (c *Client) each(ctx context.Context, t Target, visit func(*unstructured.Unstructured) error) error {
	options := metav1.ListOptions{Limit: 100}
	for {
		page, err := c.at(t).List(ctx, options)
		for i := 0; err == nil && i < len(page.Items); i++ {
			err = visit(&page.Items[i])
		}
		if err != nil || page.GetContinue() == "" {
			return err
		}
		options.Continue = page.GetContinue()
	}
}
