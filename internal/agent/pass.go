package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

const (
	// fullPassEvery is how often every object is read, in case a watch has missed something.
	fullPassEvery = 10 * time.Minute
	// probeEvery is how often the API server is asked for a sign of life: a watch just waits for one that is down.
	probeEvery = 30 * time.Second
	// concurrency is how many objects of one tier are worked on at once.
	concurrency = 8
	// PausedAnnotation stops enforcement when it is set to "true": of one
	// object, or of all if it is on the agent's Deployment or Namespace.
	PausedAnnotation = "slipway.dev/paused"
)

// pass does what is due, and returns when the next one should be.
func (e *enforcer) pass(ctx context.Context, now time.Time) (next time.Time) {
	if !e.loaded {
		return now.Add(fullPassEvery)
	}
	e.rehearsal, e.census, e.again = e.Cluster.NewRehearsal(), e.Cluster.NewCensus(), false
	defer func() { e.rehearsal, e.census = nil, nil }()
	// Saving comes first too: a release should be in the cluster before anything is done about it.
	steps := []func(context.Context, time.Time) error{e.notice, e.survey, e.beginHooks, e.persist, e.applyAll, e.persist, e.expireJobs, e.prune, e.persist}
	for _, step := range steps {
		if err := step(ctx, now); errors.Is(err, errSuperseded) {
			return now
		} else if err != nil {
			return e.stumble(ctx, now, err)
		}
	}
	if e.unsaved != nil {
		return e.stumble(ctx, now, e.unsaved)
	}
	e.trouble, e.troubles, next = "", 0, e.nextProbe
	watched := map[kube.Target]bool{}
	for _, t := range append(e.controls(), kube.CRDs(), kube.Autoscalers()) {
		watched[t] = true
	}
	for _, it := range slices.Concat(e.items, e.leftovers, e.hookItems()) {
		watched[it.target] = true
		if it.retryAt.After(now) && it.retryAt.Before(next) {
			next = it.retryAt
		}
	}
	e.watcher.Retain(watched)
	if e.nextCensus.After(now) && e.nextCensus.Before(next) {
		next = e.nextCensus
	}
	if e.again {
		return now
	}
	return next
}

// errSuperseded ends a pass early, since the server has sent something newer.
var errSuperseded = errors.New("a newer release has come")

// checkpoint lets a newer release, or the annotation that pauses the agent, stop a pass that is under way.
func (e *enforcer) checkpoint(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case e.superseded.Load():
		return errSuperseded
	case slices.ContainsFunc(e.controls(), e.watcher.Changed):
		return e.readControls(ctx)
	}
	return nil
}

// persist saves the state. A failure does not end the pass: its cause may be an
// admission policy that only the release at hand can mend.
func (e *enforcer) persist(ctx context.Context, _ time.Time) error {
	err := e.save(ctx)
	if e.unsaved = nil; err != nil {
		e.unsaved = fmt.Errorf("save the agent's state in namespace %s: %w", e.ownNamespace(), err)
	}
	if errors.Is(err, errOtherAgent) {
		return errors.Join(err, e.reload(ctx))
	}
	return nil
}

// stumble notes that a pass could not do all, and returns when to try again.
func (e *enforcer) stumble(ctx context.Context, now time.Time, err error) time.Time {
	if ctx.Err() == nil && e.trouble != err.Error() {
		e.Log.Error("pass failed", "error", err)
	}
	e.trouble, e.troubles, e.nextFull = err.Error(), e.troubles+1, time.Time{}
	return now.Add(backoff(e.troubles, longestReconnect))
}

// reload takes the stored inventory in place of its own. What it has heard from the server still holds.
func (e *enforcer) reload(ctx context.Context) error {
	mine, offered, refusal := e.release, e.offered, e.refusal
	err := e.load(ctx)
	if err == nil && (mine.After(e.release.ReleaseID) || !e.loaded) {
		e.accept(&mine)
	}
	e.release.Paused, e.offered, e.refusal = mine.Paused, offered, refusal
	return err
}

// applyAll goes through the objects tier by tier.
func (e *enforcer) applyAll(ctx context.Context, now time.Time) error {
	for rest := e.items; len(rest) > 0; {
		end := 1
		for end < len(rest) && rest[end].Tier == rest[0].Tier {
			end++
		}
		if err := e.checkpoint(ctx); err != nil {
			return err
		}
		e.runHooks(ctx, now)
		e.applyTier(ctx, now, rest[:end])
		rest = rest[end:]
	}
	if err := e.checkpoint(ctx); err != nil {
		return err
	}
	e.runHooks(ctx, now)
	return ctx.Err()
}

func (e *enforcer) applyTier(ctx context.Context, now time.Time, tier []*item) {
	holdups := e.holdups()
	if phase(tier[0].ObjectID) == customResources {
		e.noteStartingGroups(now, tier[0].Tier)
	}
	var workers errgroup.Group
	workers.SetLimit(concurrency)
	for _, it := range tier {
		if e.superseded.Load() {
			break
		}
		holdup := holdups[it.group.Name]
		if holdup == it.group.Name+revision.HooksBefore && phase(it.ObjectID) == definitions && it.found.fresh && !it.found.exists && it.UID == "" {
			holdup = holdups[holdup] // The hooks may need a new namespace or CRD of their own chart.
		}
		switch {
		case it.found.failed && !e.paused(): // The survey tries again.
		// A stage gates only what is new: drift is repaired even while an earlier stage is unwell.
		case holdup != "" && !it.current() && !e.paused():
			if it.due = true; !e.leavesAlone(it) {
				it.settle(v1.ResultWaiting, "waits for group "+holdup+" to be applied and healthy")
			}
		case it.take(now):
			workers.Go(func() error {
				e.enforce(ctx, now, it)
				return nil
			})
		}
	}
	_ = workers.Wait() // Each item keeps its own error.
	for _, it := range tier {
		if (it.result == v1.ResultApplied || it.result == v1.ResultDiffers) && it.Digest == it.digest {
			e.spend(v1.ActionReplace, it.ObjectID)
			e.spend(v1.ActionAdopt, it.ObjectID)
		}
	}
}

// holdups returns, for each group that has to wait, the group that it waits for.
func (e *enforcer) holdups() map[string]string {
	unapplied, unready := map[string]bool{}, map[string]bool{}
	for _, it := range e.items {
		if it.IsCRD() && it.deleting { // It is still served, and may be waiting for an operator that depends on it.
			continue
		}
		applied := it.result == v1.ResultApplied || it.result == v1.ResultContested || it.result == v1.ResultDiffers && it.current()
		unapplied[it.group.Name] = unapplied[it.group.Name] || !applied
		unready[it.group.Name] = unready[it.group.Name] || !applied || it.health != v1.HealthHealthy
	}
	holdups := map[string]string{}
	for _, h := range e.hookSections {
		unready[h.Name] = !h.done()
		if h.run == nil { // Applying now would make an install look like an upgrade.
			holdups[h.HooksOf] = h.Name
		}
	}
	for range e.release.Groups { // Each round carries a holdup one link further.
		for _, group := range e.release.Groups {
			for _, name := range group.DependsOn {
				waits := unready[name]
				if group.HooksOf == name { // As in Helm, these hooks do not wait for health: the pods may need what they make.
					waits = unapplied[name]
				}
				if holdups[group.Name] == "" && (waits || holdups[name] != "") {
					holdups[group.Name] = name
				}
			}
		}
	}
	return holdups
}
