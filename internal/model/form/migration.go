package form

import (
	"cmp"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Step is a migration on the way between two versions, in either direction.
type Step struct {
	v1.MigrationStep
	// reversed tells that Map is a guess: the older version may well take the value as it is.
	reversed bool
}

// Steps is a chain of migrations, in the order that they apply.
type Steps []Step

// With returns the chain with the steps of a newer version, which take the place of any from the same version.
func (s Steps) With(newer []v1.MigrationStep) Steps {
	byVersion := map[int]Step{}
	for _, step := range s {
		byVersion[step.From] = step
	}
	for _, migration := range newer {
		byVersion[migration.From] = Step{MigrationStep: migration}
	}
	return slices.SortedFunc(maps.Values(byVersion), func(a, b Step) int { return cmp.Compare(a.From, b.From) })
}

// Since returns the steps that start from a version or a later one.
func (s Steps) Since(version int) Steps {
	return slices.DeleteFunc(slices.Clone(s), func(step Step) bool { return step.From < version })
}

// Migrate returns a copy of stored answers as the version after the steps knows them.
func (s Steps) Migrate(answers Answers) Answers {
	answers = maps.Clone(answers)
	for _, step := range s {
		answers = step.migrate(answers)
	}
	return answers
}

// Reverse returns the way back. It takes back renames, and the mappings that
// lead to a value from one other only. What was dropped does not return.
func (s Steps) Reverse() (back Steps) {
	for _, step := range slices.Backward(s) {
		reversed := Step{
			MigrationStep: v1.MigrationStep{From: step.From, Rename: invert(step.Rename), Map: map[string]map[string]string{}},
			reversed:      true,
		}
		for key, values := range step.Map {
			old, _ := reversed.key(key)
			reversed.Map[old] = invert(values)
		}
		back = append(back, reversed)
	}
	return back
}

// Exact returns a way back that takes every mapping back, also where the older version would accept the value as it is.
func (s Steps) Exact() Steps {
	exact := slices.Clone(s)
	for i := range exact {
		exact[i].reversed = false
	}
	return exact
}

func invert(pairs map[string]string) map[string]string {
	inverse, count := map[string]string{}, map[string]int{}
	for from, to := range pairs {
		inverse[to] = from
		count[to]++
	}
	maps.DeleteFunc(inverse, func(to, _ string) bool { return count[to] > 1 })
	return inverse
}

// Key returns what the steps make of a key, unless they drop it.
func (s Steps) Key(old string) (key string, kept bool) {
	key, kept = old, true
	for i := 0; i < len(s) && kept; i++ {
		key, kept = s[i].key(key)
	}
	return key, kept
}

// Text returns what the steps make of the text of a value that has a key before them.
func (s Steps) Text(key, text string) string {
	for _, step := range s {
		key, _ = step.key(key)
		mapped, ok := step.Map[key][text]
		if ok {
			text = mapped
		}
	}
	return text
}

func (m Step) migrate(before Answers) Answers {
	after := make(Answers, len(before))
	for _, key := range slices.Sorted(maps.Keys(before)) {
		renamed, kept := m.key(key)
		_, taken := after[renamed]
		if kept && (!taken || renamed != key) {
			answer := before[key]
			if !m.reversed {
				answer.Value = m.value(renamed, answer.Value)
			}
			after[renamed] = answer
		}
	}
	for key, value := range m.Set {
		answer, ok := after[key]
		if !ok || answer.Origin == v1.OriginDefault || answer.Origin == v1.OriginMigration {
			after[key] = Answer{Value: value, Origin: v1.OriginMigration}
		}
	}
	return after
}

func (m Step) key(old string) (key string, kept bool) {
	renamed, ok := m.Rename[old]
	if ok {
		return renamed, true
	}
	return old, !slices.Contains(m.Drop, old)
}

func (m Step) value(key string, old *v1.Node) *v1.Node {
	if IsMarked(old) && old.Get("value").Scalar() {
		return old.With("value", m.value(key, old.Get("value")))
	}
	mapped := *old
	text, ok := m.Map[key][old.Text]
	if ok && old.Scalar() {
		mapped.Kind, mapped.Text = v1.StringNode, text
	}
	if old.Kind == v1.ListNode {
		mapped.Items = make([]*v1.Node, len(old.Items))
		for i, item := range old.Items {
			mapped.Items[i] = m.value(key, item)
		}
	}
	return &mapped
}

// FormerKeys returns the keys that a field has had in earlier versions.
func FormerKeys(key string, steps Steps) (former []string) {
	for _, step := range slices.Backward(steps) {
		for _, old := range slices.Sorted(maps.Keys(step.Rename)) {
			if step.Rename[old] == key {
				key, former = old, append(former, old)
				break
			}
		}
	}
	return former
}

// Modernise lets a file written for another version keep working. It changes
// only what the schema would refuse, and warns of each change.
func (s *Schema) Modernise(values *v1.Node, steps Steps) (*v1.Node, v1.Problems) {
	if len(steps) == 0 || !values.Is(v1.MapNode) {
		return values, nil
	}
	var problems v1.Problems
	modern := &v1.Node{Kind: v1.MapNode, At: values.At}
	for _, old := range values.Items {
		value := s.modernize(old, steps)
		switch {
		case value == nil:
			problems.Warn(old.At, old.Key, "%s is ignored: %s has dropped it", old.Key, s.owner)
			continue
		case value.Key != old.Key && (values.Get(value.Key) != nil || modern.Get(value.Key) != nil):
			problems.Add(old.At, old.Key, "%s is now called %s, which is given too; remove one", old.Key, value.Key)
			continue
		case value.Key != old.Key:
			problems.Warn(old.At, old.Key, "%s is called %s in %s; rename it here", old.Key, value.Key, s.owner)
		case value != old:
			problems.Warn(old.At, old.Key, "%s has a value of another version, which is read as %s spells it; update it here", old.Key, s.owner)
		}
		modern.Items = append(modern.Items, value)
	}
	return modern, problems
}

// modernize returns a value as it is if it fits or no step helps, and nil if its key was dropped.
func (s *Schema) modernize(written *v1.Node, steps Steps) *v1.Node {
	if s.accepts(written) {
		return written
	}
	value := written
	for _, step := range steps {
		key, kept := value.Key, true
		if s.byKey[written.Key] == nil {
			key, kept = step.key(key)
		}
		if !kept {
			return nil
		}
		value = step.value(key, value).Named(key)
	}
	if s.accepts(value) || value.Key != written.Key && s.byKey[value.Key] != nil {
		return value
	}
	return written
}

func (s *Schema) accepts(written *v1.Node) bool {
	p := s.byKey[written.Key]
	if p == nil {
		return false
	}
	if !p.IsSecret() && !slices.ContainsFunc(itemsOf(written), hasPlaceholder) || !p.CanHide() {
		p, written = p.unmark(written, Input{})
	}
	if p.Broken || IsEmpty(written) || isReference(written) || slices.ContainsFunc(itemsOf(written), hasPlaceholder) {
		return true
	}
	_, problems := p.read(written)
	return problems == nil
}

// CheckMigrations finds the steps of a version that cannot work. The last step
// must arrive at the schema; earlier ones arrive at versions that may be gone.
func (s *Schema) CheckMigrations(version int, steps []v1.MigrationStep) v1.Problems {
	var problems v1.Problems
	seen := map[int]bool{}
	for _, step := range steps {
		if step.From < 1 || step.From >= version || seen[step.From] {
			problems.Add(step.At("from"), "from", "migration from %d: from must be an earlier version, each once", step.From)
		}
		seen[step.From] = true
		if slices.ContainsFunc(steps, func(other v1.MigrationStep) bool { return other.From > step.From }) {
			continue
		}
		for _, key := range slices.Concat(slices.Sorted(maps.Values(step.Rename)), slices.Sorted(maps.Keys(step.Map)), slices.Sorted(maps.Keys(step.Set))) {
			if s.byKey[key] == nil {
				problems.Add(step.At(), key, "migration from %d: no parameter %q%s", step.From, key, problem.Suggest(key, s.Keys()))
			} else if value := step.Set[key]; value != nil && !s.byKey[key].Broken {
				_, complaints := s.byKey[key].read(value)
				problems.Merge(complaints.In("migration: set"))
			}
		}
	}
	return problems
}
