package tree

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Nodes are shared, so these return a changed copy.

// Without returns a map with some keys left out, and any other node as it is.
func (n *Node) Without(keys ...string) *Node {
	if !n.Is(Map) {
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
	more := &Node{Kind: Map, At: n.Where()}
	if n.Is(Map) {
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
	if n.Kind != Map || !under.Is(Map) {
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
		if n.Kind == Map {
			slices.SortFunc(n.Items, func(a, b *Node) int { return cmp.Compare(a.Key, b.Key) })
		}
	})
}

// From returns any value that JSON can hold as a node at one position.
func From(value any, at problem.Position) *Node {
	var node Node
	text, _ := json.Marshal(value) // The caller vouches for it.
	_ = node.UnmarshalJSON(text)
	node.Place(at)
	return &node
}
