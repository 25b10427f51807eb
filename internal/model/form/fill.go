package form

import (
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Input is what fills a form.
type Input struct {
	// Values is the map that the user wrote, and At the place to add to it.
	Values *v1.Node
	At     v1.Position
	// Profile holds the values that beat defaults. It may have keys that the schema does not.
	Profile *v1.Node
	// Prior holds the stored answers, already migrated to this schema.
	Prior Answers
	// Upgrade tells that this schema is a newer version of Prior's. Only then may
	// a field stop being immutable: going back to an older one must not unlock it.
	Upgrade bool
	// Placeholder stands in for {keep: true} where nothing is stored. Without
	// it, that is an error.
	Placeholder func(key string) string
}

// Where returns the place of a key's value, or the place to add one.
func (in Input) Where(key string) v1.Position {
	value := in.Values.Get(key)
	if value != nil {
		return value.At
	}
	return in.At
}

// Fill reads every value by its field and supplies defaults. It leaves records
// as names, and an autoselect field short of them: the inventory decides those.
func (s *Schema) Fill(in Input) (Answers, v1.Problems) {
	var problems v1.Problems
	if !in.Values.Absent() && in.Values.Kind != v1.MapNode {
		problems.Add(in.Values.At, "values", "values must be a map of keys, not %s", in.Values.Kind)
		return Answers{}, problems
	}
	for _, value := range in.Values.Children() {
		if s.byKey[value.Key] == nil {
			problems.Add(value.At, value.Key, "no %s %s in %s%s", s.noun, problem.Quote(value.Key), s.owner, problem.Suggest(value.Key, s.Keys()))
		}
	}
	answers := make(Answers, len(s.Params))
	unknown := map[string]bool{} // Fields in error: what depends on them cannot be judged.
	for _, p := range s.Params {
		prior, filled := in.Prior[p.Key]
		switch {
		case p.Broken || slices.ContainsFunc(slices.Collect(maps.Keys(p.When)), func(key string) bool { return unknown[key] }):
			unknown[p.Key] = true
		case p.Applies(answers):
			answer, complaints := p.fill(in)
			problems.Merge(complaints)
			if complaints.Failed() {
				unknown[p.Key] = true
			} else if answer.Value != nil {
				if answer.Secret && p.IsList() && answer.Origin == v1.OriginUser {
					answer.IDs = numberItems(answer.Value, prior)
				}
				if prior.Marked && !answer.Secret && answer.Origin == v1.OriginUser {
					problems.Warn(in.Where(p.Key), p.Key, "%s was secret; the new value is not marked so, and is shown", p.Key)
				}
				answers[p.Key] = answer
			}
		case filled && (p.Immutable || (p.IsSecret() || prior.Marked) && standsFor(in.Values.Get(p.Key), prior)):
			prior.Idle = true
			answers[p.Key] = prior
		case !IsEmpty(in.Values.Get(p.Key)):
			problems.Warn(in.Where(p.Key), p.Key, "%s is ignored: it applies only when %s", p.Key, p.condition())
		}
	}
	return answers, problems
}

// Applies reports whether the field's when holds. A list meets a condition if any item does.
func (p *Param) Applies(answers Answers) bool {
	for key, wanted := range p.conditions {
		texts := p.unset[key]
		answer, ok := answers.Active(key)
		if ok {
			texts = answer.Texts()
		}
		if !slices.ContainsFunc(texts, func(text string) bool { return slices.Contains(wanted, text) }) {
			return false
		}
	}
	return true
}

func (p *Param) condition() string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(p.conditions)) {
		parts = append(parts, key+" is "+strings.Join(p.conditions[key], " or "))
	}
	return strings.Join(parts, " and ")
}

