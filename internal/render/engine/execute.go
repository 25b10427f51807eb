package engine

import (
	"bytes"
	"slices"
	"strings"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// maxProblems bounds what one body reports, since a loop can repeat a mistake without end.
const maxProblems = 50

// Execute runs a body that has passed Check. The data belongs to this render:
// the body may change it.
func (b *Body) Execute(render *Render, data map[string]any) (documents []Document, problems v1.Problems) {
	defer recoverProblem(&problems)
	e := evaluator{printer: newPrinter(render, b, b.main.source)}
	buffers := render.borrow(b)
	e.out = buffers.out[:0]
	if b.verbatim {
		e.emit(piece{text: e.source.Text, source: e.source, written: true})
	} else {
		e.call(b.main, data)
	}
	buffers.out = e.out
	return e.read(e.out, buffers, b.shapes.get)
}

// recoverProblem recovers the problem with which an evaluator has stopped. It must be deferred.
func recoverProblem(problems *v1.Problems) {
	switch stop := recover().(type) {
	case nil:
	case v1.Problem:
		*problems = v1.Problems{stop}
	default:
		panic(stop)
	}
}

// scratch holds the buffers for running a body. A fleet runs each body thousands of times, so they are reused.
type scratch struct {
	owner  *Body
	out    markup
	text   []byte
	starts []int
	holes  []*piece
	filled []filled
	joined []byte
}

// borrow takes buffers from the body's pool, until Close.
func (r *Render) borrow(b *Body) *scratch {
	buffers, ok := b.scratch.Get().(*scratch)
	if !ok {
		buffers = &scratch{owner: b}
	}
	r.borrowed = append(r.borrowed, buffers)
	return buffers
}

// Close ends a render. Its documents can no longer be located.
func (r *Render) Close() {
	for _, buffers := range r.borrowed {
		buffers.owner.scratch.Put(buffers)
	}
	r.borrowed = nil
	r.releaseRecycled()
}

// shapeSource parses the text of one document, possibly through a cache.
type shapeSource func(text []byte) (*shape, v1.Problems)

// read parses markup into documents, and fills their holes.
func (w *printer) read(
	pieces markup, buffers *scratch, shapeOf shapeSource,
) (documents []Document, problems v1.Problems) {
	w.encode(pieces, buffers)
	starts := buffers.starts
	chunks := tree.Split(buffers.text)
	first := 0
	documents = make([]Document, 0, min(len(chunks), revision.MaxObjects))
	for _, chunk := range chunks {
		for first+1 < len(pieces) && starts[first+1] <= chunk.Offset {
			first++
		}
		end := first
		for end < len(pieces) && starts[end] < chunk.Offset+len(chunk.Text) {
			end++
		}
		if first == end || len(problems) >= maxProblems {
			break
		}
		document := Document{pieces: pieces[first:end], offset: chunk.Offset - starts[first]}
		if w.Lease != nil && len(chunk.Text) > largeDocument {
			w.useMemory(bytesPerParsedNode * min(tree.EstimateNodes(string(chunk.Text)), 2*maxPunctuation))
		}
		s, mistakes := shapeOf(chunk.Text)
		if mistakes == nil && s.node != nil {
			mistakes = w.fill(&document, s, buffers)
		}
		problems.Merge(document.explain(mistakes))
		if document.Root != nil && len(mistakes) == 0 {
			documents = append(documents, document)
		}
		w.spend(10)
		if len(documents) > revision.MaxObjects {
			w.failLimit("%d objects", revision.MaxObjects)
		}
	}
	return documents, problems
}

// encode writes the text of markup into buffers, with holeStart for each hole, and records where each piece starts.
func (w *printer) encode(pieces markup, buffers *scratch) {
	size := 0
	for i := range pieces {
		size += len(pieces[i].yamlText())
	}
	if size > revision.MaxBytes {
		w.failLimit("%d MiB for one cluster's objects", revision.MaxBytes>>20)
	}
	text := slices.Grow(buffers.text[:0], size)
	starts := buffers.starts[:0]
	holes := 0
	for i := range pieces {
		starts = append(starts, len(text))
		text = append(text, pieces[i].yamlText()...)
		if pieces[i].hole {
			holes++
		}
	}
	// Counting one byte is much quicker, and little text has this one.
	if bytes.Count(text, []byte{holeStart[0]}) != holes && bytes.Count(text, []byte(holeStart)) != holes {
		i := slices.IndexFunc(pieces, func(p piece) bool { return !p.hole && strings.Contains(p.text, holeStart) })
		forged := pieces[max(0, i)]
		panic(reservedCharacter(forged.source.position(parse.Pos(forged.offset))))
	}
	buffers.text = text
	buffers.starts = starts
}

func (p *piece) yamlText() string {
	if p.hole {
		return holeStart
	}
	return p.text
}

// fill sets the document's Root to its shape with the holes filled.
func (w *printer) fill(document *Document, s *shape, buffers *scratch) v1.Problems {
	w.allocate(s.size)
	f := filler{printer: w, holes: buffers.holes[:0], filled: buffers.filled[:0], joined: buffers.joined}
	for i := range document.pieces {
		if document.pieces[i].hole {
			f.holes = append(f.holes, &document.pieces[i])
		}
	}
	buffers.holes = f.holes
	document.storage = w.storage(s)
	root, holes := f.fillStorage(s, document.storage)
	document.Root, document.shaped = root, tree.Shaped{Root: root, Shape: s.compiled, Holes: holes}
	buffers.filled, buffers.joined = f.filled, f.joined
	if w.Nests != nil && w.Nests(document.Root) {
		f.remember()
	}
	document.Root.Secret = document.Root.Secret || document.rawSecret()
	return f.problems
}
