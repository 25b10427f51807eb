package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

const (
	// resyncInterval is how often every object is read, in case a watch has missed something.
	resyncInterval = 10 * time.Minute
	// probeInterval is how often the agent checks that the API server is up. A watch just waits for one that is down.
	probeInterval = 30 * time.Second
	// maxWorkers is how many objects of one tier are worked on at once.
	maxWorkers = 8
)

// errSuperseded ends a pass early, since the server has sent something newer.
var errSuperseded = errors.New("a newer release has arrived")

// pass is one round of the reconciler's work.
type pass struct {
	*reconciler
	now time.Time
	// dryRunner and owners cache what they read of the cluster, so they must not outlive the pass.
	dryRunner *kube.DryRunner
	owners    *kube.OwnerGraph
}

// reconcile makes one pass, which does what is due. It returns when the next one should be.
func (r *reconciler) reconcile(ctx context.Context, now time.Time) time.Time {
	if !r.loaded {
		return now.Add(resyncInterval)
	}
	r.requeue = false
	p := &pass{reconciler: r, now: now, dryRunner: kube.NewDryRunner(r.Cluster), owners: kube.NewOwnerGraph(r.Cluster)}
	err := p.run(ctx)
	if errors.Is(err, errSuperseded) {
		return now
	}
	if err != nil {
		if ctx.Err() == nil && r.passFailure != err.Error() {
			r.Log.Error("pass failed", "error", err)
		}
		r.passFailure = err.Error()
		r.nextResync = time.Time{}
		return now.Add(r.passBackoff.Step())
	}
	r.passFailure = ""
	r.passBackoff = newBackoff(maxReconnectDelay)
	p.stopUnusedWatches()
	return p.nextDue()
}

func (p *pass) run(ctx context.Context) error {
	steps := []func(context.Context) error{
		p.detectChanges,
		p.findExisting,
		p.beginHooks,
		p.persist, // A release should be stored in the cluster before anything is done about it.
		p.stopUninstalls,
		p.applyAll,
		p.persist,
		p.expireJobs,
		p.prune,
		p.persist,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return p.saveErr
}

// checkpoint lets a newer release, or the annotation that pauses the agent, take effect within a pass.
func (p *pass) checkpoint(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case p.superseded.Load():
		return errSuperseded
	case slices.ContainsFunc(p.pauseTargets(), p.watcher.Changed):
		return p.readPausedAnnotation(ctx)
	}
	return nil
}

// persist saves the state. A failure does not end the pass, since its cause
// may be an admission policy that only the current release can fix.
func (p *pass) persist(ctx context.Context) error {
	p.saveErr = nil
	err := p.save(ctx)
	if err == nil {
		return nil
	}
	p.saveErr = fmt.Errorf("save the agent's state in namespace %s: %w", p.ownNamespace(), err)
	if !errors.Is(err, errOtherAgent) {
		return nil
	}
	if reloadErr := p.reload(ctx); reloadErr != nil {
		return fmt.Errorf("%w; read its state: %w", err, reloadErr)
	}
	return err
}

// detectChanges marks the items that are due, from what the watches have seen and from the clock.
func (p *pass) detectChanges(ctx context.Context) error {
	changes := p.watcher.Changes()
	resync := !p.now.Before(p.nextResync)
	p.Cluster.MarkKindsStale()
	p.markChanged(changes, resync)

	hasChanged := func(target kube.Target) bool {
		_, changed := changes[target]
		return changed
	}
	if resync || !p.now.Before(p.nextProbe) || slices.ContainsFunc(p.pauseTargets(), hasChanged) {
		if err := p.readPausedAnnotation(ctx); err != nil {
			return err
		}
		p.nextProbe = p.now.Add(probeInterval)
	}
	for _, target := range []kube.Target{kube.CRDs(), kube.Autoscalers()} {
		if err := p.watcher.Watch(ctx, target); err != nil {
			return fmt.Errorf("watch the cluster: %w", err)
		}
	}
	if resync {
		p.nextResync = p.now.Add(resyncInterval)
		p.readFacts(ctx)
	}
	p.readAPIs(ctx, hasChanged(kube.CRDs()), resync)
	return nil
}

// markChanged takes the result of Watcher.Changes, in which the version "" means deleted or unknown.
func (p *pass) markChanged(changes map[kube.Target]string, resync bool) {
	_, kindsChanged := changes[kube.CRDs()]
	if kindsChanged || resync {
		p.statusKinds = kube.NewStatusKinds(p.Cluster)
	}
	autoscalerVersion, autoscalersChanged := changes[kube.Autoscalers()]
	autoscalerDeleted := autoscalersChanged && autoscalerVersion == ""
	for _, it := range p.all() {
		version, changed := changes[it.target]
		backingOff := it.result == v1.ResultFailed || it.result == v1.ResultNeedsReplacement
		switch {
		case changed && (version == "" || version != it.seenVersion && !backingOff): // The agent's own writes come back too.
			it.recheck()
		case kindsChanged && it.kindMissing:
			it.due = true
			it.attempts = 0 // Discovery lags behind a new CRD, so the retries start again.
		case resync && it.retryAt.IsZero(), it.Autoscaled && autoscalerDeleted:
			it.recheck()
			it.existing.assessedVersion = ""
		}
	}
}

func (p *pass) readFacts(ctx context.Context) {
	facts, err := p.Cluster.Facts(ctx)
	if err == nil {
		p.facts = facts
	} else if ctx.Err() == nil {
		p.Log.Warn("cannot read the cluster's version and nodes", "error", err)
	}
}

func (p *pass) stopUnusedWatches() {
	used := map[kube.Target]bool{kube.CRDs(): true, kube.Autoscalers(): true}
	for _, target := range p.pauseTargets() {
		used[target] = true
	}
	for _, it := range slices.Concat(p.all(), p.hookItems(), p.deleteHookItems()) {
		used[it.target] = true
	}
	p.watcher.Retain(used)
}

// nextDue returns when the next pass is needed, unless a watch or a release brings it sooner.
func (p *pass) nextDue() time.Time {
	if p.requeue {
		return p.now
	}
	next := p.nextProbe
	consider := func(due time.Time) {
		if due.After(p.now) && due.Before(next) {
			next = due
		}
	}
	for _, it := range slices.Concat(p.all(), p.hookItems(), p.deleteHookItems()) {
		consider(it.retryAt)
	}
	consider(p.nextDependentsCheck)
	consider(p.nextDiscovery)
	return next
}
