package engine

import (
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// filler puts one document's values into its shape.
type filler struct {
	*printer
	holes    []*piece
	filled   []filled
	problems v1.Problems
	// nodes and items are what is left of the document's storage.
	nodes []v1.Node
	items []*v1.Node
	// joined is the buffer for the text of a scalar that has several parts.
	joined []byte
}

// fill returns a new node where there are holes, and shares the rest with the shape.
func (f *filler) fill(s *shape) *v1.Node {
	node := &f.nodes[0]
	f.nodes = f.nodes[1:]
	*node = *s.node
	if s.text != nil {
		f.scalar(s.text, node)
		f.filled = append(f.filled, filled{s.text, node})
	}
	if s.open != nil {
		count := copy(f.items, node.Items)
		node.Items, f.items = f.items[:count:count], f.items[count:]
	}
	for _, item := range s.open {
		node.Items[item.index] = f.fill(item.shape)
		if item.key != nil {
			node.Secret = f.key(item.key, node.Items[item.index]) || node.Secret
		}
	}
	if s.rekeyed {
		f.sort(node)
	}
	return node
}

// key fills a node's key, and reports whether it came from a secret.
func (f *filler) key(s *scalar, node *v1.Node) (secret bool) {
	var m mark
	node.Key, m = f.text(s, node)
	if alone, ok := f.alone(s).(string); ok {
		node.Key = alone
	}
	if len(node.Key) > maxKeyBytes {
		f.problems.Add(node.At, "", "a key exceeds the limit of %d bytes", maxKeyBytes)
	}
	return m&fromSecret != 0
}

// sort orders a map whose keys have been filled, and reports those that are now repeated.
func (f *filler) sort(node *v1.Node) {
	slices.SortStableFunc(node.Items, byKey)
	for i, item := range node.Items[1:] {
		key := item.Key
		if key == node.Items[i].Key {
			if node.Secret {
				key = "(hidden)"
			}
			f.problems = append(f.problems, v1.NewDuplicateKeyProblem(item.At, key))
		}
	}
}

// alone returns the value of a scalar that consists of one quoted or JSON hole, or nil.
func (f *filler) alone(s *scalar) any {
	if s.bare() {
		return f.holes[s.holes[0]].alone
	}
	return nil
}

// scalar fills a scalar's text, and decides its type: text from a string stays a string.
func (f *filler) scalar(s *scalar, node *v1.Node) {
	text, m := f.text(s, node)
	node.Text = text
	node.Secret = m&fromSecret != 0
	if !s.plain {
		return
	}
	switch alone := f.alone(s).(type) {
	case string:
		node.Text = alone
		if !utf8.ValidString(alone) {
			f.notText(node)
		}
	case unset:
		node.Kind = v1.NullNode
		node.Text = gapText
	case asJSON:
		value := f.readJSON(text)
		value.Place(node.At)
		node.Kind = value.Kind
		node.Text = value.Text
		node.Items = value.Items
	default:
		if m&fromString != 0 {
			return
		}
		if text == "true" || text == "false" {
			node.Kind = v1.BoolNode
			return
		}
		number, ok := tree.ParseNumber(text)
		if ok && tree.FormatNumber(number) == text {
			node.Kind = v1.NumberNode
		}
	}
}

// text returns a scalar's text with its holes filled, and the marks of all of them.
func (f *filler) text(s *scalar, node *v1.Node) (string, mark) {
	var marks mark
	for _, number := range s.holes {
		hole := f.holes[number]
		f.checkGap(s, hole)
		marks |= hole.mark
		f.allocate(len(hole.text)) // Again, because an alias may repeat it.
	}
	text := f.join(s)
	if !utf8.ValidString(text) {
		f.notText(node)
	}
	if s.block && !s.keep {
		text = chomp(text, s.strip)
	}
	return text, marks
}

// join puts the text of a scalar's holes between its own.
func (f *filler) join(s *scalar) string {
	if s.bare() && !s.block {
		return f.holes[s.holes[0]].text
	}
	f.joined = append(f.joined[:0], s.texts[0]...)
	for i, number := range s.holes {
		hole := f.holes[number]
		text := hole.text
		if s.block { // A value indented past the block's margin keeps its lines aligned.
			text = f.indented(text, int(hole.indent)-s.margin)
		}
		f.joined = append(append(f.joined, text...), s.texts[i+1]...)
	}
	return string(f.joined)
}

// chomp leaves one of the line breaks at the end of a block scalar, or with strip none.
func chomp(text string, strip bool) string {
	chomped := strings.TrimRight(text, "\n")
	if strip || chomped == "" || len(chomped) == len(text) {
		return chomped
	}
	return text[:len(chomped)+1]
}

func (f *filler) notText(node *v1.Node) {
	f.problems.Add(node.At, "",
		"a value here is not valid UTF-8 text; keep binary data in base64, and cut text between characters")
}
