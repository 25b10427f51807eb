package rollout

import (
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// LongestSilence is how long a cluster counts as online without a call from its agent, which calls once a minute.
const LongestSilence = 3 * time.Minute

// Member is one cluster of a rollout.
type Member struct {
	Cluster string
	Wave    int
	Stage   v1.RolloutStage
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

// Offline says since when a cluster is, or "" if it is not.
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

// judge moves a cluster that has been released on to the stage that its signs call for.
func (s *stepper) judge(m *Member) {
	if m.Stage != v1.StageReleased && m.Stage != v1.StagePassed {
		return
	}
	if m.Overtaken {
		if m.Stage == v1.StageReleased {
			s.move(m, v1.StageDropped, "it has been changed or deleted since")
		}
		return
	}
	switch failing := !m.FailingSince.IsZero(); {
	case m.Building: // The task has its own limits, and harm is to be expected while nodes are drained.
	case failing && s.reached(m.FailingSince.Add(s.grace)):
		s.move(m, v1.StageFailed, "it reports a failure")
	case failing:
		s.failing = append(s.failing, m.Cluster)
	case m.Stage == v1.StageReleased && m.Ready:
		s.judgeSoak(m)
	case m.Stage == v1.StageReleased:
		s.judgeUnready(m)
	}
}

func (s *stepper) judgeUnready(m *Member) {
	// A relapse starts the timeout again, but not for ever.
	patience := s.deadline(latest(m.TakenAt, m.ReleasedAt)).Add(s.Waves[m.Wave].Soak + s.timeout)
	switch {
	case m.Paused || m.Since.IsZero(): // It has not tried the release, so it has not failed it.
		if s.skip && (s.gone(m) || s.reached(s.deadline(m.ReleasedAt))) {
			s.move(m, v1.StageSkipped, m.Waits(s.now)+"; it will take the release when it is back")
		}
	case m.TakeoverPlan != "": // It waits for a person, as a gate does. The approval is a release, which starts the timeout again.
	case s.reached(s.deadline(m.Since)):
		s.move(m, v1.StageFailed, fmt.Sprintf("it is not synced and healthy after %s", s.timeout))
	case !m.TakenAt.IsZero() && s.reached(patience):
		s.move(m, v1.StageFailed, "it does not stay healthy for as long as the soak")
	}
}

// judgeSoak wants to hear from a cluster after its soak: one that the change has cut off reports no harm.
func (s *stepper) judgeSoak(m *Member) {
	switch soaked := m.Since.Add(s.Waves[m.Wave].Soak); {
	case !s.reached(soaked):
	case !latest(m.SeenAt, m.Since).Before(soaked):
		s.move(m, v1.StagePassed, "")
	case s.reached(s.deadline(soaked)):
		s.move(m, v1.StageFailed, "its agent went silent during the soak")
	default:
		s.Ping = append(s.Ping, m.Cluster)
	}
}

// deadline does not count the time in which the server could not listen, nor that before a resume.
func (s *stepper) deadline(from time.Time) time.Time {
	return latest(from, latest(s.listening, s.progress.ResumedAt)).Add(s.timeout)
}

// gone reports whether a cluster is away, and not merely unheard because the server has been.
func (s *stepper) gone(m *Member) bool {
	if m.Paused || m.SeenAt.IsZero() {
		return m.Unavailable(s.now) != ""
	}
	return s.reached(latest(m.SeenAt, s.listening).Add(LongestSilence+time.Second)) && m.Unavailable(s.now) != ""
}

// Waits says what a cluster that is pending or released is waiting for, or "" if only for its turn.
func (m *Member) Waits(now time.Time) string {
	switch away := m.Unavailable(now); {
	case away != "" || m.Stage == v1.StagePending:
		return away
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
