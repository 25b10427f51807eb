package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// join makes one string of parts, keeping apart what the author wrote and what users did.
func (e *evaluator) join(parts []piece) any {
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

// parts returns a value as the parts of a phrase.
func (e *evaluator) parts(value any) []piece {
	switch v := value.(type) {
	case phrase:
		return v
	case markup:
		return v
	}
	p := e.hole(value)
	p.hole = p.mark != 0
	return []piece{p}
}

// concatenate is print and its kin. spaced tells whether a space goes between two values.
func (e *evaluator) concatenate(values []any, end string, spaced func(a, b any) bool) any {
	var parts []piece
	for i, value := range values {
		if i > 0 && spaced(values[i-1], value) {
			parts = append(parts, piece{text: " "})
		}
		parts = append(parts, e.parts(value)...)
		e.afford(float64(len(parts) * bytesPerPiece))
	}
	if end != "" {
		parts = append(parts, piece{text: end})
	}
	return e.join(parts)
}

// typeVerb matches the verbs that fmt answers itself, with a Go type or an address.
var typeVerb = regexp.MustCompile(`%[^a-zA-Z]*[Tp]`)

// printf lets fmt read the format, but each operand leaves only a marker in the
// result and records its own text.
func (e *evaluator) printf(args []any) any {
	format, formatMark := e.text(args[0])
	e.spend(len(format))
	state := &formatting{evaluator: e}
	operands := make([]any, len(args)-1)
	for i, value := range args[1:] {
		operands[i] = operand{state, value}
	}
	const percent = "\uFDD2" // Stands for %%, so that any % in the result is fmt's complaint.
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
	return e.join(parts)
}

type formatting struct {
	*evaluator
	printed [][]piece
	// failure carries a panic past fmt, which would print it.
	failure any
}

type operand struct {
	*formatting
	value any
}

func (o operand) Format(out fmt.State, verb rune) {
	if o.failure != nil {
		return
	}
	defer func() { o.failure = recover() }()
	parts := o.format(fmt.FormatString(out, verb), verb, o.value)
	for _, p := range parts {
		o.allocate(bytesPerPiece + len(p.text))
	}
	o.printed = append(o.printed, parts)
	_, _ = out.Write([]byte(holeStart))
}

func (e *evaluator) format(directive string, verb rune, value any) []piece {
	if directive == "%v" || directive == "%s" {
		return e.parts(value)
	}
	p := e.hole(value)
	plain, _ := e.bare(value)
	whole, isWhole := plain.(int64)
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
	case isWhole && strings.ContainsRune("eEfFgG", verb):
		plain = float64(whole)
	case !strings.ContainsRune(fits, verb):
		e.fail("%s: %%%c cannot print %s", e.subject(), verb, describe(value))
	}
	if e.afford(5 * float64(len(p.text))); directive == "%q" {
		p.alone, p.mark = p.text, p.mark|fromString
	}
	p.text, p.hole = fmt.Sprintf(directive, plain), p.mark != 0
	return []piece{p}
}
