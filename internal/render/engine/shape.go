package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.yaml.in/yaml/v4"
	kubeyaml "sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A hole is written as holeStart, its number, and holeEnd. Both are Unicode
// noncharacters: YAML takes them as letters, and no real text has them. Values
// never enter the text, and text that holds or spells holeStart is refused, so
// nothing can forge a hole.
const (
	holeStart = "\uFDD0"
	holeEnd   = "\uFDD1"
)

var escapedHole = regexp.MustCompile(`\\(u|U0000)(?i:FDD0)`)

// shape is a parsed YAML document with its holes still open. Clusters that take
// the same branches print the same text, so they share one. Its nodes' lines
// count from the start of the document.
type shape struct {
	node *v1.Node
	// key and text are set if the node's key, or its own text, has holes.
	key, text *scalar
	// open holds the node's items that have holes within them, by index.
	open []openItem
	// size is what the whole document costs against the limits.
	size int
	// nodes counts those that filling it copies, and items their items.
	nodes, items int
	// rekeyed is true for a map in which some key has a hole.
	rekeyed bool
	// compiled and spares are set for a whole document. spares pools the *storage of recycled ones.
	compiled *tree.Shape
	spares   *sync.Pool
	// slots are the outermost nodes of a whole document that vary.
	slots []slot
}

// varies reports whether the node itself differs from document to document, and not only some node below it.
func (s *shape) varies() bool { return s.text != nil || s.rekeyed }

type openItem struct {
	index int
	*shape
}

// scalar is the text of a scalar that has holes: texts[0], holes[0], texts[1] and so on.
type scalar struct {
	texts []string
	holes []int
	style
}

// bare reports whether the scalar is one hole, with no text around it.
func (s *scalar) bare() bool { return len(s.holes) == 1 && s.texts[0] == "" && s.texts[1] == "" }

type style struct {
	plain bool
	// For a block scalar: how it is chomped, and how far its lines are indented.
	block       bool
	keep, strip bool
	margin      int
}

// shapeCache keeps a body's shapes by their text. It is emptied when it is full.
type shapeCache struct {
	mutex  sync.RWMutex
	shapes map[string]*shape
	size   int
}

const shapeCacheBytes = 16 << 20

