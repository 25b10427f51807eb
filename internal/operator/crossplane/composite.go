// Package crossplane holds the controllers of platform APIs: for XRDs, for
// Compositions, and one for the XRs and claims of every kind.
package crossplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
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
	// poll is how soon a change shows that no watch tells of: in a required resource, a connection Secret or a remote function.
	poll = time.Minute
	// soon is the wait for something that a watch will most likely tell of first.
	soon = 2 * time.Second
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
	// Namespace takes the connection Secrets of claims whose Composition names no place for them.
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
	// own holds XRDs, Compositions, XRs and claims. composed holds what has the label of a composed resource, and nothing else of those kinds.
	own, composed *control.Cache
	// seed keeps what templates draw at random the same for as long as the process runs.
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

// Setup installs Crossplane's kinds and adds the controllers to a manager. It refuses a cluster in which Crossplane runs.
func Setup(ctx context.Context, m manager.Manager, config Config) (err error) {
	p := &platform{
		Config: config, client: client.WithFieldOwner(m.GetClient(), control.FieldManager), live: m.GetAPIReader(),
		events: m.GetEventRecorder(control.FieldManager), seed: rand.Text(),
	}
	if err := p.checkAlone(ctx); err != nil {
		return err
	}
	labelled, _ := labels.Parse(xcrd.LabelKeyNamePrefixForComposed) // It is a constant.
	var errs [6]error
	p.cluster, errs[0] = kube.Connect(m.GetConfig())
	p.own, errs[1] = control.NewCache(m, cache.Options{})
	p.composed, errs[2] = control.NewCache(m, cache.Options{DefaultLabelSelector: labelled})
	p.definitionQueue, errs[3] = control.AddController(m, "xrd", 2, p.reconcileDefinition)
	p.compositionQueue, errs[4] = control.AddController(m, "composition", 2, p.reconcileComposition)
	p.xrQueue, errs[5] = control.AddController(m, "xr", 16, p.reconcileInstance)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if err := p.install(ctx); err != nil {
		return err
	}
	return cmp.Or(m.Add(manager.RunnableFunc(p.lookOut)), p.watchOwnKinds(ctx))
}

// definition returns that of a kind of XR or claim, or nil.
func (p *platform) definition(kind schema.GroupKind) *compose.Definition {
	found, _ := p.definitions.Load(kind)
	d, _ := found.(*compose.Definition)
	return d
}
