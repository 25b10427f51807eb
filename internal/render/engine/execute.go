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

// mostProblems bounds what one body reports, since a loop can repeat a mistake without end.
const mostProblems = 50

// Document is one YAML document of a body's output, with its maps sorted.
// Documents share nodes, so nothing may change them.
type Document struct {
	Root *v1.Node
	// pieces start with the one in which the document starts, at offset.
	pieces markup
	offset int
	// locate stands in for the pieces of a document that another engine has printed.
	locate func(printed v1.Position) v1.Position
}

// Foreign returns a document that another engine has printed, which knows where its lines came from.
func Foreign(root *v1.Node, locate func(printed v1.Position) v1.Position) Document {
	return Document{Root: root, locate: locate}
}

// Execute runs a body that has passed Check. The data belongs to this render:
// the body may change it.
func (b *Body) Execute(render *Render, data map[string]any) (documents []Document, problems v1.Problems) {
	defer rescue(&problems)
	e := evaluator{Render: render, body: b, source: b.main.source, action: &parse.PipeNode{}}
	room := render.borrow(b)
	if e.out = room.out[:0]; b.verbatim {
		e.emit(piece{text: e.source.Text, source: e.source, written: true})
	} else {
		e.call(b.main, data)
	}
	room.out = e.out
	return e.read(e.out, room, b.shapes.get)
}

// rescue, when it is deferred, takes the problem with which an evaluator has stopped.
func rescue(problems *v1.Problems) {
	switch stop := recover().(type) {
	case nil:
	case v1.Problem:
		*problems = v1.Problems{stop}
	default:
		panic(stop)
	}
}

// scratch is the memory that running a body takes. A fleet runs each body
// thousands of times, so it is used again rather than left to the collector.
type scratch struct {
	owner  *Body
	out    markup
	text   []byte
	starts []int
	holes  []*piece
	filled []filled
}

func (r *Render) borrow(b *Body) *scratch {
	room, ok := b.scratch.Get().(*scratch)
	if !ok {
		room = &scratch{owner: b}
	}
	r.borrowed = append(r.borrowed, room)
	return room
}

// Close ends a render. Its documents can no longer be located.
func (r *Render) Close() {
	for _, room := range r.borrowed {
		room.owner.scratch.Put(room)
	}
	r.borrowed = nil
}

// read parses markup and fills its holes.
func (e *evaluator) read(pieces markup, room *scratch, shapeOf func([]byte) (*shape, v1.Problems)) (documents []Document, problems v1.Problems) {
	e.spell(pieces, room)
	starts, chunks, first := room.starts, tree.Split(room.text), 0
	documents = make([]Document, 0, min(len(chunks), revision.MaxObjects))
	for _, chunk := range chunks {
		for first+1 < len(pieces) && starts[first+1] <= chunk.Offset {
			first++
		}
		end := first
		for end < len(pieces) && starts[end] < chunk.Offset+len(chunk.Text) {
			end++
		}
		if first == end || len(problems) >= mostProblems {
			break
		}
		document := Document{pieces: pieces[first:end], offset: chunk.Offset - starts[first]}
		if e.Lease != nil && len(chunk.Text) > largeDocument {
			e.useMemory(bytesPerParsedNode * min(tree.EstimateNodes(string(chunk.Text)), 2*maxPunctuation))
		}
		s, mistakes := shapeOf(chunk.Text)
		if mistakes == nil && s.node != nil {
			mistakes = e.fill(&document, s, room)
		}
		problems.Merge(document.explain(mistakes))
		if document.Root != nil && len(mistakes) == 0 {
			documents = append(documents, document)
		}
		if e.spend(10); len(documents) > revision.MaxObjects {
			e.passLimit("%d objects", revision.MaxObjects)
		}
	}
	return documents, problems
}

