package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// These say what a hook waits for. Its watch, or a release, brings the next pass.
var (
	errHookRunning = errors.New("it is running")
	errEarlierRun  = errors.New("an earlier run of it has not ended; to give that up, delete it")
	errUnadopted   = errors.New("it is another tool's, and would change")
)

// hookFailure says why a Job or a Pod has not succeeded.
type hookFailure struct{ error }

// runsToEnd reports whether a hook has an end to wait for.
func (it *item) runsToEnd() bool { return it.isJob() || it.Is("", "Pod") }

func (it *item) setHookSucceeded() {
	it.setResult(v1.ResultApplied, "")
	it.health = v1.HealthHealthy
}

// hookRunner runs the hooks of one section, within one pass.
type hookRunner struct {
	*pass
	section *hookSection
}

// advance runs the hooks one by one, until one needs time or fails.
func (r *hookRunner) advance(ctx context.Context) {
	run := r.section.run
	for i, it := range r.section.items {
		switch {
		case i < run.Next && it.result == v1.ResultWaiting:
			it.setHookSucceeded()
		case i > run.Next:
			it.setResult(v1.ResultWaiting, "waits for the hooks before it")
		case i == run.Next && !r.paused() && !r.superseded.Load() && !r.now.Before(it.retryAt):
			r.runCurrent(ctx, it)
		}
	}
	if run.Next < len(r.section.items) || !r.cleanUpSucceeded(ctx) {
		return
	}
	run.Done = true
	run.Installed = true
}

// runCurrent works on the current hook, and moves on to the next if it has succeeded.
func (r *hookRunner) runCurrent(ctx context.Context, it *item) {
	run := r.section.run
	if run.Failure != "" {
		r.setFailed(it)
		return
	}
	var err error
	if revision.RunsOn(it.Object, r.section.event()) {
		err = r.step(ctx, it)
	}
	failure, failed := errors.AsType[hookFailure](err)
	switch {
	case err == nil:
		run.goTo(run.Next + 1)
		it.setHookSucceeded()
	case ctx.Err() != nil:
	case failed:
		r.fail(ctx, it, failure)
	case errors.Is(err, errHookRunning):
		it.setResult(v1.ResultWaiting, "the "+r.section.event()+" hook is running")
		it.health = v1.HealthProgressing
	case errors.Is(err, errEarlierRun):
		it.setResult(v1.ResultWaiting, err.Error())
	case errors.Is(err, errUnadopted):
		r.holdForTakeover(it)
	case errors.Is(err, kube.ErrUnknownKind):
		it.waitForKind(r.now)
	default:
		it.fail(r.now, err)
	}
}

// step takes one hook as far as it can go. It returns nil once the hook has succeeded.
func (r *hookRunner) step(ctx context.Context, it *item) error {
	run := r.section.run
	live, err := r.read(ctx, it, it.apiVersion)
	if err != nil {
		return err
	}
	if !run.Cleared && live != nil {
		if !it.runsToEnd() && slices.ContainsFunc(r.items, func(other *item) bool { return other.ObjectID == it.ObjectID }) {
			return nil // The chart has it as an ordinary object too, and that exists.
		}
		live, err = r.clear(ctx, it, live)
		if err != nil {
			return err
		}
	}
	if run.Started {
		return hookOutcome(it, live)
	}
	// From here on, an agent that restarts treats the object that it finds as this attempt's.
	run.Cleared = true
	if err := r.save(ctx); err != nil {
		return fmt.Errorf("save the agent's state before the hook runs: %w", err)
	}
	if live == nil || !it.runsToEnd() {
		live, err = r.create(ctx, it)
		if err != nil {
			return err
		}
	}
	run.Started = true
	it.unit.grants.spend(v1.ActionAdopt, it.ObjectID)
	return hookOutcome(it, live)
}

// clear deletes an earlier object with a hook's name. It returns that object if it is to be updated instead.
func (r *hookRunner) clear(ctx context.Context, it *item, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	ended, _ := health.Ended(live)
	switch {
	case it.runsToEnd() && kube.IsForeign(live) && live.GetAnnotations()[revision.HookEvents] == "":
		return nil, errors.New("an object that is not a hook has this hook's name; rename or delete one of them")
	case it.runsToEnd() && !ended && !isTerminating(live): // It may be a migration that is half done.
		return nil, errEarlierRun
	case !it.runsToEnd():
		if err := r.checkTakeover(ctx, it, live); err != nil {
			return nil, err
		}
		if !revision.HasPolicy(it.Object, revision.BeforeCreation) || !r.mayDelete(it, live) {
			return live, nil
		}
	}
	// A Job or a Pod that has ended cannot run again, so it is deleted whatever its policy.
	remaining, err := r.delete(ctx, it, live)
	if err != nil {
		return nil, err
	}
	if remaining != nil {
		return nil, errHookRunning
	}
	return nil, nil
}

