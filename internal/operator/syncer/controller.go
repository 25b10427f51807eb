// Package syncer is the controller of Slipway's own kinds in a Kubernetes
// cluster. It sends resources to the server, which decides all, and shows what has come of them.
package syncer

import (
	"context"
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

// pollInterval is how soon a change shows that no event tells of, such as an agent falling silent.
const pollInterval = 30 * time.Second

type object = control.Object

// controller keeps the server in step with the resources. It works on one workspace at a time, in a pass.
type controller struct {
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
	edits                              string
	editsBegan, editsGrew, pausedUntil time.Time
}

func secretKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
}

// Setup installs the CRDs, and adds the controller and its webhook to a manager. The namespace takes the webhook's keys.
func Setup(ctx context.Context, manager manager.Manager, config Config, namespace string, log *slog.Logger) error {
	m := &controller{
		Config:     config,
		log:        log,
		client:     kubeclient.WithFieldOwner(manager.GetClient(), control.FieldManager),
		live:       manager.GetAPIReader(),
		events:     manager.GetEventRecorder(control.FieldManager),
		kinds:      map[schema.GroupVersionKind]bool{},
		workspaces: map[string]*workspace{"": {}},
	}
	if err := m.connect(manager); err != nil {
		return err
	}
	if err := m.addCaches(manager); err != nil {
		return err
	}
	if err := m.addQueues(manager); err != nil {
		return err
	}
	var err error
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
		if w.server == nil {
			continue
		}
		if err := manager.Add(listener{m, w}); err != nil {
			return fmt.Errorf("listen to the events of workspace %s: %w", w.name, err)
		}
	}
	if err := manager.Add(m.webhook); err != nil {
		return fmt.Errorf("add the conversion webhook: %w", err)
	}
	return nil
}

// connect makes the clients: one of the server for each bound workspace, and one of the Kubernetes cluster.
func (m *controller) connect(manager manager.Manager) error {
	for _, name := range m.Bindings {
		config := m.Server
		config.Workspace = name
		server, err := client.New(config)
		if err != nil {
			return err
		}
		m.workspaces[name] = &workspace{name: name, server: server, defined: map[string]string{}}
	}
	var err error
	if m.cluster, err = kube.Connect(manager.GetConfig()); err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	return nil
}

func (m *controller) addCaches(manager manager.Manager) error {
	var err error
	m.resources, err = control.NewCache(manager, cache.Options{DefaultTransform: cache.TransformStripManagedFields()})
	if err != nil {
		return fmt.Errorf("create the cache of resources: %w", err)
	}
	labeled, _ := labels.Parse(workspaceLabel) // It is a constant.
	m.definitions, err = control.NewCache(manager, cache.Options{DefaultLabelSelector: labeled})
	if err != nil {
		return fmt.Errorf("create the cache of CRDs: %w", err)
	}
	bound := map[string]cache.Config{}
	for namespace := range m.Bindings {
		bound[namespace] = cache.Config{}
	}
	m.secrets, err = control.NewCache(manager, cache.Options{DefaultNamespaces: bound, DefaultTransform: withoutData})
	if err != nil {
		return fmt.Errorf("create the cache of Secrets: %w", err)
	}
	return nil
}

func (m *controller) addQueues(manager manager.Manager) error {
	const workspaceWorkers = 4
	var err error
	m.queue, err = control.AddController(manager, "workspace", workspaceWorkers, m.reconcile)
	if err != nil {
		return fmt.Errorf("add the controller of workspaces: %w", err)
	}
	m.kindQueue, err = control.AddController(manager, "kinds", 1, m.reconcileKinds)
	if err != nil {
		return fmt.Errorf("add the controller of kinds: %w", err)
	}
	return nil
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

func (m *controller) identify(ctx context.Context) error {
	if m.Source != "" {
		return nil
	}
	system := control.NewObject(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
	if err := m.live.Get(ctx, kubeclient.ObjectKey{Name: document.ProfileNamespace}, system); err != nil {
		return fmt.Errorf("identify the cluster: %w", err)
	}
	m.Source = fmt.Sprintf("kubernetes-%.8s", system.GetUID())
	return nil
}

func (m *controller) install(ctx context.Context) error {
	for _, kind := range crd.Kinds() {
		desired := &object{Object: kind.CRD()}
		owned, err := m.installCRD(ctx, desired)
		if err != nil {
			return fmt.Errorf("install the CRD %s: %w", desired.GetName(), err)
		}
		m.kinds[kind.GroupVersionKind] = owned
	}
	return nil
}

// installCRD reports whether the CRD is Slipway's. It leaves another's alone, such as Shturval's own.
func (m *controller) installCRD(ctx context.Context, desired *object) (owned bool, err error) {
	live, err := control.Get(ctx, m.live, control.CRDKind(), "", desired.GetName())
	if err != nil {
		return false, err
	}
	if live != nil && live.GetLabels()[crd.ManagedBy] != "slipway" {
		m.log.Warn("a CRD is not Slipway's, so its objects are read but get no status", "crd", live.GetName())
		return false, nil
	}
	if err := control.Apply(ctx, m.client, desired); err != nil {
		return false, err
	}
	return true, m.cluster.AwaitServed(ctx, desired)
}

func (m *controller) watch(ctx context.Context) error {
	for kind := range m.kinds {
		if err := m.resources.Watch(ctx, kind, m.enqueue); err != nil {
			return fmt.Errorf("watch %s: %w", kind.Kind, err)
		}
	}
	if err := m.secrets.Watch(ctx, secretKind(), m.enqueue); err != nil {
		return fmt.Errorf("watch Secrets: %w", err)
	}
	if err := m.definitions.Watch(ctx, control.CRDKind(), func(*object, bool) { m.kindQueue.Add("") }); err != nil {
		return fmt.Errorf("watch CRDs: %w", err)
	}
	return nil
}

func (m *controller) enqueue(o *object, _ bool) { m.queue.Add(m.Bindings[o.GetNamespace()]) }

// listener wakes a workspace at the server's events, and when the server goes or comes back.
type listener struct {
	*controller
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
