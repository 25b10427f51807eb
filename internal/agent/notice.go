package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// controls are the objects on which PausedAnnotation pauses the whole agent.
func (e *enforcer) controls() []kube.Target {
	return []kube.Target{
		{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces"), Name: e.ownNamespace()},
		{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("deployments"), Namespace: e.ownNamespace(), Name: name},
	}
}

func annotatedPaused(live *unstructured.Unstructured) bool {
	return live != nil && live.GetAnnotations()[PausedAnnotation] == "true"
}

// notice works out what is due from what the watches have seen and from the clock.
func (e *enforcer) notice(ctx context.Context, now time.Time) error {
	changes, full := e.watcher.Changes(), !now.Before(e.nextFull)
	_, kindsChanged := changes[kube.CRDs()]
	scaler, scalersChanged := changes[kube.Autoscalers()]
	e.Cluster.DoubtKinds()
	if kindsChanged || full {
		e.statusKinds.forget()
	}
	for _, it := range slices.Concat(e.items, e.leftovers) {
		version, changed := changes[it.target]
		backingOff := it.result == v1.ResultFailed || it.result == v1.ResultNeedsReplacement
		switch {
		case changed && (version == "" || version != it.seenVersion && !backingOff): // The agent's own writes come back too.
			it.due, it.found.fresh = true, false
		case kindsChanged && it.lacksKind:
			it.due, it.attempts = true, 0 // Discovery lags behind a new CRD, so start the retries afresh.
		case full && it.retryAt.IsZero(), it.Autoscaled && scalersChanged && scaler == "":
			it.due, it.found.fresh, it.found.version = true, false, ""
		}
	}
	if full || !now.Before(e.nextProbe) || slices.ContainsFunc(e.controls(), func(t kube.Target) bool { _, changed := changes[t]; return changed }) {
		if err := e.readControls(ctx); err != nil {
			return err
		}
		e.nextProbe = now.Add(probeEvery)
	}
	if err := errors.Join(e.watcher.Watch(ctx, kube.CRDs()), e.watcher.Watch(ctx, kube.Autoscalers())); err != nil {
		return fmt.Errorf("watch the cluster: %w", err)
	}
	if full {
		e.nextFull = now.Add(fullPassEvery)
		if facts, err := e.Cluster.Facts(ctx); err == nil {
			e.facts = facts
		} else if ctx.Err() == nil {
			e.Log.Warn("cannot read the cluster's version and nodes", "error", err)
		}
	}
	return nil
}

// readControls looks for PausedAnnotation on the agent.
func (e *enforcer) readControls(ctx context.Context) error {
	paused := false
	for _, t := range e.controls() {
		err := e.watcher.Watch(ctx, t)
		live, unread := e.Cluster.Get(ctx, t)
		if err := cmp.Or(err, unread); err != nil {
			return fmt.Errorf("reach the cluster's API server: %w", err)
		}
		paused = paused || annotatedPaused(live)
	}
	if paused != e.pausedHere {
		e.Log.Info("annotation "+PausedAnnotation+" has changed", "paused", paused)
		e.pausedHere = paused
		e.pauseChanged()
	}
	return nil
}
