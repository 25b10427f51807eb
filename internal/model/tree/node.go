// Package tree holds YAML and JSON as a tree that remembers what was typed and
// where. A scalar keeps its text, so whoever knows its type can read 1.30 as a
// version and 9007199254740993 as exactly that number.
package tree

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Kind is one of JSON's types.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a boolean", "a number", "text", "a list", "a map"}[k]
}

// Node is a value. A nil *Node reads as an absent one.
type Node struct {
	Kind Kind
	// Block tells that line N of Text stands N lines below At in the file.
	Block bool
	// Secret tells that the value, and all below it, must not be shown.
	Secret bool
	// At is the line of the value's key, or of the value if it has none.
	At problem.Position
	// Key is the value's key in the map that holds it.
	Key string
	// Text is a scalar's text. A Number's is valid JSON.
	Text string
	// Items are a list's items or a map's values, in order.
	Items []*Node
}

// Text returns a string node.
func Text(text string) *Node { return &Node{Kind: String, Text: text} }

// Absent reports whether the node is missing or null.
func (n *Node) Absent() bool { return n == nil || n.Kind == Null }

// Is reports whether the node is present and of the given kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Scalar reports whether the node is a boolean, a number or a string.
func (n *Node) Scalar() bool { return !n.Absent() && n.Kind < List }

// Get follows keys through maps. It returns nil if one is missing.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if !n.Is(Map) {
			return nil
		}
		i := slices.IndexFunc(n.Items, func(item *Node) bool { return item.Key == key })
		if i < 0 {
			return nil
		}
		n = n.Items[i]
	}
	return n
}

// TextOf returns the text of the scalar that keys lead to, or "".
func (n *Node) TextOf(keys ...string) string {
	if n = n.Get(keys...); n.Scalar() {
		return n.Text
	}
	return ""
}

// HoldsSecret reports whether the node, or any below it, comes from a secret.
func (n *Node) HoldsSecret() bool {
	return n.Secret || slices.ContainsFunc(n.Items, (*Node).HoldsSecret)
}

// Children returns the items of a list or map, and nothing for any other node.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Where returns the position of the deepest node that keys lead to, which is
// the place to report a missing field as well as a wrong one.
func (n *Node) Where(keys ...string) problem.Position {
	if n == nil {
		return problem.Position{}
	}
	if len(keys) > 0 {
		if child := n.Get(keys[0]); child != nil {
			return child.Where(keys[1:]...)
		}
	}
	return n.At
}

// Named returns a shallow copy of the node under another key.
func (n *Node) Named(key string) *Node {
	named := *n
	named.Key = key
	return &named
}

// Walk yields the node and all below it, each with its JSON pointer.
func (n *Node) Walk() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) { n.walk("", yield) }
}

func (n *Node) walk(pointer string, yield func(string, *Node) bool) bool {
	if !yield(pointer, n) {
		return false
	}
	for i, item := range n.Items {
		if !item.walk(n.Step(pointer, i), yield) {
			return false
		}
	}
	return true
}

// Step extends the node's JSON pointer to its item number i.
func (n *Node) Step(pointer string, i int) string {
	if n.Kind == List {
		return pointer + "/" + strconv.Itoa(i)
	}
	return Pointer(pointer, n.Items[i].Key)
}

// Pointer extends a JSON pointer by a key.
func Pointer(parent, key string) string {
	return parent + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// Unescape returns the key that a step of a JSON pointer stands for.
func Unescape(step string) string {
	return strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
}

// Within reports whether a JSON pointer is another, or leads into it.
func Within(pointer, outer string) bool {
	rest, ok := strings.CutPrefix(pointer, outer)
	return ok && (rest == "" || rest[0] == '/')
}

// WithinPattern is Within for an outer pointer in which a step of * stands for any.
func WithinPattern(pointer, pattern string) bool {
	steps, wanted := strings.Split(pointer, "/"), strings.Split(pattern, "/")
	return len(steps) >= len(wanted) &&
		slices.EqualFunc(steps[:len(wanted)], wanted, func(step, want string) bool { return want == "*" || step == want })
}

// Value returns the node as Go values: nil, bool, int64, float64, string,
// []any and map[string]any.
func (n *Node) Value() any {
	return n.convert(func(text string) any {
		if number, ok := ParseNumber(text); ok {
			return number
		}
		number, _ := strconv.ParseFloat(text, 64) // Too large for an int64: as near as JSON readers get.
		return number
	})
}

// Exact is Value for data that has no schema: a number that would not print
// back as it was typed, such as 1.30, stays text.
func (n *Node) Exact() any {
	return n.convert(func(text string) any {
		if number, ok := ParseNumber(text); ok && FormatNumber(number) == text {
			return number
		}
		return text
	})
}

func (n *Node) convert(number func(string) any) any {
	switch {
	case n.Absent():
		return nil
	case n.Kind == Bool:
		return strings.EqualFold(n.Text, "true")
	case n.Kind == Number:
		return number(n.Text)
	case n.Kind == List:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = item.convert(number)
		}
		return list
	case n.Kind == Map:
		object := make(map[string]any, len(n.Items))
		for _, item := range n.Items {
			object[item.Key] = item.convert(number)
		}
		return object
	}
	return n.Text
}
