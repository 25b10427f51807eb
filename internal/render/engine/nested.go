package engine

import v1 "github.com/slipway-fleet/slipway/api/v1"

// filled is a scalar that has had holes, and the node that it has become.
type filled struct {
	*scalar
	node *v1.Node
}

// remember keeps the holes of a document's scalars for Reread. They are keyed by their text, which stays the same if a
// patch moves them within the object.
func (f *filler) remember() {
	if f.nested == nil {
		f.nested = map[string]markup{}
	}
	f.nestedShapes = &f.body.shapes
	for _, s := range f.filled {
		for _, node := range s.node.Walk() { // Whatever toJson has printed is a value.
			f.nested[node.Text] = markup{{text: node.Text, mark: fromString, hole: true}}
		}
	}
	for _, s := range f.filled {
		var pieces markup
		for i, number := range s.holes {
			hole := *f.holes[number]
			if s.block {
				hole.indent = max(0, hole.indent-int32(s.margin))
			} else {
				hole.indent = 0
			}
			pieces = append(pieces, piece{text: s.texts[i]}, hole)
		}
		f.nested[s.node.Text] = append(pieces, piece{text: s.texts[len(s.holes)]})
	}
}

// Reread parses the text of a scalar as YAML. The scalar must be from a document that Nests has accepted.
// The values in it stay data, and keep their marks. Problems have no position.
func (r *Render) Reread(text string) (roots []*v1.Node, problems v1.Problems) {
	defer recoverProblem(&problems)
	w := newPrinter(r, &Body{}, &Source{})
	pieces, hadHoles := r.nested[text]
	if !hadHoles {
		pieces = markup{{text: text}}
	}
	shapeOf := parseShape
	if r.nestedShapes != nil {
		shapeOf = r.nestedShapes.get
	}
	documents, problems := w.read(w.capture(func() { w.print(pieces) }), &scratch{}, shapeOf)
	for _, doc := range documents {
		roots = append(roots, doc.Root)
	}
	return roots, problems
}
