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

// applyResult is the outcome of a server-side apply.
type applyResult struct {
	object   *unstructured.Unstructured
	conflict kube.Conflict
	// drift describes what the apply had to leave out.
	drift string
}

// apply makes the live object match the release, unless something says to leave it alone.
func (s *objectSync) apply(ctx context.Context) error {
	it := s.it
	isRepair := it.isApplied()
	if err := s.assessTakeover(ctx); err != nil {
		return err
	}
	if s.holdForTakeover(it) {
		return nil
	}
	if isTerminating(s.live) {
		it.setResult(v1.ResultWaiting, "it is "+describeTerminating(s.live.GetFinalizers())+", and will be created again once it is gone")
		return nil
	}
	if isRepair && it.conflicts.shouldWait(s.now) {
		it.setResult(v1.ResultContested, kube.Redact(it.Object, it.conflicts.String()))
		it.retryAt = it.conflicts.until
		return nil
	}
	if !isRepair {
		err := s.takeOwnership(ctx)
		if apierrors.IsConflict(err) {
			it.retry(s.now, v1.ResultWaiting, "it has changed while it was being taken over")
			return nil
		}
		if err != nil {
			return err
		}
	}
	return s.retryOnConflict(ctx, func() error { return s.write(ctx) })
}

// write is one try of an apply. If it applies nothing and returns no error, the item's result says why.
func (s *objectSync) write(ctx context.Context) error {
	content, autoscaled, err := s.Cluster.OmitAutoscaledReplicas(ctx, s.it.target, withoutTTL(s.desired), s.live)
	if err != nil {
		return err
	}
	ready, err := s.prepare(ctx, content)
	if err != nil || !ready {
		return err
	}
	result, err := s.send(ctx, content)
	if apierrors.IsInvalid(err) && s.live != nil {
		result, err = s.resolveInvalid(ctx, content, err)
	}
	if result == nil {
		return err
	}
	s.it.Autoscaled = autoscaled
	return s.record(ctx, result)
}

// prepare does what must come before an apply of some kinds. It reports false if the apply has to wait.
func (s *objectSync) prepare(ctx context.Context, content *unstructured.Unstructured) (ready bool, err error) {
	switch {
	case s.it.IsCRD() && s.live != nil:
		err := s.Cluster.MigrateCRD(ctx, content, s.live)
		return err == nil, err
	case s.it.IsStatefulSet() && s.live != nil:
		return s.mayUpdateStatefulSet(ctx, content)
	case s.it.IsStatefulSet():
		return s.mayCreateStatefulSet(ctx, content)
	case s.stopsBeingHeadless(content):
		return false, s.replace(ctx, errors.New("a headless Service cannot be given an address"))
	}
	return true, nil
}

func (s *objectSync) send(ctx context.Context, content *unstructured.Unstructured) (*applyResult, error) {
	if s.dependsOnLive { // A controller may fill a field at this very moment.
		content = content.DeepCopy()
		content.SetResourceVersion(s.live.GetResourceVersion())
	}
	applied, conflict, err := s.Cluster.Apply(ctx, s.it.target, content)
	if err != nil {
		return nil, err
	}
	return &applyResult{object: applied, conflict: conflict}, nil
}

// record puts an apply in the inventory.
func (s *objectSync) record(ctx context.Context, result *applyResult) error {
	it := s.it
	applied := result.object
	desired := withoutTTL(s.desired)
	if it.isApplied() && (s.live == nil || !kube.SameValues(desired, s.live, applied)) {
		it.conflicts.recordRepair(s.now, result.conflict)
		s.Log.Info("drift repaired", "object", it.ObjectID.String(), "changedBy", strings.Join(result.conflict.Managers, ", "))
	}
	if applied.GetUID() != it.UID {
		it.Adopted = kube.IsForeign(s.live)
		it.Done = false
		it.Failure = ""
		it.Statusless = false
	}
	s.live = applied
	if it.neverApplied() {
		if err := s.removeCoOwners(ctx); err != nil {
			return err
		}
	}
	it.existing = existingObject{}
	it.UID = applied.GetUID()
	it.Prunable = !it.Object.Keep
	it.HoldsSecret = len(it.Object.Hidden()) > 0
	if err := s.awaitKind(ctx); err != nil {
		return err
	}
	it.Digest = it.desiredDigest
	it.Fingerprint = kube.Fingerprint(kube.Manager, desired, applied)
	it.Drift = result.drift
	it.previous = nil
	it.setApplied()
	s.job().recordOutcome()
	return nil
}

// awaitKind waits until a CRD that was just written is served, so that its objects can follow in the same pass.
func (s *objectSync) awaitKind(ctx context.Context) error {
	if !s.it.IsCRD() {
		return nil
	}
	if err := s.Cluster.AwaitServed(ctx, s.live); err != nil {
		return err
	}
	established, err := s.Cluster.Get(ctx, s.it.target)
	s.live = cmp.Or(established, s.live)
	return err
}
