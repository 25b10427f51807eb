package engine

import (
	"fmt"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Limits on one render, which is all the bodies of one cluster.
const (
	// MaxSteps bounds loop turns and template calls.
	MaxSteps = 1_000_000
	// MaxDepth bounds templates calling templates.
	MaxDepth = 100
	// MaxMade bounds the bytes that functions make and bodies print.
	MaxMade = 256 << 20
	// MaxWork bounds what the others leave open, such as a long loop body or a
	// function that reads much and makes little. An operation is one node of a
	// template, or bytesPerOperation read by a function.
	MaxWork = 25_000_000
)

// Limits on one body, which keep the parsers within the stack and the memory.
const (
	maxActions     = 100_000
	maxNesting     = 1_000
	maxPunctuation = 1_000_000
	maxKeyBytes    = 4096
)

// What things cost against the limits.
const (
	bytesPerOperation = 32
	operationsPerCall = 4
	bytesPerItem      = 16
	bytesPerEntry     = 64
	bytesPerPiece     = 64
	bytesPerNode      = 96
)

// Render is the state that the bodies of one cluster share. Its zero value is
// ready to use, by one goroutine.
type Render struct {
	// Cancel, once it is closed, stops the render.
	Cancel <-chan struct{}
	// Lease makes the render wait while others use too much memory. It may be nil.
	Lease *Lease
	// Nests tells the documents that hold YAML in their scalars, for Reread. It may be nil.
	Nests func(root *v1.Node) bool
	// State is for the helpers of a dialect, and Gaps tells where a lenient one has left out a value.
	State any
	Gaps  v1.Problems

	steps, made, work int
	exhausted         bool
	borrowed          []*scratch
	// secretKeys holds the map keys that came from a secret, which as plain Go
	// strings cannot carry the mark themselves.
	secretKeys map[string]bool
	// nested holds the scalars of those that had holes, by their text.
	nested map[string]markup
}

// Exhausted reports whether the render has passed a limit, or was cancelled.
func (r *Render) Exhausted() bool { return r.exhausted }

func (e *evaluator) passLimit(format string, args ...any) {
	e.exhausted = true
	e.fail("the render passes the limit of %s", fmt.Sprintf(format, args...))
}

func (e *evaluator) step() {
	if e.steps++; e.steps > MaxSteps {
		e.passLimit("%d steps (loop turns and template calls)", MaxSteps)
	}
}

func (e *evaluator) spend(operations int) {
	const checkEvery = 1 << 14
	before := e.work
	if e.work += operations; e.work > MaxWork {
		e.passLimit("%d operations", MaxWork)
	}
	if before/checkEvery != e.work/checkEvery {
		select {
		case <-e.Cancel:
			e.exhausted = true
			e.fail("the render was cancelled")
		default:
		}
	}
}

func (e *evaluator) allocate(bytes int) {
	e.afford(float64(bytes))
	e.made += bytes
	e.useMemory(bytes)
}

// afford refuses, before it is made, what would not fit. Sizes are floats so
// that a product of a user's numbers cannot wrap around.
func (e *evaluator) afford(bytes float64) {
	if bytes > float64(MaxMade-e.made) {
		e.passLimit("%d MiB made by functions", MaxMade>>20)
	}
	e.awaitMemory(int(bytes))
}

// foresee charges for the sprig functions whose result or running time can far
// exceed their input. The arguments have the function's types already, and
// read is what it cost to go through them once.
func (e *evaluator) foresee(name string, args []any, read int) {
	text := func(i int) string { s, _ := args[i].(string); return s }
	size := func(i int) float64 { return float64(len(text(i))) }
	number := func(i int) float64 { n, _ := args[i].(int); return float64(n) }

	switch name {
	case "repeat":
		e.afford(number(0) * size(1))
	case "replace":
		e.afford(float64(strings.Count(text(2), text(0))) * size(1))
	case "wrapWith":
		e.afford(size(1) * size(2) / max(number(0), 1))
	case "split", "splitList":
		e.afford(float64(strings.Count(text(1), text(0))) * bytesPerEntry)
	case "splitn":
		e.afford(float64(strings.Count(text(2), text(0))) * bytesPerEntry)
	case "html", "js", "urlquery", "regexQuoteMeta":
		e.afford(6 * size(0))
	case "until", "untilStep", "seq":
		e.foreseeSequence(name, args)
	case "chunk": // sprig allocates the size asked for, however short the list.
		e.afford(number(0) * bytesPerItem)
	case "uniq":
		list, _ := args[0].([]any)
		e.spend(len(list) * read / 2)
	case "without":
		e.spend(len(args) * read)
	case "trimAll", "trimall":
		e.spend(int(size(0) * size(1) / 256))
	case "derivePassword": // scrypt
		e.spend(MaxWork / 20)
	case "semverCompare":
		e.spend(100 + 20*len(text(0)) + len(text(1)))
	case "semver", "initials", "nospace", "swapcase", "title", "untitle", "snakecase", "camelcase", "kebabcase", "wrap", "urlParse": // character by character
		e.spend(len(text(len(args) - 1)))
	case "addf", "add1f", "subf", "mulf", "divf": // decimals of any length
		e.spend(20 * len(args) * len(args))
	case "regexMatch", "regexFind":
		e.foreseeRegexp(text(0), text(1), false)
	case "regexFindAll", "regexSplit":
		e.afford(float64(e.foreseeRegexp(text(0), text(1), true)) * bytesPerEntry)
	case "regexReplaceAll", "regexReplaceAllLiteral":
		e.afford(float64(e.foreseeRegexp(text(0), text(1), true))*size(2) + float64(strings.Count(text(2), "$"))*size(1))
	}
}

func (e *evaluator) foreseeSequence(name string, args []any) {
	bounds := make([]float64, len(args))
	for i, arg := range args {
		n, _ := arg.(int)
		if bounds[i] = float64(n); n > 1<<53 || n < -1<<53 { // sprig's counter would wrap around and never end.
			e.passLimit("%d for the numbers of %s", 1<<53, name)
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
	e.afford(max(stop-start, start-stop) / max(step, -step, 1) * bytesPerEntry)
}
