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

// BuiltIn returns that policy. Its waves select by health and number, so whoever begins a rollout places the members.
func BuiltIn() *Policy {
	p, _ := Compile(v1.PolicySpec{Offline: "skip"})
	p.builtIn, p.Waves = true, nil
	for _, name := range []string{"canary", "tenth", "rest"} {
		p.Waves = append(p.Waves, Wave{Name: name, selector: labels.Everything()})
	}
	return p
}

// followers returns the members that cannot take part in a wave, and are to be released without waiting for one.
func (s *stepper) followers(members []*Member) []*Member {
	if !s.builtIn {
		return nil
	}
	trying := slices.ContainsFunc(at(members, v1.StagePending, v1.StageReleased), func(m *Member) bool { return m.Wave == CanaryWave })
	proven := len(at(members, v1.StagePassed)) > 0 && !trying || s.Waived > 0
	return slices.DeleteFunc(at(members, v1.StagePending), func(m *Member) bool {
		follows := m.SeenAt.IsZero() || proven && s.gone(m)
		return !follows
	})
}

// replaceCanary puts an available cluster in the place of a canary that has gone away before its release.
// One that goes silent after its release is not replaced, since the change may have cut it off; nor is one that an earlier try has harmed.
func (s *stepper) replaceCanary(members []*Member) {
	if !s.builtIn {
		return
	}
	canaries := slices.DeleteFunc(at(members, v1.StagePending), func(m *Member) bool { return m.Wave != CanaryWave })
	if len(canaries) != 1 || canaries[0].Harmed || !s.gone(canaries[0]) {
		return
	}
	available := slices.DeleteFunc(at(members, v1.StagePending), func(m *Member) bool { return m.SameObjects || m.Unavailable(s.now) != "" })
	if len(available) == 0 {
		return
	}
	m := available[max(0, slices.IndexFunc(available, func(m *Member) bool { return m.Ready }))]
	canaries[0].Wave, m.Wave = m.Wave, CanaryWave
	s.Moved = append(s.Moved, canaries[0], m)
}

// lostCanary returns a canary that an earlier try has harmed, and that cannot show whether this one is better; or nil.
func (s *stepper) lostCanary(members []*Member) *Member {
	if !s.builtIn || s.Waived > 0 || s.progress.Wave > CanaryWave {
		return nil
	}
	for _, m := range at(members, v1.StagePending, v1.StageSkipped) {
		if m.Wave == CanaryWave && m.Harmed && s.gone(m) {
			return m
		}
	}
	return nil
}
