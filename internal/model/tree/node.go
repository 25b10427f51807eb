// Package tree reads YAML into v1.Node and writes it back, decodes nodes into structs, and works with JSON pointers.
package tree

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Text returns a string node.
func Text(text string) *v1.Node { return &v1.Node{Kind: v1.StringNode, Text: text} }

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
	steps := strings.Split(pointer, "/")
	wanted := strings.Split(pattern, "/")
	return len(steps) >= len(wanted) &&
		slices.EqualFunc(steps[:len(wanted)], wanted, func(step, want string) bool { return want == "*" || step == want })
}

// Value returns the node as Go values: nil, bool, int64, float64, string,
// []any and map[string]any.
func Value(n *v1.Node) any {
	return convert(n, func(text string) any {
		if number, ok := ParseNumber(text); ok {
			return number
		}
		number, _ := strconv.ParseFloat(text, 64) // Too large for an int64: as near as JSON readers get.
		return number
	})
}

// Exact is Value for data that has no schema: a number that would not print
// back as it was typed, such as 1.30, stays text.
func Exact(n *v1.Node) any {
	return convert(n, func(text string) any {
		number, ok := ParseNumber(text)
		if ok && FormatNumber(number) == text {
			return number
		}
		return text
	})
}

func convert(n *v1.Node, number func(string) any) any {
	switch {
	case n.Absent():
		return nil
	case n.Kind == v1.BoolNode:
		return strings.EqualFold(n.Text, "true")
	case n.Kind == v1.NumberNode:
		return number(n.Text)
	case n.Kind == v1.ListNode:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = convert(item, number)
		}
		return list
	case n.Kind == v1.MapNode:
		object := make(map[string]any, len(n.Items))
		for _, item := range n.Items {
			object[item.Key] = convert(item, number)
		}
		return object
	}
	return n.Text
}

// From returns any value that JSON can hold as a node at one position.
func From(value any, at v1.Position) *v1.Node {
	var node v1.Node
	text, _ := json.Marshal(value) // The caller vouches for it.
	_ = node.UnmarshalJSON(text)
	node.Place(at)
	return &node
}
