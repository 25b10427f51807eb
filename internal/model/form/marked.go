package form

import (
	"cmp"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A value that is written as {secret: true, value: …} is marked. In a field of free text its answer is then as secret as a password.
// Any other field uses and shows it. Where nothing is stored, a mark may also have a placeholder, to use in place of a secret.

const placeholderKey = "placeholder"

// IsMarked reports whether a value is written as {secret: true, value: TEXT}.
func IsMarked(written *v1.Node) bool {
	secret, _ := tree.ParseBool(written.TextOf("secret"))
	return secret && len(written.Without("secret", "value", placeholderKey).Items) == 0
}

// HoldsMark reports whether a value, or an item of it, is marked.
func HoldsMark(written *v1.Node) bool { return slices.ContainsFunc(itemsOf(written), IsMarked) }

// Mark returns {secret: true, value: …} in place of a scalar.
func Mark(scalar *v1.Node) *v1.Node {
	return &v1.Node{Kind: v1.MapNode, Key: scalar.Key, At: scalar.At, Items: []*v1.Node{
		{Kind: v1.BoolNode, Key: "secret", Text: "true", At: scalar.At},
		{Kind: scalar.Kind, Key: "value", Text: scalar.Text, At: scalar.At},
	}}
}

// WithPlaceholder returns a marked value with a text that a field takes, unchecked, if it would keep the value secret.
// Only an Input with a Placeholder uses it.
func WithPlaceholder(marked *v1.Node, text string) *v1.Node {
	return marked.With(placeholderKey, tree.Text(text)).Sorted() // As in the stored state of a profile.
}

func hasPlaceholder(written *v1.Node) bool {
	return IsMarked(written) && written.Get(placeholderKey) != nil
}

// CanHide reports whether the field keeps a marked value secret.
func (p *Param) CanHide() bool {
	return p.IsSecret() || scalarType(p.FormField) == "string" && !p.IsObject() && p.choices == nil && p.Catalog == "" && !p.isPublic
}

// Shows reports whether the field takes a marked value, and cannot keep it secret.
func (p *Param) Shows(marked *v1.Node) bool {
	if p.Broken || p.CanHide() {
		return false
	}
	reader, value := p.unmark(marked, Input{})
	_, problems := reader.read(value)
	return problems == nil
}

// forMarked returns the field as it reads a marked value. A placeholder need not fit its rules.
func (p *Param) forMarked(isPlaceholder bool) *Param {
	reader, field := *p, *p.FormField
	reader.FormField, reader.readsMarked, reader.readsPlaceholder = &field, true, isPlaceholder
	if isPlaceholder {
		field.Unchecked, field.Unique = true, false
		if !p.IsSecret() {
			field.Format = ""
		}
	}
	return &reader
}

// unmark returns a value without its marks, and the field as it reads that.
func (p *Param) unmark(written *v1.Node, in Input) (*Param, *v1.Node) {
	if p.IsObject() || !HoldsMark(written) {
		return p, written
	}
	isPlaceholder := in.Placeholder != nil && p.CanHide() && slices.ContainsFunc(itemsOf(written), hasPlaceholder)
	return p.forMarked(isPlaceholder), mapItems(written, func(item *v1.Node) *v1.Node {
		value := item.Get("value")
		if !IsMarked(item) || !value.Scalar() {
			return item
		}
		if isPlaceholder {
			value = cmp.Or(item.Get(placeholderKey), value)
		}
		return &v1.Node{Kind: value.Kind, Key: item.Key, Text: value.Text, At: item.At}
	})
}

// keepsMarked reports whether a value stands for a stored one that is marked, and that the field goes on hiding.
func (p *Param) keepsMarked(written *v1.Node, in Input) bool {
	prior, filled := in.Prior[p.Key]
	namesSource := func(item *v1.Node) bool { return isKeep(item) && len(item.Without("keep", "index", "id").Items) > 0 }
	return p.CanHide() && (prior.Marked || !filled && in.Placeholder != nil) &&
		(isKeep(written) || p.IsList() && keepsItems(written)) && !slices.ContainsFunc(itemsOf(written), namesSource)
}

// rereadRemembered is reread for a value that no document gives any more.
func (p *Param) rereadRemembered(prior Answer, in Input) (Answer, v1.Problems) {
	switch {
	case !prior.Marked:
		return p.reread(prior.Value, prior.Origin, in)
	case !p.CanHide():
		const message = "%s can no longer be secret, and the stored value is not made visible; give it a value"
		return Answer{}, v1.Problems{v1.NewProblem(in.Where(p.Key), p.Key, message, p.Key)}
	}
	return p.forMarked(prior.IsPlaceholder).reread(prior.Value, prior.Origin, in)
}

// revealed returns the value as it is written to give this answer again.
func (a Answer) revealed() *v1.Node {
	if !a.Marked {
		return a.Value
	}
	return mapItems(a.Value, func(item *v1.Node) *v1.Node {
		if a.IsPlaceholder {
			return WithPlaceholder(Mark(item), item.Text)
		}
		return Mark(item)
	})
}

// WarnOfShown returns one warning that names the fields which show a marked value in some maps of values, or nil.
func (s *Schema) WarnOfShown(all ...*v1.Node) (problems v1.Problems) {
	var first v1.Position
	shown := map[string]bool{}
	for _, values := range all {
		for _, value := range values.Children() {
			if p := s.byKey[value.Key]; p != nil && !p.Broken && !p.IsObject() && !p.CanHide() && HoldsMark(value) {
				first, shown[value.Key] = cmp.Or(first, value.At), true
			}
		}
	}
	if len(shown) > 0 {
		problems.Warn(first, "values", "what is encrypted or marked as secret is shown for %s; "+
			"only free text stays secret, and only if no when, where or certificate reads it",
			problem.Names(s.noun, slices.Sorted(maps.Keys(shown))))
	}
	return problems
}

// ChangesMarked is ChangesObject for the values that are secret only by their mark.
func (s *Schema) ChangesMarked(prior, answers Answers, known v1.Problems) bool {
	return s.changes(prior, answers, known, func(p *Param, answer Answer) bool { return answer.Marked && !p.IsSecret() })
}
