// Package kube is what Slipway does to a Kubernetes cluster: apply, compare,
// watch, migrate and delete. It holds no policy on when to do which.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
)

// Manager is Slipway's name as a field manager.
const Manager = "slipway"

// requestTimeout bounds every request but a watch.
const requestTimeout = 30 * time.Second

// pageSize is the number of whole objects in one page of a list.
const pageSize = 100

// Client is a connection to one cluster. It is safe for concurrent use.
//
// An error about the object that a method was given comes as the API server has sent it,
// since callers report it under that object's name. It may quote a secret: see Explain.
type Client struct {
	// Core is for Slipway's own Secrets and Namespace.
	Core corev1.CoreV1Interface

	dynamic   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
	kinds     kindCache
}

// Connect returns a client. It sends no request.
func Connect(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = Manager
	config.QPS = -1                           // Callers bound their concurrency, and the API server has its own fairness.
	config.WarningHandler = rest.NoWarnings{} // A warning may quote a secret.
	c, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	return c, nil
}

func newClient(config *rest.Config) (*Client, error) {
	metadataClient, err := metadata.NewForConfig(config) // It watches, so it has no timeout.
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	coreClient, err := corev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{
		Core:      coreClient,
		dynamic:   dynamicClient,
		metadata:  metadataClient,
		discovery: discoveryClient,
		kinds:     kindCache{mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discoveryClient))},
	}, nil
}

// Target is the address of an object in the API. Without a name, it stands for all objects of the resource.
type Target struct {
	schema.GroupVersionResource
	Namespace, Name string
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

func (c *Client) mergePatch(
	ctx context.Context, t Target, fields map[string]any, subresource ...string,
) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal(fields)
	if err != nil {
		return nil, fmt.Errorf("encode a patch: %w", err)
	}
	return c.at(t).Patch(ctx, t.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager}, subresource...)
}

// Delete deletes an object and its dependents, only if it is still the one with this UID. A missing object is no error.
func (c *Client) Delete(ctx context.Context, t Target, uid types.UID) error {
	return c.delete(ctx, t, uid, metav1.DeletePropagationBackground)
}

// DeleteOrphaning is Delete, but leaves what the object owns.
func (c *Client) DeleteOrphaning(ctx context.Context, t Target, uid types.UID) error {
	return c.delete(ctx, t, uid, metav1.DeletePropagationOrphan)
}

func (c *Client) delete(ctx context.Context, t Target, uid types.UID, policy metav1.DeletionPropagation) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: &policy}
	err := c.at(t).Delete(ctx, t.Name, options)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// each visits all objects of a resource, a page at a time. It stops at the first error.
func (c *Client) each(ctx context.Context, t Target, visit func(*unstructured.Unstructured) error) error {
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := c.at(t).List(ctx, options)
		if err != nil {
			return fmt.Errorf("list %s: %w", t.GroupResource(), err)
		}
		for i := range page.Items {
			if err := visit(&page.Items[i]); err != nil {
				return err
			}
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return nil
		}
	}
}
