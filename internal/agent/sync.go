package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

const (
	// maxConflictRetries bounds the tries of a step that keeps losing a race with another writer.
	maxConflictRetries = 5
	// maxListedFields bounds the fields that a message about drift names.
	maxListedFields = 10
)

// objectSync brings one object up to date. Those of different objects run
// side by side, so each changes nothing but its own item.
type objectSync struct {
	*pass
	it *item
	// desired is the release's content, less the fields that are left to others. live is nil if the object does not exist.
	desired, live *unstructured.Unstructured
	// dependsOnLive means that desired is right only for this version of live.
	dependsOnLive bool
}

// syncObject records the result in the item.
func (p *pass) syncObject(ctx context.Context, it *item) {
	lastMessage := it.message
	s := &objectSync{pass: p, it: it}
	err := s.sync(ctx)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, kube.ErrUnknownKind):
		it.waitForKind(p.now)
		it.kindMissing = true
		it.health = v1.HealthUnknown
	case err != nil:
		it.fail(p.now, err)
		if it.message != lastMessage {
			p.Log.Warn("cannot apply", "object", it.ObjectID.String(), "error", it.message)
		}
	}
}

func (s *objectSync) sync(ctx context.Context) error {
	it := s.it
	if it.group.Mode == v1.ModeOnce && it.Done && !it.isJob() {
		it.setResult(v1.ResultApplied, "")
		it.health = v1.HealthHealthy
		return nil
	}
	if err := s.readLive(ctx); err != nil {
		return err
	}
	s.job().recordOutcome()
	paused := s.paused() || hasPausedAnnotation(s.live)
	var err error
	switch {
	case it.group.Mode == v1.ModeOnce:
		err = s.createOnce(ctx, paused)
	case s.job().hasRun():
		s.job().setPastResult()
	case s.isUpToDate(ctx):
		it.Prunable = !it.Object.Keep
		it.setApplied()
	case it.group.Mode == v1.ModeReport:
		it.recordUnmanaged(s.live)
		err = s.reportDrift(ctx, "")
	case paused:
		err = s.reportDrift(ctx, "paused; ")
	default:
		err = s.apply(ctx)
	}
	it.recordLive(s.live)
	healthCheck{s}.update(ctx)
	if !paused {
		s.job().noteTTL()
	}
	return err
}

// readLive reads the live object, and works out what is desired of it.
func (s *objectSync) readLive(ctx context.Context) error {
	live, err := s.read(ctx, s.it, s.it.apiVersion)
	if err != nil {
		return err
	}
	return s.setLive(live)
}

// setLive takes a state of the live object, which is nil if there is none, and works out what is desired of it.
func (s *objectSync) setLive(live *unstructured.Unstructured) error {
	desired, err := kube.Decode(s.it.Object, s.it.target)
	if err != nil {
		return err
	}
	s.live = live
	s.desired = desired
	s.dependsOnLive = kube.OmitUnmanagedFields(desired, live, s.it.Object.Ignore)
	return nil
}

// retryOnConflict repeats a step that loses a race with another writer, such as a controller that updates the status.
// It reads the object again before each retry, and gives up if that has been deleted or replaced.
func (s *objectSync) retryOnConflict(ctx context.Context, step func() error) error {
	for try := 1; ; try++ {
		stepErr := step()
		if !apierrors.IsConflict(stepErr) || try == maxConflictRetries || s.live == nil {
			return stepErr
		}
		live, err := s.Cluster.Get(ctx, s.it.target)
		if err != nil {
			return fmt.Errorf("%w; read it again: %w", stepErr, err)
		}
		if live == nil || live.GetUID() != s.live.GetUID() {
			return stepErr
		}
		if err := s.setLive(live); err != nil {
			return err
		}
	}
}

// isUpToDate reports whether applying the object again would change nothing.
func (s *objectSync) isUpToDate(ctx context.Context) bool {
	it := s.it
	if s.live == nil || isTerminating(s.live) || it.Digest != it.desiredDigest || it.UID != s.live.GetUID() {
		return false
	}
	if it.Fingerprint != kube.Fingerprint(kube.Manager, withoutTTL(s.desired), s.live) {
		return false
	}
	if !it.Autoscaled {
		return true
	}
	// After an error this is false. The apply then meets the same error, and reports it.
	_, stillAutoscaled, _ := s.Cluster.OmitAutoscaledReplicas(ctx, it.target, s.desired, s.live)
	return stillAutoscaled
}

// createOnce handles an object of mode once. It is never updated, and is not created again once it has existed.
func (s *objectSync) createOnce(ctx context.Context, paused bool) error {
	it := s.it
	if it.UID != "" {
		it.setResult(v1.ResultApplied, "")
		return nil
	}
	it.recordUnmanaged(s.live)
	it.HoldsSecret = len(it.Object.Hidden()) > 0
	if s.live != nil {
		it.setResult(v1.ResultApplied, "")
		return nil
	}
	if paused {
		it.setResult(v1.ResultDiffers, "paused; it has not been created")
		return nil
	}
	created, err := s.Cluster.Create(ctx, it.target, withoutTTL(s.desired))
	if err != nil {
		return err
	}
	s.live = created
	it.UID = created.GetUID()
	it.setResult(v1.ResultApplied, "")
	return s.awaitKind(ctx)
}

// reportDrift records how the object differs from the release. It changes nothing.
func (s *objectSync) reportDrift(ctx context.Context, prefix string) error {
	it := s.it
	if s.live == nil {
		it.setResult(v1.ResultDiffers, prefix+"it does not exist")
		return nil
	}
	fields, err := s.Cluster.Differences(ctx, it.target, s.desired, s.live)
	switch {
	case apierrors.IsInvalid(err):
		it.setResult(v1.ResultDiffers, prefix+"it differs, and cannot be updated: "+it.explain(err))
	case err != nil:
		return err
	case len(fields) > 0:
		listed := strings.Join(fields[:min(len(fields), maxListedFields)], ", ")
		it.setResult(v1.ResultDiffers, kube.Redact(it.Object, prefix+"it differs in "+listed))
	default:
		it.setResult(v1.ResultApplied, "")
	}
	return nil
}

// recordUnmanaged puts a live object that the agent does not write in the
// inventory, so that its namespace and its CRD are not pruned. live may be nil.
func (it *item) recordUnmanaged(live *unstructured.Unstructured) {
	it.Adopted = kube.IsForeign(live)
	it.UID = ""
	if live != nil {
		it.UID = live.GetUID()
	}
}

// recordLive notes the state in which a sync has left the live object, which may be nil.
func (it *item) recordLive(live *unstructured.Unstructured) {
	it.missing = live == nil
	it.terminating = isTerminating(live)
	it.seenUID = ""
	it.seenVersion = ""
	if live != nil {
		it.seenUID = live.GetUID()
		it.seenVersion = live.GetResourceVersion()
	}
}

func isTerminating(live *unstructured.Unstructured) bool {
	return live != nil && live.GetDeletionTimestamp() != nil
}
