package engine

import (
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// filled is a scalar that has had holes, and the node that it has become.
type filled struct {
	*scalar
	node *v1.Node
}

// remember keeps the holes of a document's scalars for Reread. They go by
// their text, which outlives a patch that moves them within the object.
func (f *filler) remember() {
	if f.nested == nil {
		f.nested = map[string]markup{}
	}
	for _, s := range f.filled {
		for _, node := range s.node.Walk() { // Whatever toJson has printed is a value.
			f.nested[node.Text] = markup{{text: node.Text, mark: fromString, hole: true}}
		}
	}
	for _, s := range f.filled {
		var pieces markup
		for i, number := range s.holes {
			hole := *f.holes[number]
			if hole.indent = max(0, hole.indent-int32(s.margin)); !s.block {
				hole.indent = 0
			}
			pieces = append(pieces, piece{text: s.texts[i]}, hole)
		}
		f.nested[s.node.Text] = append(pieces, piece{text: s.texts[len(s.holes)]})
	}
}

// Reread parses the text of a scalar, in a document for which Nests has held,
// as YAML. The values in it stay data, and keep their marks. Problems have no position.
func (r *Render) Reread(text string) (roots []*v1.Node, problems v1.Problems) {
	defer rescue(&problems)
	e := evaluator{Render: r, body: &Body{}, source: &Source{}, action: &parse.PipeNode{}}
	pieces, hadHoles := r.nested[text]
	if !hadHoles {
		pieces = markup{{text: text}}
	}
	documents, problems := e.read(e.capture(func() { e.print(pieces) }), &scratch{}, parseShape)
	for _, doc := range documents {
		roots = append(roots, doc.Root)
	}
	return roots, problems
}
