package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/wire"
)

const (
	// fullPassEvery is how often every object is read, in case a watch has missed something.
	fullPassEvery = 10 * time.Minute
	// concurrency is how many objects of one tier are worked on at once.
	concurrency = 8
	// PausedAnnotation, set to "true" with kubectl, stops enforcement: of one
	// object, or of all if it is on the agent's Deployment or Namespace.
	PausedAnnotation = "slipway.dev/paused"
)

// pass does what is due, and returns when the next thing will be.
func (e *enforcer) pass(ctx context.Context, now time.Time) (next time.Time) {
	if !e.loaded {
		return now.Add(fullPassEvery)
	}
	// Saving comes first too: a release is in the cluster before anything is done about it.
	for _, step := range []func(context.Context, time.Time) error{e.notice, e.persist, e.applyAll, e.persist, e.prune, e.persist} {
		if err := step(ctx, now); err != nil {
			return e.stumble(ctx, now, err)
		}
	}
	e.trouble, e.troubles, next = "", 0, e.nextFull
	watched := map[kube.Target]bool{}
	for _, t := range append(controls(), kube.CRDs()) {
		watched[t] = true
	}
	for _, it := range slices.Concat(e.items, e.leftovers) {
		watched[it.target] = true
		if it.retryAt.After(now) && it.retryAt.Before(next) {
			next = it.retryAt
		}
	}
	e.watcher.Retain(watched)
	return next
}

func (e *enforcer) persist(ctx context.Context, _ time.Time) error {
	if err := e.save(ctx); err != nil {
		return fmt.Errorf("save the agent's state in namespace %s: %w", Namespace, err)
	}
	return nil
}

// stumble notes that a pass could not go on, and returns when to try again.
func (e *enforcer) stumble(ctx context.Context, now time.Time, err error) time.Time {
	if errors.Is(err, errOtherAgent) {
		err = errors.Join(err, e.reload(ctx))
	}
	if ctx.Err() == nil && e.trouble != err.Error() {
		e.Log.Error("pass stopped", "error", err)
	}
	e.trouble, e.troubles, e.nextFull = err.Error(), e.troubles+1, time.Time{}
	return now.Add(backoff(e.troubles, longestReconnect))
}

// reload takes the stored inventory in place of its own, and keeps its release if that is the newer.
func (e *enforcer) reload(ctx context.Context) error {
	mine := e.release
	err := e.load(ctx)
	if err == nil && (mine.After(e.release.Stamp) || !e.loaded) {
		e.receive(&mine)
	}
	return err
}

// controls are the objects on which PausedAnnotation pauses the whole agent.
func controls() []kube.Target {
	return []kube.Target{
		{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces"), Name: Namespace},
		{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("deployments"), Namespace: Namespace, Name: name},
	}
}

func annotatedPaused(live *unstructured.Unstructured) bool {
	return live != nil && live.GetAnnotations()[PausedAnnotation] == "true"
}

// notice works out what is due from what the watches have seen and from the clock.
func (e *enforcer) notice(ctx context.Context, now time.Time) error {
	changes, full := e.watcher.Changes(), !now.Before(e.nextFull)
	_, kindsChanged := changes[kube.CRDs()]
	e.Cluster.DoubtKinds()
	for _, it := range slices.Concat(e.items, e.leftovers) {
		version, changed := changes[it.target]
		backingOff := it.result == wire.Refused || it.result == wire.NeedsReplacement
		switch {
		case changed && (version == "" || version != it.seenVersion && !backingOff): // The agent's own writes come back too.
			it.due = true
		case kindsChanged && it.lacksKind:
			it.due, it.attempts = true, 0 // Discovery lags behind a new CRD, so start the retries afresh.
		case full && it.retryAt.IsZero():
			it.due = true
		}
	}
	if err := e.watcher.Watch(ctx, kube.CRDs()); err != nil {
		return fmt.Errorf("watch CRDs: %w", err)
	}
	if full || slices.ContainsFunc(controls(), func(t kube.Target) bool { _, changed := changes[t]; return changed }) {
		if err := e.readControls(ctx); err != nil {
			return fmt.Errorf("read the agent's own objects: %w", err)
		}
	}
	if full {
		facts, err := e.Cluster.Facts(ctx)
		if err != nil {
			return fmt.Errorf("read the cluster's version and nodes: %w", err)
		}
		e.facts, e.nextFull = facts, now.Add(fullPassEvery)
	}
	return nil
}

func (e *enforcer) readControls(ctx context.Context) error {
	paused := false
	for _, t := range controls() {
		if err := e.watcher.Watch(ctx, t); err != nil {
			return err
		}
		live, err := e.Cluster.Get(ctx, t)
		if err != nil {
			return err
		}
		paused = paused || annotatedPaused(live)
	}
	if paused != e.pausedHere {
		e.Log.Info("annotation "+PausedAnnotation+" has changed", "paused", paused)
		e.pausedHere = paused
		e.recheckAll()
	}
	return nil
}

// applyAll goes through the objects tier by tier.
func (e *enforcer) applyAll(ctx context.Context, now time.Time) error {
	for rest := e.items; len(rest) > 0 && ctx.Err() == nil; {
		end := 1
		for end < len(rest) && rest[end].Tier == rest[0].Tier {
			end++
		}
		e.applyTier(ctx, now, rest[:end])
		rest = rest[end:]
	}
	return ctx.Err()
}

func (e *enforcer) applyTier(ctx context.Context, now time.Time, tier []*item) {
	holdups := e.holdups()
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for _, it := range tier {
		// A stage gates only what is new: drift is repaired even while an earlier stage is unwell.
		if holdup := holdups[it.group.Name]; holdup != "" && !it.current() && !e.paused() {
			it.settle(wire.Waiting, "waits for group "+holdup+" to be applied and healthy")
			it.due = true
		} else if it.take(now) {
			workers.Go(func() error {
				e.enforce(ctx, now, it)
				return nil
			})
		}
	}
	_ = workers.Wait() // Each item keeps its own error.
	for _, it := range tier {
		if it.result == wire.Applied && it.Digest == it.digest {
			e.spend(revision.Replace, it.ID)
		}
	}
}

// holdups returns, for each group that has to wait, the group that it waits for.
func (e *enforcer) holdups() map[string]string {
	unready := map[string]bool{}
	for _, it := range e.items {
		there := it.result == wire.Applied || it.result == wire.Contested || it.result == wire.Differs && it.current()
		if !there || it.health != health.Healthy {
			unready[it.group.Name] = true
		}
	}
	holdups := map[string]string{}
	for range e.release.Groups { // Each round carries a holdup one link further.
		for _, group := range e.release.Groups {
			for _, name := range group.DependsOn {
				if holdups[group.Name] == "" && (unready[name] || holdups[name] != "") {
					holdups[group.Name] = name
				}
			}
		}
	}
	return holdups
}
