package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// These tell what a hook waits for. Its watch, or a release, brings the next look.
var (
	errRunning    = errors.New("it is running")
	errEarlierRun = errors.New("an earlier run of it has not ended; to give that up, delete it")
	errUnadopted  = errors.New("it is another tool's, and would change")
)

// runs reports whether a hook has an end to wait for.
func (it *item) runs() bool { return it.isJob() || it.Is("", "Pod") }

// pass settles a hook that has had its turn.
func (it *item) pass() {
	it.settle(v1.ResultApplied, "")
	it.health = v1.HealthHealthy
}

// hookLook is one go at a section of hooks.
type hookLook struct {
	*enforcer
	*hooks
	now time.Time
}

// advance runs the hooks one by one, until one needs time or fails.
func (l *hookLook) advance(ctx context.Context) {
	run := l.run
	for i, it := range l.hooks.items {
		switch {
		case i < run.Next && it.result == v1.ResultWaiting:
			it.pass()
		case i > run.Next:
			it.settle(v1.ResultWaiting, "waits for the hooks before it")
		case i == run.Next && !l.paused() && !l.superseded.Load() && !l.now.Before(it.retryAt):
			l.turn(ctx, it)
		}
	}
	if run.Next < len(l.hooks.items) || !l.tidy(ctx) {
		return
	}
	run.Done, run.Installed = true, true
}

// turn looks at the hook whose turn it is, and moves on if that has succeeded.
func (l *hookLook) turn(ctx context.Context, it *item) {
	run := l.run
	if run.Failure != "" {
		l.showFailure(it)
		return
	}
	var err error
	if revision.RunsOn(it.Object, l.event()) {
		err = l.attempt(ctx, it)
	}
	switch failure, failed := errors.AsType[hookFailure](err); {
	case err == nil:
		run.goTo(run.Next + 1)
		it.pass()
	case ctx.Err() != nil:
	case failed:
		l.fail(ctx, it, failure)
	case errors.Is(err, errRunning):
		it.settle(v1.ResultWaiting, "the "+l.event()+" hook is running")
		it.health = v1.HealthProgressing
	case errors.Is(err, errEarlierRun):
		it.settle(v1.ResultWaiting, err.Error())
	case errors.Is(err, errUnadopted):
		l.leavesAlone(it)
	case errors.Is(err, kube.ErrUnknownKind):
		it.retry(l.now, v1.ResultWaiting, fmt.Sprintf("the cluster does not serve %s at version %s yet", it.Kind, it.apiVersion))
	default:
		it.fail(l.now, err)
	}
}

// attempt takes one hook a step further. It returns nil once that has succeeded.
func (l *hookLook) attempt(ctx context.Context, it *item) error {
	run := l.run
	live, err := l.read(ctx, it, it.apiVersion)
	if err != nil {
		return err
	}
	if !run.Cleared && live != nil {
		if !it.runs() && slices.ContainsFunc(l.enforcer.items, func(other *item) bool { return other.ObjectID == it.ObjectID }) {
			return nil // The chart has it as an ordinary object too, and that is there.
		}
		if live, err = l.clear(ctx, it, live); err != nil {
			return err
		}
	}
	if !run.Started {
		// From here on, an agent that restarts takes what it finds for this attempt's.
		run.Cleared = true
		if err := l.save(ctx); err != nil {
			return fmt.Errorf("save the agent's state before the hook runs: %w", err)
		}
		if live == nil || !it.runs() {
			if live, err = l.create(ctx, it); err != nil {
				return err
			}
		}
		run.Started = true
		l.spend(v1.ActionAdopt, it.ObjectID)
	}
	return outcome(it, live)
}

// clear makes room for a hook, and returns the object of its name if that is to be updated instead.
func (l *hookLook) clear(ctx context.Context, it *item, live *unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	switch ended, _ := health.Ended(live); {
	case it.runs() && kube.Foreign(live) && live.GetAnnotations()[revision.HookEvents] == "":
		return nil, errors.New("an object that is not a hook has this hook's name; rename or delete one of them")
	case it.runs() && !ended && live.GetDeletionTimestamp() == nil: // It may be a migration that is half done.
		return nil, errEarlierRun
	case !it.runs(): // It may hold the password that another tool's install has made up.
		found := &look{enforcer: l.enforcer, it: it, now: l.now}
		if err = found.see(live); err == nil {
			err = found.assess(ctx)
		}
		if err != nil || l.withholds(it) {
			return nil, cmp.Or(err, errUnadopted)
		}
		if !revision.HasPolicy(it.Object, revision.BeforeCreation) || !l.disposable(it, live) {
			return live, nil
		}
	}
	// A Job or a Pod that has ended cannot run again, whatever its policy.
	if live, err = l.discard(ctx, it, live); err == nil && live != nil {
		err = errRunning
	}
	return nil, err
}

