package engine

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// filler puts one document's values into its shape.
type filler struct {
	*evaluator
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
		f.problems.Add(node.At, "", "a key passes the limit of %d bytes", maxKeyBytes)
	}
	return m&fromSecret != 0
}

func (f *filler) sort(node *v1.Node) {
	slices.SortStableFunc(node.Items, byKey)
	for i, item := range node.Items[1:] {
		if key := item.Key; key == node.Items[i].Key {
			if node.Secret {
				key = "(hidden)"
			}
			f.problems = append(f.problems, v1.NewDuplicateKeyProblem(item.At, key))
		}
	}
}

// alone returns what a scalar stands for if it is nothing but one quoted or JSON hole.
func (f *filler) alone(s *scalar) any {
	if len(s.holes) == 1 && s.texts[0] == "" && s.texts[1] == "" {
		return f.holes[s.holes[0]].alone
	}
	return nil
}

func (f *filler) scalar(s *scalar, node *v1.Node) {
	text, m := f.text(s, node)
	node.Text, node.Secret = text, m&fromSecret != 0
	if !s.plain {
		return
	}
	switch alone := f.alone(s).(type) {
	case string:
		if node.Text = alone; !utf8.ValidString(alone) {
			f.notText(node)
		}
	case unset:
		node.Kind, node.Text = v1.NullNode, gapText
	case asJSON:
		value := f.readJSON(text)
		value.Place(node.At)
		node.Kind, node.Text, node.Items = value.Kind, value.Text, value.Items
	default:
		if m&fromString != 0 {
			return
		}
		if text == "true" || text == "false" {
			node.Kind = v1.BoolNode
		} else if number, ok := tree.ParseNumber(text); ok && tree.FormatNumber(number) == text {
			node.Kind = v1.NumberNode
		}
	}
}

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
	if chomped := strings.TrimRight(text, "\n"); s.block && !s.keep && chomped != text {
		if text = chomped; !s.strip && chomped != "" {
			text += "\n"
		}
	}
	return text, marks
}

func (f *filler) notText(node *v1.Node) {
	f.problems.Add(node.At, "", "a value here is not valid UTF-8 text; keep binary data in base64, and cut text between characters")
}

func (e *evaluator) readJSON(text string) *v1.Node {
	if tooIntricate([]byte(text)) {
		e.passLimit("%d lines and separators in one value", maxPunctuation)
	}
	e.allocate(bytesPerNode * (1 + strings.Count(text, ",")))
	e.spend(len(text))
	var value v1.Node
	if value.UnmarshalJSON([]byte(text)) != nil {
		e.fail("%s is not one JSON value, or passes the limit of %d levels", e.subject(), v1.MaxNodeDepth)
	}
	return &value
}

// readable returns text that may be read as a document: one value, or the author's alone.
func (e *evaluator) readable(value any) (string, mark) {
	text, m := e.text(value)
	if m&blended != 0 {
		e.fail("%s would read values as structure, because a function has run them together with the text around them; "+
			"apply that function to the value instead, or pipe the text through raw if you trust it", e.subject())
	}
	return text, m
}

// fromJSON reads JSON, with whole numbers exact. In text that the author put
// together, the values are not read: fromYAML keeps them apart.
func (e *evaluator) fromJSON(value any) any {
	switch value.(type) {
	case phrase, markup:
		return e.fromYAML(value)
	}
	text, m := e.readable(value)
	return e.adopt(reflect.ValueOf(tree.Value(e.readJSON(text))), m|fromString)
}

// fromYAML reads one YAML document. Values printed into it stay data; a value
// that is the whole text is read because the author asked for that.
func (e *evaluator) fromYAML(value any) any {
	pieces := e.parts(value)
	if _, made := value.(markup); !made && len(pieces) == 1 {
		text, m := e.readable(value)
		pieces = e.raw(m.text(text))
	}
	pieces = e.capture(func() { e.print(markup(pieces)) })
	documents, problems := e.read(pieces, &scratch{}, func(text []byte) (*shape, v1.Problems) {
		e.spend(100 + 2*len(text))
		return parseShape(text)
	})
	switch {
	case len(problems) > 0:
		e.fail("%s: %s", e.subject(), problems[0].Message)
	case len(documents) > 1:
		e.fail("%s holds %d YAML documents; fromYaml reads one", e.subject(), len(documents))
	case len(documents) == 0:
		return map[string]any{}
	}
	return e.value(documents[0].Root, fromString)
}

// value turns a node into a template's value.
func (e *evaluator) value(node *v1.Node, m mark) any {
	if node.Secret {
		m |= fromSecret
	}
	switch node.Kind {
	case v1.ListNode:
		list := make([]any, len(node.Items))
		for i, item := range node.Items {
			list[i] = e.value(item, m)
		}
		return list
	case v1.MapNode:
		object := make(map[string]any, len(node.Items))
		for _, item := range node.Items {
			e.markKey(item.Key, m)
			object[item.Key] = e.value(item, m)
		}
		return object
	default:
		return e.adopt(reflect.ValueOf(tree.Value(node)), m)
	}
}
