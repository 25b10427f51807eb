package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// MaxAliasNodes limits the nodes that aliases make in one YAML document.
const MaxAliasNodes = 1_000_000

// Chunk is the text of one YAML document within a stream.
type Chunk struct {
	Text []byte
	// Offset and Lines count the bytes and lines of the stream before Text.
	Offset, Lines int
}

// Split cuts a stream at its document markers, as kubectl does. Each chunk can
// then be parsed alone, so a syntax error in one hides nothing in the others.
func Split(stream []byte) []Chunk {
	var (
		chunks        []Chunk
		current       Chunk
		offset, lines int
		directives    bool // Directives belong to the marker that follows them.
	)
	for line := range bytes.Lines(stream) {
		marker := bytes.HasPrefix(line, []byte("---")) && (len(line) == 3 || line[3] <= ' ')
		directive := bytes.HasPrefix(line, []byte("%YAML ")) || bytes.HasPrefix(line, []byte("%TAG "))
		if (marker || directive) && !directives && offset > 0 {
			current.Text = stream[current.Offset:offset]
			chunks = append(chunks, current)
			current = Chunk{Offset: offset, Lines: lines}
		}
		directives = directive || directives && !marker
		offset += len(line)
		lines++
	}
	current.Text = stream[current.Offset:]
	return append(chunks, current)
}

// Reader reads YAML documents, expanding their aliases and merge keys.
type Reader struct {
	// Locate turns a line of the text into a position in the user's file.
	Locate func(line int) v1.Position
	// Scalar sets the kind and text of a node from a scalar as it was written.
	Scalar func(written *yaml.Node, into *v1.Node) error
	// Aliased counts the nodes made by aliases. Readers that share a counter
	// share the limit.
	Aliased interface{ Add(int64) int64 }
}

// AsTyped is the Scalar rule of Slipway's own documents. It keeps every
// scalar's text, and calls it a number only if JSON would.
func AsTyped(written *yaml.Node, into *v1.Node) error {
	into.Kind, into.Text = v1.StringNode, written.Value
	into.Block = written.Style&yaml.LiteralStyle != 0
	tag := written.ShortTag()
	switch {
	case tag == "!!null":
		into.Kind, into.Text = v1.NullNode, ""
	case tag == "!!bool":
		into.Kind = v1.BoolNode
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(written.Value)):
		into.Kind = v1.NumberNode
	case written.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(tag, "!!"):
		return errors.New(`unknown tag; put quotes around text that starts with "!"`)
	}
	return nil
}

// Read parses one chunk. It returns nil for an empty document or one with problems.
func (r Reader) Read(text []byte) (*v1.Node, v1.Problems) {
	var document, extra yaml.Node
	rest, ok := bytes.CutPrefix(text, []byte("%YAML 1.2"))
	if ok { // The library reads 1.2, but refuses to be told so.
		text = append([]byte("%YAML 1.1"), rest...)
	}
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err == nil {
		err = loader.Load(&document)
	}
	if err == nil {
		err = loader.Load(&extra)
	}
	switch {
	case err == nil:
		return nil, v1.Problems{v1.NewProblem(r.Locate(extra.Line), "", "invalid YAML: start a new document with ---")}
	case !errors.Is(err, io.EOF):
		return nil, v1.Problems{r.syntaxError(text, err)}
	case len(document.Content) == 0:
		return nil, nil
	}
	b := builder{Reader: r}
	root := b.node(document.Content[0], 0, false)
	if len(b.problems) > 0 || root.Absent() {
		return nil, b.problems
	}
	return root, nil
}

