package v1

import (
	"cmp"
	"strings"
)

// LocatedNode is a node as it travels and is stored: plain JSON, with what JSON
// cannot hold kept beside it, so that a server's errors name the user's lines.
type LocatedNode struct {
	Content *Node                 `json:"content"`
	Origins map[string]NodeOrigin `json:"origins,omitempty" doc:"Where each value was written, by JSON pointer. A value that is not listed stands where its parent does."`
}

func (l LocatedNode) record(pointer string, node, parent *Node) {
	origin := NodeOrigin{Line: node.At.Line, Block: node.Block}
	if node.At.File != parent.At.File {
		origin.File = node.At.File
	}
	if node.Kind == BoolNode && node.Text != strings.ToLower(node.Text) {
		origin.Typed = node.Text
	}
	if origin != (NodeOrigin{Line: parent.At.Line}) {
		l.Origins[pointer] = origin
	}
	for i, item := range node.Items {
		l.record(node.Step(pointer, i), item, node)
	}
}

// Node unpacks what Locate packed.
func (l LocatedNode) Node() *Node {
	if l.Content == nil {
		return &Node{}
	}
	l.restore("", l.Content, &Node{})
	return l.Content
}

func (l LocatedNode) restore(pointer string, node, parent *Node) {
	node.At = parent.At
	origin, listed := l.Origins[pointer]
	if listed {
		node.At.File = cmp.Or(origin.File, parent.At.File)
		node.At.Line = origin.Line
		node.Block = origin.Block
		if node.Kind == BoolNode && strings.EqualFold(origin.Typed, node.Text) {
			node.Text = origin.Typed
		}
	}
	for i, item := range node.Items {
		l.restore(node.Step(pointer, i), item, node)
	}
}

// NodeOrigin tells how a value was written.
type NodeOrigin struct {
	File  string `json:"file,omitempty" doc:"Left out where it is the parent's."`
	Line  int    `json:"line,omitempty"`
	Block bool   `json:"block,omitempty" doc:"Line N of this text stands N lines below line."`
	Typed string `json:"typed,omitempty" doc:"The spelling of a boolean, such as TRUE, for a field that reads it as text."`
}

// Locate packs a node for travel.
func Locate(root *Node) LocatedNode {
	located := LocatedNode{Content: root, Origins: map[string]NodeOrigin{}}
	located.record("", root, &Node{})
	return located
}
