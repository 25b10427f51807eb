// Package operator serves Slipway's kinds and Crossplane's as Kubernetes APIs.
// It starts their controllers under leader election.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/slipway-fleet/slipway/internal/operator/crossplane"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
	"github.com/slipway-fleet/slipway/internal/operator/syncer"
)

// Config describes one operator.
type Config struct {
	Cluster *rest.Config
	// Namespace holds the lease of the leader, and the webhook's keys.
	Namespace string
	// HealthListen serves /healthz and /readyz, and MetricsListen /metrics, unless they are empty.
	HealthListen, MetricsListen string
	Functions                   map[string]compose.Function
	// Sync configures the sync controller of Slipway's own kinds. It is nil without a server.
	Sync *syncer.Config
	Log  *slog.Logger
}

// Run runs the operator until the context ends. It fails if it cannot start, loses its lease, or finds Crossplane in the cluster.
func Run(ctx context.Context, config Config) error {
	m, err := newManager(config)
	if err != nil {
		return err
	}
	// This comes first, because an operator that finds Crossplane must not write anything.
	if err := addCrossplane(ctx, m, config); err != nil {
		return err
	}
	if err := ensureNamespace(ctx, m, config.Namespace); err != nil {
		return err
	}
	if config.Sync != nil {
		if err := syncer.Setup(ctx, m, *config.Sync, config.Namespace, config.Log); err != nil {
			return err
		}
	}
	return m.Start(ctx)
}

func newManager(config Config) (manager.Manager, error) {
	cluster := rest.CopyConfig(config.Cluster)
	cluster.QPS = -1                           // The number of workers bounds the load.
	cluster.WarningHandler = rest.NoWarnings{} // A warning may quote a secret.
	const noMetrics = "0"
	m, err := manager.New(cluster, manager.Options{
		Logger:                        logr.FromSlogHandler(config.Log.Handler()),
		LeaderElection:                true,
		LeaderElectionID:              "slipway-operator",
		LeaderElectionNamespace:       config.Namespace,
		LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress:        config.HealthListen,
		Metrics:                       metrics.Options{BindAddress: cmp.Or(config.MetricsListen, noMetrics)},
	})
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	if err := m.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return nil, fmt.Errorf("add the liveness check: %w", err)
	}
	if err := m.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return nil, fmt.Errorf("add the readiness check: %w", err)
	}
	return m, nil
}

// addCrossplane adds the controllers of XRDs, Compositions and XRs.
// If Crossplane itself runs in the cluster, an operator that has a server goes on without them.
func addCrossplane(ctx context.Context, m manager.Manager, config Config) error {
	err := crossplane.Setup(ctx, m, crossplane.Config{Namespace: config.Namespace, Functions: config.Functions})
	if errors.Is(err, crossplane.ErrCrossplane) && config.Sync != nil {
		config.Log.Warn("serving only Slipway's own kinds", "why", err)
		return nil
	}
	return err
}

// ensureNamespace reads before it creates, since the operator may lack the right to create namespaces.
func ensureNamespace(ctx context.Context, m manager.Manager, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := m.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err == nil {
		return nil
	}
	if err := m.GetClient().Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the namespace %s: %w", name, err)
	}
	return nil
}
