package engine

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// function is one that templates can call. It reports errors by stopping the evaluator.
type function struct {
	// minArgs and most bound the number of arguments, the piped one included.
	minArgs, maxArgs int
	call             func(e *evaluator, args []any) any
}

const unlimited = math.MaxInt

// functions is the allow-list. What is not here cannot be called.
var functions = sync.OnceValue(func() map[string]function {
	all := sprigFunctions()
	for _, own := range []map[string]function{
		logicFunctions(), numberFunctions(), collectionFunctions(), textFunctions(all), structureFunctions(),
	} {
		maps.Copy(all, own)
	}
	// No function here ignores an error, so sprig's must… names are the same functions.
	for name := range sprigNames() {
		if rest, ok := strings.CutPrefix(name, "must"); ok {
			if f, allowed := all[strings.ToLower(rest[:1])+rest[1:]]; allowed {
				all[name] = f
			}
		}
	}
	return all
})

// Functions returns the names of all functions that a body may call.
func Functions() []string { return slices.Sorted(maps.Keys(functions())) }

func structureFunctions() map[string]function {
	readsYAML := function{1, 1, func(e *evaluator, args []any) any { return fromYAML(e, args[0]) }}
	readsJSON := function{1, 1, func(e *evaluator, args []any) any { return fromJSON(e, args[0]) }}
	return map[string]function{
		"include": {2, 2, func(e *evaluator, args []any) any {
			name, _ := e.text(args[0])
			return e.capture(func() { e.include(name, args[1]) })
		}},
		"raw": {1, 1, func(e *evaluator, args []any) any { return e.raw(args[0]) }},
		"toYaml": {1, 1, func(e *evaluator, args []any) any {
			return e.capture(func() { e.toYAML(args[0], "") })
		}},
		"toJson":       {1, 1, func(e *evaluator, args []any) any { return e.toJSON(args[0], "", true) }},
		"toRawJson":    {1, 1, func(e *evaluator, args []any) any { return e.toJSON(args[0], "", false) }},
		"toPrettyJson": {1, 1, func(e *evaluator, args []any) any { return e.toJSON(args[0], "  ", true) }},
		"fromYaml":     readsYAML, "fromYamlArray": readsYAML, "fromJson": readsJSON, "fromJsonArray": readsJSON,
		"indent":  {2, 2, func(e *evaluator, args []any) any { return e.indent("", args[0], args[1]) }},
		"nindent": {2, 2, func(e *evaluator, args []any) any { return e.indent("\n", args[0], args[1]) }},
		"quote":   {1, unlimited, func(e *evaluator, args []any) any { return e.quote(args, strconv.Quote) }},
		"squote": {1, unlimited, func(e *evaluator, args []any) any {
			return e.quote(args, func(text string) string { return "'" + text + "'" })
		}},
	}
}

