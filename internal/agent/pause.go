package agent

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-fleet/slipway/internal/kube"
)

// PausedAnnotation stops the agent's writes when it is set to "true": those to one
// object, or all of them if it is on the agent's Deployment or Namespace.
const PausedAnnotation = "slipway.dev/paused"

func hasPausedAnnotation(live *unstructured.Unstructured) bool {
	return live != nil && live.GetAnnotations()[PausedAnnotation] == "true"
}

// paused reports whether the whole agent is paused, by the server or by the annotation.
func (r *reconciler) paused() bool { return r.template.release.Paused || r.pausedByAnnotation }

// pauseTargets returns the objects on which PausedAnnotation pauses the whole agent.
func (r *reconciler) pauseTargets() []kube.Target {
	namespace := r.ownNamespace()
	return []kube.Target{
		{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces"), Name: namespace},
		{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("deployments"), Namespace: namespace, Name: agentName},
	}
}

// readPausedAnnotation looks for PausedAnnotation on the agent. That also shows whether the API server is up.
func (r *reconciler) readPausedAnnotation(ctx context.Context) error {
	paused := false
	for _, target := range r.pauseTargets() {
		if err := r.watcher.Watch(ctx, target); err != nil {
			return fmt.Errorf("reach the cluster's API server: %w", err)
		}
		live, err := r.Cluster.Get(ctx, target)
		if err != nil {
			return fmt.Errorf("reach the cluster's API server: %w", err)
		}
		paused = paused || hasPausedAnnotation(live)
	}
	if paused != r.pausedByAnnotation {
		r.Log.Info("annotation "+PausedAnnotation+" has changed", "paused", paused)
		r.pausedByAnnotation = paused
		r.pauseChanged()
	}
	return nil
}

// pauseChanged lets failed hooks and Jobs run again, and has every object checked.
func (r *reconciler) pauseChanged() {
	r.resetFailedHooks(r.units()...)
	r.retryDeleteHooks()
	r.resetFailedJobs()
	r.recheckAll()
}

// howToRunAgain is the advice for a hook or a Job that has failed.
func howToRunAgain(cluster string) string {
	return "release a fix, or to run it again: slipway cluster pause " + cluster + ", then slipway cluster resume " + cluster
}
