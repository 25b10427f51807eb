package v1

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"
)

// MaxNodeDepth limits the nesting of one YAML or JSON document.
const MaxNodeDepth = 200

// ReadJSON reads a stream of JSON values. YAML parsers come close, but refuse
// the surrogate pairs that many programs write for an emoji.
func ReadJSON(file string, text []byte) ([]*Node, Problems) {
	r := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, at: Position{File: file, Line: 1}}
	r.UseNumber()
	var values []*Node
	for {
		more := r.More()
		value, err := r.value(0)
		p, ok := errors.AsType[Problem](err)
		if ok {
			return nil, Problems{p}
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
		return nil, Problems{NewProblem(r.position(), "", "invalid JSON: %v", err)}
	}
}

type jsonReader struct {
	*json.Decoder
	text    []byte
	counted int64
	at      Position
}

func (r *jsonReader) position() Position {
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
		node.Kind, node.Text = BoolNode, strconv.FormatBool(token)
	case json.Number:
		node.Kind, node.Text = NumberNode, token.String()
	case string:
		node.Kind, node.Text = StringNode, token
	case json.Delim:
		node.Kind = ListNode
		if token == '{' {
			node.Kind = MapNode
		}
		err = r.items(node, depth+1)
	}
	return node, err
}

func (r *jsonReader) items(parent *Node, depth int) error {
	if depth > MaxNodeDepth {
		return NewDepthProblem(parent.At)
	}
	seen := map[string]bool{}
	for r.More() {
		item, err := r.value(depth)
		if err == nil && parent.Kind == MapNode {
			key := item
			if seen[key.Text] {
				return NewDuplicateKeyProblem(key.At, key.Text)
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

// AppendJSONString appends text as a JSON string. Nearly all text in a manifest is
// lines of printable ASCII, which are copied; the rest is left to encoding/json.
func AppendJSONString(out []byte, text string) []byte {
	start := len(out)
	out = append(out, '"')
	copied := 0
	for i := range len(text) {
		c := text[i]
		switch {
		case c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\':
			continue
		case c == '\n':
			out = append(append(out, text[copied:i]...), '\\', 'n')
		case c == '"' || c == '\\':
			out = append(append(out, text[copied:i]...), '\\', c)
		default:
			return appendEncoded(out[:start], text)
		}
		copied = i + 1
	}
	return append(append(out, text[copied:]...), '"')
}

func appendEncoded(out []byte, text string) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes, and a buffer takes all.
	return buffer.Bytes()[:buffer.Len()-1]
}

// NewDepthProblem reports a value that is nested deeper than MaxNodeDepth.
func NewDepthProblem(at Position) Problem {
	return NewProblem(at, "", "nesting exceeds the limit of %d levels", MaxNodeDepth)
}

// NewDuplicateKeyProblem is the problem of a map that has a key twice.
func NewDuplicateKeyProblem(at Position, key string) Problem {
	return NewProblem(at, key, "key %s is given twice; remove one", QuoteText(key))
}

// NewNode converts any value that encoding/json can write, such as a map of a cluster's values.
func NewNode(value any) (*Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode the value: %w", err)
	}
	node := &Node{}
	if err := node.UnmarshalJSON(text); err != nil {
		return nil, fmt.Errorf("read the encoded value: %w", err)
	}
	return node, nil
}

// Decode stores the node in the value that into points to, as json.Unmarshal does. A nil node reads as null.
func (n *Node) Decode(into any) error { return json.Unmarshal(n.AppendJSON(nil), into) }
