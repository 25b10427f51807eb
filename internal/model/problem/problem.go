// Package problem describes mistakes in what a user wrote: where each is, what
// it is and what to do about it. Checks collect problems rather than stop at
// the first, so that one run reports them all.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/redact"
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
	return strings.Join(append(parts, p.Message), ": ")
}

// New returns a problem with a formatted message.
func New(at Position, field, format string, args ...any) Problem {
	return Problem{Message: redact.URLs(fmt.Sprintf(format, args...)), Position: at, Field: field}
}

// List holds errors and warnings. As an error it prints one a line.
type List []Problem

// Add records an error.
func (l *List) Add(at Position, field, format string, args ...any) {
	*l = append(*l, New(at, field, format, args...))
}

// Warn records a warning.
func (l *List) Warn(at Position, field, format string, args ...any) {
	p := New(at, field, format, args...)
	p.Warning = true
	*l = append(*l, p)
}

// Merge records the problems of another list.
func (l *List) Merge(other List) { *l = append(*l, other...) }

// Failed reports whether the list holds more than warnings.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(p Problem) bool { return !p.Warning })
}

// Errors returns the problems that are not warnings; never nil.
func (l List) Errors() List {
	return slices.DeleteFunc(append(List{}, l...), func(p Problem) bool { return p.Warning })
}

// Warnings returns the problems that refuse nothing; never nil.
func (l List) Warnings() List {
	return slices.DeleteFunc(append(List{}, l...), func(p Problem) bool { return !p.Warning })
}

// In names the subject of every message, as in "template edge v2", in place.
func (l List) In(subject string) List {
	for i := range l {
		l[i].Message = subject + ": " + l[i].Message
	}
	return l
}

// Of attributes every problem to a cluster, in place.
func (l List) Of(cluster string) List {
	for i := range l {
		l[i].Cluster = cluster
	}
	return l
}

// Sorted returns the problems in reading order, each once.
func (l List) Sorted() List {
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

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}
