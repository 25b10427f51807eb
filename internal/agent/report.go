package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// report gives an account of the release in force, if there is one.
func (e *enforcer) report() (wire.Report, bool) {
	r := wire.Report{
		Release: e.offered, Enforces: e.release.Number, Confirmed: slices.Clone(e.spent),
		Sync: wire.Synced, Health: health.Healthy, Facts: e.facts, Paused: e.pausedHere,
	}
	r.Facts.Agent = e.Version
	if reason := cmp.Or(e.refusal, e.trouble); reason != "" {
		r.Sync, r.Health, r.Message = wire.Failed, health.Unknown, reason
		return r, true
	}
	var unsynced, unhealthy string
	for _, it := range slices.Concat(e.items, e.leftovers) {
		status := it.status()
		r.Objects = append(r.Objects, status)
		cause := fmt.Sprintf("%s: %s", it.ID, it.message)
		if sync := e.syncOf(it); worse(sync, r.Sync, wire.Synced, wire.Drifted, wire.Progressing, wire.Failed) {
			r.Sync, unsynced = sync, cause
		}
		if state := healthOf(it); worse(state, r.Health, health.Healthy, health.Progressing, health.Degraded) {
			r.Health, unhealthy = state, cause
		}
	}
	if r.Message = cmp.Or(unsynced, unhealthy); r.Health == health.Degraded && r.Sync != wire.Failed {
		r.Message = unhealthy // What is waiting is likely to be waiting for this.
	}
	if e.pausedHere {
		r.Message = strings.TrimSuffix("paused by the annotation "+PausedAnnotation+" on the agent; "+r.Message, "; ")
	}
	return r, e.loaded
}

func worse[T comparable](a, b T, bestFirst ...T) bool {
	return slices.Index(bestFirst, a) > slices.Index(bestFirst, b)
}

func (it *item) status() wire.ObjectStatus {
	status := wire.ObjectStatus{ID: it.ID, Result: it.result, Health: it.health, Message: it.message}
	if it.group != nil {
		status.Group = it.group.Name
	}
	if it.result == wire.Refused {
		status.Attempts = it.attempts
	}
	return status
}

func (e *enforcer) syncOf(it *item) wire.Sync {
	switch it.result {
	case wire.Refused, wire.NeedsReplacement:
		return wire.Failed
	case wire.Differs, wire.Contested:
		return wire.Drifted
	case wire.Waiting, wire.Deleting:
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
	case it.group == nil:
		return health.Healthy
	case it.result != wire.Applied && !it.current():
		return health.Progressing
	case it.health == health.Unknown:
		return health.Progressing
	}
	return it.health
}
