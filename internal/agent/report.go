package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// reports describes each unit that the server knows. There are none while there is nothing to describe.
func (r *reconciler) reports() (reports []v1.Report) {
	for _, u := range r.units() {
		known := u == r.template || u.offered != v1.ReleaseID{}
		if known && (r.loaded || u.refusal != "") {
			reports = append(reports, r.report(u))
		}
	}
	return reports
}

// report describes the accepted release of one unit.
func (r *reconciler) report(u *unit) v1.Report {
	report := v1.Report{Addon: u.addon, Release: u.offered, Enforces: u.release.Number, Confirmed: slices.Clone(u.grants.spent)}
	if u == r.template {
		report.Paused = r.pausedByAnnotation
		report.APIVersions = r.apis
		report.Facts = r.facts
		report.Facts.Agent = r.Version
		report.Facts.RunsHooks = true
		report.Facts.Level = v1.AgentLevel
	}

	failure := cmp.Or(u.refusal, r.passFailure)
	if failure != "" {
		report.Sync = v1.SyncFailed
		report.Health = v1.HealthUnknown
		report.Message = failure
		return report
	}

	items := slices.DeleteFunc(r.inReportOrder(), func(it *item) bool { return it.unit != u })
	addObjects(&report, items, r.paused())
	if r.pausedByAnnotation {
		report.Message = strings.TrimSuffix("paused by the annotation "+PausedAnnotation+" on the agent; "+report.Message, "; ")
	}
	return report
}

// inReportOrder puts the running hooks first, since a report's message names the first cause of its state.
func (r *reconciler) inReportOrder() []*item {
	var running, others []*item
	for _, h := range r.hookSections {
		if h.run != nil && !h.done() && r.blockers()[h.Name] == "" {
			running = append(running, h.items...)
		} else {
			others = append(others, h.items...)
		}
	}
	return slices.Concat(running, r.deleteHookItems(), r.items, others, r.leftovers)
}

// addObjects lists the items in a report, and gives it the worst sync state and health among them.
func addObjects(report *v1.Report, items []*item, paused bool) {
	report.Sync = v1.SyncSynced
	report.Health = v1.HealthHealthy
	var syncCause, healthCause, approvalCause string
	for _, it := range items {
		status := statusOf(it)
		report.Objects = append(report.Objects, status)
		cause := fmt.Sprintf("%s: %s", it.ObjectID, it.message)
		if status.Takeover != nil {
			report.Unadopted++
		}
		if status.Losses != nil {
			report.Unapproved++
			approvalCause = cmp.Or(approvalCause, cause)
		}
		sync := syncOf(it, paused)
		if isWorse(sync, report.Sync, v1.SyncSynced, v1.SyncDrifted, v1.SyncProgressing, v1.SyncFailed) {
			report.Sync = sync
			syncCause = cause
		}
		state := healthOf(it)
		if isWorse(state, report.Health, v1.HealthHealthy, v1.HealthProgressing, v1.HealthDegraded) {
			report.Health = state
			healthCause = cause
		}
	}
	// The objects that are waiting are likely to be waiting for a takeover, or for one that is degraded.
	if report.Unadopted > 0 && report.Sync != v1.SyncFailed {
		report.Sync = v1.SyncDrifted
		syncCause = describeUnadopted(report.Objects)
	}
	report.Message = cmp.Or(syncCause, healthCause, approvalCause)
	if report.Health == v1.HealthDegraded && report.Sync != v1.SyncFailed {
		report.Message = healthCause
	}
}

// describeUnadopted sums up the objects that wait to be taken over. There must be at least one.
func describeUnadopted(objects []v1.ObjectStatus) string {
	var tools []string
	for _, object := range objects {
		if object.Takeover != nil {
			tools = append(tools, object.Takeover.From)
		}
	}
	count := problem.Count(len(tools), "object")
	if slices.ContainsFunc(tools, func(tool string) bool { return tool != tools[0] }) {
		return count + " of other tools would change"
	}
	return count + " of " + tools[0] + " would change"
}

func isWorse[T comparable](a, b T, bestFirst ...T) bool {
	return slices.Index(bestFirst, a) > slices.Index(bestFirst, b)
}

func statusOf(it *item) v1.ObjectStatus {
	status := v1.ObjectStatus{ObjectID: it.ObjectID, Result: it.result, Health: it.health, Message: it.message, Losses: it.losses}
	if it.group != nil {
		status.Group = strings.TrimPrefix(it.group.Name, groupPrefix(it.Addon))
	}
	if it.result == v1.ResultFailed {
		status.Attempts = it.attempts
		status.Skippable = it.skippable
	}
	if it.result == v1.ResultUnadopted {
		status.Takeover = it.existing.takeover
	}
	return status
}

func syncOf(it *item, paused bool) v1.SyncState {
	switch it.result {
	case v1.ResultFailed, v1.ResultNeedsReplacement:
		return v1.SyncFailed
	case v1.ResultDiffers, v1.ResultContested, v1.ResultUnadopted:
		return v1.SyncDrifted
	case v1.ResultWaiting, v1.ResultDeleting:
		if it.deletion.unobstructed {
			return v1.SyncSynced
		}
		if paused {
			return v1.SyncDrifted
		}
		return v1.SyncProgressing
	default:
		return v1.SyncSynced
	}
}

// healthOf never counts an object as healthy for a release that has yet to change it.
func healthOf(it *item) v1.Health {
	isLeftover := it.group == nil
	switch {
	case isLeftover && it.deletion.state == terminating && !it.deletion.unobstructed:
		return v1.HealthProgressing
	case isLeftover, it.result == v1.ResultKept:
		return v1.HealthHealthy
	case it.result != v1.ResultApplied && !it.isApplied():
		return v1.HealthProgressing
	case it.health == v1.HealthUnknown:
		return v1.HealthProgressing
	}
	return it.health
}
