package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// ErrUnknownKind means that the cluster does not serve a kind, or not yet.
var ErrUnknownKind = errors.New("the cluster does not serve this kind")

// kindCache holds the result of discovery.
type kindCache struct {
	mapper *restmapper.DeferredDiscoveryRESTMapper
	// stale makes the next unknown kind cause a new discovery.
	stale     atomic.Bool
	resetting sync.Mutex
}

func (k *kindCache) mapping(kind schema.GroupKind, version ...string) (*meta.RESTMapping, error) {
	mapping, err := k.mapper.RESTMapping(kind, version...)
	if !meta.IsNoMatchError(err) {
		return mapping, err
	}
	k.resetIfStale()
	return k.mapper.RESTMapping(kind, version...)
}

// resetIfStale makes a second caller wait for the reset, since it would otherwise read the old kinds again.
func (k *kindCache) resetIfStale() {
	k.resetting.Lock()
	defer k.resetting.Unlock()
	if k.stale.Swap(false) {
		k.mapper.Reset()
	}
}

// MarkKindsStale makes Locate repeat discovery, once, if it meets a kind that it does not know.
func (c *Client) MarkKindsStale() { c.kinds.stale.Store(true) }

// ResetKinds drops the result of discovery. Call it when a kind that Locate has found is no longer served.
func (c *Client) ResetKinds() { c.kinds.mapper.Reset() }

// Locate returns an object's address, at the given version or else at the cluster's preferred one.
// It returns ErrUnknownKind if the cluster does not serve that.
func (c *Client) Locate(id v1.ObjectID, version ...string) (Target, error) {
	mapping, err := c.kinds.mapping(schema.GroupKind{Group: id.APIGroup, Kind: id.Kind}, version...)
	if meta.IsNoMatchError(err) {
		return Target{}, ErrUnknownKind
	}
	if err != nil {
		return Target{}, fmt.Errorf("list the cluster's kinds: %w", err)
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
		return false, fmt.Errorf("list the cluster's kinds: %w", err)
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
