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
}

// fill returns a new node where there are holes, and shares the rest with the shape.
func (f *filler) fill(s *shape) *v1.Node {
	node := *s.node
	if s.text != nil {
		f.scalar(s.text, &node)
		f.filled = append(f.filled, filled{s.text, &node})
	}
	if s.open != nil {
		node.Items = slices.Clone(node.Items)
		rekeyed := false
		for _, item := range s.open {
			node.Items[item.index] = f.fill(item.shape)
			if item.key != nil {
				rekeyed = true
				node.Secret = f.key(item.key, node.Items[item.index]) || node.Secret
			}
		}
		if rekeyed {
			f.sort(&node)
		}
	}
	return &node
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
	if len(s.holes) == 1 && s.texts[0] == "" && s.texts[1] == "" {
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
	var filled strings.Builder
	var marks mark
	for i, number := range s.holes {
		hole := f.holes[number]
		f.checkGap(s, hole)
		marks |= hole.mark
		f.allocate(len(hole.text)) // Again, because an alias may repeat it.
		filled.WriteString(s.texts[i])
		if s.block { // A value indented past the block's margin keeps its lines aligned.
			filled.WriteString(f.indented(hole.text, int(hole.indent)-s.margin))
		} else {
			filled.WriteString(hole.text)
		}
	}
	filled.WriteString(s.texts[len(s.holes)])
	text := filled.String()
	if !utf8.ValidString(text) {
		f.notText(node)
	}
	chomped := strings.TrimRight(text, "\n")
	if s.block && !s.keep && chomped != text {
		text = chomped
		if !s.strip && chomped != "" {
			text += "\n"
		}
	}
	return text, marks
}

func (f *filler) notText(node *v1.Node) {
	f.problems.Add(node.At, "",
		"a value here is not valid UTF-8 text; keep binary data in base64, and cut text between characters")
}