// spell writes the text of markup with a holeStart for each hole, and where each piece starts in it.
func (e *evaluator) spell(pieces markup, room *scratch) {
	size := 0
	for i := range pieces {
		size += len(pieces[i].spelled())
	}
	if size > revision.MaxBytes {
		e.passLimit("%d MiB for one cluster's objects", revision.MaxBytes>>20)
	}
	text, starts := slices.Grow(room.text[:0], size), room.starts[:0]
	holes := 0
	for i := range pieces {
		starts = append(starts, len(text))
		text = append(text, pieces[i].spelled()...)
		if pieces[i].hole {
			holes++
		}
	}
	if bytes.Count(text, []byte(holeStart)) != holes {
		forged := pieces[max(0, slices.IndexFunc(pieces, func(p piece) bool { return !p.hole && strings.Contains(p.text, holeStart) }))]
		panic(reservedCharacter(forged.source.position(parse.Pos(forged.offset))))
	}
	room.text, room.starts = text, starts
}

func (p *piece) spelled() string {
	if p.hole {
		return holeStart
	}
	return p.text
}

func (e *evaluator) fill(document *Document, s *shape, room *scratch) v1.Problems {
	e.allocate(s.size)
	f := filler{evaluator: e, holes: room.holes[:0], filled: room.filled[:0]}
	for i := range document.pieces {
		if document.pieces[i].hole {
			f.holes = append(f.holes, &document.pieces[i])
		}
	}
	room.holes = f.holes
	document.Root = f.fill(s)
	if room.filled = f.filled; e.Nests != nil && e.Nests(document.Root) {
		f.remember()
	}
	document.Root.Secret = document.Root.Secret || document.rawSecret()
	return f.problems
}

// rawSecret reports whether a secret was read as YAML, so that any part of the document may hold it.
func (d Document) rawSecret() bool {
	return slices.ContainsFunc(d.pieces, func(p piece) bool { return !p.hole && p.mark&fromSecret != 0 })
}

// explain turns problems found in the printed text into ones about the author's file.
func (d Document) explain(mistakes v1.Problems) (problems v1.Problems) {
	for _, mistake := range mistakes[:min(len(mistakes), mostProblems)] {
		mistake.Position = d.Locate(mistake.Position)
		if d.rawSecret() {
			mistake.Message, mistake.Field = "invalid YAML; the reason is not shown, because a secret was read as YAML here", ""
		}
		problems = append(problems, mistake)
	}
	return problems
}

// Locate returns the place in the author's file that printed the line of a node.
func (d Document) Locate(printed v1.Position) v1.Position {
	if d.locate != nil {
		return d.locate(printed)
	}
	line := 1
	for i, p := range d.pieces {
		text, below := p.spelled(), 0
		if i == 0 {
			text, below = text[d.offset:], strings.Count(text[:d.offset], "\n")
		}
		for part := range strings.Lines(text) {
			if line >= printed.Line && strings.TrimSpace(part) != "" {
				return p.position(below)
			}
			if strings.HasSuffix(part, "\n") {
				line, below = line+1, below+1
			}
		}
	}
	last := d.pieces[len(d.pieces)-1]
	return last.position(strings.Count(strings.TrimRight(last.spelled(), " \n"), "\n"))
}

// position returns where the piece's line number below, counted from 0, was written.
func (p *piece) position(below int) v1.Position {
	at := p.source.position(parse.Pos(p.offset))
	if p.written && p.source.Block {
		at.Line += below
	}
	return at
}

// Objects reads plain YAML as Kubernetes does. Each node has its line in the file.
func Objects(file string, text []byte) (objects []*v1.Node, problems v1.Problems) {
	documents, problems := Verbatim(Source{Text: string(text), At: v1.Position{File: file}, Block: true}).Execute(&Render{}, nil)
	lines, counted := 0, 0
	for _, doc := range documents {
		lines, counted = lines+strings.Count(doc.pieces[0].text[counted:doc.offset], "\n"), doc.offset
		objects = append(objects, doc.Root.Copy(func(n *v1.Node) { n.At = v1.Position{File: file, Line: lines + n.At.Line} }))
	}
	return objects, problems
}
