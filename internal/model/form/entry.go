package form

import (
	"cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Entries returns the form as it stands with some answers: its headers, and the inputs that apply. The fields are those that the schema was made from.
func (s *Schema) Entries(fields []v1.FormField, in Input, answers Answers) []v1.FormEntry {
	entries := []v1.FormEntry{}
	for i := range fields {
		p := s.byKey[fields[i].Key]
		if fields[i].Header != "" {
			entries = append(entries, v1.FormEntry{Header: fields[i].Header, Control: "header", Span: widest})
		} else if p != nil && p.FormField == &fields[i] && !p.Broken && p.Applies(answers) {
			entries = append(entries, p.entry(in, answers[p.Key]))
		}
	}
	return entries
}

// widest is how many columns a form has.
const widest = 4

func (p *Param) entry(in Input, answer Answer) v1.FormEntry {
	text := func(bound *v1.Node) string { return cmp.Or(bound, &v1.Node{}).Text }
	span := 1
	if p.IsObject() {
		span = widest
	}
	e := v1.FormEntry{
		Key:         p.Key,
		Title:       cmp.Or(p.Title, p.Key),
		Description: p.Description,
		Span:        *cmp.Or(p.Span, new(span)),
		Control: scalarType(
			p.FormField,
		),
		Format:   p.Format,
		Choices:  p.choices,
		Min:      text(p.Min),
		Max:      text(p.Max),
		MinItems: p.MinItems,
		MaxItems: p.MaxItems,
		Required: !p.Optional && !p.Autoselect && p.fallback == nil && p.MinValues() > 0 && answer.Origin != v1.OriginProfile &&
			answer.Origin != v1.OriginMigration,
		Immutable:  p.Immutable,
		Locked:     p.locked(in),
		Origin:     answer.Origin,
		Catalog:    p.Catalog,
		Autoselect: p.Autoselect,
	}
	switch {
	case p.IsSecret() || answer.Marked || in.Prior[p.Key].Marked && answer.Value == nil:
		e.Control, e.Choices, e.Stored = "password", nil, in.Prior[p.Key].Origin == v1.OriginUser
		if e.Stored && p.IsList() {
			e.StoredItems = in.Prior[p.Key].ItemIDs()
		}
		return e
	case p.Catalog != "":
		e.Control = "record"
		prior := in.Prior[p.Key]
		if prior.Catalog == p.Catalog {
			e.Held = prior.Texts()
		}
	case answer.IsObject():
		e.Value = []string{objectText(answer.Value)}
		return e
	case p.choices != nil:
		e.Control = "choice"
	}
	e.Value = answer.Texts()
	return e
}
