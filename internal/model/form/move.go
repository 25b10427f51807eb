package form

import (
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Moves returns what the steps make of each field of another schema, for a client that has unsaved values.
// It leaves out the fields that are dropped or have no place here, and passwords that would become visible.
func (s *Schema) Moves(from *Schema, steps Steps) []v1.FieldMove {
	moves := []v1.FieldMove{}
	for key, old := range steps.formerKeys(from.Keys()) {
		p := s.byKey[key]
		if p == nil || from.byKey[old].IsSecret() && !p.IsSecret() {
			continue
		}
		moves = append(moves, v1.FieldMove{From: old, To: key, Values: p.mappedTexts(old, steps)})
	}
	slices.SortFunc(moves, func(a, b v1.FieldMove) int { return strings.Compare(a.From, b.From) })
	return moves
}

// Migrate is Steps.Migrate for steps that lead to this schema. On the way back
// to an older version, it also takes back the mappings of values that this one refuses.
func (s *Schema) Migrate(answers Answers, steps Steps) Answers {
	migrated := steps.Migrate(answers)
	if !steps.isReversed() {
		return migrated
	}
	for key, old := range steps.formerKeys(slices.Collect(maps.Keys(answers))) {
		p, answer := s.byKey[key], migrated[key]
		if p == nil || answer.Value == nil {
			continue
		}
		mapping := Step{MigrationStep: v1.MigrationStep{Map: map[string]map[string]string{key: p.mappedTexts(old, steps)}}}
		answer.Value = mapping.value(key, answer.Value)
		migrated[key] = answer
	}
	return migrated
}

func (s Steps) isReversed() bool { return len(s) > 0 && s[0].reversed }

// formerKeys returns some keys by what the steps make of them, without those that are dropped or displaced by a rename.
func (s Steps) formerKeys(keys []string) map[string]string {
	answers := make(Answers, len(keys))
	for _, key := range keys {
		answers[key] = Answer{Value: tree.Text(key), Origin: v1.OriginUser}
	}
	for _, step := range s {
		answers = Step{MigrationStep: v1.MigrationStep{Drop: step.Drop, Rename: step.Rename}}.migrate(answers)
	}
	former := make(map[string]string, len(answers))
	for key, answer := range answers {
		former[key] = answer.Value.Text
	}
	return former
}

// mappedTexts returns the texts that the steps change on their way from an old key to this field.
func (p *Param) mappedTexts(old string, steps Steps) map[string]string {
	mapped, key := map[string]string{}, old
	for _, step := range steps {
		key, _ = step.key(key)
		for text := range step.Map[key] {
			now := steps.Text(old, text)
			if now != text && (!steps.isReversed() || !p.takes(text)) {
				mapped[text] = now
			}
		}
	}
	return mapped
}

func (p *Param) takes(text string) bool {
	if p.Broken {
		return true
	}
	_, complaint := p.readItem(tree.Text(text))
	return complaint == ""
}
