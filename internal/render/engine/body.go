// Package engine runs Go templates in which values are data.
//
// A body is parsed by text/template/parse and evaluated here, because
// text/template's executor cannot tell the author's text from a user's value,
// and cannot be stopped. Evaluation yields markup: the author's text with a
// hole for each printed value. The YAML is parsed with the holes still in it,
// and they are filled in the parsed tree, so no value is ever read as YAML.
package engine

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Source is a body's text and where it was written.
type Source struct {
	Text string
	At   v1.Position
	// Block is true if line N of Text is N lines below At. Otherwise all of it is located at At.
	Block bool
}

// line returns the position of line n of the text, counted from 1.
func (s *Source) line(n int) v1.Position {
	at := s.At
	if s.Block {
		at.Line += n
	}
	return at
}

func (s *Source) position(offset parse.Pos) v1.Position {
	return s.line(1 + strings.Count(s.Text[:offset], "\n"))
}

// Body is a parsed template. It is safe for concurrent use.
type Body struct {
	main      definition
	defined   map[string]definition
	dialect   Dialect
	functions map[string]function
	verbatim  bool
	shapes    shapeCache
	// scratch pools the *scratch buffers of finished renders.
	scratch sync.Pool
}

// definition is a body's own text, or one of its defines.
type definition struct {
	root   *parse.ListNode
	source *Source
}

// mainName cannot be the name of a define, which has no line break.
const mainName = "\n"

var parseError = regexp.MustCompile(`(?s)^template: \n:(\d+): (.*?)(?: started at \n:(\d+))?$`)

// Parse parses a template. It can include the definitions of helpers, which may be nil.
func Parse(source Source, helpers *Body) (*Body, v1.Problems) {
	return Dialect{}.Parse(source, helpers)
}

// Parse parses a template in the dialect.
func (d Dialect) Parse(source Source, helpers *Body) (*Body, v1.Problems) {
	if d.actions(source.Text) > maxActions {
		return nil, v1.Problems{v1.NewProblem(source.At, "", "the body exceeds the limit of %d actions", maxActions)}
	}
	trees := map[string]*parse.Tree{}
	parser := parse.New(mainName)
	parser.Mode = parse.SkipFuncCheck // Check reports all unknown functions, with advice.
	if _, err := parser.Parse(source.Text, d.Left, d.Right, trees); err != nil {
		return nil, v1.Problems{syntaxProblem(source, err)}
	}
	body := &Body{
		main:      definition{parser.Root, &source},
		defined:   map[string]definition{},
		dialect:   d,
		functions: d.functions(),
	}
	if helpers != nil {
		maps.Copy(body.defined, helpers.defined)
	}
	for name, tree := range trees {
		if name != mainName {
			body.defined[name] = definition{tree.Root, &source}
		}
	}
	return body, nil
}

// syntaxProblem locates an error of text/template/parse in the author's file.
func syntaxProblem(source Source, err error) v1.Problem {
	at := source.At
	message := err.Error()
	if match := parseError.FindStringSubmatch(message); match != nil {
		line, _ := strconv.Atoi(match[1])
		if start, err := strconv.Atoi(match[3]); err == nil {
			line = start
		}
		lastLine := strings.Count(strings.TrimSuffix(source.Text, "\n"), "\n") + 1
		at = source.line(min(line, lastLine))
		message = match[2]
	}
	if message == "unexpected EOF" {
		message = "an if, range, with or define has no {{ end }}"
	}
	return v1.NewProblem(at, "", "invalid template: %s", message)
}

// Verbatim returns a body that is plain YAML.
func Verbatim(source Source) *Body {
	return &Body{main: definition{source: &source}, verbatim: true}
}
