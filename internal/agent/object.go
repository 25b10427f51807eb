package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// look is one look at one object. Looks at different objects run side by side,
// and change nothing but their own item.
type look struct {
	*enforcer
	it            *item
	now           time.Time
	desired, live *unstructured.Unstructured
}

func (e *enforcer) enforce(ctx context.Context, now time.Time, it *item) {
	l, before := look{enforcer: e, it: it, now: now}, it.message
	err := l.run(ctx)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, kube.ErrUnknownKind):
		it.retry(now, wire.Waiting, fmt.Sprintf("the cluster does not serve %s at version %s yet", it.Kind, it.apiVersion))
		it.lacksKind, it.health = true, health.Unknown
	case err != nil:
		if it.fail(now, err); it.message != before {
			e.Log.Warn("cannot apply", "object", it.ID.String(), "error", it.message)
		}
	}
}

func (l *look) run(ctx context.Context) (err error) {
	it := l.it
	if it.group.Mode == revision.Once && it.Done {
		it.settle(wire.Applied, "")
		it.health = health.Healthy
		return nil
	}
	if l.live, err = l.read(ctx, it, it.apiVersion); err != nil {
		return err
	}
	if l.desired, err = kube.Decode(it.Object, it.target); err != nil {
		return err
	}
	paused := l.paused() || annotatedPaused(l.live)
	switch {
	case it.group.Mode == revision.Once:
		err = l.createOnce(ctx, paused)
	case l.live == nil && it.Done && it.current(): // A Job that has run, and has been cleaned up.
		it.settle(wire.Applied, "")
	case l.asApplied(ctx):
		it.settle(wire.Applied, "")
		it.Prunable = !it.Object.Keep
	case it.group.Mode == revision.Report:
		l.remember()
		err = l.observe(ctx, "")
	case paused:
		err = l.observe(ctx, "paused; ")
	default:
		err = l.apply(ctx)
	}
	l.judgeHealth()
	return err
}

// read finds an object and starts to watch it, before reading it, so that no change falls in between.
func (e *enforcer) read(ctx context.Context, it *item, version ...string) (live *unstructured.Unstructured, err error) {
	if it.target, err = e.Cluster.Locate(it.ID, version...); err != nil {
		return nil, err
	}
	if err := e.watcher.Watch(ctx, it.target); err != nil {
		return nil, err
	}
	return e.Cluster.Get(ctx, it.target)
}

// asApplied reports whether applying the object again would change nothing.
func (l *look) asApplied(ctx context.Context) bool {
	same := l.live != nil && l.live.GetDeletionTimestamp() == nil && l.it.Digest == l.it.digest &&
		l.it.UID == l.live.GetUID() && l.it.Fingerprint == kube.Fingerprint(kube.Manager, l.desired, l.live)
	if same && l.it.Autoscaled {
		_, same, _ = l.Cluster.YieldReplicas(ctx, l.it.target, l.desired, l.live) // Applying meets the error again, and reports it.
	}
	return same
}

func (l *look) judgeHealth() {
	it := l.it
	if l.live == nil {
		switch it.seenUID, it.seenVersion, it.health = "", "", health.Unknown; {
		case it.result != wire.Applied:
		case it.Is("batch", "Job") && !it.Done:
			it.health, it.message = health.Degraded, "it was deleted before it was seen to complete; give it a new name to run it again"
		default:
			it.health = health.Healthy // It was meant to be there only for a while.
		}
		return
	}
	it.seenUID, it.seenVersion = l.live.GetUID(), l.live.GetResourceVersion()
	var why string
	if it.health, why = l.judge.Of(l.live); it.result != wire.Applied {
		return
	}
	if it.health != health.Healthy {
		it.message = kube.Redact(it.Object, why)
	}
	it.Done = it.health == health.Healthy && (it.group.Mode == revision.Once || it.Is("batch", "Job"))
}

func (l *look) createOnce(ctx context.Context, paused bool) (err error) {
	it := l.it
	if it.UID == "" {
		it.Adopted, it.HoldsSecret = kube.Foreign(l.live), len(it.Object.Hidden()) > 0
	}
	if l.live == nil && it.UID == "" {
		if paused {
			it.settle(wire.Differs, "paused; it has not been created")
			return nil
		}
		if l.live, err = l.Cluster.Create(ctx, it.target, l.desired); err != nil {
			l.live = nil
			return err
		}
		err = l.awaitKind(ctx)
	}
	if it.UID == "" {
		it.UID = l.live.GetUID()
	}
	it.settle(wire.Applied, "")
	return err
}

// remember puts an object that the agent only looks at in the inventory, so
// that its namespace and its CRD are not pruned from under it.
func (l *look) remember() {
	if l.it.UID, l.it.Adopted = "", kube.Foreign(l.live); l.live != nil {
		l.it.UID = l.live.GetUID()
	}
}

