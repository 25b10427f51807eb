package v1

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Position is a place in a user's file. Either part may be unknown.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Position) String() string {
	if p.File == "" || p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Problem is one mistake. Its message reads whole without Field, which is
// there for programs that show it beside the input at fault.
type Problem struct {
	Message string `json:"message"`
	Position
	Field   string `json:"field"`
	Cluster string `json:"cluster,omitempty"`
	Addon   string `json:"addon,omitempty"`
	// Warning marks advice that refuses nothing.
	Warning bool `json:"warning,omitempty"`
}

func (p Problem) Error() string {
	var parts []string
	if p.File != "" {
		parts = append(parts, p.Position.String())
	}
	if p.Warning {
		parts = append(parts, "warning")
	}
	if p.Cluster != "" {
		parts = append(parts, "cluster "+p.Cluster)
	}
	if p.Addon != "" {
		parts = append(parts, "add-on "+p.Addon)
	}
	return strings.Join(append(parts, p.Message), ": ")
}

// NewProblem returns a problem with a formatted message.
func NewProblem(at Position, field, format string, args ...any) Problem {
	return Problem{Message: RedactURLs(fmt.Sprintf(format, args...)), Position: at, Field: field}
}

// Problems holds errors and warnings. As an error it prints one a line.
type Problems []Problem

// Add records an error.
func (l *Problems) Add(at Position, field, format string, args ...any) {
	*l = append(*l, NewProblem(at, field, format, args...))
}

// Warn records a warning.
func (l *Problems) Warn(at Position, field, format string, args ...any) {
	p := NewProblem(at, field, format, args...)
	p.Warning = true
	*l = append(*l, p)
}

// Merge records the problems of another list.
func (l *Problems) Merge(other Problems) { *l = append(*l, other...) }

// Failed reports whether the list holds more than warnings.
func (l Problems) Failed() bool {
	return slices.ContainsFunc(l, func(p Problem) bool { return !p.Warning })
}

// Errors returns the problems that are not warnings; never nil.
func (l Problems) Errors() Problems {
	return slices.DeleteFunc(append(Problems{}, l...), func(p Problem) bool { return p.Warning })
}

// Warnings returns the problems that refuse nothing; never nil.
func (l Problems) Warnings() Problems {
	return slices.DeleteFunc(append(Problems{}, l...), func(p Problem) bool { return !p.Warning })
}

// In names the subject of every message, as in "template edge v2", in place.
func (l Problems) In(subject string) Problems {
	for i := range l {
		l[i].Message = subject + ": " + l[i].Message
	}
	return l
}

// Of attributes every problem to a cluster, in place.
func (l Problems) Of(cluster string) Problems {
	for i := range l {
		l[i].Cluster = cluster
	}
	return l
}

// Sorted returns the problems in reading order, each once.
func (l Problems) Sorted() Problems {
	seen := make(map[Problem]bool, len(l))
	sorted := slices.DeleteFunc(slices.Clone(l), func(p Problem) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
	slices.SortStableFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Cluster, b.Cluster))
	})
	return sorted
}

func (l Problems) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// QuoteText makes a user's text fit for a problem's message: quoted, on one line, short, and without the passwords of URLs.
func QuoteText(text string) string {
	const maxLength = 80
	text = RedactURLs(text) // Once it is cut short, a password may not look like one.
	if len(text) > maxLength {
		text = strings.ToValidUTF8(text[:maxLength], "") + "…"
	}
	return strconv.Quote(text)
}
