// Package operator is the Kubernetes door: it starts the controllers, under leader election.
package operator

import (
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
	// Mirror is nil without a server.
	Mirror *syncer.Config
	Log    *slog.Logger
}

// Run returns when the context ends, or the operator has lost its lease or cannot go on.
func Run(ctx context.Context, config Config) error {
	cluster := rest.CopyConfig(config.Cluster)
	cluster.QPS, cluster.WarningHandler = -1, rest.NoWarnings{} // Its workers bound its load, and a warning may quote a secret.
	options := manager.Options{
		Logger:         logr.FromSlogHandler(config.Log.Handler()),
		LeaderElection: true, LeaderElectionID: "slipway-operator", LeaderElectionNamespace: config.Namespace, LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress: config.HealthListen, Metrics: metrics.Options{BindAddress: config.MetricsListen},
	}
	if config.MetricsListen == "" {
		options.Metrics.BindAddress = "0"
	}
	m, err := manager.New(cluster, options)
	if err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	err = crossplane.Setup(ctx, m, crossplane.Config{Namespace: config.Namespace, Functions: config.Functions})
	if errors.Is(err, crossplane.ErrCrossplane) && config.Mirror != nil {
		config.Log.Warn("serving only Slipway's own kinds", "why", err)
	} else if err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: config.Namespace}}
	if m.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(namespace), namespace) != nil {
		if err := m.GetClient().Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create the namespace %s: %w", config.Namespace, err)
		}
	}
	if config.Mirror != nil {
		if err := syncer.Setup(ctx, m, *config.Mirror, config.Namespace, config.Log); err != nil {
			return err
		}
	}
	for _, add := range []func(string, healthz.Checker) error{m.AddHealthzCheck, m.AddReadyzCheck} {
		if err := add("ping", healthz.Ping); err != nil {
			return err
		}
	}
	return m.Start(ctx)
}
