package document

import (
	"encoding/json"
	"fmt"
)

// Whole is a document that is stored as it was written, and replaced as a whole: a policy, a profile or a Secret.
type Whole interface {
	Head() *Header
	// Content returns all that is not in its header.
	Content() any
}

// Content implements Whole.
func (p *Policy) Content() any { return p.Spec }

// Content implements Whole.
func (p *Profile) Content() any { return p.Spec }

// Content implements Whole.
func (s *Secret) Content() any { return map[string]any{"stringData": s.StringData} }

// Wholes returns the set's documents of those kinds.
func (s *Set) Wholes() []Whole {
	return appendWholes(appendWholes(appendWholes(nil, s.Policies), s.Profiles), s.Secrets)
}

func appendWholes[W Whole](all []Whole, some []W) []Whole {
	for _, doc := range some {
		all = append(all, doc)
	}
	return all
}

// Only returns the documents of one kind.
func Only[W Whole](all []Whole) (some []W) {
	for _, doc := range all {
		if typed, ok := doc.(W); ok {
			some = append(some, typed)
		}
	}
	return some
}

// SameWhole reports whether two documents of a kind say the same. Either may be nil.
func SameWhole(a, b Whole) bool {
	if a == nil || b == nil {
		return a == b
	}
	return Same(a.Head().Metadata, b.Head().Metadata) && Same(a.Content(), b.Content())
}

// AnyWhole holds a Whole of any kind in JSON.
type AnyWhole struct{ Whole }

// MarshalJSON writes the document itself.
func (a AnyWhole) MarshalJSON() ([]byte, error) { return json.Marshal(a.Whole) }

// UnmarshalJSON reads a document that was checked before it was stored.
func (a *AnyWhole) UnmarshalJSON(text []byte) error {
	var header *Header
	if err := json.Unmarshal(text, &header); err != nil || header == nil {
		return err
	}
	var known bool
	if a.Whole, known = newDocument(header.Kind).(Whole); !known {
		return fmt.Errorf("%q is not a kind that is stored whole", header.Kind)
	}
	return json.Unmarshal(text, a.Whole)
}
