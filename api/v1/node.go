package v1

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// NodeKind is one of JSON's types.
type NodeKind uint8

func (k NodeKind) String() string {
	return [...]string{"nothing", "a boolean", "a number", "text", "a list", "a map"}[k]
}

// The kinds of node.
const (
	NullNode NodeKind = iota
	BoolNode
	NumberNode
	StringNode
	ListNode
	MapNode
)

// Node is a YAML or JSON value that remembers what was typed and where. A scalar keeps its text, so 1.30 can be read
// as a version, and a map keeps the order of its keys. NewNode makes one from a Go value, and Decode reads it back.
//
// A nil *Node reads as an absent one. Nodes are shared, so With, Without, Set and Over return a changed copy.
type Node struct {
	Kind NodeKind
	// Block tells that line N of Text stands N lines below At in the file.
	Block bool
	// Secret tells that the value, and all below it, must not be shown.
	Secret bool
	// At is the line of the value's key, or of the value if it has none.
	At Position
	// Key is the value's key in the map that holds it.
	Key string
	// Text is a scalar's text. A NumberNode's is valid JSON.
	Text string
	// Items are a list's items or a map's values, in order.
	Items []*Node
}

// Without returns a map with some keys left out, and any other node as it is.
func (n *Node) Without(keys ...string) *Node {
	if !n.Is(MapNode) {
		return n
	}
	rest := *n
	rest.Items = slices.DeleteFunc(slices.Clone(n.Items), func(item *Node) bool { return slices.Contains(keys, item.Key) })
	return &rest
}

// With returns a map in which a key has a value, unless that is nil. A node that is no map counts as an empty one.
func (n *Node) With(key string, value *Node) *Node {
	if value == nil {
		return n
	}
	more := &Node{Kind: MapNode, At: n.Where()}
	if n.Is(MapNode) {
		more = n.Without(key)
	}
	more.Items = append(more.Items, value.Named(key))
	return more
}

// Set is With for a value that several keys lead to. A nil one removes what is there.
func (n *Node) Set(value *Node, keys ...string) *Node {
	if len(keys) > 1 {
		return n.With(keys[0], n.Get(keys[0]).Set(value, keys[1:]...))
	}
	return n.Without(keys[0]).With(keys[0], value)
}

// Over fills in what a node leaves out from another. Maps are merged; any other value, however empty, stands.
func (n *Node) Over(under *Node) *Node {
	if n.Absent() {
		return under
	}
	if n.Kind != MapNode || !under.Is(MapNode) {
		return n
	}
	merged := n
	for _, item := range under.Items {
		merged = merged.With(item.Key, n.Get(item.Key).Over(item))
	}
	return merged
}

// Copy returns a deep copy, each node of which a function has changed.
func (n *Node) Copy(change func(*Node)) *Node {
	if n == nil {
		return nil
	}
	copied := *n
	copied.Items = make([]*Node, len(n.Items))
	for i, item := range n.Items {
		copied.Items[i] = item.Copy(change)
	}
	change(&copied)
	return &copied
}

// Sorted returns a deep copy whose maps are in the order of their keys.
func (n *Node) Sorted() *Node {
	return n.Copy(func(n *Node) {
		if n.Kind == MapNode {
			slices.SortFunc(n.Items, func(a, b *Node) int { return cmp.Compare(a.Key, b.Key) })
		}
	})
}

// UnmarshalJSON reads a node that has no position.
func (n *Node) UnmarshalJSON(text []byte) error {
	values, problems := ReadJSON("", text)
	if problems != nil {
		return problems
	}
	if len(values) != 1 {
		return errors.New("want one JSON value")
	}
	*n = *values[0]
	n.Place(Position{})
	return nil
}

// Place gives the node, and all below it, one position.
func (n *Node) Place(at Position) {
	n.At = at
	for _, item := range n.Items {
		item.Place(at)
	}
}

// MarshalJSON writes the node with its keys in their order.
func (n *Node) MarshalJSON() ([]byte, error) { return n.AppendJSON(nil), nil }

// AppendJSON appends the node as compact JSON.
func (n *Node) AppendJSON(out []byte) []byte {
	switch {
	case n.Absent():
		return append(out, "null"...)
	case n.Kind == BoolNode:
		return append(out, strings.ToLower(n.Text)...)
	case n.Kind == NumberNode:
		return append(out, n.Text...)
	case n.Kind == StringNode:
		return AppendJSONString(out, n.Text)
	}
	brackets := "[]"
	if n.Kind == MapNode {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, item := range n.Items {
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == MapNode {
			out = append(AppendJSONString(out, item.Key), ':')
		}
		out = item.AppendJSON(out)
	}
	return append(out, brackets[1])
}

// Absent reports whether the node is missing or null.
func (n *Node) Absent() bool { return n == nil || n.Kind == NullNode }

// Is reports whether the node is present and of the given kind.
func (n *Node) Is(kind NodeKind) bool { return n != nil && n.Kind == kind }

// Scalar reports whether the node is a boolean, a number or a string.
func (n *Node) Scalar() bool { return !n.Absent() && n.Kind < ListNode }

// Get follows keys through maps. It returns nil if one is missing.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if !n.Is(MapNode) {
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
	n = n.Get(keys...)
	if n.Scalar() {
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
func (n *Node) Where(keys ...string) Position {
	if n == nil {
		return Position{}
	}
	if len(keys) > 0 {
		child := n.Get(keys[0])
		if child != nil {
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
	if n.Kind == ListNode {
		return pointer + "/" + strconv.Itoa(i)
	}
	return JSONPointer(pointer, n.Items[i].Key)
}

// Source receives the node that a struct was decoded from, so that later checks
// can name their lines. Embed it with the tag `json:"-"`.
type Source struct{ Node *Node }

// At returns the position of the field that keys lead to, or of the struct.
func (s Source) At(keys ...string) Position { return s.Node.Where(keys...) }

// JSONPointer extends a JSON pointer by a key.
func JSONPointer(parent, key string) string {
	return parent + "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}
