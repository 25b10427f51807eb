package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
)

const (
	// maxNamespaceScans is how many namespaces are read one by one. After that, reading the whole cluster is cheaper.
	maxNamespaceScans  = 3
	maxConcurrentLists = 4
	metadataPageSize   = 250
)

// OwnerGraph finds what Kubernetes would delete together with an object. It caches
// what it reads, so use a new one for each pass. It is safe for concurrent use.
type OwnerGraph struct {
	client *Client
	mutex  sync.Mutex
	kinds  []servedKind
	// scopes holds what has been read of each namespace, and under "" of the whole cluster.
	scopes map[string]*scope
}

// servedKind is a kind whose objects can be listed and deleted.
type servedKind struct {
	name       string
	namespaced bool
	// versions has the preferred one first.
	versions []schema.GroupVersionResource
}

// scope is the objects of a namespace or of the cluster, or why they cannot all be read.
type scope struct {
	objects []*Metadata
	byUID   map[types.UID]*Metadata
	owned   map[types.UID][]*Metadata
	err     error
}

// NewOwnerGraph returns an empty graph, which reads the cluster when it is first asked.
func NewOwnerGraph(c *Client) *OwnerGraph { return &OwnerGraph{client: c, scopes: map[string]*scope{}} }

// Dependents returns all that would be deleted with an object: what has no other owner, what a Namespace
// holds, and a CRD's objects, each with its own dependents. An owner that is leaving too does not count as another.
// It fails unless every kind could be listed.
func (g *OwnerGraph) Dependents(ctx context.Context, object *Metadata, leaving func(*Metadata) bool) ([]*Metadata, error) {
	s := g.scope(ctx, object.Target.Namespace)
	if s.err != nil {
		return nil, s.err
	}
	deleted := []*Metadata{object}
	isDeleted := map[types.UID]bool{object.UID: true}
	stays := func(owner metav1.OwnerReference) bool {
		return !isDeleted[owner.UID] && s.stays(owner.UID, leaving, map[types.UID]bool{})
	}
	for i := 0; i < len(deleted); i++ {
		for _, dependent := range s.dependents(deleted[i], stays) {
			if !isDeleted[dependent.UID] {
				isDeleted[dependent.UID] = true
				deleted = append(deleted, dependent)
			}
		}
	}
	return deleted[1:], nil
}

// dependents returns what goes directly with an object, given which owners stay.
func (s *scope) dependents(object *Metadata, stays func(metav1.OwnerReference) bool) (found []*Metadata) {
	for _, owned := range s.owned[object.UID] {
		if !slices.ContainsFunc(owned.Owners, stays) {
			found = append(found, owned)
		}
	}
	if !object.IsNamespace() && !object.IsCRD() {
		return found
	}
	for _, other := range s.objects {
		if object.Holds(other.ObjectID, other.Target.Resource) {
			found = append(found, other)
		}
	}
	return found
}

// stays reports whether an object is sure to stay. One outside the scope is not.
func (s *scope) stays(uid types.UID, leaving func(*Metadata) bool, visited map[types.UID]bool) bool {
	object := s.byUID[uid]
	if object == nil || object.Terminating || visited[uid] || leaving(object) {
		return false
	}
	visited[uid] = true
	return !slices.ContainsFunc(object.Owners, func(owner metav1.OwnerReference) bool {
		return !s.stays(owner.UID, leaving, visited)
	})
}

// scope returns a scope that has all dependents of an object in a namespace.
// Only a cluster-scoped object can own objects elsewhere.
func (g *OwnerGraph) scope(ctx context.Context, namespace string) *scope {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	cluster := g.scopes[""]
	if cluster != nil && cluster.err == nil {
		return cluster
	}
	if g.scopes[namespace] != nil {
		return g.scopes[namespace]
	}
	if len(g.scopes) >= maxNamespaceScans && cluster == nil {
		g.scopes[""] = g.read(ctx, "")
		if g.scopes[""].err == nil {
			return g.scopes[""]
		}
	}
	if g.scopes[namespace] == nil {
		g.scopes[namespace] = g.read(ctx, namespace)
	}
	return g.scopes[namespace]
}

func (g *OwnerGraph) read(ctx context.Context, namespace string) *scope {
	s := &scope{byUID: map[types.UID]*Metadata{}, owned: map[types.UID][]*Metadata{}}
	if g.kinds == nil {
		g.kinds, s.err = g.servedKinds()
		if s.err != nil {
			return s
		}
	}
	lists := make([][]*Metadata, len(g.kinds))
	listing, ctx := errgroup.WithContext(ctx)
	listing.SetLimit(maxConcurrentLists)
	for i, kind := range g.kinds {
		if kind.namespaced || namespace == "" {
			listing.Go(func() (err error) {
				lists[i], err = g.listKind(ctx, kind, namespace)
				return err
			})
		}
	}
	s.err = listing.Wait()
	s.objects = slices.Concat(lists...)
	for _, object := range s.objects {
		s.byUID[object.UID] = object
		for _, owner := range object.Owners {
			s.owned[owner.UID] = append(s.owned[owner.UID], object)
		}
	}
	return s
}

// servedKinds leaves out events, and the kinds of an aggregated API server that is down.
// Waiting for that would keep its own APIService from being pruned.
func (g *OwnerGraph) servedKinds() (kinds []servedKind, _ error) {
	_, lists, err := g.client.discovery.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("list the cluster's kinds: %w", err)
	}
	index := map[schema.GroupResource]int{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // The API server has written it.
		for _, served := range list.APIResources {
			resource := version.WithResource(served.Name)
			if served.Kind == "Event" && (version.Group == "" || version.Group == "events.k8s.io") {
				continue
			}
			i, known := index[resource.GroupResource()]
			if !known {
				i = len(kinds)
				index[resource.GroupResource()] = i
				kinds = append(kinds, servedKind{name: served.Kind, namespaced: served.Namespaced})
			}
			kinds[i].versions = append(kinds[i].versions, resource)
		}
	}
	return kinds, nil
}

// listKind tries each version, since only the one that is stored can be read while a conversion webhook is down.
func (g *OwnerGraph) listKind(ctx context.Context, kind servedKind, namespace string) (objects []*Metadata, err error) {
	for _, resource := range kind.versions {
		objects, err = g.listMetadata(ctx, kind.name, resource, namespace)
		if err == nil {
			return objects, nil
		}
	}
	if apierrors.IsNotFound(err) { // Its CRD has just gone.
		return nil, nil
	}
	return nil, fmt.Errorf("list %s: %w", kind.versions[0].GroupResource(), err)
}

func (g *OwnerGraph) listMetadata(
	ctx context.Context, kind string, resource schema.GroupVersionResource, namespace string,
) (objects []*Metadata, _ error) {
	options := metav1.ListOptions{Limit: metadataPageSize}
	for {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := g.client.metadata.Resource(resource).Namespace(namespace).List(request, options)
		cancel()
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			objects = append(objects, MetadataOf(&page.Items[i], kind, resource))
		}
		if page.Continue == "" {
			return objects, nil
		}
		options.Continue = page.Continue
	}
}
