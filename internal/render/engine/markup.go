package engine

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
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
	// written tells that the text stands in the source, from offset on.
	written bool
}

// asJSON marks a hole whose text is JSON for the structure that it stands for.
type asJSON struct{}

func (e *evaluator) emit(p piece) {
	e.allocate(bytesPerPiece + len(p.text))
	if p.source == nil {
		p.source, p.offset = e.source, int32(e.action.Pos)
	}
	e.out = append(e.out, p)
}

func (e *evaluator) print(value any) {
	if pieces, ok := value.(markup); ok {
		for _, p := range pieces {
			e.emit(p)
		}
		return
	}
	e.emit(e.hole(value))
}

func (e *evaluator) hole(value any) piece {
	if e.forgives(value) {
		return piece{alone: unset{}, mark: fromString | fromUnset, hole: true}
	}
	text, m := e.text(value)
	return piece{text: text, mark: m, hole: true}
}

// capture returns what print and emit produce while write runs.
func (e *evaluator) capture(write func()) markup {
	outer := e.out
	e.out = markup{}
	write()
	captured := e.out
	e.out = outer
	return captured
}

// flatten returns the real text of pieces, for a function that reads it.
func (e *evaluator) flatten(pieces []piece) (string, mark) {
	var text strings.Builder
	var marks mark
	authored, values, parts := false, 0, 0
	for _, p := range pieces {
		e.spend(1 + len(p.text)/bytesPerOperation)
		marks |= p.mark
		if strings.TrimSpace(p.text) != "" {
			parts++
		}
		text.WriteString(e.indented(p.text, int(p.indent)))
		if p.mark&fromString == 0 && strings.TrimSpace(p.text) != "" {
			authored = true
		} else if p.hole && p.mark&fromString != 0 {
			values++
		}
	}
	if values > 1 || values == 1 && authored {
		marks |= blended
	}
	if parts > 1 {
		marks = marks.asPart()
	}
	return text.String(), marks
}

// indented returns text with its lines after the first moved right.
func (e *evaluator) indented(text string, width int) string {
	if width <= 0 {
		return text
	}
	e.allocate(len(text) + width*strings.Count(text, "\n"))
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", width))
}

// indent only positions: a value stays a value and structure stays structure.
func (e *evaluator) indent(lead string, width, value any) markup {
	n := e.whole(width)
	if n < 0 {
		e.fail("%s: an indent cannot be negative", e.subject())
	}
	e.afford(float64(n))
	pieces := e.capture(func() { e.print(value) })
	for i, p := range pieces {
		if p.hole {
			e.afford(float64(int(p.indent) + n))
			pieces[i].indent += int32(n)
		} else {
			pieces[i].text = e.indented(p.text, n)
		}
	}
	e.allocate(n)
	return slices.Insert(pieces, 0, piece{text: lead + strings.Repeat(" ", n)})
}

// trim cuts the ends of markup and leaves it markup, as `include … | trim` expects.
func (e *evaluator) trim(pieces markup) markup {
	pieces = e.capture(func() { e.print(pieces) })
	for len(pieces) > 0 && !pieces[0].hole && strings.TrimSpace(pieces[0].text) == "" {
		pieces = pieces[1:]
	}
	for n := len(pieces); n > 0 && !pieces[n-1].hole && strings.TrimSpace(pieces[n-1].text) == ""; n-- {
		pieces = pieces[:n-1]
	}
	if n := len(pieces); n > 0 {
		cut := len(pieces[0].text)
		pieces[0].text = strings.TrimLeftFunc(pieces[0].text, unicode.IsSpace)
		if cut -= len(pieces[0].text); pieces[0].written {
			pieces[0].offset = min(pieces[0].offset+int32(cut), int32(len(pieces[0].source.Text)))
		}
		pieces[n-1].text = strings.TrimRightFunc(pieces[n-1].text, unicode.IsSpace)
	}
	return pieces
}

// quote marks values as strings. Inside a longer scalar they show as spell writes them.
func (e *evaluator) quote(values []any, spell func(string) string) markup {
	var pieces markup
	for i, value := range values {
		if i > 0 {
			pieces = append(pieces, piece{text: " "})
		}
		if value == nil {
			pieces = append(pieces, e.hole(value))
			continue
		}
		text, m := e.text(value)
		e.afford(4 * float64(len(text)))
		pieces = append(pieces, piece{text: spell(text), alone: text, mark: m | fromString, hole: true})
		e.allocate(len(pieces[len(pieces)-1].text))
	}
	return pieces
}

