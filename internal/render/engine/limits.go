package engine

import (
	"fmt"
	"strings"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Limits on one render, which is all the bodies of one cluster.
const (
	// MaxSteps bounds loop iterations and template calls.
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
	// Nests reports whether a document holds YAML in its scalars, which Reread will parse. It may be nil.
	Nests func(root *v1.Node) bool
	// State is passed to the helpers of a dialect. Gaps lists where a lenient dialect has left out a value.
	State any
	Gaps  v1.Problems

	steps, made, work int
	exhausted         bool
	borrowed          []*scratch
	recycled          *storage
	// secretKeys holds the map keys that came from a secret, which as plain Go
	// strings cannot carry the mark themselves.
	secretKeys map[string]bool
	// nested holds the markup of the filled scalars of documents that Nests has accepted, by their text.
	nested map[string]markup
	// nestedShapes is the cache of the body that has printed such a document.
	nestedShapes *shapeCache
}

// Exhausted reports whether the render has exceeded a limit, or was cancelled.
func (r *Render) Exhausted() bool { return r.exhausted }

// tracker knows where in a template the render is, and counts its work against the limits.
type tracker struct {
	*Render
	source *Source
	// action is the current pipeline, and command the index of its current command.
	action  *parse.PipeNode
	command int
}

// failLimit stops the render because it has exceeded the limit that the arguments describe.
func (t *tracker) failLimit(format string, args ...any) {
	t.exhausted = true
	t.fail("the render exceeds the limit of %s", fmt.Sprintf(format, args...))
}

// step counts a loop iteration or a template call.
func (t *tracker) step() {
	t.steps++
	if t.steps > MaxSteps {
		t.failLimit("%d steps (loop turns and template calls)", MaxSteps)
	}
}

// spend counts operations, and now and then checks for cancellation.
func (t *tracker) spend(operations int) {
	const checkEvery = 1 << 14
	before := t.work
	t.work += operations
	if t.work > MaxWork {
		t.failLimit("%d operations", MaxWork)
	}
	if before/checkEvery != t.work/checkEvery {
		select {
		case <-t.Cancel:
			t.exhausted = true
			t.fail("the render was cancelled")
		default:
		}
	}
}

// allocate counts bytes that have been allocated.
func (t *tracker) allocate(bytes int) {
	if t.Lease == nil && bytes <= MaxMade-t.made {
		t.made += bytes
		return
	}
	t.ensureFits(float64(bytes))
	t.made += bytes
	t.useMemory(bytes)
}

// ensureFits stops the render before an allocation that would not fit, and counts nothing. Sizes are floats so that a
// product of a user's numbers cannot overflow.
func (t *tracker) ensureFits(bytes float64) {
	if bytes > float64(MaxMade-t.made) {
		t.failLimit("%d MiB made by functions", MaxMade>>20)
	}
	t.awaitMemory(int(bytes))
}

// fail stops the render with a problem at the current action.
func (t *tracker) fail(format string, args ...any) {
	at := t.source.At
	if t.action != nil {
		at = t.source.position(t.action.Pos)
	}
	panic(v1.NewProblem(at, "", format, args...))
}

// subject names, in a message, the part of the pipeline that has run.
func (t *tracker) subject() string {
	var commands []string
	for _, command := range t.action.Cmds[:min(t.command+1, len(t.action.Cmds))] {
		commands = append(commands, command.String())
	}
	return "{{ " + strings.Join(commands, " | ") + " }}"
}

func (t *tracker) failUnset() {
	t.fail("%s uses a value that is not set; give it a default, or put it under an if", t.subject())
}

func (t *tracker) failType(value any, wanted string) {
	if value == nil {
		t.failUnset()
	}
	t.fail("%s needs %s where it is given %s", t.subject(), wanted, describe(value))
}
