package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Progress is what a rollout remembers besides its members.
type Progress struct {
	State v1.RolloutState `json:"state"`
	// Wave is the index of the wave that it has come to, and Reason what it is doing there, in words.
	Wave   int    `json:"wave"`
	Reason string `json:"reason,omitempty"`
	// Releasing is how many more clusters belong to the batch that is being released.
	Releasing int `json:"releasing,omitempty"`
	// Approved and Waived count the leading waves whose gate is open, and which need no cluster to pass.
	Approved  int       `json:"approved,omitempty"`
	Waived    int       `json:"waived,omitempty"`
	ResumedAt time.Time `json:"resumedAt,omitzero"`
	// SoakEnds holds, by wave, when the last of its clusters will have soaked.
	SoakEnds map[int]time.Time `json:"soakEnds,omitempty"`
}

// Step is what to do now. Unless Moved and Release are empty, another step must follow at once.
type Step struct {
	Progress
	// Moved are the members that have reached another group, and Release those to release.
	Moved, Release []*Member
	// Harmed tells that the rollout has just halted because too many clusters failed.
	Harmed bool
	// Due is when time alone may change the answer, and zero if only a change to a member can.
	Due time.Time
}

type stepper struct {
	*Policy
	Step
	timer
	Members
	// before is the progress that the step starts from.
	before Progress
}

// Next says what a rollout does now.
func (p *Policy) Next(progress Progress, members Members, clock Clock) Step {
	s := &stepper{Policy: p, Step: Step{Progress: progress}, timer: timer{Clock: clock}, Members: members, before: progress}
	if !s.replaceCanary() && s.mayGoOn() {
		s.advance()
	}
	s.Due = s.due
	return s.Step
}

func (s *stepper) count(selected filter) int { return s.Counts.count(selected) }

// mayGoOn halts or holds a rollout whose clusters fail, and reports whether it may release more.
func (s *stepper) mayGoOn() bool {
	failing := filter(everyone).with(Failing)
	failed, budget := s.Counts.At(v1.StageFailed), s.budget(s.Counts.Total())
	switch {
	case s.State == v1.RolloutStateHalted && !s.hasLiveMembers():
		s.stop(v1.RolloutStateSuperseded, "newer plans have taken its clusters")
	case s.State == v1.RolloutStateHalted:
	case s.atOnce && s.State == v1.RolloutStateProgressing && s.Releasing > 0 && s.Counts.At(v1.StagePending) > 0:
		return true // An emergency or an undo must reach every cluster, whatever the first ones report.
	case failed > budget:
		names, first := s.describe(at(v1.StageFailed))
		s.Harmed, s.Wave, s.Releasing = true, first.Wave, 0
		s.stop(v1.RolloutStateHalted, "%s failed in wave %s, and the policy allows %s", names, s.Waves[s.Wave].Name, problem.Count(budget, "failure"))
	case s.State == v1.RolloutStatePaused:
	case s.count(failing) > 0 && failed+s.count(failing) > budget:
		names, _ := s.describe(failing)
		s.stop(v1.RolloutStateProgressing, "holding, because of a failure in %s", names)
	default:
		return true
	}
	return false
}

// hasLiveMembers reports whether a halted rollout still has a cluster that no newer plan has taken or fixed.
func (s *stepper) hasLiveMembers() bool {
	unfixed := at(v1.StageFailed).with("", Recovered)
	if s.superseded() {
		unfixed = at(v1.StageFailed).with("")
	}
	return s.Counts.At(v1.StagePending, v1.StageReleased)+s.count(unfixed) > 0
}

func (s *stepper) advance() {
	if followers := s.followers(); s.count(followers) > 0 {
		if s.mayRelease() {
			s.Release = s.first(followers, s.ChunkSize)
		}
		return
	}
	if lost := s.lostCanary(); lost != nil {
		s.stop(v1.RolloutStateHalted, "cluster %s has not recovered from a try at this change and is %s, so nothing shows that the change is safe",
			lost.Cluster, lost.Unavailable(s.Now))
		return
	}
	for s.Wave = range s.Waves {
		if !s.advanceWave() {
			return
		}
	}
	s.complete()
}

// advanceWave takes the current wave as far as it can go, and reports whether it is finished.
func (s *stepper) advanceWave() bool {
	pending, released := at(v1.StagePending).in(s.Wave), at(v1.StageReleased).in(s.Wave)
	available, unready := pending.with(""), released.with("", Failing)
	if s.Wave == s.before.Wave && s.count(available) == 0 {
		s.Releasing = 0
	}
	room := s.roomInBatch(s.count(unready))
	switch {
	case s.count(available) > 0 && room > 0:
		s.releaseBatch(available, room)
	case s.count(unready) > 0:
		s.waitFor(unready)
	case s.count(pending) > 0 && (!s.skip || s.builtIn):
		s.waitFor(pending)
	case s.count(released) > 0:
		s.stop(v1.RolloutStateProgressing, "wave %s soaks until %s", s.Waves[s.Wave].Name, s.SoakEnds[s.Wave].Format(time.RFC3339))
	case s.count(pending.with(Unavailable)) > 0:
		s.waitFor(pending)
	case s.unproven(): // Those that are unavailable stay pending, for a resume.
		_, first := s.describe(filter(everyone).in(s.Wave))
		s.stop(v1.RolloutStateHalted, "no cluster of wave %s has passed (%s: %s), so nothing shows that the change is safe",
			s.Waves[s.Wave].Name, first.Cluster, cmp.Or(first.Reason, first.Unavailable(s.Now)))
	case s.count(pending) > 0:
		s.Moved = s.first(pending, s.ChunkSize)
		for _, m := range s.Moved {
			m.MoveTo(v1.StageSkipped, m.Unavailable(s.Now))
		}
	default:
		return true
	}
	return false
}

