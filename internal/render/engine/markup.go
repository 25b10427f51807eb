package engine

import (
	"slices"
	"strings"
	"text/template/parse"
	"unicode"
	"unicode/utf8"
)

// markup is YAML text with holes. It is what a body prints, and the value of
// the functions that make structure: include, toYaml, toJson and raw.
type markup []piece

// piece is either text that is read as YAML, or a hole.
type piece struct {
	// text is what plain templating would have printed.
	text string
	// alone, if it is set, is the hole's value when it is a whole plain scalar:
	// a string without its quotes, asJSON or unset.
	alone any

	source *Source
	offset int32
	// indent is how far the lines of a hole after its first have been indented.
	indent int32
	mark   mark
	hole   bool
	// written is true if the text is in the source as it is, from offset on.
	written bool
}

// asJSON is the value of a hole whose text is to be parsed as JSON.
type asJSON struct{}

// printer collects the markup that a body prints, and parses it into documents.
type printer struct {
	converter
	out markup
}

func newPrinter(render *Render, body *Body, source *Source) printer {
	t := tracker{Render: render, source: source, action: &parse.PipeNode{}}
	return printer{converter: converter{tracker: t, body: body}}
}

// emit appends a piece to the output. One without a position gets that of the current action.
func (w *printer) emit(p piece) {
	w.allocate(bytesPerPiece + len(p.text))
	if p.source == nil {
		p.source = w.source
		p.offset = int32(w.action.Pos)
	}
	w.out = append(w.out, p)
}

// print appends markup as it is, and any other value as a hole.
func (w *printer) print(value any) {
	if pieces, ok := value.(markup); ok {
		for _, p := range pieces {
			w.emit(p)
		}
		return
	}
	w.emit(w.hole(value))
}

// capture returns what print and emit produce while write runs.
func (w *printer) capture(write func()) markup {
	outer := w.out
	w.out = markup{}
	write()
	captured := w.out
	w.out = outer
	return captured
}

// indent only positions: a value stays a value and structure stays structure.
func (w *printer) indent(lead string, width, value any) markup {
	n := w.integer(width)
	if n < 0 {
		w.fail("%s: an indent cannot be negative", w.subject())
	}
	w.ensureFits(float64(n))
	pieces := w.capture(func() { w.print(value) })
	for i, p := range pieces {
		if p.hole {
			w.ensureFits(float64(int(p.indent) + n))
			pieces[i].indent += int32(n)
		} else {
			pieces[i].text = w.indented(p.text, n)
		}
	}
	w.allocate(n)
	return slices.Insert(pieces, 0, piece{text: lead + strings.Repeat(" ", n)})
}

// trim cuts the ends of markup and leaves it markup, as `include … | trim` expects.
func (w *printer) trim(pieces markup) markup {
	pieces = w.capture(func() { w.print(pieces) })
	for len(pieces) > 0 && !pieces[0].hole && strings.TrimSpace(pieces[0].text) == "" {
		pieces = pieces[1:]
	}
	for n := len(pieces); n > 0 && !pieces[n-1].hole && strings.TrimSpace(pieces[n-1].text) == ""; n-- {
		pieces = pieces[:n-1]
	}
	n := len(pieces)
	if n > 0 {
		cut := len(pieces[0].text)
		pieces[0].text = strings.TrimLeftFunc(pieces[0].text, unicode.IsSpace)
		cut -= len(pieces[0].text)
		if pieces[0].written {
			pieces[0].offset = min(pieces[0].offset+int32(cut), int32(len(pieces[0].source.Text)))
		}
		pieces[n-1].text = strings.TrimRightFunc(pieces[n-1].text, unicode.IsSpace)
	}
	return pieces
}

// quote marks values as strings. Inside a longer scalar they show as encode writes them.
func (w *printer) quote(values []any, encode func(string) string) markup {
	var pieces markup
	for i, value := range values {
		if i > 0 {
			pieces = append(pieces, piece{text: " "})
		}
		if value == nil {
			pieces = append(pieces, w.hole(value))
			continue
		}
		text, m := w.text(value)
		w.ensureFits(4 * float64(len(text)))
		pieces = append(pieces, piece{text: encode(text), alone: text, mark: m | fromString, hole: true})
		w.allocate(len(pieces[len(pieces)-1].text))
	}
	return pieces
}

// raw turns a value into the author's text, so that it is parsed as YAML.
func (w *printer) raw(value any) markup {
	text, m := w.text(value)
	w.requireComplete(text, m)
	if !utf8.ValidString(text) {
		w.fail("%s is not valid UTF-8 text", w.subject())
	}
	return markup{{text: text, mark: m &^ blended}}
}
