package pattern

import (
	"regexp/syntax"
	"unicode/utf8"
)

// search follows all paths through a program at once, as package regexp does, and counts its steps.
type search struct {
	program     *syntax.Prog
	stopAtMatch bool

	steps   int
	matched bool
	// visited holds, by instruction, one more than the offset at which it was last tried.
	visited []int
	// pending are the instructions to try at this offset, and next those for the following one.
	pending, next []uint32
}

// run searches the text until it is done, or has taken more steps than limit.
func (s *search) run(text string, limit int) {
	s.visited = make([]int, len(s.program.Inst))
	anchored := s.program.StartCond()&syntax.EmptyBeginText != 0
	before := rune(-1)
	for offset := 0; s.steps <= limit; {
		current, width := utf8.DecodeRuneInString(text[offset:])
		if width == 0 {
			current = -1
		}
		if offset == 0 || !anchored {
			s.pending = append(s.pending, uint32(s.program.Start))
		}
		s.advance(offset, before, current)
		if width == 0 || s.matched && s.stopAtMatch || anchored && len(s.next) == 0 {
			return
		}
		s.pending, s.next = s.next, s.pending
		before = current
		offset += width
	}
}

// advance empties pending, and fills next with what follows the instructions that accept the current character.
func (s *search) advance(offset int, before, current rune) {
	for len(s.pending) > 0 {
		last := len(s.pending) - 1
		at := s.pending[last]
		s.pending = s.pending[:last]
		if s.visited[at] > offset {
			continue
		}
		s.visited[at] = offset + 1
		s.steps++
		inst := &s.program.Inst[at]
		switch inst.Op {
		case syntax.InstMatch:
			s.matched = true
		case syntax.InstAlt, syntax.InstAltMatch:
			s.pending = append(s.pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			s.pending = append(s.pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(before, current) == 0 {
				s.pending = append(s.pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if current >= 0 && inst.MatchRune(current) {
				s.next = append(s.next, inst.Out)
			}
		case syntax.InstFail:
		}
	}
}