// checkTakeover returns errUnadopted if a hook would change another tool's object without approval.
// That may hold a password which the other tool's install has generated.
func (r *hookRunner) checkTakeover(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	s := &objectSync{pass: r.pass, it: it}
	if err := s.setLive(live); err != nil {
		return err
	}
	if err := s.assessTakeover(ctx); err != nil {
		return err
	}
	if it.needsTakeoverApproval() {
		return errUnadopted
	}
	return nil
}

func (r *hookRunner) create(ctx context.Context, it *item) (*unstructured.Unstructured, error) {
	desired, err := kube.Decode(it.Object, it.target)
	if err != nil {
		return nil, err
	}
	live, _, err := r.Cluster.Apply(ctx, it.target, withoutTTL(desired))
	if err != nil {
		return nil, err
	}
	if it.IsCRD() {
		if err := r.Cluster.AwaitServed(ctx, live); err != nil {
			return nil, err
		}
	}
	r.Log.Info("hook started", "object", it.ObjectID.String(), "event", r.section.event())
	return live, nil
}

// hookOutcome returns nil if a hook that was started has succeeded, and otherwise errHookRunning or a hookFailure.
func hookOutcome(it *item, live *unstructured.Unstructured) error {
	if !it.runsToEnd() {
		return nil
	}
	if live == nil {
		return hookFailure{errors.New("it was deleted before it was seen to end")}
	}
	ended, failure := health.Ended(live)
	switch {
	case !ended:
		return errHookRunning
	case failure != "":
		return hookFailure{errors.New(kube.Redact(it.Object, failure))}
	}
	return nil
}

// fail ends the run. Only a person can tell whether a hook, such as a migration that is half done, may run again.
func (r *hookRunner) fail(ctx context.Context, it *item, failure hookFailure) {
	r.section.run.Failure = failure.Error()
	r.Log.Warn("hook failed", "object", it.ObjectID.String(), "event", r.section.event(), "error", failure.Error())
	if err := r.cleanUp(ctx, it, revision.OnFailure); err != nil {
		r.Log.Warn("cannot clean up a hook that has failed", "object", it.ObjectID.String(), "error", it.explain(err))
	}
	r.cleanUpSucceeded(ctx)
	r.setFailed(it)
}

func (r *hookRunner) setFailed(it *item) {
	advice := howToRunAgain(it.unit.release.Cluster)
	if r.section.fixedEvent != "" {
		advice = howToGoOn(it.unit.release.Cluster)
	}
	message := fmt.Sprintf("the %s hook has failed: %s; %s", r.section.event(), r.section.run.Failure, advice)
	it.setResult(v1.ResultFailed, message)
	it.health = v1.HealthDegraded
}

// cleanUpSucceeded deletes the hooks that have succeeded and ask for that, the last first. It comes
// at the end of the section, since a Job needs the service account that came before it.
func (r *hookRunner) cleanUpSucceeded(ctx context.Context) (done bool) {
	for _, it := range slices.Backward(r.section.items[:r.section.run.Next]) {
		if r.now.Before(it.retryAt) {
			return false
		}
		if err := r.cleanUp(ctx, it, revision.OnSuccess); err != nil {
			it.fail(r.now, err)
			return false
		}
		it.setHookSucceeded()
	}
	return true
}

// cleanUp deletes a hook of this run if it has a policy, and otherwise gives a Job its TTL.
// It first saves how the hook has ended, since nothing shows that afterwards.
func (r *hookRunner) cleanUp(ctx context.Context, it *item, policy revision.HookPolicy) error {
	desired, err := kube.Decode(it.Object, it.target)
	if err != nil {
		return err
	}
	ttl, expires := ttlOf(desired)
	if !revision.RunsOn(it.Object, r.section.event()) || !revision.HasPolicy(it.Object, policy) && !expires {
		return nil
	}
	live, err := r.read(ctx, it, it.apiVersion)
	if live == nil {
		return err
	}
	if err := r.save(ctx); err != nil {
		return fmt.Errorf("save the agent's state before the hook is cleaned up: %w", err)
	}
	switch {
	case revision.HasPolicy(it.Object, policy) && r.mayDelete(it, live):
		_, err := r.delete(ctx, it, live)
		return err
	case expires:
		return r.Cluster.SetTTL(ctx, it.target, live.GetUID(), ttl)
	}
	return nil
}

// mayDelete reports whether a hook's policy may delete an object. A chart cannot allow what requires an approval.
func (r *hookRunner) mayDelete(it *item, live *unstructured.Unstructured) bool {
	annotations := live.GetAnnotations()
	if annotations[revision.HookEvents] == "" || annotations[revision.PruneAnnotation] == "false" {
		return false
	}
	return dataLoss(it.metadata(live), r.declaredDataKinds()) == "" && !r.isOwn(it.ObjectID)
}

// delete returns the object while finalizers still hold it, and nil once it is gone.
func (r *hookRunner) delete(ctx context.Context, it *item, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if isTerminating(live) {
		return live, nil
	}
	if err := r.deleteKeepingData(ctx, it, live); err != nil {
		return nil, err
	}
	return r.Cluster.Get(ctx, it.target)
}