func (c *shapeCache) get(text []byte) (*shape, v1.Problems) {
	c.mutex.RLock()
	s := c.shapes[string(text)]
	c.mutex.RUnlock()
	if s != nil {
		return s, nil
	}
	s, problems := parseShape(text)
	if problems != nil {
		return nil, problems
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.size += s.size + len(text)
	if c.shapes == nil || c.size > shapeCacheBytes {
		c.shapes = map[string]*shape{}
		c.size = s.size + len(text)
	}
	c.shapes[string(text)] = s
	return s, nil
}

// parseShape reads a document in which each hole is a bare holeStart.
func parseShape(text []byte) (*shape, v1.Problems) {
	line := func(n int) v1.Position { return v1.Position{Line: n} }
	if match := escapedHole.FindIndex(text); match != nil {
		return nil, v1.Problems{reservedCharacter(line(1 + bytes.Count(text[:match[0]], []byte("\n"))))}
	}
	if tooComplex(text) {
		return nil, v1.Problems{
			v1.NewProblem(line(1), "", "one object exceeds the limit of %d lines and separators", maxPunctuation),
		}
	}
	var numbered []byte
	for i, part := range bytes.Split(text, []byte(holeStart)) {
		if i > 0 {
			numbered = fmt.Appendf(numbered, "%s%d%s", holeStart, i-1, holeEnd)
		}
		numbered = append(numbered, part...)
	}
	p := shapeParser{text: string(numbered), styles: map[*v1.Node]style{}}
	root, problems := tree.Reader{Locate: line, Scalar: p.scalar, Aliased: new(atomic.Int64)}.Read(numbered)
	if problems != nil || root == nil {
		return &shape{}, problems
	}
	s := cmp.Or(p.shape(root), &shape{node: root, nodes: 1})
	s.size = p.size
	s.compiled = new(tree.Shape)
	s.spares = new(sync.Pool)
	s.slots = s.appendSlots(nil, 0, 0)
	return s, nil
}

func reservedCharacter(at v1.Position) v1.Problem {
	return v1.NewProblem(at, "", "the character U+FDD0 is reserved, and cannot stand in a body's own text")
}

// tooComplex bounds the nodes that a parser would make of text, before it makes them.
func tooComplex(text []byte) bool {
	count := 0
	for _, separator := range []byte("\n,[{") {
		count += bytes.Count(text, []byte{separator})
	}
	return count+bytes.Count(text, []byte("- "))+bytes.Count(text, []byte(": ")) > maxPunctuation
}

type shapeParser struct {
	text   string
	lines  []string
	styles map[*v1.Node]style
	size   int
}

func (p *shapeParser) scalar(written *yaml.Node, into *v1.Node) error {
	into.Kind = v1.StringNode
	into.Text = written.Value
	into.Block = written.Style&yaml.LiteralStyle != 0
	tagged := written.Style&yaml.TaggedStyle != 0 && written.Tag != "!!str"
	switch {
	case tagged && (!strings.HasPrefix(written.Tag, "!!") || strings.Contains(written.Value, holeStart)):
		return errors.New(`a value cannot have a tag; put quotes around text that starts with "!"`)
	case tagged:
		return resolve(written.Tag+" "+strconv.Quote(written.Value), into)
	case strings.Contains(written.Value, holeStart):
		p.styles[into] = p.style(written)
	case written.Style == 0 && mayBeTyped(written.Value):
		return resolve(written.Value, into)
	}
	return nil
}

var numberLike = regexp.MustCompile(`^(|~|[-+.0-9][-+.\w]*[.\w]|[0-9]|[a-zA-Z]{1,5})$`)

func mayBeTyped(plain string) bool { return !isWord(plain) && numberLike.MatchString(plain) }

// resolve reads a scalar exactly as Kubernetes does, by asking its library.
func resolve(written string, into *v1.Node) error {
	// Asking is slow, and these mean in YAML what they do in JSON.
	if number, err := strconv.Atoi(written); err == nil && strconv.Itoa(number) == written {
		into.Kind = v1.NumberNode
		into.Text = written
		return nil
	}
	if written == "true" || written == "false" {
		into.Kind = v1.BoolNode
		into.Text = written
		return nil
	}

	text, err := kubeyaml.YAMLToJSON([]byte("- " + written))
	var list v1.Node
	if err != nil || list.UnmarshalJSON(text) != nil || len(list.Items) != 1 {
		return errors.New("this value has no form in JSON; put quotes around it")
	}
	into.Kind = list.Items[0].Kind
	into.Text = list.Items[0].Text
	return nil
}

var blockHeader = regexp.MustCompile(`[|>]\d?([+-]?)`)

// style reads from the text what the parser does not pass on.
func (p *shapeParser) style(written *yaml.Node) style {
	s := style{plain: written.Style == 0, block: written.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0}
	if !s.block {
		return s
	}
	if p.lines == nil {
		p.lines = strings.Split(p.text, "\n")
	}
	if written.Line >= len(p.lines) {
		return s
	}
	header := []rune(p.lines[written.Line-1])
	if match := blockHeader.FindStringSubmatch(string(header[min(written.Column-1, len(header)):])); match != nil {
		s.keep = match[1] == "+"
		s.strip = match[1] == "-"
	}
	s.margin = firstIndent(p.lines[written.Line:]) - firstIndent(strings.Split(written.Value, "\n"))
	return s
}

func firstIndent(lines []string) int {
	for _, line := range lines {
		if text := strings.TrimLeft(line, " "); text != "" {
			return len(line) - len(text)
		}
	}
	return 0
}

// shape sorts the maps in a node, and returns nil if it has no hole.
func (p *shapeParser) shape(node *v1.Node) *shape {
	p.size += bytesPerNode + len(node.Text)
	if node.Kind == v1.MapNode {
		slices.SortFunc(node.Items, byKey)
	}
	s := shape{node: node, key: splitHoles(node.Key, style{}), nodes: 1}
	if style, ok := p.styles[node]; ok {
		s.text = splitHoles(node.Text, style)
	}
	for i, item := range node.Items {
		if inner := p.shape(item); inner != nil {
			s.open = append(s.open, openItem{i, inner})
			s.nodes += inner.nodes
			s.items += inner.items
			s.rekeyed = s.rekeyed || inner.key != nil
		}
	}
	if s.open != nil {
		s.items += len(node.Items)
	}
	if s.key == nil && s.text == nil && s.open == nil {
		return nil
	}
	return &s
}

func byKey(a, b *v1.Node) int { return strings.Compare(a.Key, b.Key) }

func splitHoles(text string, style style) *scalar {
	if !strings.Contains(text, holeStart) {
		return nil
	}
	parts := strings.Split(text, holeStart)
	s := &scalar{texts: parts[:1], style: style}
	for _, part := range parts[1:] {
		number, rest, _ := strings.Cut(part, holeEnd)
		hole, _ := strconv.Atoi(number)
		s.texts = append(s.texts, rest)
		s.holes = append(s.holes, hole)
	}
	return s
}
