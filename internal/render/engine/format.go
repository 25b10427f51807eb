package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// joinParts makes one string of parts, keeping apart what the author wrote and what users did.
func joinParts(e *evaluator, parts []piece) any {
	written := func(p piece) bool { return !p.hole }
	for _, p := range parts {
		e.allocate(bytesPerPiece + len(p.text))
	}
	if slices.ContainsFunc(parts, written) && slices.ContainsFunc(parts, func(p piece) bool { return p.hole }) {
		return phrase(parts)
	}
	text, m := e.flatten(parts)
	return m.text(text)
}

// concatenate implements print, println, cat and join. spaced reports whether a space goes between two values.
func concatenate(e *evaluator, values []any, end string, spaced func(a, b any) bool) any {
	var parts []piece
	for i, value := range values {
		if i > 0 && spaced(values[i-1], value) {
			parts = append(parts, piece{text: " "})
		}
		parts = append(parts, e.parts(value)...)
		e.ensureFits(float64(len(parts) * bytesPerPiece))
	}
	if end != "" {
		parts = append(parts, piece{text: end})
	}
	return joinParts(e, parts)
}

// typeVerb matches the verbs that fmt answers itself, with a Go type or an address.
var typeVerb = regexp.MustCompile(`%[^a-zA-Z]*[Tp]`)

// printf lets fmt read the format, but each operand leaves only a marker in the
// result and records its own text.
func printf(e *evaluator, args []any) any {
	format, formatMark := e.text(args[0])
	e.spend(len(format))
	state := &formatting{evaluator: e}
	operands := make([]any, len(args)-1)
	for i, value := range args[1:] {
		operands[i] = operand{state, value}
	}
	const percent = "\uFDD2" // Stands for %%, so that any % in the result is an error message of fmt.
	if strings.ContainsAny(format, holeStart+percent) || typeVerb.MatchString(strings.ReplaceAll(format, "%%", "")) {
		e.fail("%s: the format holds %%T, %%p or a reserved character", e.subject())
	}
	skeleton := fmt.Sprintf(strings.ReplaceAll(format, "%%", percent), operands...)
	if state.failure != nil {
		panic(state.failure)
	}
	if strings.Contains(skeleton, "%") {
		e.fail("%s: the format does not fit its values", e.subject())
	}
	var parts []piece
	for i, text := range strings.Split(strings.ReplaceAll(skeleton, percent, "%"), holeStart) {
		if i > 0 {
			parts = append(parts, state.printed[i-1]...)
		}
		if text != "" {
			parts = append(parts, piece{text: text, mark: formatMark, hole: formatMark != 0})
		}
	}
	return joinParts(e, parts)
}

// formatting is the state of one printf.
type formatting struct {
	*evaluator
	printed [][]piece
	// failure carries a panic past fmt, which would print it.
	failure any
}

// operand is an argument of printf.
type operand struct {
	*formatting
	value any
}

// Format implements fmt.Formatter.
func (o operand) Format(out fmt.State, verb rune) {
	if o.failure != nil {
		return
	}
	defer func() { o.failure = recover() }()
	parts := formatOperand(o.evaluator, fmt.FormatString(out, verb), verb, o.value)
	for _, p := range parts {
		o.allocate(bytesPerPiece + len(p.text))
	}
	o.printed = append(o.printed, parts)
	_, _ = out.Write([]byte(holeStart))
}

// formatOperand prints one operand by its directive.
func formatOperand(e *evaluator, directive string, verb rune, value any) []piece {
	if directive == "%v" || directive == "%s" {
		return e.parts(value)
	}
	p := e.hole(value)
	plain, _ := e.unmark(value)
	integer, isInteger := plain.(int64)
	fits := ""
	switch plain.(type) {
	case string:
		fits = "xX"
	case bool:
		fits = "t"
	case int64:
		fits = "bcdoOxXU"
	case float64:
		fits = "eEfFgG"
	}
	switch {
	case strings.ContainsRune("vsq", verb):
		plain = p.text
	case isInteger && strings.ContainsRune("eEfFgG", verb):
		plain = float64(integer)
	case !strings.ContainsRune(fits, verb):
		e.fail("%s: %%%c cannot print %s", e.subject(), verb, describe(value))
	}
	e.ensureFits(5 * float64(len(p.text)))
	if directive == "%q" {
		p.alone = p.text
		p.mark |= fromString
	}
	p.text = fmt.Sprintf(directive, plain)
	p.hole = p.mark != 0
	return []piece{p}
}
