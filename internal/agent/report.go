package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// report gives an account of the release in force, if there is one.
func (e *enforcer) report() (wire.Report, bool) {
	r := wire.Report{
		Release: e.offered, Enforces: e.release.Number, Confirmed: slices.Clone(e.spent),
		Sync: wire.Synced, Health: health.Healthy, Facts: e.facts, Paused: e.pausedHere,
	}
	r.Facts.Agent, r.Facts.RunsHooks, r.Facts.Level = e.Version, true, wire.AgentLevel
	if reason := cmp.Or(e.refusal, e.trouble); reason != "" {
		r.Sync, r.Health, r.Message = wire.Failed, health.Unknown, reason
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
		if sync := e.syncOf(it); worse(sync, r.Sync, wire.Synced, wire.Drifted, wire.Progressing, wire.Failed) {
			r.Sync, unsynced = sync, cause
		}
		if state := healthOf(it); worse(state, r.Health, health.Healthy, health.Progressing, health.Degraded) {
			r.Health, unhealthy = state, cause
		}
	}
	if r.Unadopted > 0 && r.Sync != wire.Failed { // What is waiting is likely to be waiting for that.
		r.Sync, unsynced = wire.Drifted, unadopted(r.Objects)
	}
	if r.Message = cmp.Or(unsynced, unhealthy, unapproved); r.Health == health.Degraded && r.Sync != wire.Failed {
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
func unadopted(objects []wire.ObjectStatus) string {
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

func (it *item) status() wire.ObjectStatus {
	status := wire.ObjectStatus{ID: it.ID, Result: it.result, Health: it.health, Message: it.message, Losses: it.losses}
	if it.group != nil {
		status.Group = it.group.Name
	}
	if it.result == wire.Refused {
		status.Attempts = it.attempts
	}
	if it.result == wire.Unadopted {
		status.Takeover = it.found.takeover
	}
	return status
}

func (e *enforcer) syncOf(it *item) wire.Sync {
	switch it.result {
	case wire.Refused, wire.NeedsReplacement:
		return wire.Failed
	case wire.Differs, wire.Contested, wire.Unadopted:
		return wire.Drifted
	case wire.Waiting, wire.Deleting:
		if it.unobstructed {
			return wire.Synced
		}
		if e.paused() {
			return wire.Drifted
		}
		return wire.Progressing
	default:
		return wire.Synced
	}
}

// healthOf does not let the health of what a release is about to change vouch for that release.
func healthOf(it *item) health.State {
	switch {
	case it.group == nil && it.verdict == terminating && !it.unobstructed:
		return health.Progressing
	case it.group == nil:
		return health.Healthy
	case it.result != wire.Applied && !it.current():
		return health.Progressing
	case it.health == health.Unknown:
		return health.Progressing
	}
	return it.health
}
