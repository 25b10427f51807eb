package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// look is one look at one object. Looks at different objects run side by side,
// and change nothing but their own item.
type look struct {
	*enforcer
	it  *item
	now time.Time
	// desired is the release's content, less what is left to others in live. If dependsOnLive is set, it is right only for that state.
	desired, live *unstructured.Unstructured
	dependsOnLive bool
}

func (e *enforcer) enforce(ctx context.Context, now time.Time, it *item) {
	l, before := look{enforcer: e, it: it, now: now}, it.message
	err := l.run(ctx)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, kube.ErrUnknownKind):
		it.retry(now, v1.ResultWaiting, fmt.Sprintf("the cluster does not serve %s at version %s yet", it.Kind, it.apiVersion))
		it.lacksKind, it.health = true, v1.HealthUnknown
	case err != nil:
		if it.fail(now, err); it.message != before {
			e.Log.Warn("cannot apply", "object", it.ObjectID.String(), "error", it.message)
		}
	}
}

func (l *look) run(ctx context.Context) error {
	it := l.it
	if it.group.Mode == v1.ModeOnce && it.Done && !it.isJob() {
		it.settle(v1.ResultApplied, "")
		it.health = v1.HealthHealthy
		return nil
	}
	err := l.load(ctx)
	if err != nil {
		return err
	}
	l.recordOutcome()
	paused := l.paused() || annotatedPaused(l.live)
	switch {
	case it.group.Mode == v1.ModeOnce:
		err = l.createOnce(ctx, paused)
	case l.hasRun():
		l.settlePastRun()
	case l.asApplied(ctx):
		it.Prunable = !it.Object.Keep
		it.settleApplied()
	case it.group.Mode == v1.ModeReport:
		l.remember()
		err = l.observe(ctx, "")
	case paused:
		err = l.observe(ctx, "paused; ")
	default:
		err = l.apply(ctx)
	}
	l.judgeHealth(ctx)
	if !paused {
		l.noteTTL()
	}
	return err
}

// load reads the live object, and works out what is desired of it.
func (l *look) load(ctx context.Context) error {
	live, err := l.read(ctx, l.it, l.it.apiVersion)
	if err != nil {
		return err
	}
	return l.see(live)
}

// see takes up a state of the live object, which is nil if there is none.
func (l *look) see(live *unstructured.Unstructured) error {
	desired, err := kube.Decode(l.it.Object, l.it.target)
	if err != nil {
		return err
	}
	l.live, l.desired = live, desired
	l.dependsOnLive = kube.YieldFields(desired, live, l.it.Object.Ignore)
	return nil
}

// read finds an object and starts to watch it, before reading it, so that no change falls in between.
func (e *enforcer) read(ctx context.Context, it *item, version ...string) (live *unstructured.Unstructured, err error) {
	if it.target, err = e.Cluster.Locate(it.ObjectID, version...); err != nil {
		return nil, err
	}
	if err := e.watcher.Watch(ctx, it.target); apierrors.IsNotFound(err) { // Its CRD has gone.
		e.Cluster.ForgetKinds()
		return nil, kube.ErrUnknownKind
	} else if err != nil {
		return nil, err
	}
	return e.Cluster.Get(ctx, it.target)
}

func isTerminating(live *unstructured.Unstructured) bool {
	return live != nil && live.GetDeletionTimestamp() != nil
}

// asApplied reports whether applying the object again would change nothing.
func (l *look) asApplied(ctx context.Context) bool {
	same := l.live != nil && !isTerminating(l.live) && l.it.Digest == l.it.digest &&
		l.it.UID == l.live.GetUID() && l.it.Fingerprint == kube.Fingerprint(kube.Manager, withoutTTL(l.desired), l.live)
	if same && l.it.Autoscaled {
		_, same, _ = l.Cluster.YieldReplicas(ctx, l.it.target, l.desired, l.live) // Applying meets the error again, and reports it.
	}
	return same
}

// settleApplied records the result of an object that is as its last apply left it.
func (it *item) settleApplied() {
	if it.Drift != "" {
		it.settle(v1.ResultDiffers, it.Drift)
	} else {
		it.settle(v1.ResultApplied, "")
	}
}

func (l *look) createOnce(ctx context.Context, paused bool) (err error) {
	it := l.it
	if it.UID == "" {
		it.Adopted, it.HoldsSecret = kube.Foreign(l.live), len(it.Object.Hidden()) > 0
	}
	if l.live == nil && it.UID == "" {
		if paused {
			it.settle(v1.ResultDiffers, "paused; it has not been created")
			return nil
		}
		if l.live, err = l.Cluster.Create(ctx, it.target, withoutTTL(l.desired)); err != nil {
			l.live = nil
			return err
		}
		err = l.awaitKind(ctx)
	}
	if it.UID == "" {
		it.UID = l.live.GetUID()
	}
	it.settle(v1.ResultApplied, "")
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
		l.it.settle(v1.ResultDiffers, prefix+"it does not exist")
		return nil
	}
	fields, err := l.Cluster.Differences(ctx, l.it.target, l.desired, l.live)
	switch {
	case apierrors.IsInvalid(err):
		l.it.settle(v1.ResultDiffers, prefix+"it differs, and cannot be updated: "+l.it.explain(err))
	case err != nil:
		return err
	case len(fields) > 0:
		l.it.settle(v1.ResultDiffers, kube.Redact(l.it.Object, prefix+"it differs in "+strings.Join(fields[:min(len(fields), mostListed)], ", ")))
	default:
		l.it.settle(v1.ResultApplied, "")
	}
	return nil
}
