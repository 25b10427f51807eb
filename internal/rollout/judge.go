package rollout

import (
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Clock is the time of a step.
type Clock struct {
	Now time.Time
	// Listening is since when agents have been able to call the server.
	Listening time.Time
}

// timer remembers the first moment that was asked about and has not come.
type timer struct {
	Clock
	due time.Time
}

func (t *timer) reached(moment time.Time) bool {
	if moment.After(t.Now) && (t.due.IsZero() || moment.Before(t.due)) {
		t.due = moment
	}
	return !moment.After(t.Now)
}

// gone reports whether a cluster is unavailable, and not merely unheard because the server has been down.
func (t *timer) gone(m *Member) bool {
	if m.Paused || m.SeenAt.IsZero() {
		return m.Unavailable(t.Now) != ""
	}
	return t.reached(latest(m.SeenAt, t.Listening).Add(LongestSilence+time.Second)) && m.Unavailable(t.Now) != ""
}

type judge struct {
	*Policy
	timer
	progress *Progress
	ping     bool
}

// Judge moves a member to the stage and condition that its status calls for, and sets when it is due again.
// It reports whether the member's agent should call again now.
func (p *Policy) Judge(m *Member, progress *Progress, clock Clock) (ping bool) {
	j := &judge{Policy: p, timer: timer{Clock: clock}, progress: progress}
	if m.Stage == v1.StageReleased || m.Stage == v1.StagePassed {
		j.judgeReleased(m)
	}
	m.Condition = j.condition(m)
	m.Due = j.due
	return j.ping
}

func (j *judge) judgeReleased(m *Member) {
	failing := !m.FailingSince.IsZero()
	switch {
	case m.Overtaken && m.Stage == v1.StageReleased:
		m.MoveTo(v1.StageDropped, "it has been changed or deleted since")
	case m.Overtaken:
	case m.Building: // The task has its own limits, and harm is to be expected while nodes are drained.
	case failing && j.reached(m.FailingSince.Add(j.grace)):
		m.MoveTo(v1.StageFailed, "it reports a failure")
	case failing || m.Stage == v1.StagePassed:
	case m.Ready:
		j.judgeSoak(m)
	default:
		j.judgeUnready(m)
	}
}

func (j *judge) judgeUnready(m *Member) {
	// A relapse starts the timeout again, but not for ever.
	lastChance := j.deadline(latest(m.TakenAt, m.ReleasedAt)).Add(j.Waves[m.Wave].Soak + j.timeout)
	switch {
	case m.Paused || m.Since.IsZero(): // It has not tried the release, so it has not failed it.
		if j.skip && (j.gone(m) || j.reached(j.deadline(m.ReleasedAt))) {
			m.MoveTo(v1.StageSkipped, m.Waits(j.Now)+"; it will take the release when it is back")
		}
	case m.TakeoverPlan != "": // It waits for a person, as a gate does. The approval is a release, which starts the timeout again.
	case j.reached(j.deadline(m.Since)):
		m.MoveTo(v1.StageFailed, fmt.Sprintf("it is not synced and healthy after %s", j.timeout))
	case !m.TakenAt.IsZero() && j.reached(lastChance):
		m.MoveTo(v1.StageFailed, "it does not stay healthy for as long as the soak")
	}
}

// judgeSoak wants to hear from a cluster after its soak: one that the change has cut off reports no harm.
func (j *judge) judgeSoak(m *Member) {
	soaked := m.Since.Add(j.Waves[m.Wave].Soak)
	if j.progress.SoakEnds == nil {
		j.progress.SoakEnds = map[int]time.Time{}
	}
	j.progress.SoakEnds[m.Wave] = latest(j.progress.SoakEnds[m.Wave], soaked)
	switch {
	case !j.reached(soaked):
	case !latest(m.SeenAt, m.Since).Before(soaked):
		m.MoveTo(v1.StagePassed, "")
	case j.reached(j.deadline(soaked)):
		m.MoveTo(v1.StageFailed, "its agent went silent during the soak")
	default:
		j.ping = true
	}
}

// deadline does not count the time in which the server could not listen, nor that before a resume.
func (j *judge) deadline(from time.Time) time.Time {
	return latest(from, latest(j.Listening, j.progress.ResumedAt)).Add(j.timeout)
}

func (j *judge) condition(m *Member) Condition {
	released := m.Stage == v1.StageReleased || m.Stage == v1.StagePassed
	switch {
	case m.Stage == v1.StagePending:
		return j.availability(m)
	case released && !m.Overtaken && !m.Building && !m.FailingSince.IsZero():
		return Failing
	case m.Stage == v1.StageReleased && m.Ready:
		return Soaking
	case m.Stage == v1.StageFailed && m.Overtaken:
		return Replaced
	case m.Stage == v1.StageFailed && m.Ready:
		return Recovered
	case m.Stage == v1.StageSkipped && !m.ReleasedAt.IsZero():
		return Behind
	}
	return ""
}

// availability sets no due time for an available member. That is judged again when its turn comes.
func (j *judge) availability(m *Member) Condition {
	switch {
	case j.builtIn && m.SeenAt.IsZero():
		return Unseen
	case j.direct || m.Unavailable(j.Now) == "":
		return ""
	case j.gone(m):
		return Gone
	}
	return Unavailable
}
