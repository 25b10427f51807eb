package engine

import (
	"cmp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// incomplete is the error for text with a part missing, which may change its meaning, as in an ARN without its bucket.
// It is raised only when the text is used, so a template may still compute it and then test the value.
const incomplete = "%s puts a value that is not set into longer text; give it a default, or put it under an if"

// nothing is the empty text that a function returns for a value that is not set.
func (c *converter) nothing() any {
	if c.body.dialect.Lenient {
		return (fromString | fromUnset).text("")
	}
	return literal("")
}

// unsetMark returns forUnset if a value is not set and the dialect allows that, and otherwise no mark.
func (c *converter) unsetMark(value any) mark {
	if value == nil && c.body.dialect.Lenient {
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
func (c *converter) requireComplete(text string, m mark) {
	if m&fromUnset != 0 && text != "" {
		c.fail(incomplete, c.subject())
	}
}

// checkGap stops the render if a hole leaves a part of a scalar missing. A scalar may be missing as a whole.
func (f *filler) checkGap(s *scalar, hole *piece) {
	if hole.mark&(fromUnset|forUnset) == 0 {
		return
	}
	whole := hole.text == "" || hole.alone == "" || hole.mark&fromUnset == 0
	if whole && s.bare() {
		return
	}
	action, _, _ := strings.Cut(hole.source.Text[hole.offset:], cmp.Or(f.body.dialect.Right, "}}"))
	action = "{{ " + strings.TrimSpace(strings.TrimSuffix(action, "-")) + " }}"
	panic(v1.NewProblem(hole.position(0), "", incomplete, action))
}

// withGaps wraps get, so that its empty result for a missing key counts as not set.
func withGaps(get function) function {
	return function{get.minArgs, get.maxArgs, func(e *evaluator, args []any) any {
		object, isMap := args[0].(map[string]any)
		if (isMap || args[0] == nil) && e.body.dialect.Lenient {
			key, _ := e.text(args[1])
			if _, has := object[key]; !has {
				return e.nothing()
			}
		}
		return get.call(e, args)
	}}
}