func (l *hookLook) create(ctx context.Context, it *item) (*unstructured.Unstructured, error) {
	desired, err := kube.Decode(it.Object, it.target)
	if err != nil {
		return nil, err
	}
	live, _, err := l.Cluster.Apply(ctx, it.target, withoutTTL(desired))
	if err == nil && it.IsCRD() {
		err = l.Cluster.AwaitServed(ctx, live)
	}
	if err == nil {
		l.Log.Info("hook started", "object", it.ObjectID.String(), "event", l.event())
	}
	return live, err
}

// hookFailure tells why a Job or a Pod has not succeeded.
type hookFailure struct{ error }

func outcome(it *item, live *unstructured.Unstructured) error {
	if !it.runs() {
		return nil
	}
	if live == nil {
		return hookFailure{errors.New("it was deleted before it was seen to end")}
	}
	switch ended, failure := health.Ended(live); {
	case !ended:
		return errRunning
	case failure != "":
		return hookFailure{errors.New(kube.Redact(it.Object, failure))}
	}
	return nil
}

// fail ends the run. Only a person can tell whether a hook, such as a migration that is half done, may run again.
func (l *hookLook) fail(ctx context.Context, it *item, failure hookFailure) {
	l.run.Failure = failure.Error()
	l.Log.Warn("hook failed", "object", it.ObjectID.String(), "event", l.event(), "error", l.run.Failure)
	if err := l.cleanUp(ctx, it, revision.OnFailure); err != nil {
		l.Log.Warn("cannot clean up a hook that has failed", "object", it.ObjectID.String(), "error", it.explain(err))
	}
	l.tidy(ctx)
	l.showFailure(it)
}

func (l *hookLook) showFailure(it *item) {
	it.settle(v1.ResultFailed, fmt.Sprintf("the %s hook has failed: %s; %s", l.event(), l.run.Failure, l.howToRunAgain()))
	it.health = v1.HealthDegraded
}

// tidy deletes the hooks that have succeeded and ask for that, the last first. It waits for
// the end of the section, since a Job needs the service account that came before it.
func (l *hookLook) tidy(ctx context.Context) (done bool) {
	for _, it := range slices.Backward(l.hooks.items[:l.run.Next]) {
		if l.now.Before(it.retryAt) {
			return false
		}
		if err := l.cleanUp(ctx, it, revision.OnSuccess); err != nil {
			it.fail(l.now, err)
			return false
		}
		it.pass()
	}
	return true
}

// cleanUp deletes a hook of this run if it has a policy, and otherwise gives a Job its TTL.
// It saves first how the hook has ended, which nothing tells afterwards.
func (l *hookLook) cleanUp(ctx context.Context, it *item, policy revision.HookPolicy) error {
	desired, err := kube.Decode(it.Object, it.target)
	if err != nil {
		return err
	}
	ttl, expires := ttlOf(desired)
	if !revision.RunsOn(it.Object, l.event()) || !revision.HasPolicy(it.Object, policy) && !expires {
		return nil
	}
	live, err := l.read(ctx, it, it.apiVersion)
	if live == nil {
		return err
	}
	if err := l.save(ctx); err != nil {
		return fmt.Errorf("save the agent's state before the hook is cleaned up: %w", err)
	}
	switch {
	case revision.HasPolicy(it.Object, policy) && l.disposable(it, live):
		_, err = l.discard(ctx, it, live)
	case expires:
		err = l.Cluster.SetTTL(ctx, it.target, live.GetUID(), ttl)
	}
	return err
}

// disposable reports whether a policy may delete an object. No chart can grant what takes an approval.
func (l *hookLook) disposable(it *item, live *unstructured.Unstructured) bool {
	self, annotations := it.metadata(live), live.GetAnnotations()
	return costOf(self, l.release.DataKinds) == "" && !l.isOwn(it.ObjectID) &&
		annotations[revision.PruneAnnotation] != "false" && annotations[revision.HookEvents] != ""
}

// discard returns what is left of the object while finalizers hold it.
func (l *hookLook) discard(ctx context.Context, it *item, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if isTerminating(live) {
		return live, nil
	}
	if err := l.deleteSparingData(ctx, it, live); err != nil {
		return live, err
	}
	return l.Cluster.Get(ctx, it.target)
}
