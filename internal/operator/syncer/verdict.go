package syncer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// verdict is how a resource stands. One with no reason says nothing yet.
type verdict struct {
	// stalled tells that waiting will not help.
	ready, stalled, unknown bool
	reason, message         string
	// approval tells what waits for one.
	approval string
}

func stalled(reason, format string, args ...any) verdict {
	return verdict{stalled: true, reason: reason, message: fmt.Sprintf(format, args...)}
}

const (
	reasonRefused = "Refused"
	toRetry       = "edit it, or give it a new value in the annotation " + retryAnnotation
)

// stopReasons are the reasons for which people or a policy have stopped a change.
func stopReasons() []string {
	return []string{string(v1.PlanDiscarded), string(v1.PlanExpired), string(v1.PlanAborted), string(v1.RolloutStateUndone)}
}

// evaluate gives a resource its verdict, and reports whether it is to be sent. What has been stopped is not sent again unasked.
func (p *pass) evaluate(ctx context.Context, r *resource) (sends bool, err error) {
	m, last := p.managed[r.ref], p.attempts[r.GetUID()]
	switch {
	case r.fault.reason != "":
		r.verdict = r.fault
		return false, nil
	case m.PlannedHash == r.contentHash:
		r.verdict, err = p.pendingVerdict(ctx, m.Plan)
		return err == nil && waitsNeedlessly(p.plans[m.Plan]), err
	case m.Resource.ContentHash == r.contentHash && m.Edited:
		r.verdict = stalled(string(v1.RolloutStateUndone), "its last change has been undone on the server; %s", toRetry)
		return false, nil
	case p.inForce(r):
		r.verdict, err = p.appliedVerdict(ctx, r)
		return false, err
	case last.contentHash != r.contentHash:
	case r.ref.Kind == v1.KindTemplate && last.refusal == "":
		r.verdict = stalled("Deleted", "the server no longer has this version; delete the resource too, or %s", toRetry)
		return false, nil
	default:
		if r.verdict, err = p.stoppedVerdict(ctx, r); r.verdict.reason != "" || err != nil {
			return false, err
		}
		if last.refusal != "" {
			r.verdict = stalled(reasonRefused, "%s", last.refusal)
			return true, nil
		}
	}
	_, exists := p.clusters[r.ref.Name]
	if p.badPolicy != "" && !r.isDeleted() && (r.ref.Kind == v1.KindCluster && exists || r.isShared()) {
		r.verdict = verdict{reason: "WaitingForPolicy", message: p.badPolicy + " is refused, and a change to clusters must not go without it"}
	}
	return r.verdict.reason == "", nil
}

func (p *pass) inForce(r *resource) bool {
	m, last := p.managed[r.ref], p.attempts[r.GetUID()]
	if r.ref.Kind == v1.KindTemplate { // Its versions share one ownership record, and are published at once.
		_, published := p.templates[v1.TemplateRef{Name: r.ref.Name, Version: r.version}]
		return published && last.contentHash == r.contentHash && last.refusal == ""
	}
	if last.incomplete(r) { // The server takes a document even if an add-on that it changes is blocked in some cluster.
		return false
	}
	return m.Plan == "" && m.Resource.ContentHash == r.contentHash && (!r.isDeleted() || p.clusters[r.ref.Name].Status.Infrastructure.Deleting())
}

// needingApproval returns the clusters that a plan waits on account of, and still has.
func needingApproval(open *v1.Plan) []string {
	names := slices.Concat(open.Manual, open.Destroys, open.Overwrites)
	for _, change := range open.AddonChanges {
		if change.Action == v1.AddonRemove {
			names = append(names, change.Clusters...)
		}
	}
	for _, group := range open.Groups {
		if group.Destructive {
			names = append(names, group.Clusters...)
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return open.Dropped[name] != "" })
}

// waitsNeedlessly reports whether those have all left it, so that a new plan of the rest would go ahead.
func waitsNeedlessly(open *v1.Plan) bool {
	return open.State == v1.PlanWaiting && len(open.Dropped) > 0 && len(needingApproval(open)) == 0
}

// pendingVerdict tells what a resource waits for in its plan.
func (p *pass) pendingVerdict(ctx context.Context, id string) (verdict, error) {
	open, err := p.plan(ctx, id)
	if err != nil {
		return verdict{}, err
	}
	v := verdict{reason: "WaitingForApproval"}
	r := cmp.Or(open.Rollout, &v1.Rollout{})
	switch {
	case open.State == v1.PlanWaiting:
		why := plan.WhyItWaits(&open.PlanSummary)
		names := needingApproval(open)
		if open.Destructive() && open.Destroys == nil && len(names) > 0 {
			why += "; see " + problem.Names("cluster", names)
		}
		v.approval = fmt.Sprintf("plan %s waits because %s: slipway approve %[1]s", id, why)
	case r.State == v1.RolloutStateWaiting:
		v.approval = fmt.Sprintf("rollout %s waits at wave %s: slipway approve %[1]s", id, r.Wave)
	case r.State == v1.RolloutStateHalted:
		return stalled("Halted", "rollout %s has halted: %s", id, r.Reason), nil
	case r.State == v1.RolloutStatePaused:
		return verdict{reason: "Paused", message: "rollout " + id + " is paused"}, nil
	default:
		return verdict{reason: "RollingOut", message: "rollout " + id + " is on its way"}, nil
	}
	v.message = v.approval
	return v, nil
}

