package engine

import (
	"cmp"
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func logicFunctions() map[string]function {
	last := function{1, unlimited, func(_ *evaluator, args []any) any { return args[len(args)-1] }}
	ordering := func(holds func(order int) bool) function {
		return function{2, 2, func(e *evaluator, args []any) any { return holds(compare(e, args[0], args[1])) }}
	}
	not := function{1, 1, func(e *evaluator, args []any) any { return !e.truth(args[0]) }}
	return map[string]function{
		"and": last, "or": last, // The evaluator has returned early if an earlier argument decides.
		"not": not, "empty": not,
		"eq": {2, unlimited, func(e *evaluator, args []any) any {
			return slices.ContainsFunc(args[1:], func(other any) bool { return equal(e, args[0], other) })
		}},
		"ne": {2, 2, func(e *evaluator, args []any) any { return !equal(e, args[0], args[1]) }},
		"lt": ordering(func(order int) bool { return order < 0 }),
		"le": ordering(func(order int) bool { return order <= 0 }),
		"gt": ordering(func(order int) bool { return order > 0 }),
		"ge": ordering(func(order int) bool { return order >= 0 }),

		"any": {0, unlimited, func(e *evaluator, args []any) any { return slices.ContainsFunc(args, e.truth) }},
		"all": {0, unlimited, func(e *evaluator, args []any) any {
			return !slices.ContainsFunc(args, func(arg any) bool { return !e.truth(arg) })
		}},
		"coalesce": {0, unlimited, func(e *evaluator, args []any) any {
			if i := slices.IndexFunc(args, e.truth); i >= 0 {
				return args[i]
			}
			return nil
		}},
		"default": {2, 2, func(e *evaluator, args []any) any {
			if e.truth(args[1]) {
				return args[1]
			}
			return args[0]
		}},
		"ternary": {3, 3, func(e *evaluator, args []any) any {
			if e.truth(args[2]) {
				return args[0]
			}
			return args[1]
		}},
		"required": {2, 2, func(e *evaluator, args []any) any {
			plain, _ := e.unmark(args[1])
			if plain == nil || plain == "" {
				failWith(e, args[0])
			}
			return args[1]
		}},
		"fail": {1, 1, func(e *evaluator, args []any) any {
			failWith(e, args[0])
			return nil
		}},
	}
}

// failWith stops the render with the author's own message, with any secret in it masked.
func failWith(e *evaluator, message any) {
	const longest = 2000
	parts := slices.Clone(e.parts(message))
	for i, p := range parts {
		if p.mark&fromSecret != 0 {
			parts[i].text = "(hidden)"
		}
	}
	text, _ := e.flatten(parts)
	e.fail("%.*s", longest, text)
}

func equal(e *evaluator, a, b any) bool {
	x, xIsBool := a.(bool)
	y, yIsBool := b.(bool)
	switch {
	case a == nil || b == nil:
		return a == nil && b == nil
	case xIsBool && yIsBool:
		return x == y
	}
	return compare(e, a, b) == 0
}

// compare orders two texts, or two numbers whether whole or not.
func compare(e *evaluator, a, b any) int {
	a, _ = e.unmark(a)
	b, _ = e.unmark(b)
	x, xIsText := a.(string)
	y, yIsText := b.(string)
	switch {
	case a == nil || b == nil:
		e.failUnset()
	case xIsText && yIsText:
		e.spend(1 + min(len(x), len(y))/bytesPerOperation)
		return cmp.Compare(x, y)
	case describe(a) != "a number" || describe(b) != "a number":
		e.fail("%s compares %s with %s", e.subject(), describe(a), describe(b))
	}
	return tree.CompareNumbers(a, b)
}