func (r Reader) syntaxError(text []byte, err error) v1.Problem {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return v1.NewProblem(r.Locate(1), "", "invalid YAML: %v", err)
	}
	line := syntax.Mark.Line
	lines := bytes.Split(bytes.TrimRight(text, "\n"), []byte("\n"))
	if line == 0 { // Errors in the encoding have only an offset.
		line = 1 + bytes.Count(text[:min(syntax.Mark.Index, len(text))], []byte("\n"))
	}
	line = min(line, len(lines))
	switch {
	case strings.Contains(syntax.Message, "max depth"):
		return v1.NewDepthProblem(r.Locate(line))
	case bytes.HasPrefix(bytes.TrimLeft(lines[line-1], " "), []byte("\t")):
		return v1.NewProblem(r.Locate(line), "", "invalid YAML: indent with spaces, not tabs")
	case bytes.ContainsRune(bytes.Join(lines[max(0, line-2):line], nil), '\u00a0'):
		return v1.NewProblem(
			r.Locate(line),
			"",
			"invalid YAML: this line or the one above has a no-break space, as pasted text often does; retype its spaces",
		)
	case strings.Contains(syntax.Message, "unknown anchor"): // Not by name: it may be a password.
		return v1.NewProblem(r.Locate(line), "", `invalid YAML: no such anchor above in this document; put quotes around text that starts with "*"`)
	case syntax.ContextMark.Line > 0 && syntax.ContextMark.Line < line && !strings.Contains(syntax.ContextMsg, "block"):
		line = syntax.ContextMark.Line // The open quote or bracket, rather than where the parser gave up.
	}
	return v1.NewProblem(r.Locate(line), "", "invalid YAML: %s", strings.TrimSpace(syntax.Message+" "+syntax.ContextMsg))
}

type builder struct {
	Reader
	problems v1.Problems
	stopped  bool
}

func (b *builder) stop(p v1.Problem) {
	b.problems, b.stopped = append(b.problems, p), true
}

func (b *builder) node(written *yaml.Node, depth int, aliased bool) *v1.Node {
	node := &v1.Node{At: b.Locate(written.Line)}
	switch {
	case b.stopped:
	case depth > v1.MaxNodeDepth:
		b.stop(v1.NewDepthProblem(node.At))
	case aliased && b.Aliased.Add(aliasCost(written)) > MaxAliasNodes:
		b.stop(v1.NewProblem(node.At, "", "aliases exceed the limit of %d nodes", MaxAliasNodes))
	case written.Kind == yaml.AliasNode:
		return b.node(written.Alias, depth+1, true)
	case written.Kind == yaml.SequenceNode:
		node.Kind = v1.ListNode
		node.Items = make([]*v1.Node, len(written.Content))
		for i, item := range written.Content {
			node.Items[i] = b.node(item, depth+1, aliased)
		}
	case written.Kind == yaml.MappingNode:
		node.Kind, node.Items = v1.MapNode, b.entries(written, depth+1, aliased)
	default:
		if err := b.Scalar(written, node); err != nil {
			b.problems.Add(node.At, "", "%v", err)
		}
	}
	return node
}

// aliasCost counts long text as many nodes, since it is written out once for each alias.
func aliasCost(written *yaml.Node) int64 { return 1 + int64(len(written.Value)/64) }

func (b *builder) entries(written *yaml.Node, depth int, aliased bool) []*v1.Node {
	entries := make([]*v1.Node, 0, len(written.Content)/2)
	seen := make(map[string]bool, len(written.Content)/2)
	var merged []*v1.Node
	for i := 0; i+1 < len(written.Content) && !b.stopped; i += 2 {
		key := b.node(written.Content[i], depth, aliased)
		value := b.node(written.Content[i+1], depth, aliased)
		if written.Content[i].ShortTag() == "!!merge" {
			merged = append(merged, b.merged(key, value)...)
			continue
		}
		switch {
		case b.stopped:
		case !key.Scalar():
			b.problems.Add(key.At, "", "a key must be text, not %s; put quotes around text that starts with \"{\"", key.Kind)
		case seen[key.Text]:
			b.problems = append(b.problems, v1.NewDuplicateKeyProblem(key.At, key.Text))
		}
		seen[key.Text] = true
		value.Key = key.Text
		if !value.Block {
			value.At = key.At
		}
		entries = append(entries, value)
	}
	for _, value := range merged {
		if !seen[value.Key] {
			seen[value.Key] = true
			entries = append(entries, value)
		}
	}
	return entries
}

// merged returns the entries that a merge key brings, the strongest first.
func (b *builder) merged(key, value *v1.Node) (entries []*v1.Node) {
	maps := []*v1.Node{value}
	if value.Kind == v1.ListNode {
		maps = value.Items
	}
	for _, m := range maps {
		if m.Kind != v1.MapNode && !b.stopped {
			b.problems.Add(key.At, "", "<< takes a map or a list of maps, not %s", m.Kind)
		}
		entries = append(entries, m.Items...)
	}
	return entries
}
