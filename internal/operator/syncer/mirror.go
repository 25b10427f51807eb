// Package syncer is the controller of Slipway's own kinds in a Kubernetes
// cluster. It sends resources to the server, which decides all, and shows what has come of them.
package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
)

// Config is what the controller needs besides a cluster.
type Config struct {
	Server client.Config
	// Bindings holds the workspace of each namespace that has one.
	Bindings map[string]string
	// Source is its name on the server. Left out, it is made from the cluster's identity.
	Source string
	// Quiet is how long resources must have stopped changing before they are sent, together.
	Quiet time.Duration
	// WebhookListen takes the API server's calls for conversion. Unless WebhookURL says
	// otherwise, those go straight to it if it is on loopback, and else through the Service slipway-operator.
	WebhookListen, WebhookURL string
}

// poll is how soon a change shows that no event tells of, such as an agent falling silent.
const poll = 30 * time.Second

type object = control.Object

type mirror struct {
	Config
	log     *slog.Logger
	client  kubeclient.Client
	live    kubeclient.Reader
	cluster *kube.Client
	events  events.EventRecorder
	webhook *webhook
	// resources holds those of all kinds, definitions the templates' CRDs, and secrets those of the bound namespaces, without their data.
	resources, definitions, secrets *control.Cache
	// kinds tells of each that is no template's whether its CRD is Slipway's.
	kinds map[schema.GroupVersionKind]bool

	// workspaces has one with no name and no server, for the namespaces that are not bound.
	workspaces       map[string]*workspace
	queue, kindQueue control.Queue[string]
}

// workspace is what is remembered between passes over one. Only its worker uses it.
type workspace struct {
	name     string
	server   *client.Client
	attempts map[types.UID]*attempt
	// defined sums up, for each of its CRDs, what was wanted and what came of it.
	defined map[string]string
	// edits sums up the edits that have not been sent, which began and last grew at these times.
	edits                         string
	editsBegan, editsGrew, rested time.Time
}

func secretKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
}

// Setup installs the CRDs, and adds the controller and its webhook to a manager. The namespace takes the webhook's keys.
func Setup(ctx context.Context, manager manager.Manager, config Config, namespace string, log *slog.Logger) (err error) {
	m := &mirror{
		Config: config, log: log, client: kubeclient.WithFieldOwner(manager.GetClient(), control.FieldManager), live: manager.GetAPIReader(),
		events: manager.GetEventRecorder(control.FieldManager), kinds: map[schema.GroupVersionKind]bool{}, workspaces: map[string]*workspace{"": {}},
	}
	bound := map[string]cache.Config{}
	for namespace, name := range config.Bindings {
		w := &workspace{name: name, defined: map[string]string{}}
		config.Server.Workspace = name
		if w.server, err = client.New(config.Server); err != nil {
			return err
		}
		m.workspaces[name], bound[namespace] = w, cache.Config{}
	}
	labelled, _ := labels.Parse(workspaceLabel) // It is a constant.
	var errs [6]error
	m.cluster, errs[0] = kube.Connect(manager.GetConfig())
	m.resources, errs[1] = control.NewCache(manager, cache.Options{DefaultTransform: cache.TransformStripManagedFields()})
	m.definitions, errs[2] = control.NewCache(manager, cache.Options{DefaultLabelSelector: labelled})
	m.secrets, errs[3] = control.NewCache(manager, cache.Options{DefaultNamespaces: bound, DefaultTransform: withoutData})
	m.queue, errs[4] = control.AddController(manager, "workspace", 4, m.reconcile)
	m.kindQueue, errs[5] = control.AddController(manager, "kinds", 1, m.reconcileKinds)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if m.webhook, err = m.newWebhook(ctx, namespace); err != nil {
		return fmt.Errorf("start the conversion webhook: %w", err)
	}
	for _, step := range []func(context.Context) error{m.identify, m.install, m.watch} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, w := range m.workspaces {
		m.queue.Add(w.name)
		if w.server != nil {
			err = cmp.Or(err, manager.Add(listener{m, w}))
		}
	}
	return cmp.Or(err, manager.Add(m.webhook))
}

// withoutData keeps of each value a digest, which the Secret's UID keeps from being of use to guess a password. It may get an object twice.
func withoutData(item any) (any, error) {
	secret, ok := item.(*object)
	if ok && secret.Object["digested"] == nil {
		data, _ := secret.Object["data"].(crd.Object)
		for key, value := range data {
			data[key] = digest(secret.GetUID(), value)
		}
		secret.Object["digested"] = true
		secret.SetManagedFields(nil)
		secret.SetAnnotations(nil) // kubectl keeps a copy there.
	}
	return item, nil
}

func (m *mirror) identify(ctx context.Context) error {
	if m.Source != "" {
		return nil
	}
	system := control.Blank(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
	if err := m.live.Get(ctx, kubeclient.ObjectKey{Name: document.ProfileNamespace}, system); err != nil {
		return fmt.Errorf("identify the cluster: %w", err)
	}
	m.Source = fmt.Sprintf("kubernetes-%.8s", system.GetUID())
	return nil
}

// install leaves Shturval's own CRD alone, and then the status of its objects too.
func (m *mirror) install(ctx context.Context) error {
	for _, kind := range crd.Kinds() {
		desired := &object{Object: kind.CRD()}
		live, err := control.Get(ctx, m.live, control.CRDKind(), "", desired.GetName())
		m.kinds[kind.GroupVersionKind] = live == nil || live.GetLabels()[crd.ManagedBy] == "slipway"
		if err == nil && m.kinds[kind.GroupVersionKind] {
			if err = control.Apply(ctx, m.client, desired); err == nil {
				err = m.cluster.AwaitServed(ctx, desired)
			}
		} else if err == nil {
			m.log.Warn("a CRD is not Slipway's, so its objects are read but get no status", "crd", live.GetName())
		}
		if err != nil {
			return fmt.Errorf("install the CRD %s: %w", desired.GetName(), err)
		}
	}
	return nil
}

func (m *mirror) watch(ctx context.Context) (err error) {
	for kind := range m.kinds {
		err = cmp.Or(err, m.resources.Watch(ctx, kind, m.wake))
	}
	return cmp.Or(err, m.secrets.Watch(ctx, secretKind(), m.wake), m.definitions.Watch(ctx, control.CRDKind(), func(*object, bool) { m.kindQueue.Add("") }))
}

func (m *mirror) wake(o *object, _ bool) { m.queue.Add(m.Bindings[o.GetNamespace()]) }

// listener wakes a workspace at the server's events, and when the server goes or comes back.
type listener struct {
	*mirror
	*workspace
}

func (l listener) Start(ctx context.Context) error {
	const retry = 2 * time.Second
	for ctx.Err() == nil {
		_ = l.server.Watch(ctx, func() { l.queue.Add(l.name) }) // The next pass meets the same error, and shows it.
		l.queue.Add(l.name)
		select {
		case <-ctx.Done():
		case <-time.After(retry):
		}
	}
	return nil
}
