package agent

import (
	"cmp"
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// apply makes the live object as released, unless something says to leave it.
func (l *look) apply(ctx context.Context) error {
	it, repair := l.it, l.it.current()
	if err := l.assess(ctx); err != nil || l.leavesAlone(it) {
		return err
	}
	switch {
	case isTerminating(l.live):
		it.settle(v1.ResultWaiting, "it is "+terminatingWith(l.live.GetFinalizers())+", and will be created again once it is gone")
		return nil
	case repair && it.fight.standsBack(l.now):
		it.settle(v1.ResultContested, kube.Redact(it.Object, it.fight.String()))
		it.retryAt = it.fight.until
		return nil
	case !repair:
		if err := l.claim(ctx); apierrors.IsConflict(err) {
			it.retry(l.now, v1.ResultWaiting, "it has changed while it was being taken over")
			return nil
		} else if err != nil {
			return err
		}
	}
	return l.rereading(ctx, func() error { return l.write(ctx) })
}

func (l *look) write(ctx context.Context) error {
	it := l.it
	content, autoscaled, err := l.Cluster.YieldReplicas(ctx, it.target, withoutTTL(l.desired), l.live)
	if err != nil {
		return err
	}
	if ready, err := l.prepare(ctx, content); !ready {
		return err
	}
	result, err := l.send(ctx, content)
	if apierrors.IsInvalid(err) && l.live != nil {
		result, err = l.overcome(ctx, content, err)
	}
	if result == nil {
		return err
	}
	it.Autoscaled = autoscaled
	return l.record(ctx, result)
}

// prepare does what must come before an apply of some kinds. It reports false if the apply has to wait.
func (l *look) prepare(ctx context.Context, content *unstructured.Unstructured) (ready bool, err error) {
	switch it := l.it; {
	case it.IsCRD() && l.live != nil:
		err = l.Cluster.MigrateCRD(ctx, content, l.live)
	case it.IsStatefulSet() && l.live != nil:
		return l.mayUpdateStatefulSet(ctx, content)
	case it.IsStatefulSet():
		return l.mayCreateStatefulSet(ctx, content)
	case l.stopsBeingHeadless(content):
		return false, l.replace(ctx, errors.New("a headless Service cannot be given an address"))
	}
	return err == nil, err
}

// written is the outcome of an apply.
type written struct {
	object   *unstructured.Unstructured
	conflict kube.Conflict
	// drift tells what the apply had to leave out.
	drift string
}

func (l *look) send(ctx context.Context, content *unstructured.Unstructured) (*written, error) {
	if l.dependsOnLive { // A controller may fill a field at this very moment.
		content = content.DeepCopy()
		content.SetResourceVersion(l.live.GetResourceVersion())
	}
	applied, conflict, err := l.Cluster.Apply(ctx, l.it.target, content)
	if err != nil {
		return nil, err
	}
	return &written{object: applied, conflict: conflict}, nil
}

// record puts an apply in the inventory.
func (l *look) record(ctx context.Context, result *written) error {
	it, applied, desired := l.it, result.object, withoutTTL(l.desired)
	if it.current() && (l.live == nil || !kube.SameValues(desired, l.live, applied)) {
		it.fight.repaired(l.now, result.conflict)
		l.Log.Info("drift repaired", "object", it.ObjectID.String(), "changedBy", strings.Join(result.conflict.Managers, ", "))
	}
	if applied.GetUID() != it.UID {
		it.Adopted = kube.Foreign(l.live)
		it.Done, it.Failure, it.Statusless = false, "", false
	}
	l.live = applied
	if it.Fingerprint == "" {
		if err := l.evict(ctx); err != nil {
			return err
		}
	}
	it.found = finding{}
	it.UID, it.Prunable, it.HoldsSecret = applied.GetUID(), !it.Object.Keep, len(it.Object.Hidden()) > 0
	if err := l.awaitKind(ctx); err != nil {
		return err
	}
	it.Digest, it.Fingerprint = it.digest, kube.Fingerprint(kube.Manager, desired, applied)
	it.Drift, it.former = result.drift, nil
	it.settleApplied()
	l.recordOutcome()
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