// stoppedVerdict gives no verdict if a resource's plan has run its course, or has only lost it to another change.
func (p *pass) stoppedVerdict(ctx context.Context, r *resource) (verdict, error) {
	last := p.attempts[r.GetUID()]
	if last.stop.reason != "" || last.plan == "" {
		return last.stop, nil
	}
	ended, err := p.plan(ctx, last.plan)
	if err != nil {
		return verdict{}, err
	}
	state, advice := string(ended.State), toRetry
	if ended.Rollout != nil && ended.Rollout.State == v1.RolloutStateUndone {
		state = string(v1.RolloutStateUndone)
	}
	if r.isDeleted() {
		advice = "set spec.deletionPolicy to Detach to let it go, or give it a new value in the annotation " + retryAnnotation
	}
	if ended.Rejection != nil {
		advice = "it was " + ended.Rejection.String() + "; " + advice
	}
	if slices.Contains(stopReasons(), state) {
		last.stop = stalled(state, "plan %s is %s; %s", last.plan, strings.ToLower(state), advice)
	}
	return last.stop, nil
}

// appliedVerdict is the verdict on a resource that the server has as it is written.
func (p *pass) appliedVerdict(ctx context.Context, r *resource) (v verdict, err error) {
	manifests := p.profiles[r.ref.Name].Status.Manifests.Ready
	switch {
	case r.ref.Kind == v1.KindCluster:
		if v, err = p.settingsVerdict(ctx, r); v.reason != "" || err != nil {
			return v, err
		}
		return p.clusterVerdict(ctx, p.clusters[r.ref.Name].Status)
	case r.ref.Kind == v1.KindTemplate && p.unserved[r.ref.Name] != nil:
		return stalled("NotServed", "it is published, but its API is not up to date: %v", p.unserved[r.ref.Name]), nil
	case r.ref.Kind == v1.KindProfile && manifests.Status == "False":
		return stalled("InvalidManifests", "%s", manifests.Message), nil
	case r.isShared():
		v, err = p.rolloutVerdict(ctx, r)
	}
	return cmp.Or(v, verdict{ready: true, reason: "Applied"}), err
}

// rolloutVerdict follows the edit of a shared document, which is stored at once and reaches the clusters in waves.
func (p *pass) rolloutVerdict(ctx context.Context, r *resource) (verdict, error) {
	last := p.attempts[r.GetUID()]
	if last.ended || last.plan == "" || last.contentHash != r.contentHash {
		return verdict{}, nil
	}
	if v, err := p.stoppedVerdict(ctx, r); v.reason != "" || err != nil {
		return v, err
	}
	followed := p.plans[last.plan]
	last.ended = followed.State != v1.PlanWaiting && (followed.Rollout == nil || followed.Rollout.State.Ended())
	if last.ended {
		return verdict{}, nil
	}
	return p.pendingVerdict(ctx, last.plan)
}

// settingsVerdict follows a cluster's edit of spec.addons, which is in the plan of the add-on, until that has reached the cluster.
func (p *pass) settingsVerdict(ctx context.Context, r *resource) (verdict, error) {
	last := p.attempts[r.GetUID()]
	hasAddons := len(p.clusters[r.ref.Name].Status.Addons) > 0 || p.clusters[r.ref.Name].Spec.Addons != nil
	if !hasAddons || last.ended || last.plan == "" {
		return verdict{}, nil
	}
	if last.stop.reason == "" {
		followed, err := p.plan(ctx, last.plan)
		if err != nil {
			return verdict{}, err
		}
		last.ended = followed.Addon == "" || slices.Contains(followed.Released, r.ref.Name) || followed.DroppedClusters()[r.ref.Name] != ""
	}
	return p.rolloutVerdict(ctx, r)
}

func (p *pass) clusterVerdict(ctx context.Context, s v1.ClusterStatus) (v verdict, err error) {
	open := []string{s.OpenPlan} // None is this resource's: a replacement, say, or an edit of a record or of an add-on.
	for _, addon := range s.Addons {
		open = append(open, addon.OpenPlan)
	}
	for _, id := range open {
		if id == "" || v.approval != "" {
			continue
		}
		if v, err = p.pendingVerdict(ctx, id); err != nil {
			return v, err
		}
	}
	v = verdict{approval: v.approval, message: s.Message}
	switch {
	case s.Ready():
		v.ready, v.reason = true, string(v1.SyncSynced)
	case s.Infrastructure != "" && !s.Infrastructure.Settled():
		v.stalled, v.reason, v.message = s.Infrastructure.Failed(), string(s.Infrastructure), cmp.Or(s.Machines, &v1.Machines{}).Message
	case s.Sync == v1.SyncFailed:
		v.stalled, v.reason = true, string(s.Sync)
	case s.Sync == v1.SyncSynced || s.Health == v1.HealthDegraded:
		v.stalled, v.reason = s.Health == v1.HealthDegraded, string(s.Health)
	default:
		v.reason = string(cmp.Or(s.Sync, v1.SyncPending))
	}
	return v, nil
}
