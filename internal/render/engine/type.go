package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Type is what is known of a value before any cluster gives one. A nil *Type is unknown.
type Type struct {
	// Fields is set for a map, and Item for a list. A scalar has neither.
	Fields map[string]*Type
	Item   *Type
	// Open is true if a map may have other keys too.
	Open bool
	// Noun and Owner name a map's keys in a message: `no field "x" in catalog machines`.
	Noun, Owner string
}

func (t *Type) item() *Type {
	if t == nil {
		return nil
	}
	return t.Item
}

// lacks returns the message for a key that the type does not have.
func (t *Type) lacks(key string) string {
	switch {
	case t.Fields != nil:
		return fmt.Sprintf("no %s %q in %s%s",
			t.Noun, key, t.Owner, problem.Suggest(key, slices.Collect(maps.Keys(t.Fields))))
	case t.Item != nil:
		return fmt.Sprintf("this reads .%s of a list; use range or index", key)
	}
	return fmt.Sprintf("this reads .%s of a single value, which has no fields", key)
}

// Scalar returns why a path of keys cannot lead to a single value, or "" if it can.
func (t *Type) Scalar(path []string) string {
	for _, key := range path {
		if t == nil {
			return ""
		}
		field, declared := t.Fields[key]
		if !declared && !t.Open {
			return t.lacks(key)
		}
		t = field
	}
	if t != nil && (t.Fields != nil || t.Item != nil) {
		return "this is a list or a map, not a single value"
	}
	return ""
}
