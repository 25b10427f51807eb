package document

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/parallel"
)

// Text returns a saved file as UTF-8 with no byte order mark and Unix line ends.
func Text(file string, saved []byte) ([]byte, v1.Problems) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), saved)
	if err != nil {
		at := v1.Position{File: file, Line: 1 + bytes.Count(text, []byte("\n"))}
		return nil, v1.Problems{v1.NewProblem(at, "", "this is not UTF-8 text; save the file as UTF-8")}
	}
	// Files that were joined with cat bring their byte order marks along.
	return []byte(strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n").Replace(string(text))), nil
}

// Parse reads the YAML or JSON of one file. Empty documents are passed over,
// and lists of documents, such as `get` prints, are opened.
func Parse(file string, saved []byte) ([]*v1.Node, v1.Problems) {
	return new(Budget).Parse(file, saved)
}

// Parse reads one of the files that share the budget.
func (b *Budget) Parse(file string, saved []byte) ([]*v1.Node, v1.Problems) {
	text, problems := Text(file, saved)
	if problems == nil {
		problems = b.admit(file, string(text))
	}
	if problems != nil {
		return nil, problems
	}
	var nodes []*v1.Node
	if strings.EqualFold(path.Ext(file), ".json") || json.Valid(text) {
		nodes, problems = v1.ReadJSON(file, text)
	} else {
		nodes, problems = parseYAML(file, text, &aliasCounter{budget: b})
	}
	var documents []*v1.Node
	for _, node := range nodes {
		items := node.Get("items")
		switch {
		case items.Is(v1.ListNode):
			documents = append(documents, items.Items...)
		case node.Is(v1.ListNode):
			documents = append(documents, node.Items...)
		default:
			documents = append(documents, node)
		}
	}
	return documents, problems
}

func parseYAML(file string, text []byte, aliased *aliasCounter) (nodes []*v1.Node, problems v1.Problems) {
	type parsed struct {
		node     *v1.Node
		problems v1.Problems
	}
	for _, result := range parallel.Map(tree.Split(text), func(chunk tree.Chunk) parsed {
		locate := func(line int) v1.Position { return v1.Position{File: file, Line: chunk.Lines + line} }
		node, problems := tree.Reader{Locate: locate, Scalar: tree.AsTyped, Aliased: aliased}.Read(chunk.Text)
		return parsed{node, problems}
	}) {
		problems.Merge(result.problems)
		if result.node != nil {
			nodes = append(nodes, result.node)
		}
	}
	return nodes, problems
}
