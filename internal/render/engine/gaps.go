package engine

import (
	"cmp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// incomplete is the error for text with a part missing. Such text may mean something else, as an ARN without its bucket does.
// It comes only when the text is used, so a template may still compute it and then test the value.
const incomplete = "%s puts a value that is not set into longer text; give it a default, or put it under an if"

// nothing is the empty text that a function gives for a value that is not set.
func (e *evaluator) nothing() any {
	if e.body.dialect.Lenient {
		return (fromString | fromUnset).text("")
	}
	return literal("")
}

// standIn returns the mark of what a function prints for a value, if that is not set and may be.
func (e *evaluator) standIn(value any) mark {
	if value == nil && e.body.dialect.Lenient {
		return forUnset
	}
	return 0
}

// asPart returns the marks of text that a value has become a part of.
func (m mark) asPart() mark {
	if m&forUnset != 0 {
		return m | fromUnset
	}
	return m
}

// requireComplete stops the render if text has a part missing. It is for the places where text loses its marks.
func (e *evaluator) requireComplete(text string, m mark) {
	if m&fromUnset != 0 && text != "" {
		e.fail(incomplete, e.subject())
	}
}

// checkGap stops the render if a hole leaves a part of a scalar missing. A scalar may be missing as a whole.
func (f *filler) checkGap(s *scalar, hole *piece) {
	if hole.mark&(fromUnset|forUnset) == 0 {
		return
	}
	whole := hole.text == "" || hole.alone == "" || hole.mark&fromUnset == 0
	if whole && len(s.holes) == 1 && s.texts[0] == "" && s.texts[1] == "" {
		return
	}
	action, _, _ := strings.Cut(hole.source.Text[hole.offset:], cmp.Or(f.body.dialect.Right, "}}"))
	panic(v1.NewProblem(hole.position(0), "", incomplete, "{{ "+strings.TrimSpace(strings.TrimSuffix(action, "-"))+" }}"))
}

// notingGaps lets the empty text that get gives for a missing key count as not set.
func notingGaps(get function) function {
	return function{get.least, get.most, func(e *evaluator, args []any) any {
		if object, isMap := args[0].(map[string]any); (isMap || args[0] == nil) && e.body.dialect.Lenient {
			key, _ := e.text(args[1])
			if _, has := object[key]; !has {
				return e.nothing()
			}
		}
		return get.call(e, args)
	}}
}