// roomInBatch returns how many more clusters the current wave may release now. A new batch begins only when all before it are ready.
func (s *stepper) roomInBatch(unready int) int {
	size := s.Waves[s.Wave].Batch(s.count(filter(everyone).in(s.Wave)))
	switch {
	case s.Releasing > 0 && s.Wave == s.before.Wave: // One of an earlier batch may have relapsed meanwhile.
		return min(s.Releasing, size-unready)
	case unready > 0:
		return 0
	}
	return size
}

// releaseBatch releases the next chunk of the wave's batch. If some of it have become unavailable, it only notes that.
func (s *stepper) releaseBatch(available filter, left int) {
	chunk := s.first(available, min(left, s.ChunkSize))
	for _, m := range chunk {
		s.Judge(m, &s.Progress, s.Clock)
		if m.Condition != "" {
			s.Moved = append(s.Moved, m)
		}
	}
	if len(s.Moved) == 0 && s.mayRelease() {
		s.Release, s.Releasing = chunk, left-len(chunk)
	}
}

// mayRelease says what the current wave waits for, if it waits for a gate, a freeze or a window.
func (s *stepper) mayRelease() bool {
	wave := s.Waves[s.Wave]
	opens := wave.Opens(s.Now)
	switch {
	case wave.Gate && s.Wave >= s.Approved:
		s.stop(v1.RolloutStateWaiting, "wave %s waits for approval", wave.Name)
	case !s.reached(s.FrozenUntil):
		s.stop(v1.RolloutStateProgressing, "wave %s waits for the freeze that ends at %s: %s",
			wave.Name, s.FrozenUntil.UTC().Format(time.RFC3339), s.FreezeReason)
	case !s.reached(opens):
		s.stop(v1.RolloutStateProgressing, "wave %s waits for the window that opens at %s", wave.Name, opens.Format(time.RFC3339))
	default:
		s.stop(v1.RolloutStateProgressing, "wave %s is being released", wave.Name)
		return true
	}
	return false
}

// unproven reports whether the current wave has ended without a success that the rollout needs: for the next wave, or to have had any.
func (s *stepper) unproven() bool {
	members := s.count(filter(everyone).in(s.Wave))
	if members == 0 || s.count(at(v1.StagePassed).in(s.Wave)) > 0 || s.Wave < s.Waived {
		return false
	}
	if s.builtIn && s.Wave > CanaryWave { // All of it may have been offline.
		return false
	}
	later := at(v1.StagePending).and(func(g Group) bool { return g.Wave > s.Wave })
	return s.count(later) > 0 || s.Counts.At(v1.StagePassed, v1.StageReleased) == 0 && s.count(at(v1.StageDropped).in(s.Wave)) < members
}

// superseded reports whether newer plans have taken all of the last wave that had clusters.
func (s *stepper) superseded() bool {
	for wave := range slices.Backward(s.Waves) {
		if members := s.count(filter(everyone).in(wave)); members > 0 {
			return s.count(at(v1.StageDropped).in(wave)) == members
		}
	}
	return false
}

func (s *stepper) waitFor(selected filter) {
	names, first := s.describe(selected)
	why := first.Waits(s.Now)
	if s.count(selected) > 1 {
		why = first.Cluster + " is " + why
	}
	s.stop(v1.RolloutStateProgressing, "wave %s waits for %s (%s)", s.Waves[s.Wave].Name, names, why)
}

func (s *stepper) complete() {
	if s.superseded() {
		s.stop(v1.RolloutStateSuperseded, "newer plans have taken its clusters")
		return
	}
	s.stop(v1.RolloutStateCompleted, "%d of %s passed", s.Counts.At(v1.StagePassed), problem.Count(s.Counts.Total(), "cluster"))
	for _, outcome := range []struct {
		word     string
		selected filter
	}{{"failed", at(v1.StageFailed, v1.StageExcused)}, {"skipped", at(v1.StageSkipped)}, {"dropped", at(v1.StageDropped)}} {
		if names, _ := s.describe(outcome.selected); names != "" {
			s.Reason += "; " + names + " " + outcome.word
		}
	}
}

func (s *stepper) stop(state v1.RolloutState, format string, args ...any) {
	s.State, s.Reason = state, fmt.Sprintf(format, args...)
}