// fill returns the field's answer, which has no Value if the field stays empty.
func (p *Param) fill(in Input) (Answer, v1.Problems) {
	written, unknown := p.unmaskURLs(p.dereference(in.Values.Get(p.Key)), in)
	if unknown != nil {
		return Answer{}, unknown
	}
	reader, written := p.unmark(written, in)
	profileReader, inherited := p.unmark(in.Profile.Get(p.Key), in)
	prior := in.Prior[p.Key]
	remembered := prior.Origin == v1.OriginMigration || (prior.Origin == v1.OriginDefault || prior.Origin == v1.OriginProfile) && p.Immutable

	switch {
	case p.keeps(written):
		return reader.fillKept(written, in)
	case p.keepsMarked(written, in):
		return p.forMarked(prior.IsPlaceholder || reader.readsPlaceholder).fillKept(written, in)
	case isNewCiphertext(written, prior):
		return Answer{}, v1.Problems{v1.NewProblem(hidden.FindCiphertext(written).At, p.Key, "%s: %s", p.Key, hidden.NotAValue)}
	case !IsEmpty(written) || written.Is(v1.ListNode) && (p.MinValues() == 0 || !p.Optional): // [] is a choice, not a gap for a default.
		value, problems := reader.read(written)
		return reader.Answer(value, v1.OriginUser), problems
	case written.Is(v1.ListNode):
		return Answer{}, nil
	case remembered && !IsEmpty(prior.Value):
		return p.rereadRemembered(prior, in)
	case !IsEmpty(inherited) || inherited.Is(v1.ListNode) && p.MinValues() == 0:
		value, problems := profileReader.read(inherited)
		return profileReader.Answer(value, v1.OriginProfile), problems.In("the profile's value")
	case p.fallback != nil:
		return p.Answer(p.fallback, v1.OriginDefault), nil
	case p.MinValues() == 0:
		return p.Answer(&v1.Node{Kind: v1.ListNode}, v1.OriginDefault), nil
	case p.Optional || p.Autoselect:
		return Answer{}, nil
	}
	why := ""
	if len(p.conditions) > 0 {
		why = " when " + p.condition()
	}
	return Answer{}, v1.Problems{v1.NewProblem(in.Where(p.Key), p.Key, "%s is required%s; give it a value", p.Key, why)}
}

// isNewCiphertext lets a value pass that is stored already, so that it blocks no other change.
func isNewCiphertext(written *v1.Node, prior Answer) bool {
	found := hidden.FindCiphertext(written)
	return found != nil && !slices.Contains(textsIn(prior.Value), found.Text)
}

func (p *Param) dereference(written *v1.Node) *v1.Node {
	if p.IsSecret() && isReference(written) && written.Get("value").Scalar() && !p.IsList() && !NamesVault(written) && !IsMarked(written) {
		return &v1.Node{Kind: v1.StringNode, Text: written.TextOf("value"), At: written.At}
	}
	return written
}

// reread checks a stored value against the field as it is now.
func (p *Param) reread(stored *v1.Node, origin v1.ValueOrigin, in Input) (Answer, v1.Problems) {
	value, problems := p.read(stored)
	for i := range problems {
		problems[i].Position = in.Where(p.Key)
	}
	return p.Answer(value, origin), problems.In("stored value")
}

func (p *Param) keepNothing(in Input) (Answer, v1.Problems) {
	if in.Placeholder == nil {
		return Answer{}, v1.Problems{v1.NewProblem(in.Where(p.Key), p.Key, "%s: there is no stored value to keep; give the password", p.Key)}
	}
	value := tree.Text(in.Placeholder(p.Key))
	if p.IsList() {
		value = &v1.Node{Kind: v1.ListNode, Items: []*v1.Node{value}}
	}
	return p.Answer(value, v1.OriginPlaceholder), nil
}

// locked reports whether the field must keep its stored value.
func (p *Param) locked(in Input) bool {
	before := in.Prior[p.Key]
	return (p.Immutable || before.Immutable && !in.Upgrade) && !IsEmpty(before.Value) && !p.Unchecked
}

// CheckImmutable refuses a change to an immutable field that had a value. It
// passes over the fields that already have a problem.
func (s *Schema) CheckImmutable(in Input, answers Answers, known v1.Problems) v1.Problems {
	var problems v1.Problems
	for _, p := range s.Params {
		before, now := in.Prior[p.Key], answers[p.Key]
		if !p.locked(in) || p.Broken || before.Origin == v1.OriginPlaceholder || now.Origin == v1.OriginPlaceholder || now.IsPlaceholder ||
			slices.ContainsFunc(known, func(k v1.Problem) bool { return k.Field == p.Key && !k.Warning }) {
			continue
		}
		switch {
		case now.Value != nil && before.Catalog != now.Catalog:
			problems.Add(in.Where(p.Key), p.Key, "%s is immutable, so it cannot move from catalog %q to %q", p.Key, before.Catalog, now.Catalog)
		case slices.Equal(before.Texts(), now.Texts()):
		case before.Marked:
			problems.Add(in.Where(p.Key), p.Key, "%s is immutable; write {keep: true} to keep the stored value", p.Key)
		case before.Secret:
			problems.Add(in.Where(p.Key), p.Key, "%s is immutable; write {keep: true} to keep the stored password", p.Key)
		default:
			problems.Add(in.Where(p.Key), p.Key, "%s is immutable; set it back to %s", p.Key, before.Shown().AppendJSON(nil))
		}
	}
	return problems
}
