package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// BuiltInName names the policy that applies where none is stored. No stored policy can have that name.
const BuiltInName = "(built-in)"

// The waves of the built-in policy.
const (
	CanaryWave = iota
	TenthWave
	RestWave
)

// maxCandidates is how many members are looked at to find a canary.
const maxCandidates = 100

// BuiltIn returns that policy. Its waves select by health and number, so whoever begins a rollout places the members.
func BuiltIn() *Policy {
	p, _ := Compile(v1.PolicySpec{Offline: "skip"})
	p.builtIn, p.Waves = true, nil
	for _, name := range []string{"canary", "tenth", "rest"} {
		p.Waves = append(p.Waves, Wave{Name: name, selector: labels.Everything()})
	}
	return p
}

// followers selects the members that cannot take part in a wave, and are to be released without waiting for one.
func (s *stepper) followers() filter {
	trying := s.count(at(v1.StagePending, v1.StageReleased).in(CanaryWave)) > 0
	proven := s.Counts.At(v1.StagePassed) > 0 && !trying || s.Waived > 0
	if s.builtIn && proven {
		return at(v1.StagePending).with(Unseen, Gone)
	}
	return at(v1.StagePending).with(Unseen)
}

// replaceCanary puts an available cluster in the place of a canary that has gone before its release, and reports whether it has.
// One that goes silent after its release is not replaced, since the change may have cut it off; nor is one that an earlier try has harmed.
func (s *stepper) replaceCanary() bool {
	waiting := at(v1.StagePending).in(CanaryWave)
	if !s.builtIn || s.count(waiting) != 1 {
		return false
	}
	_, canary := s.describe(waiting)
	if canary.Harmed || !s.gone(canary) {
		return false
	}
	available := slices.DeleteFunc(s.first(at(v1.StagePending).with(""), maxCandidates), func(m *Member) bool {
		return m.SameObjects || m.Unavailable(s.Now) != ""
	})
	if len(available) == 0 {
		return false
	}
	m := available[max(0, slices.IndexFunc(available, func(m *Member) bool { return m.Ready }))]
	canary.Wave, m.Wave = m.Wave, CanaryWave
	s.Judge(canary, &s.Progress, s.Clock)
	s.Moved = append(s.Moved, canary, m)
	return true
}

// lostCanary returns a canary that an earlier try has harmed, and that cannot show whether this one is better; or nil.
func (s *stepper) lostCanary() *Member {
	if !s.builtIn || s.Waived > 0 || s.before.Wave > CanaryWave {
		return nil
	}
	alone := s.count(filter(everyone).in(CanaryWave)) == 1
	for _, m := range s.first(at(v1.StagePending, v1.StageSkipped).in(CanaryWave), maxCandidates) {
		// If the only canary has got this try, its wave halts as one in which no cluster has passed.
		if m.Harmed && s.gone(m) && (!alone || m.ReleasedAt.IsZero()) {
			return m
		}
	}
	return nil
}
