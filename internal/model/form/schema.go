package form

import (
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/pattern"
)

// Schema is a checked list of fields.
type Schema struct {
	// Params are the inputs as they were written, except that each comes after
	// those that its when and where depend on.
	Params []*Param
	byKey  map[string]*Param
	// written holds the inputs in the author's order.
	written []*Param
	// noun and owner name a field in messages: `no parameter "x" in edge v2`.
	noun, owner string
}

// Param is an input of a schema, ready to read values.
type Param struct {
	*v1.FormField
	// Broken tells that the field has a mistake, so its values are not judged.
	Broken bool
	// Filter is Where, parsed.
	Filter map[string]Text

	pattern  *pattern.Pattern
	min, max any
	choices  []string
	fallback *v1.Node
	// conditions holds the texts that when accepts, and unset what a field with no value counts as, by key.
	conditions, unset map[string][]string
	// isPublic tells that a when or a Text reads the value, which shows it.
	isPublic bool
	// These are set in the copy that forMarked returns.
	readsMarked, readsPlaceholder bool
}

// Parameters compiles a template's form. Its name, such as "edge v2", is for messages.
func Parameters(name string, fields []v1.FormField) (*Schema, v1.Problems) {
	return compile(&Schema{noun: "parameter", owner: name}, fields)
}

// Fields compiles the schema of a catalog's records.
func Fields(catalog string, fields []v1.FormField) (*Schema, v1.Problems) {
	schema, problems := compile(&Schema{noun: "field", owner: "catalog " + catalog}, fields)
	for _, p := range schema.Params {
		if p.Catalog != "" {
			p.Broken = true
			problems.Add(p.At("catalog"), p.Key, "field %s: a record cannot choose from a catalog; only a template's parameters can", p.Key)
		}
		if p.IsObject() {
			p.Broken = true
			problems.Add(p.At("type"), p.Key, "field %s: a record cannot hold an object; only a template's parameters can", p.Key)
		}
	}
	return schema, problems
}

// compile returns a schema even if some fields have mistakes, so that the
// values of the others can be checked in the same run.
func compile(s *Schema, fields []v1.FormField) (*Schema, v1.Problems) {
	var problems v1.Problems
	s.byKey = make(map[string]*Param, len(fields))
	for i := range fields {
		f := &fields[i]
		first := s.byKey[f.Key]
		switch {
		case f.Header != "":
			if f.Key != "" || len(f.Node.Children()) > 1 {
				problems.Add(f.At(), "header", "header %s takes no other property; make the field an entry of its own", problem.Quote(f.Header))
			}
		case f.Key == "":
			problems.Add(f.At(), "key", "%s number %d needs a key", s.noun, i+1)
		case first != nil:
			problems.Add(f.At("key"), f.Key, "%s %s is declared twice, first on line %d", s.noun, f.Key, first.At().Line)
		default:
			s.byKey[f.Key] = &Param{FormField: f}
			s.written = append(s.written, s.byKey[f.Key])
		}
	}
	for _, step := range []func(*mistakes){checkProperties, checkObject, readChoices, readConditions, readFilter} {
		for _, p := range s.written {
			step(&mistakes{s, p, &problems})
		}
	}
	for _, p := range s.written {
		s.place(p, nil, &problems)
	}
	return s, problems
}

// place appends p to s.Params after all that it depends on.
func (s *Schema) place(p *Param, waiting []string, problems *v1.Problems) {
	if p == nil || slices.Contains(s.Params, p) {
		return
	}
	i := slices.Index(waiting, p.Key)
	if i >= 0 {
		(&mistakes{s, p, problems}).add("key", "depends on itself through when or where: %s", strings.Join(append(waiting[i:], p.Key), " → "))
		return
	}
	for _, key := range p.DependsOn() {
		s.place(s.byKey[key], append(waiting, p.Key), problems)
	}
	s.Params = append(s.Params, p)
}

// DependsOn returns the keys that the field's when and where read.
func (p *Param) DependsOn() []string {
	keys := slices.Collect(maps.Keys(p.When))
	for _, text := range p.Filter {
		keys = append(keys, text.Keys()...)
	}
	slices.Sort(keys)
	return keys
}

// Param returns the input with the given key, or nil.
func (s *Schema) Param(key string) *Param { return s.byKey[key] }

// Keys returns the keys of all inputs in the author's order.
func (s *Schema) Keys() []string {
	keys := make([]string, len(s.written))
	for i, p := range s.written {
		keys[i] = p.Key
	}
	return keys
}

// Holds reports whether stored answers, which may be of another schema, are good answers to this one.
func (s *Schema) Holds(answers Answers) bool {
	for key, answer := range answers {
		p := s.byKey[key]
		if p == nil || p.IsSecret() != (answer.Secret && !answer.Marked) || answer.Marked && !p.CanHide() || !s.accepts(answer.revealed().Named(key)) {
			return false
		}
	}
	return true
}

// Summary returns a record on one line: the values of its identifier fields.
// All fields count unless they opt out, or some opt in. Secrets never do.
func (s *Schema) Summary(answers Answers) string {
	optedIn := slices.ContainsFunc(s.written, func(p *Param) bool { return p.Identifier != nil && *p.Identifier })
	var shown []string
	for _, p := range s.written {
		identifies := p.Identifier == nil && !optedIn || p.Identifier != nil && *p.Identifier
		answer, ok := answers.Active(p.Key)
		if ok && identifies && !p.IsSecret() && !answer.Secret {
			shown = append(shown, Answer{Value: answer.Shown()}.Texts()...)
		}
	}
	return strings.Join(shown, ", ")
}
