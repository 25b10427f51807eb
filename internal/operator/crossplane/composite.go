// Package crossplane holds the controllers of platform APIs: for XRDs, for
// Compositions, and one for the XRs and claims of every kind.
package crossplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

const (
	finalizer = "slipway.dev/composite"
	// resyncInterval is the resync interval, for changes that no watch reports: in a required resource, a connection
	// Secret or a remote function.
	resyncInterval = time.Minute
	// shortDelay is the delay for something that a watch will most likely report first.
	shortDelay = 2 * time.Second
)

func crossplaneKind(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: compose.Group, Version: "v1", Kind: kind}
}

// The kinds that users write.
const (
	definitionKind  = "CompositeResourceDefinition"
	compositionKind = "Composition"
	revisionKind    = "CompositionRevision"
)

// Config is what the controllers need besides a cluster.
type Config struct {
	// Namespace is the default namespace for the connection Secrets of XRs that have a claim.
	Namespace string
	Functions map[string]compose.Function
}

// platform is what the controllers share.
type platform struct {
	Config
	client  client.Client
	live    client.Reader
	cluster *kube.Client
	events  events.EventRecorder
	// own caches XRDs, Compositions, XRs and claims. composed caches only objects with the label of a composed
	// resource.
	own, composed *control.Cache
	// seed keeps the random values of templates the same for as long as the process runs.
	seed string

	definitionQueue, compositionQueue, xrQueue control.Queue[key]

	// definitions holds the *compose.Definition of each established kind, of XR and of claim, by its GroupKind.
	definitions sync.Map
	// pipelines holds a compiled revision by its name, and memories a *memory by its key.
	pipelines, memories sync.Map
}

type (
	object = control.Object
	key    = control.Key
)

// Setup installs Crossplane's kinds and adds the controllers to a manager. It refuses a cluster in which Crossplane
// runs.
func Setup(ctx context.Context, m manager.Manager, config Config) (err error) {
	p := &platform{
		Config: config, client: client.WithFieldOwner(m.GetClient(), control.FieldManager), live: m.GetAPIReader(),
		events: m.GetEventRecorder(control.FieldManager), seed: rand.Text(),
	}
	setup := installer{p}
	if err := setup.checkNoCrossplane(ctx); err != nil {
		return err
	}
	labelled, _ := labels.Parse(xcrd.LabelKeyNamePrefixForComposed) // It is a constant.
	if p.cluster, err = kube.Connect(m.GetConfig()); err != nil {
		return err
	}
	if p.own, err = control.NewCache(m, cache.Options{}); err != nil {
		return fmt.Errorf("create the cache of Crossplane's kinds: %w", err)
	}
	if p.composed, err = control.NewCache(m, cache.Options{DefaultLabelSelector: labelled}); err != nil {
		return fmt.Errorf("create the cache of composed resources: %w", err)
	}
	if p.definitionQueue, err = control.AddController(m, "xrd", 2, definitionController{p}.reconcile); err != nil {
		return fmt.Errorf("add the controller of XRDs: %w", err)
	}
	if p.compositionQueue, err = control.AddController(m, "composition", 2, compositionController{p}.reconcile); err != nil {
		return fmt.Errorf("add the controller of Compositions: %w", err)
	}
	if p.xrQueue, err = control.AddController(m, "xr", 16, p.reconcileInstance); err != nil {
		return fmt.Errorf("add the controller of XRs: %w", err)
	}
	if err := setup.install(ctx); err != nil {
		return err
	}
	if err := m.Add(manager.RunnableFunc(setup.watchForCrossplane)); err != nil {
		return err
	}
	return p.watchOwnKinds(ctx)
}

// definition returns the XRD of a kind of XR or claim, or nil if none is established.
func (p *platform) definition(kind schema.GroupKind) *compose.Definition {
	found, _ := p.definitions.Load(kind)
	d, _ := found.(*compose.Definition)
	return d
}