// observe says how the object differs, and changes nothing.
func (l *look) observe(ctx context.Context, prefix string) error {
	const mostListed = 10
	if l.live == nil {
		l.it.settle(wire.Differs, prefix+"it does not exist")
		return nil
	}
	fields, err := l.Cluster.Differences(ctx, l.it.target, l.desired, l.live)
	switch {
	case apierrors.IsInvalid(err):
		l.it.settle(wire.Differs, prefix+"it differs, and cannot be updated: "+l.it.explain(err))
	case err != nil:
		return err
	case len(fields) > 0:
		l.it.settle(wire.Differs, kube.Redact(l.it.Object, prefix+"it differs in "+strings.Join(fields[:min(len(fields), mostListed)], ", ")))
	default:
		l.it.settle(wire.Applied, "")
	}
	return nil
}

func (l *look) apply(ctx context.Context) error {
	it, repair := l.it, l.it.current()
	if err := l.assess(ctx); err != nil || l.leavesAlone(it) {
		return err
	}
	switch {
	case l.live != nil && l.live.GetDeletionTimestamp() != nil:
		it.settle(wire.Waiting, "it is being deleted, and will then be created again")
		return nil
	case repair && it.fight.standsBack(l.now):
		it.settle(wire.Contested, kube.Redact(it.Object, it.fight.String()))
		it.retryAt = it.fight.until
		return nil
	case !repair:
		if err := l.claim(ctx); apierrors.IsConflict(err) {
			it.retry(l.now, wire.Waiting, "it has changed while it was being taken over")
			return nil
		} else if err != nil {
			return err
		}
	}
	return l.write(ctx, repair)
}

func (l *look) write(ctx context.Context, repair bool) error {
	it := l.it
	if it.IsCRD() && l.live != nil {
		if err := l.Cluster.MigrateCRD(ctx, l.desired, l.live); err != nil {
			return err
		}
	}
	yielded, autoscaled, err := l.Cluster.YieldReplicas(ctx, it.target, l.desired, l.live)
	if err != nil {
		return err
	}
	applied, conflict, err := l.Cluster.Apply(ctx, it.target, yielded)
	if err != nil && l.live != nil && l.Cluster.OnlyReplacing(ctx, it.target, l.desired, err) {
		return l.replace(ctx, err)
	} else if err != nil {
		return err
	}
	fingerprint := kube.Fingerprint(kube.Manager, l.desired, applied)
	if repair && (l.live == nil || fingerprint != kube.Fingerprint(kube.Manager, l.desired, l.live)) {
		it.fight.repaired(l.now, conflict)
		l.Log.Info("drift repaired", "object", it.ID.String(), "changedBy", strings.Join(conflict.Managers, ", "))
	}
	if l.live == nil || l.live.GetUID() != it.UID {
		it.Adopted = kube.Foreign(l.live)
	}
	if l.live = applied; it.Fingerprint == "" {
		if err := l.evict(ctx); err != nil {
			return err
		}
	}
	it.found = finding{}
	it.UID, it.Prunable, it.Autoscaled, it.HoldsSecret = applied.GetUID(), !it.Object.Keep, autoscaled, len(it.Object.Hidden()) > 0
	if err := l.awaitKind(ctx); err != nil {
		return err
	}
	it.Digest, it.Fingerprint = it.digest, fingerprint
	it.settle(wire.Applied, "")
	return nil
}

// awaitKind waits until a CRD that was just written is served, so that its objects can follow in the same pass.
func (l *look) awaitKind(ctx context.Context) error {
	if !l.it.IsCRD() {
		return nil
	}
	if err := l.Cluster.AwaitServed(ctx, l.live); err != nil {
		return err
	}
	established, err := l.Cluster.Get(ctx, l.it.target)
	l.live = cmp.Or(established, l.live)
	return err
}

// replace deletes an object that cannot be updated, if a grant names it. Its deletion brings the next look.
func (l *look) replace(ctx context.Context, refusal error) error {
	it := l.it
	_, granted := l.grant(revision.Replace, it.ID)
	switch {
	case annotatedKeep(l.live):
		return fmt.Errorf("it must be replaced, but is annotated %s: \"false\"; remove that to allow it (%s)", revision.PruneAnnotation, it.explain(refusal))
	case isOwn(it.ID) || !granted && it.IsCRD(): // Nobody should be asked to delete all objects of a kind as if that were routine.
		return refusal
	case !granted:
		it.retry(l.now, wire.NeedsReplacement, it.explain(refusal))
		return nil
	}
	staying := slices.DeleteFunc(slices.Clone(l.leftovers), func(other *item) bool { return other.Prunable })
	if victim, err := l.takesAlong(ctx, it, l.live, staying); victim != "" || err != nil {
		return cmp.Or(err, errors.New("it must be replaced, but that would take "+victim+" with it"))
	}
	if err := l.Cluster.Delete(ctx, it.target, l.live.GetUID()); err != nil {
		return err
	}
	l.Log.Info("deleted, to be replaced", "object", it.ID.String())
	it.Done = false
	it.retry(l.now, wire.Waiting, "it is being replaced")
	return nil
}
