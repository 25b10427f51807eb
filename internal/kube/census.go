package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

const (
	// mostNamespaces is how many are read one by one, before reading the whole cluster is the shorter way.
	mostNamespaces = 3
	mostListing    = 4
	censusPage     = 250
)

// Metadata is what a live object's deletion depends on.
type Metadata struct {
	v1.ObjectID
	Target      Target
	UID         types.UID
	Owners      []metav1.OwnerReference
	Finalizers  []string
	Terminating bool
	// Marks holds those annotations that can keep an object: Slipway's and Helm's.
	Marks map[string]string
}

// MetadataOf returns that of an object of a kind, which was read from a resource.
func MetadataOf(object metav1.Object, kind string, resource schema.GroupVersionResource) *Metadata {
	m := &Metadata{
		ObjectID: v1.ObjectID{APIGroup: resource.Group, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		Target:   Target{resource, object.GetNamespace(), object.GetName()},
		UID:      object.GetUID(), Owners: object.GetOwnerReferences(),
		Finalizers: object.GetFinalizers(), Terminating: object.GetDeletionTimestamp() != nil,
	}
	for key, value := range object.GetAnnotations() {
		if strings.HasPrefix(key, "slipway.dev/") || key == revision.HelmPolicyAnnotation {
			if m.Marks == nil {
				m.Marks = map[string]string{}
			}
			m.Marks[key] = value
		}
	}
	return m
}

// Census tells what Kubernetes would delete together with an object. It keeps
// what it reads, so it is for one round of work. It is safe for concurrent use.
type Census struct {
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

// NewCensus makes no call.
func (c *Client) NewCensus() *Census { return &Census{client: c, scopes: map[string]*scope{}} }

// Dependents returns all that would be deleted with an object: what has no other owner, what a Namespace
// holds, and a CRD's objects, each with its own dependents. An owner that is leaving too does not count as another.
// It fails unless every kind could be listed.
func (c *Census) Dependents(ctx context.Context, object *Metadata, leaving func(*Metadata) bool) ([]*Metadata, error) {
	s := c.scope(ctx, object.Target.Namespace)
	if s.err != nil {
		return nil, s.err
	}
	going := []*Metadata{object}
	goes := map[types.UID]bool{object.UID: true}
	stays := func(owner metav1.OwnerReference) bool {
		return !goes[owner.UID] && s.stays(owner.UID, leaving, map[types.UID]bool{})
	}
	for i := 0; i < len(going); i++ {
		for _, dependent := range s.dependents(going[i], stays) {
			if !goes[dependent.UID] {
				goes[dependent.UID] = true
				going = append(going, dependent)
			}
		}
	}
	return going[1:], nil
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
	return !slices.ContainsFunc(object.Owners, func(owner metav1.OwnerReference) bool { return !s.stays(owner.UID, leaving, visited) })
}

// scope returns one that has all dependents of an object in a namespace. Only an object with no namespace can own any elsewhere.
func (c *Census) scope(ctx context.Context, namespace string) *scope {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if whole := c.scopes[""]; whole != nil && whole.err == nil {
		return whole
	}
	if known := c.scopes[namespace]; known != nil {
		return known
	}
	if len(c.scopes) >= mostNamespaces && c.scopes[""] == nil {
		c.scopes[""] = c.read(ctx, "")
		if c.scopes[""].err == nil {
			return c.scopes[""]
		}
	}
	if c.scopes[namespace] == nil {
		c.scopes[namespace] = c.read(ctx, namespace)
	}
	return c.scopes[namespace]
}

func (c *Census) read(ctx context.Context, namespace string) *scope {
	s := &scope{byUID: map[types.UID]*Metadata{}, owned: map[types.UID][]*Metadata{}}
	if c.kinds == nil {
		if c.kinds, s.err = c.client.servedKinds(); s.err != nil {
			return s
		}
	}
	lists := make([][]*Metadata, len(c.kinds))
	listing, ctx := errgroup.WithContext(ctx)
	listing.SetLimit(mostListing)
	for i, kind := range c.kinds {
		if kind.namespaced || namespace == "" {
			listing.Go(func() (err error) {
				lists[i], err = c.client.listKind(ctx, kind, namespace)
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
func (c *Client) servedKinds() (kinds []servedKind, _ error) {
	_, lists, err := c.discovery.ServerGroupsAndResources()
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
func (c *Client) listKind(ctx context.Context, kind servedKind, namespace string) (objects []*Metadata, err error) {
	for _, resource := range kind.versions {
		objects, err = c.listMetadata(ctx, kind.name, resource, namespace)
		if err == nil {
			return objects, nil
		}
	}
	if apierrors.IsNotFound(err) { // Its CRD has just gone.
		return nil, nil
	}
	return nil, fmt.Errorf("list %s: %w", kind.versions[0].GroupResource(), err)
}

func (c *Client) listMetadata(ctx context.Context, kind string, resource schema.GroupVersionResource, namespace string) (objects []*Metadata, _ error) {
	options := metav1.ListOptions{Limit: censusPage}
	for {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := c.metadata.Resource(resource).Namespace(namespace).List(request, options)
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
