package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// ReadJSON reads a stream of JSON values. YAML parsers come close, but refuse
// the surrogate pairs that many programs write for an emoji.
func ReadJSON(file string, text []byte) ([]*Node, problem.List) {
	r := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, at: problem.Position{File: file, Line: 1}}
	r.UseNumber()
	var values []*Node
	for {
		more := r.More()
		value, err := r.value(0)
		if p, ok := errors.AsType[problem.Problem](err); ok {
			return nil, problem.List{p}
		}
		switch {
		case errors.Is(err, io.EOF) && !more:
			return values, nil
		case errors.Is(err, io.EOF):
			err = io.ErrUnexpectedEOF
		case err == nil:
			values = append(values, value)
			continue
		}
		return nil, problem.List{problem.New(r.position(), "", "invalid JSON: %v", err)}
	}
}

type jsonReader struct {
	*json.Decoder
	text    []byte
	counted int64
	at      problem.Position
}

func (r *jsonReader) position() problem.Position {
	r.at.Line += bytes.Count(r.text[r.counted:r.InputOffset()], []byte("\n"))
	r.counted = r.InputOffset()
	return r.at
}

func (r *jsonReader) value(depth int) (*Node, error) {
	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	node := &Node{At: r.position()}
	switch token := token.(type) {
	case bool:
		node.Kind, node.Text = Bool, strconv.FormatBool(token)
	case json.Number:
		node.Kind, node.Text = Number, token.String()
	case string:
		node.Kind, node.Text = String, token
	case json.Delim:
		if node.Kind = List; token == '{' {
			node.Kind = Map
		}
		err = r.items(node, depth+1)
	}
	return node, err
}

func (r *jsonReader) items(parent *Node, depth int) error {
	if depth > MaxDepth {
		return tooDeep(parent.At)
	}
	seen := map[string]bool{}
	for r.More() {
		item, err := r.value(depth)
		if err == nil && parent.Kind == Map {
			key := item
			if seen[key.Text] {
				return RepeatedKey(key.At, key.Text)
			}
			seen[key.Text] = true
			if item, err = r.value(depth); err == nil {
				item.Key, item.At = key.Text, key.At
			}
		}
		if err != nil {
			return err
		}
		parent.Items = append(parent.Items, item)
	}
	_, err := r.Token()
	return err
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
	n.Place(problem.Position{})
	return nil
}

// Place gives the node, and all below it, one position.
func (n *Node) Place(at problem.Position) {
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
	case n.Kind == Bool:
		return append(out, strings.ToLower(n.Text)...)
	case n.Kind == Number:
		return append(out, n.Text...)
	case n.Kind == String:
		return AppendString(out, n.Text)
	}
	brackets := "[]"
	if n.Kind == Map {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, item := range n.Items {
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == Map {
			out = append(AppendString(out, item.Key), ':')
		}
		out = item.AppendJSON(out)
	}
	return append(out, brackets[1])
}

// AppendString appends text as a JSON string. Nearly all text in a manifest is
// plain ASCII, which is copied; the rest is left to encoding/json.
func AppendString(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			buffer := bytes.NewBuffer(out)
			encoder := json.NewEncoder(buffer)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(text) // A string always encodes, and a buffer takes all.
			return buffer.Bytes()[:buffer.Len()-1]
		}
	}
	return append(append(append(out, '"'), text...), '"')
}
