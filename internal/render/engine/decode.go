package engine

import (
	"reflect"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func (w *printer) readJSON(text string) *v1.Node {
	if tooComplex([]byte(text)) {
		w.failLimit("%d lines and separators in one value", maxPunctuation)
	}
	w.allocate(bytesPerNode * (1 + strings.Count(text, ",")))
	w.spend(len(text))
	var value v1.Node
	if value.UnmarshalJSON([]byte(text)) != nil {
		w.fail("%s is not one JSON value, or exceeds the limit of %d levels", w.subject(), v1.MaxNodeDepth)
	}
	return &value
}

// parsableText returns text that is safe to parse as a document: either one value, or only the author's own text.
func parsableText(e *evaluator, value any) (string, mark) {
	text, m := e.text(value)
	if m&blended != 0 {
		e.fail("%s would read values as structure, because a function has run them together with the text around them; "+
			"apply that function to the value instead, or pipe the text through raw if you trust it", e.subject())
	}
	return text, m
}

// fromJSON parses JSON, and keeps integers exact. Text that the author has put together goes to fromYAML, which does
// not parse the values in it.
func fromJSON(e *evaluator, value any) any {
	switch value.(type) {
	case phrase, markup:
		return fromYAML(e, value)
	}
	text, m := parsableText(e, value)
	return e.fromGo(reflect.ValueOf(tree.Value(e.readJSON(text))), m|fromString)
}

// fromYAML reads one YAML document. Values printed into it stay data; a value
// that is the whole text is read because the author asked for that.
func fromYAML(e *evaluator, value any) any {
	pieces := e.parts(value)
	_, made := value.(markup)
	if !made && len(pieces) == 1 {
		text, m := parsableText(e, value)
		pieces = e.raw(m.text(text))
	}
	pieces = e.capture(func() { e.print(markup(pieces)) })
	documents, problems := e.read(pieces, &scratch{}, func(text []byte) (*shape, v1.Problems) {
		e.spend(100 + 2*len(text))
		return parseShape(text)
	})
	switch {
	case len(problems) > 0:
		e.fail("%s: %s", e.subject(), problems[0].Message)
	case len(documents) > 1:
		e.fail("%s holds %d YAML documents; fromYaml reads one", e.subject(), len(documents))
	case len(documents) == 0:
		return map[string]any{}
	}
	return e.value(documents[0].Root, fromString)
}
