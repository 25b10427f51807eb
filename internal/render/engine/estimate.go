package engine

import "strings"

// estimate charges for the sprig functions whose result or running time can far
// exceed their input. The arguments have the function's types already, and
// read is what it cost to go through them once.
func (t *tracker) estimate(name string, args []any, read int) {
	text := func(i int) string {
		s, _ := args[i].(string)
		return s
	}
	size := func(i int) float64 { return float64(len(text(i))) }
	number := func(i int) float64 {
		n, _ := args[i].(int)
		return float64(n)
	}

	switch name {
	case "repeat":
		t.ensureFits(number(0) * size(1))
	case "replace":
		t.ensureFits(float64(strings.Count(text(2), text(0))) * size(1))
	case "wrapWith":
		t.ensureFits(size(1) * size(2) / max(number(0), 1))
	case "split", "splitList":
		t.ensureFits(float64(strings.Count(text(1), text(0))) * bytesPerEntry)
	case "splitn":
		t.ensureFits(float64(strings.Count(text(2), text(0))) * bytesPerEntry)
	case "html", "js", "urlquery", "regexQuoteMeta":
		t.ensureFits(6 * size(0))
	case "until", "untilStep", "seq":
		t.estimateSequence(name, args)
	case "chunk": // sprig allocates the size asked for, however short the list.
		t.ensureFits(number(0) * bytesPerItem)
	case "uniq":
		list, _ := args[0].([]any)
		t.spend(len(list) * read / 2)
	case "without":
		t.spend(len(args) * read)
	case "trimAll", "trimall":
		t.spend(int(size(0) * size(1) / 256))
	case "derivePassword": // scrypt
		t.spend(MaxWork / 20)
	case "semverCompare":
		t.spend(100 + 20*len(text(0)) + len(text(1)))
	case "semver", "initials", "nospace", "swapcase", "title", "untitle", "snakecase", "camelcase", "kebabcase",
		"wrap", "urlParse": // These work character by character.
		t.spend(len(text(len(args) - 1)))
	case "addf", "add1f", "subf", "mulf", "divf": // decimals of any length
		t.spend(20 * len(args) * len(args))
	case "regexMatch", "regexFind":
		t.estimateRegexp(text(0), text(1), false)
	case "regexFindAll", "regexSplit":
		t.ensureFits(float64(t.estimateRegexp(text(0), text(1), true)) * bytesPerEntry)
	case "regexReplaceAll", "regexReplaceAllLiteral":
		matches := t.estimateRegexp(text(0), text(1), true)
		t.ensureFits(float64(matches)*size(2) + float64(strings.Count(text(2), "$"))*size(1))
	}
}

func (t *tracker) estimateSequence(name string, args []any) {
	bounds := make([]float64, len(args))
	for i, arg := range args {
		n, _ := arg.(int)
		bounds[i] = float64(n)
		if n > 1<<53 || n < -1<<53 { // sprig's counter would wrap around and never end.
			t.failLimit("%d for the numbers of %s", 1<<53, name)
		}
	}
	start, stop, step := 0.0, 0.0, 1.0
	switch {
	case len(bounds) == 1:
		stop = bounds[0]
	case len(bounds) == 2:
		start, stop = bounds[0], bounds[1]
	case len(bounds) == 3 && name == "seq":
		start, step, stop = bounds[0], bounds[1], bounds[2]
	case len(bounds) == 3:
		start, stop, step = bounds[0], bounds[1], bounds[2]
	}
	t.ensureFits(max(stop-start, start-stop) / max(step, -step, 1) * bytesPerEntry)
}
