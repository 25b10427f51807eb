package form

import (
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// Migration carries values from one version of a template to the next. Its
// parts apply in the order drop, rename, map, set.
type Migration struct {
	tree.Source `json:"-"`

	From   int                          `json:"from" required:"true" doc:"The version whose values this step reads."`
	Drop   []string                     `json:"drop,omitempty" doc:"Keys that are gone."`
	Rename map[string]string            `json:"rename,omitempty" doc:"New keys, by old key."`
	Map    map[string]map[string]string `json:"map,omitempty" doc:"For each key, new values by old value."`
	Set    map[string]*tree.Node        `json:"set,omitempty" doc:"Values for the clusters that come from that version and set none."`
}

// Migrate returns stored answers as the version after the step knows them.
func (m Migration) Migrate(before Answers) Answers {
	after := make(Answers, len(before))
	for _, key := range slices.Sorted(maps.Keys(before)) {
		renamed, kept := m.key(key)
		if _, taken := after[renamed]; kept && (!taken || renamed != key) {
			answer := before[key]
			answer.Value = m.value(renamed, answer.Value)
			after[renamed] = answer
		}
	}
	for key, value := range m.Set {
		if answer, ok := after[key]; !ok || answer.Origin == FromDefault || answer.Origin == FromMigration {
			after[key] = Answer{Value: value, Origin: FromMigration}
		}
	}
	return after
}

func (m Migration) key(old string) (key string, kept bool) {
	if renamed, ok := m.Rename[old]; ok {
		return renamed, true
	}
	return old, !slices.Contains(m.Drop, old)
}

func (m Migration) value(key string, old *tree.Node) *tree.Node {
	mapped := *old
	if text, ok := m.Map[key][old.Text]; ok && old.Scalar() {
		mapped.Kind, mapped.Text = tree.String, text
	}
	if old.Kind == tree.List {
		mapped.Items = make([]*tree.Node, len(old.Items))
		for i, item := range old.Items {
			mapped.Items[i] = m.value(key, item)
		}
	}
	return &mapped
}

// FormerKeys returns the keys that a field has had in earlier versions.
func FormerKeys(key string, steps []Migration) (former []string) {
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

// Modernise lets a file written for an older version keep working. It changes
// only what the schema would refuse, and warns of each change.
func (s *Schema) Modernise(values *tree.Node, steps []Migration) (*tree.Node, problem.List) {
	if len(steps) == 0 || !values.Is(tree.Map) {
		return values, nil
	}
	var problems problem.List
	modern := &tree.Node{Kind: tree.Map, At: values.At}
	for _, old := range values.Items {
		value := s.modernise(old, steps)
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
			problems.Warn(old.At, old.Key, "%s has a value of an older version, which is read as its new one; update it here", old.Key)
		}
		modern.Items = append(modern.Items, value)
	}
	return modern, problems
}

// modernise returns a value as it is if it fits or no step helps, and nil if its key was dropped.
func (s *Schema) modernise(written *tree.Node, steps []Migration) *tree.Node {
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

func (s *Schema) accepts(written *tree.Node) bool {
	p := s.byKey[written.Key]
	if p == nil || p.Broken || isEmpty(written) || isReference(written) {
		return p != nil
	}
	_, problems := p.read(written)
	return problems == nil
}

// CheckMigrations finds the steps of a version that cannot work. The last step
// must arrive at the schema; earlier ones arrive at versions that may be gone.
func (s *Schema) CheckMigrations(version int, steps []Migration) problem.List {
	var problems problem.List
	seen := map[int]bool{}
	for _, step := range steps {
		if step.From < 1 || step.From >= version || seen[step.From] {
			problems.Add(step.At("from"), "from", "migration from %d: from must be an earlier version, each once", step.From)
		}
		seen[step.From] = true
		if slices.ContainsFunc(steps, func(other Migration) bool { return other.From > step.From }) {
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
