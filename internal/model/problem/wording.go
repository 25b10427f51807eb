// Package problem words messages for users: suggestions, quotes, counts and lists of names. A v1.Problem carries them.
package problem

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	maxListed   = 12
	maxCompared = 80
)

// Suggest returns the end of a message about an unknown name: the nearest
// known name, else all of them if they are few, else nothing.
func Suggest(name string, known []string) string {
	known = slices.Sorted(slices.Values(known))
	nearest, best := "", min(len(name), maxCompared)/3+2
	for _, candidate := range known {
		if max(len(name)-len(candidate), len(candidate)-len(name)) >= best {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < best && distance < len(name) {
			nearest, best = candidate, distance
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("; did you mean %q?", nearest)
	case len(known) > 0 && len(known) <= maxListed:
		return "; known: " + strings.Join(known, ", ")
	}
	return ""
}

// Quote makes a user's text fit for a message: quoted, on one line and short.
func Quote(text string) string { return v1.QuoteText(text) }

// Printable keeps users' text on one line, and from controlling a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Count returns "1 record" or "3 records".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %s", n, Plural(noun))
}

// Plural is right for the nouns that Slipway counts.
func Plural(noun string) string {
	stem, ok := strings.CutSuffix(noun, "cy")
	if ok {
		return stem + "cies"
	}
	return noun + "s"
}

// Names returns "cluster a", "clusters a, b" or, for many, the first few and a count.
func Names(noun string, names []string) string { return FirstNames(noun, names, len(names)) }

// MaxNames is the most that Names spells out.
const MaxNames = 8

// FirstNames is Names for a long list of which only the first MaxNames are at hand.
func FirstNames(noun string, first []string, total int) string {
	switch {
	case total == 1 && len(first) == 1:
		return noun + " " + first[0]
	case total <= min(len(first), MaxNames):
		return Plural(noun) + " " + strings.Join(first, ", ")
	}
	shown := first[:min(len(first), MaxNames-1)]
	return fmt.Sprintf("%s %s and %d more", Plural(noun), strings.Join(shown, ", "), total-len(shown))
}