func (e *evaluator) raw(value any) markup {
	text, m := e.text(value)
	e.requireComplete(text, m)
	if !utf8.ValidString(text) {
		e.fail("%s is not valid UTF-8 text", e.subject())
	}
	return markup{{text: text, mark: m &^ blended}}
}

func (e *evaluator) toJSON(value any, indent string, escapeHTML bool) markup {
	plain, m := e.plain(value, true)
	e.afford(jsonSize(plain, 0, len(indent)))
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(escapeHTML)
	if err := encoder.Encode(plain); err != nil {
		e.fail("%s: %v", e.subject(), err)
	}
	e.allocate(text.Len())
	return markup{{text: strings.TrimSuffix(text.String(), "\n"), alone: asJSON{}, mark: m | e.standIn(value), hole: true}}
}

// jsonSize estimates the text of a value, which may hold one long string many times.
func jsonSize(value any, depth, indent int) float64 {
	size := float64(8 + depth*indent)
	switch v := value.(type) {
	case string:
		size += 2 * float64(len(v))
	case []any:
		for _, item := range v {
			size += jsonSize(item, depth+1, indent)
		}
	case map[string]any:
		for key, item := range v {
			size += float64(len(key)) + jsonSize(item, depth+1, indent)
		}
	}
	return size
}

// toYAML prints block YAML in which every key and scalar is a hole. What is
// printed first continues the current line; later lines start with margin.
func (e *evaluator) toYAML(value any, margin string) {
	if len(margin) > 2*v1.MaxNodeDepth {
		e.passLimit("%d levels in one value", v1.MaxNodeDepth)
	}
	list, isList := value.([]any)
	object, isMap := value.(map[string]any)
	switch {
	case e.standIn(value) != 0 && len(e.out) == 0: // Within a list or a map, null is a value.
		e.emit(piece{text: "null", alone: asJSON{}, mark: forUnset, hole: true})
	case value == nil:
		e.emit(piece{text: "null"})
	case isList && len(list) == 0:
		e.emit(piece{text: "[]"})
	case isMap && len(object) == 0:
		e.emit(piece{text: "{}"})
	case isList:
		lead := ""
		for _, item := range list {
			e.emit(piece{text: lead + "- "})
			e.toYAML(item, margin+"  ")
			lead = "\n" + margin
		}
	case isMap:
		for i, key := range e.sortedKeys(object) {
			if i > 0 {
				e.emit(piece{text: "\n" + margin})
			}
			e.toYAML(e.keyMark(key).text(key), margin)
			e.yamlEntry(object[key], margin)
		}
	default:
		p := e.hole(value)
		if describe(value) == "text" {
			p.alone, p.text, p.mark = p.text, e.spellYAML(p.text), p.mark|fromString
		}
		e.emit(p)
	}
}

func (e *evaluator) yamlEntry(value any, margin string) {
	list, _ := value.([]any)
	object, _ := value.(map[string]any)
	switch {
	case len(object) > 0:
		margin += "  "
		fallthrough
	case len(list) > 0:
		e.emit(piece{text: ":\n" + margin})
	default:
		e.emit(piece{text: ": "})
	}
	e.toYAML(value, margin)
}

// spellYAML writes a string on one line, so that it reads back at any indentation.
func (e *evaluator) spellYAML(text string) string {
	const longestPlain = 256
	if isWord(text) {
		return text
	}
	e.afford(4 * float64(len(text)))
	if len(text) <= longestPlain && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		e.spend(100)
		if spelled, err := yaml.Marshal(text); err == nil && bytes.Count(spelled, []byte("\n")) == 1 && text != "<<" {
			return string(spelled[:len(spelled)-1])
		}
	}
	return strconv.Quote(text)
}

// isWord reports whether YAML surely reads text, written bare, as that string.
func isWord(text string) bool {
	for i, c := range []byte(text) {
		letter := 'a' <= c|' ' && c|' ' <= 'z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789-_./", rune(c))) {
			return false
		}
	}
	return text != "" && (len(text) > len("false") || !strings.ContainsRune("yntfo", rune(text[0]|' ')))
}
