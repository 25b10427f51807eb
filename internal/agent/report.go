package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// report gives an account of the release in force, if there is one.
func (e *enforcer) report() (v1.Report, bool) {
	r := v1.Report{
		Release: e.offered, Enforces: e.release.Number, Confirmed: slices.Clone(e.spent),
		Sync: v1.Synced, Health: health.Healthy, Facts: e.facts, Paused: e.pausedHere,
	}
	r.Facts.Agent, r.Facts.RunsHooks, r.Facts.Level = e.Version, true, v1.AgentLevel
	if reason := cmp.Or(e.refusal, e.trouble); reason != "" {
		r.Sync, r.Health, r.Message = v1.Failed, health.Unknown, reason
		return r, true
	}
	var unsynced, unhealthy, unapproved string
	for _, it := range e.inReportOrder() {
		status := it.status()
		r.Objects = append(r.Objects, status)
		if status.Takeover != nil {
			r.Unadopted++
		}
		cause := fmt.Sprintf("%s: %s", it.ID, it.message)
		if status.Losses != nil {
			r.Unapproved++
			unapproved = cmp.Or(unapproved, cause)
		}
		if sync := e.syncOf(it); worse(sync, r.Sync, v1.Synced, v1.Drifted, v1.Progressing, v1.Failed) {
			r.Sync, unsynced = sync, cause
		}
		if state := healthOf(it); worse(state, r.Health, health.Healthy, health.Progressing, health.Degraded) {
			r.Health, unhealthy = state, cause
		}
	}
	if r.Unadopted > 0 && r.Sync != v1.Failed { // What is waiting is likely to be waiting for that.
		r.Sync, unsynced = v1.Drifted, unadopted(r.Objects)
	}
	if r.Message = cmp.Or(unsynced, unhealthy, unapproved); r.Health == health.Degraded && r.Sync != v1.Failed {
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
	status := v1.ObjectStatus{ID: it.ID, Result: it.result, Health: it.health, Message: it.message, Losses: it.losses}
	if it.group != nil {
		status.Group = it.group.Name
	}
	if it.result == v1.Refused {
		status.Attempts = it.attempts
	}
	if it.result == v1.Unadopted {
		status.Takeover = it.found.takeover
	}
	return status
}

func (e *enforcer) syncOf(it *item) v1.Sync {
	switch it.result {
	case v1.Refused, v1.NeedsReplacement:
		return v1.Failed
	case v1.Differs, v1.Contested, v1.Unadopted:
		return v1.Drifted
	case v1.Waiting, v1.Deleting:
		if it.unobstructed {
			return v1.Synced
		}
		if e.paused() {
			return v1.Drifted
		}
		return v1.Progressing
	default:
		return v1.Synced
	}
}

// healthOf does not let the health of what a release is about to change vouch for that release.
func healthOf(it *item) health.State {
	switch {
	case it.group == nil && it.verdict == terminating && !it.unobstructed:
		return health.Progressing
	case it.group == nil:
		return health.Healthy
	case it.result != v1.Applied && !it.current():
		return health.Progressing
	case it.health == health.Unknown:
		return health.Progressing
	}
	return it.health
}
