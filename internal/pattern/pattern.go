// Package pattern matches users' regular expressions within a limit. Package regexp
// may take a step for each instruction at each byte, and cannot be stopped.
package pattern

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"sync"
	"weak"
)

// Limits on one expression, and on one match of it. A step is one instruction tried at one place.
const (
	maxLength       = 64 << 10
	maxInstructions = 100_000
	maxSteps        = 50_000_000
	baseSteps       = 20_000
	stepsPerByte    = 50
)

// The errors for an expression that exceeds a limit.
var (
	ErrTooLarge = fmt.Errorf("the regular expression exceeds the limit of %d KiB or %d instructions",
		maxLength>>10, maxInstructions)
	ErrTooCostly = errors.New("matching exceeds the limit on a regular expression's work; anchor it with ^, or shorten its repeats or the text")
)

// Pattern is an expression in the syntax of package regexp. It is safe for concurrent use.
type Pattern struct {
	source string
	mutex  sync.Mutex
	// compiled is weak because a few bytes can compile to megabytes, and a request may hold thousands.
	compiled weak.Pointer[syntax.Prog]
}

// Compile checks an expression. It fails with ErrTooLarge or a syntax error.
func Compile(source string) (*Pattern, error) {
	if len(source) > maxLength {
		return nil, ErrTooLarge
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if instructions(parsed) > maxInstructions {
		return nil, ErrTooLarge
	}
	return &Pattern{source: source}, nil
}

// instructions estimates the size of a program without making it. The parser bounds nested repeats, so it cannot
// overflow.
func instructions(e *syntax.Regexp) int {
	size := 1
	if e.Op == syntax.OpLiteral {
		size = len(e.Rune)
	}
	for _, sub := range e.Sub {
		size += instructions(sub)
	}
	if e.Op == syntax.OpRepeat {
		size *= max(e.Min, e.Max, 1)
	}
	return size
}

// String returns the expression's source.
func (p *Pattern) String() string { return p.source }

func (p *Pattern) program() *syntax.Prog {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	program := p.compiled.Value()
	if program == nil {
		parsed, _ := syntax.Parse(p.source, syntax.Perl) // Compile has parsed it.
		program, _ = syntax.Compile(parsed.Simplify())   // It never fails.
		p.compiled = weak.Make(program)
	}
	return program
}

// Match reports whether the text holds a match. It fails with ErrTooCostly if that takes work out of proportion to the
// text.
func (p *Pattern) Match(text string) (bool, error) {
	program := p.program()
	limit := min(baseSteps+4*len(program.Inst)+stepsPerByte*len(text), maxSteps)
	s := search{program: program, stopAtMatch: true}
	s.run(text, limit)
	if !s.matched && s.steps > limit {
		return false, ErrTooCostly
	}
	return s.matched, nil
}

// Steps returns the most steps that one search of the text can take. It stops counting once that exceeds limit.
func (p *Pattern) Steps(text string, limit int) int {
	s := search{program: p.program()}
	s.run(text, limit)
	return s.steps
}
