package tree

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Shape keeps what is known of all documents that are the same apart from some nodes, their holes. It learns that from
// the first of them, and keeps nothing of what a hole holds. Its zero value is ready, and is safe for concurrent use.
type Shape struct {
	compile sync.Once
	// json is the text before, between and after the holes.
	json []string
	// Checks is for the validator.
	Checks atomic.Value
}

// Shaped is a document with its shape, which is nil if it is not known.
type Shaped struct {
	Root  *v1.Node
	Shape *Shape
	// Holes are in the order of the document, and none is within another. Only they and Root may be marked as secret.
	Holes []*v1.Node
}

// AppendJSON is Root.AppendJSON, but encodes only the holes.
func (d Shaped) AppendJSON(out []byte) []byte {
	if d.Shape == nil {
		return d.Root.AppendJSON(out)
	}
	d.Shape.compile.Do(func() { d.Shape.json = d.jsonAroundHoles() })
	for i, hole := range d.Holes {
		out = hole.AppendJSON(append(out, d.Shape.json[i]...))
	}
	return append(out, d.Shape.json[len(d.Holes)]...)
}

// HoldsSecret is Root.HoldsSecret, but looks only into the holes.
func (d Shaped) HoldsSecret() bool {
	if d.Shape == nil {
		return d.Root.HoldsSecret()
	}
	return d.Root.Secret || slices.ContainsFunc(d.Holes, (*v1.Node).HoldsSecret)
}

func (d Shaped) jsonAroundHoles() []string {
	const separator = "\x00" // JSON has it only as an escape.
	holes := d.Holes
	var blank func(node *v1.Node) *v1.Node
	blank = func(node *v1.Node) *v1.Node {
		if len(holes) > 0 && node == holes[0] {
			holes = holes[1:]
			return &v1.Node{Kind: v1.NumberNode, Key: node.Key, Text: separator}
		}
		if len(holes) == 0 || len(node.Items) == 0 {
			return node
		}
		copied := *node
		copied.Items = make([]*v1.Node, len(node.Items))
		for i, item := range node.Items {
			copied.Items[i] = blank(item)
		}
		return &copied
	}
	return strings.Split(string(blank(d.Root).AppendJSON(nil)), separator)
}
