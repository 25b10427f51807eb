package tree

import (
	"encoding/json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Nodes are shared, so these return a changed copy.

// From returns any value that JSON can hold as a node at one position.
func From(value any, at v1.Position) *v1.Node {
	var node v1.Node
	text, _ := json.Marshal(value) // The caller vouches for it.
	_ = node.UnmarshalJSON(text)
	node.Place(at)
	return &node
}