func textFunctions(sprig map[string]function) map[string]function {
	always := func(_, _ any) bool { return true }
	trim := sprig["trim"]
	trimSuffix := sprig["trimSuffix"]
	slice := sprig["slice"]
	return map[string]function{
		"printf":  {1, unlimited, printf},
		"cat":     {0, unlimited, func(e *evaluator, args []any) any { return concatenate(e, args, "", always) }},
		"println": {0, unlimited, func(e *evaluator, args []any) any { return concatenate(e, args, "\n", always) }},
		"print": {0, unlimited, func(e *evaluator, args []any) any {
			return concatenate(e, args, "", func(a, b any) bool {
				return describe(a) != "text" && describe(b) != "text"
			})
		}},
		"toString": {1, 1, func(e *evaluator, args []any) any { return joinParts(e, e.parts(args[0])) }},
		"toStrings": {1, 1, func(e *evaluator, args []any) any {
			if e.unsetMark(args[0]) != 0 {
				return nil
			}
			return textsOf(e, args[0])
		}},
		"sortAlpha": {1, 1, func(e *evaluator, args []any) any {
			if e.unsetMark(args[0]) != 0 {
				return nil
			}
			texts := textsOf(e, args[0])
			slices.SortStableFunc(texts, func(a, b any) int { return compare(e, a, b) })
			return texts
		}},
		"join": {2, 2, func(e *evaluator, args []any) any {
			if args[1] == nil {
				return e.nothing()
			}
			var values []any
			for _, item := range textsOf(e, args[1]) {
				values = append(values, args[0], item)
			}
			return concatenate(e, values[min(1, len(values)):], "", func(_, _ any) bool { return false })
		}},
		"slice": {1, 3, func(e *evaluator, args []any) any { // Go's own takes text, and sprig's only lists.
			if describe(args[0]) != "text" {
				return slice.call(e, args)
			}
			text, m := e.text(args[0])
			bounds := []int{0, len(text)}
			for i, arg := range args[1:] {
				bounds[i] = e.integer(arg)
			}
			if bounds[0] < 0 || bounds[0] > bounds[1] || bounds[1] > len(text) {
				e.fail("%s: the bounds are outside the text", e.subject())
			}
			return m.text(text[bounds[0]:bounds[1]])
		}},
		"get":   withGaps(sprig["get"]),
		"upper": keepingQuotes(sprig["upper"]),
		"lower": keepingQuotes(sprig["lower"]),
		"trim": {1, 1, func(e *evaluator, args []any) any {
			if pieces, ok := args[0].(markup); ok {
				return e.trim(pieces)
			}
			return trim.call(e, args)
		}},
		"trimSuffix": {2, 2, func(e *evaluator, args []any) any {
			pieces, ok := args[1].(markup)
			if ok && args[0] == any(literal("\n")) { // toYaml . | trimSuffix "\n"
				pieces = e.capture(func() { e.print(pieces) })
				n := len(pieces)
				if n > 0 {
					pieces[n-1].text = strings.TrimSuffix(pieces[n-1].text, "\n")
				}
				return pieces
			}
			return trimSuffix.call(e, args)
		}},
	}
}

// keepingQuotes lets `quote | upper` mean what `upper | quote` does.
func keepingQuotes(f function) function {
	return function{1, 1, func(e *evaluator, args []any) any {
		pieces, ok := args[0].(markup)
		if ok && len(pieces) == 1 {
			if text, quoted := pieces[0].alone.(string); quoted {
				p := pieces[0]
				p.alone, _ = e.text(f.call(e, []any{text}))
				p.text, _ = e.text(f.call(e, []any{p.text}))
				return markup{p}
			}
		}
		return f.call(e, args)
	}}
}

// textsOf returns a list's items, or a lone value, as strings with their marks.
func textsOf(e *evaluator, value any) []any {
	list, ok := value.([]any)
	if !ok && value != nil {
		list = []any{value}
	}
	e.allocate(len(list) * bytesPerItem)
	texts := make([]any, len(list))
	for i, item := range list {
		text, m := e.text(item)
		texts[i] = m.text(text)
	}
	return texts
}

// unavailable explains why a function cannot be called.
func unavailable(name string) string {
	const repeatable = "so two renders would differ; "
	inSprig := sprigNames()[name]
	readsClock := slices.Contains([]string{"now", "ago", "unixEpoch", "durationRound"}, name) ||
		strings.Contains(strings.ToLower(name), "date")
	switch {
	case name == "env" || name == "expandenv" || name == "getHostByName" || strings.HasPrefix(name, "os") && inSprig:
		return name + " reads the machine that renders, " + repeatable + "use a parameter, or a value under generated"
	case inSprig && readsClock:
		return name + " depends on the clock or the time zone, " + repeatable + "use a parameter, or a value under generated"
	case inSprig && name != "hello":
		return name + " needs randomness or makes keys, " + repeatable + "declare a password, uuid, sshKey, ca or certificate under generated"
	case name == "tpl" || name == "call":
		return name + " would run a value as code, and values are data; use include"
	case name == "lookup":
		return "lookup reads a cluster, " + repeatable + "use a parameter, or a value under generated"
	}
	return "no function " + strconv.Quote(name) + problem.Suggest(name, Functions())
}
