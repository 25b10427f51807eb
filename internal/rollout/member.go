package rollout

import (
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// LongestSilence is how long a cluster counts as online without a call from its agent, which calls once a minute.
const LongestSilence = 3 * time.Minute

// Member is one cluster of a rollout.
type Member struct {
	ID, Cluster string
	Group
	// Due is when time alone may change its stage or condition, and zero if only a change to the cluster can.
	Due time.Time
	// Reason tells why it has failed or is out.
	Reason     string
	ReleasedAt time.Time
	// Overtaken tells that it no longer has the revision that the rollout gave it.
	Overtaken bool
	// Harmed tells that it has failed in a rollout and not recovered, and SameObjects that its release changes nothing in it.
	Harmed, SameObjects bool
	// TakeoverPlan asks whether its agent may take objects over from other tools, without which it cannot have its release.
	TakeoverPlan string
	ObservedStatus
}

// MoveTo puts the member at another stage.
func (m *Member) MoveTo(stage v1.RolloutStage, reason string) {
	m.Stage, m.Reason = stage, reason
	m.Condition, m.Due = "", time.Time{}
}

// Waits says what a cluster that is pending or released is waiting for, or "" if only for its turn.
func (m *Member) Waits(now time.Time) string {
	unavailable := m.Unavailable(now)
	switch {
	case unavailable != "" || m.Stage == v1.StagePending:
		return unavailable
	case m.Building:
		return "having its machines changed"
	case m.Since.IsZero():
		return "its agent has not fetched the release"
	case !m.FailingSince.IsZero():
		return "failing"
	case m.TakeoverPlan != "":
		return "waiting for the approval of its takeover, in plan " + m.TakeoverPlan
	case !m.Ready:
		return "not yet synced and healthy"
	}
	return "healthy"
}

// ObservedStatus is what is known of a cluster. Ready and its times speak of the newest release only.
type ObservedStatus struct {
	Paused bool
	// SeenAt is zero if no agent has ever called.
	SeenAt time.Time
	Ready  bool
	// TakenAt is when the agent was first heard from after the release, and Since when Ready last changed. Both are zero until then.
	TakenAt, Since time.Time
	// FailingSince is zero unless the agent reports a failure.
	FailingSince time.Time
	// Building tells that a task is changing its machines, and Unbuilt that it cannot have an agent until one has.
	Building, Unbuilt bool
}

// Unavailable says why a cluster cannot take a release now, or "" if it can.
func (s ObservedStatus) Unavailable(now time.Time) string {
	if s.Paused {
		return "paused"
	}
	return s.Offline(now)
}

// Offline says since when a cluster is offline, or "" if it is not.
func (s ObservedStatus) Offline(now time.Time) string {
	switch {
	case s.Unbuilt:
	case s.SeenAt.IsZero():
		return "offline: no agent has called yet"
	case now.Sub(s.SeenAt) > LongestSilence:
		return "offline since " + s.SeenAt.Format(time.RFC3339)
	}
	return ""
}
