package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// report gives an account of the release in force, if there is one.
func (e *enforcer) report() (v1.Report, bool) {
	r := v1.Report{
		Release: e.offered, Enforces: e.release.Number, Confirmed: slices.Clone(e.spent),
		Sync: v1.SyncSynced, Health: v1.HealthHealthy, Facts: e.facts, Paused: e.pausedHere,
	}
	r.Facts.Agent, r.Facts.RunsHooks, r.Facts.Level = e.Version, true, v1.AgentLevel
	if reason := cmp.Or(e.refusal, e.trouble); reason != "" {
		r.Sync, r.Health, r.Message = v1.SyncFailed, v1.HealthUnknown, reason
		return r, true
	}
	var unsynced, unhealthy, unapproved string
	for _, it := range e.inReportOrder() {
		status := it.status()
		r.Objects = append(r.Objects, status)
		if status.Takeover != nil {
			r.Unadopted++
		}
		cause := fmt.Sprintf("%s: %s", it.ObjectID, it.message)
		if status.Losses != nil {
			r.Unapproved++
			unapproved = cmp.Or(unapproved, cause)
		}
		if sync := e.syncOf(it); worse(sync, r.Sync, v1.SyncSynced, v1.SyncDrifted, v1.SyncProgressing, v1.SyncFailed) {
			r.Sync, unsynced = sync, cause
		}
		if state := healthOf(it); worse(state, r.Health, v1.HealthHealthy, v1.HealthProgressing, v1.HealthDegraded) {
			r.Health, unhealthy = state, cause
		}
	}
	if r.Unadopted > 0 && r.Sync != v1.SyncFailed { // What is waiting is likely to be waiting for that.
		r.Sync, unsynced = v1.SyncDrifted, unadopted(r.Objects)
	}
	if r.Message = cmp.Or(unsynced, unhealthy, unapproved); r.Health == v1.HealthDegraded && r.Sync != v1.SyncFailed {
		r.Message = unhealthy // What is waiting is likely to be waiting for this.
	}
	if e.pausedHere {
		r.Message = strings.TrimSuffix("paused by the annotation "+PausedAnnotation+" on the agent; "+r.Message, "; ")
	}
	return r, e.loaded
}

// inReportOrder has the hooks whose turn it is first, since the first cause of a state is the one that is told.
func (e *enforcer) inReportOrder() []*item {
	var running, others []*item
	for _, h := range e.hookSections {
		if h.run != nil && !h.done() && e.holdups()[h.Name] == "" {
			running = append(running, h.items...)
		} else {
			others = append(others, h.items...)
		}
	}
	return slices.Concat(running, e.items, others, e.leftovers)
}

// unadopted sums up the objects that wait to be taken over.
func unadopted(objects []v1.ObjectStatus) string {
	var tools []string
	for _, object := range objects {
		if object.Takeover != nil {
			tools = append(tools, object.Takeover.From)
		}
	}
	count := problem.Count(len(tools), "object")
	if tools = slices.Compact(slices.Sorted(slices.Values(tools))); len(tools) > 1 {
		return count + " of other tools would change"
	}
	return count + " of " + tools[0] + " would change"
}

func worse[T comparable](a, b T, bestFirst ...T) bool {
	return slices.Index(bestFirst, a) > slices.Index(bestFirst, b)
}

func (it *item) status() v1.ObjectStatus {
	status := v1.ObjectStatus{ObjectID: it.ObjectID, Result: it.result, Health: it.health, Message: it.message, Losses: it.losses}
	if it.group != nil {
		status.Group = it.group.Name
	}
	if it.result == v1.ResultFailed {
		status.Attempts = it.attempts
	}
	if it.result == v1.ResultUnadopted {
		status.Takeover = it.found.takeover
	}
	return status
}

func (e *enforcer) syncOf(it *item) v1.SyncState {
	switch it.result {
	case v1.ResultFailed, v1.ResultNeedsReplacement:
		return v1.SyncFailed
	case v1.ResultDiffers, v1.ResultContested, v1.ResultUnadopted:
		return v1.SyncDrifted
	case v1.ResultWaiting, v1.ResultDeleting:
		if it.unobstructed {
			return v1.SyncSynced
		}
		if e.paused() {
			return v1.SyncDrifted
		}
		return v1.SyncProgressing
	default:
		return v1.SyncSynced
	}
}

// healthOf does not let the health of what a release is about to change vouch for that release.
func healthOf(it *item) v1.Health {
	switch {
	case it.group == nil && it.verdict == terminating && !it.unobstructed:
		return v1.HealthProgressing
	case it.group == nil:
		return v1.HealthHealthy
	case it.result != v1.ResultApplied && !it.current():
		return v1.HealthProgressing
	case it.health == v1.HealthUnknown:
		return v1.HealthProgressing
	}
	return it.health
}
