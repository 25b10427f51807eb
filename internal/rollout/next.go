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
	// Approved and Waived count the leading waves whose gate is open, and which need no cluster to pass.
	Approved  int       `json:"approved,omitempty"`
	Waived    int       `json:"waived,omitempty"`
	ResumedAt time.Time `json:"resumedAt,omitzero"`
}

// Step is what to do now.
type Step struct {
	Progress
	// Moved are the members that have reached another stage or wave, and Release those to release.
	Moved, Release []*Member
	// Ping names the clusters whose agents should call again now.
	Ping []string
	// Harmed tells that the rollout has just halted because too many clusters failed.
	Harmed bool
	// Due is when time alone may change the answer, and zero if only news can.
	Due time.Time
}

type stepper struct {
	*Policy
	Step
	progress       Progress
	now, listening time.Time
	// failing names the clusters that report a failure which does not count yet.
	failing []string
}

// Next judges the members, in place, and says what comes of that. Agents have been able to call since listening.
func (p *Policy) Next(progress Progress, members []*Member, now, listening time.Time) Step {
	s := &stepper{Policy: p, Step: Step{Progress: progress}, progress: progress, now: now, listening: listening}
	s.replaceCanary(members)
	waves := make([][]*Member, len(p.Waves))
	for _, m := range members {
		s.judge(m)
		waves[m.Wave] = append(waves[m.Wave], m)
	}
	failed, budget, followers := at(members, v1.StageFailed), p.budget(len(members)), s.followers(members)
	lost := s.lostCanary(members)
	live := func(m *Member) bool {
		mended := m.Overtaken || m.Ready && superseded(waves)
		return m.Stage == v1.StagePending || m.Stage == v1.StageReleased || m.Stage == v1.StageFailed && !mended
	}
	switch {
	case progress.State == v1.RolloutStateHalted && !slices.ContainsFunc(members, live):
		s.stop(v1.RolloutStateSuperseded, "newer plans have taken its clusters")
	case progress.State == v1.RolloutStateHalted:
	case len(failed) > budget:
		s.Harmed, s.Wave = true, failed[0].Wave
		s.stop(v1.RolloutStateHalted, "%s failed in wave %s, and the policy allows %s", problem.Names("cluster", names(failed)), p.Waves[s.Wave].Name, problem.Count(budget, "failure"))
	case progress.State == v1.RolloutStatePaused:
	case len(s.failing) > 0 && len(failed)+len(s.failing) > budget:
		s.stop(v1.RolloutStateProgressing, "holding, because of a failure in %s", problem.Names("cluster", s.failing))
	case len(followers) > 0:
		s.release(followers)
	case lost != nil:
		s.stop(v1.RolloutStateHalted, "cluster %s has not recovered from a try at this change and is %s, so nothing shows that the change is safe", lost.Cluster, lost.Unavailable(now))
	default:
		for s.Wave = range waves {
			if !s.passes(waves[s.Wave], waves) {
				return s.Step
			}
		}
		s.complete(waves)
	}
	return s.Step
}

// passes takes the current wave as far as it can go, and reports whether that is through.
func (s *stepper) passes(members []*Member, waves [][]*Member) bool {
	wave, released, pending := s.Waves[s.Wave], at(members, v1.StageReleased), at(members, v1.StagePending)
	unready := slices.DeleteFunc(slices.Clone(released), func(m *Member) bool { return m.Ready })
	available := slices.DeleteFunc(slices.Clone(pending), func(m *Member) bool { return !s.direct && m.Unavailable(s.now) != "" })
	switch {
	case len(unready) > 0:
		return s.waitFor(unready)
	case len(available) > 0:
		s.release(available[:min(len(available), wave.Batch(len(members)))])
		return false
	case len(pending) > 0 && (!s.skip || s.builtIn):
		return s.waitFor(pending)
	case len(released) > 0:
		last := slices.MaxFunc(released, func(a, b *Member) int { return a.Since.Compare(b.Since) })
		s.stop(v1.RolloutStateProgressing, "wave %s soaks until %s", wave.Name, last.Since.Add(wave.Soak).Format(time.RFC3339))
		return false
	case slices.ContainsFunc(pending, func(m *Member) bool { return !s.gone(m) }):
		return s.waitFor(pending)
	}
	if s.unproven(members, waves) { // Those that are away stay pending, for a resume.
		s.stop(v1.RolloutStateHalted, "no cluster of wave %s has passed (%s: %s), so nothing shows that the change is safe",
			wave.Name, members[0].Cluster, cmp.Or(members[0].Reason, members[0].Unavailable(s.now)))
		return false
	}
	for _, m := range pending {
		s.move(m, v1.StageSkipped, m.Unavailable(s.now))
	}
	return true
}

