package engine

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	limited "github.com/slipway-fleet/slipway/internal/pattern"
)

// foldedRange matches a pattern that may ignore case over a wide range, which takes milliseconds to compile.
var foldedRange = regexp.MustCompile(`(?s)\(\?[a-zA-Z]*i.*(\\x\{|[^\x00-\x7f])`)

// estimateRegexp charges for compiling a pattern and for searching an input,
// once or for all matches. It returns how many there can be.
func (t *tracker) estimateRegexp(pattern, input string, all bool) (matches int) {
	t.spend(20*len(pattern) + 5_000*strings.Count(strings.ToLower(pattern), `\p`))
	if foldedRange.MatchString(pattern) {
		t.spend(1_000_000 * strings.Count(pattern, "-"))
	}
	bounded, err := limited.Compile(pattern)
	if errors.Is(err, limited.ErrTooLarge) {
		t.failLimit("a regular expression's size")
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0 // The function reports it.
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0
	}
	size := len(program.Inst)
	t.spend(size * (len(input) + 128) / 8)
	if size*len(input) > MaxWork/100 { // The charge above is for a usual search. The worst takes eight times as long.
		t.spend(bounded.Steps(input, MaxWork-t.work))
	}
	if !all {
		return 1
	}
	// Each search may read far past its match, so finding all can be quadratic. Search once on the meter to find out.
	expression := regexp.MustCompile(pattern)
	for at := 0; at < len(input); {
		found := expression.FindReaderIndex(&meteredText{strings.NewReader(input[at:]), t, 1 + size/4})
		if found == nil {
			break
		}
		at += max(found[1], 1)
	}
	expression.ReplaceAllStringFunc(input, func(string) string {
		matches++
		return ""
	})
	return matches
}

// meteredText charges for each rune that a search reads.
type meteredText struct {
	*strings.Reader
	tracker *tracker
	perRune int
}

func (m *meteredText) ReadRune() (rune, int, error) {
	m.tracker.spend(m.perRune)
	return m.Reader.ReadRune()
}
