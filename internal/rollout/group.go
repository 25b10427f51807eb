package rollout

import (
	"cmp"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Group is all that the next step needs to know of most members. So a step counts them, and reads only a few.
type Group struct {
	Wave      int
	Stage     v1.RolloutStage
	Condition Condition
}

// Condition is what Judge has last found of a member, beyond its stage.
type Condition string

// The conditions. A pending member without one is available, and a released one is not ready yet.
const (
	// Unavailable is pending, and offline or paused. Gone has been so for long enough to be left behind.
	Unavailable Condition = "unavailable"
	Gone        Condition = "gone"
	// Unseen is pending under the built-in policy, and has never had an agent.
	Unseen Condition = "unseen"
	// Soaking is released and ready.
	Soaking Condition = "soaking"
	// Failing is released or has passed, and reports a failure that does not count yet.
	Failing Condition = "failing"
	// Recovered has failed and is ready again, and Replaced has failed and got another revision since.
	Recovered Condition = "recovered"
	Replaced  Condition = "replaced"
	// Behind was skipped after it had been released.
	Behind Condition = "behind"
)

// Counts is how many members each group has.
type Counts map[Group]int

// Members is a rollout's members as a step sees them. None of them may be due to be judged.
type Members struct {
	Counts Counts
	// Read returns the first members of a group, by name. If it cannot, it returns none, and its owner discards the step.
	Read func(group Group, limit int) []*Member
	// ChunkSize is the most that one step releases or moves.
	ChunkSize int
}

// filter selects groups.
type filter func(Group) bool

func everyone(Group) bool { return true }

func at(stages ...v1.RolloutStage) filter {
	return func(g Group) bool { return slices.Contains(stages, g.Stage) }
}

func (f filter) and(other filter) filter { return func(g Group) bool { return f(g) && other(g) } }

func (f filter) in(wave int) filter { return f.and(func(g Group) bool { return g.Wave == wave }) }

func (f filter) with(conditions ...Condition) filter {
	return f.and(func(g Group) bool { return slices.Contains(conditions, g.Condition) })
}

// At returns how many members are at one of some stages.
func (c Counts) At(stages ...v1.RolloutStage) int { return c.count(at(stages...)) }

// In is At for one wave.
func (c Counts) In(wave int, stages ...v1.RolloutStage) int { return c.count(at(stages...).in(wave)) }

// Total returns how many members there are.
func (c Counts) Total() int { return c.count(everyone) }

func (c Counts) count(selected filter) int {
	total := 0
	for group, count := range c {
		if selected(group) {
			total += count
		}
	}
	return total
}

// FirstAt returns the first members at some stages, by wave and name.
func (m Members) FirstAt(limit int, stages ...v1.RolloutStage) []*Member {
	return m.first(at(stages...), limit)
}

func (m Members) first(selected filter, limit int) []*Member {
	var found []*Member
	for group, count := range m.Counts {
		if count > 0 && selected(group) {
			found = append(found, m.Read(group, limit)...)
		}
	}
	slices.SortFunc(found, func(a, b *Member) int { return cmp.Or(a.Wave-b.Wave, cmp.Compare(a.Cluster, b.Cluster)) })
	return found[:min(len(found), limit)]
}

// describe names some members for a sentence, and returns the first.
func (m Members) describe(selected filter) (string, *Member) {
	found := m.first(selected, problem.MaxNames)
	if len(found) == 0 {
		return "", &Member{}
	}
	names := make([]string, len(found))
	for i, member := range found {
		names[i] = member.Cluster
	}
	return problem.FirstNames("cluster", names, m.Counts.count(selected)), found[0]
}