// unproven reports whether a wave has ended without a success that the rollout needs: for the next wave, or to have had any.
func (s *stepper) unproven(members []*Member, waves [][]*Member) bool {
	if len(members) == 0 || len(at(members, v1.StagePassed)) > 0 || s.Wave < s.Waived {
		return false
	}
	if s.builtIn && s.Wave > CanaryWave { // All of it may have been offline.
		return false
	}
	return len(at(slices.Concat(waves[s.Wave+1:]...), v1.StagePending)) > 0 ||
		len(at(slices.Concat(waves...), v1.StagePassed, v1.StageReleased)) == 0 && len(at(members, v1.StageDropped)) < len(members)
}

// superseded reports whether newer plans have taken all of the last wave that had clusters.
func superseded(waves [][]*Member) bool {
	for _, members := range slices.Backward(waves) {
		if len(members) > 0 {
			return len(at(members, v1.StageDropped)) == len(members)
		}
	}
	return false
}

func (s *stepper) waitFor(members []*Member) (passes bool) {
	why := members[0].Waits(s.now)
	if len(members) > 1 {
		why = members[0].Cluster + " is " + why
	}
	s.stop(v1.RolloutStateProgressing, "wave %s waits for %s (%s)", s.Waves[s.Wave].Name, problem.Names("cluster", names(members)), why)
	return false
}

func (s *stepper) release(batch []*Member) {
	wave := s.Waves[s.Wave]
	opens := wave.Opens(s.now)
	switch {
	case wave.Gate && s.Wave >= s.Approved:
		s.stop(v1.RolloutStateWaiting, "wave %s waits for approval", wave.Name)
	case !s.reached(s.FrozenUntil):
		s.stop(v1.RolloutStateProgressing, "wave %s waits for the freeze that ends at %s: %s", wave.Name, s.FrozenUntil.UTC().Format(time.RFC3339), s.FreezeReason)
	case !s.reached(opens):
		s.stop(v1.RolloutStateProgressing, "wave %s waits for the window that opens at %s", wave.Name, opens.Format(time.RFC3339))
	default:
		s.State, s.Release = v1.RolloutStateProgressing, batch
	}
}

func (s *stepper) complete(waves [][]*Member) {
	if superseded(waves) {
		s.stop(v1.RolloutStateSuperseded, "newer plans have taken its clusters")
		return
	}
	members := slices.Concat(waves...)
	s.stop(v1.RolloutStateCompleted, "%d of %s passed", len(at(members, v1.StagePassed)), problem.Count(len(members), "cluster"))
	for _, outcome := range []struct {
		word   string
		stages []v1.RolloutStage
	}{{"failed", []v1.RolloutStage{v1.StageFailed, v1.StageExcused}}, {"skipped", []v1.RolloutStage{v1.StageSkipped}}, {"dropped", []v1.RolloutStage{v1.StageDropped}}} {
		if some := at(members, outcome.stages...); len(some) > 0 {
			s.Reason += fmt.Sprintf("; %s %s", problem.Names("cluster", names(some)), outcome.word)
		}
	}
}

func (s *stepper) stop(state v1.RolloutState, format string, args ...any) {
	s.State, s.Reason = state, fmt.Sprintf(format, args...)
}

func (s *stepper) move(m *Member, stage v1.RolloutStage, reason string) {
	m.Stage, m.Reason = stage, reason
	s.Moved = append(s.Moved, m)
}

// reached reports whether a moment has come. If not, the next step is due by then.
func (s *stepper) reached(moment time.Time) bool {
	if moment.After(s.now) && (s.Due.IsZero() || moment.Before(s.Due)) {
		s.Due = moment
	}
	return !moment.After(s.now)
}

func at(members []*Member, stages ...v1.RolloutStage) (found []*Member) {
	for _, m := range members {
		if slices.Contains(stages, m.Stage) {
			found = append(found, m)
		}
	}
	return found
}

func names(members []*Member) []string {
	list := make([]string, len(members))
	for i, m := range members {
		list[i] = m.Cluster
	}
	return list
}
