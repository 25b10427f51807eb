package plan

import (
	"fmt"
	"slices"
	"strings"
)

// scopes numbers sets of clusters. The lists that it is given are mostly the same few, so it reads each only once.
type scopes struct {
	sets [][]string
	left map[string]string
	// byLists finds a set by the addresses and lengths of the lists that make it up, and byNames by its content.
	byLists, byNames map[string]int
}

// noScope is that of lists whose clusters have all left the plan.
const noScope = -1

func newScopes(all []string, left map[string]string) *scopes {
	s := &scopes{left: left, byLists: map[string]int{}, byNames: map[string]int{}}
	if s.number(all) == noScope {
		s.sets = [][]string{{}}
	}
	return s
}

// of returns the number of the union of some lists, which must stay as they are.
func (s *scopes) of(lists [][]string) int {
	var key []byte
	for _, list := range lists {
		key = fmt.Appendf(key, "%p %d ", list, len(list))
	}
	number, known := s.byLists[string(key)]
	if !known {
		number = s.number(slices.Concat(lists...))
		s.byLists[string(key)] = number
	}
	return number
}

func (s *scopes) number(names []string) int {
	names = slices.DeleteFunc(names, func(name string) bool { return s.left[name] != "" })
	if len(names) == 0 {
		return noScope
	}
	slices.Sort(names)
	names = slices.Compact(names)
	key := strings.Join(names, " ")
	number, known := s.byNames[key]
	if !known {
		number = len(s.sets)
		s.byNames[key] = number
		s.sets = append(s.sets, names)
	}
	return number
}
