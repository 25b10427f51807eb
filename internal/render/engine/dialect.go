package engine

import (
	"cmp"
	"maps"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Dialect adapts the engine to templates that were written for another program. Its zero value is Slipway's own.
type Dialect struct {
	// Left and Right replace the delimiters {{ and }}.
	Left, Right string
	Helpers     map[string]Helper
	// Lenient prints nothing for a value that is not set, and records that in Render.Gaps. As a number it is 0.
	// It is still an error within longer text.
	Lenient bool
	// Missing gives the value of a key that a map lacks, or nil. With MissingFails, nil stops the render.
	Missing      func(object map[string]any, key string) any
	MissingFails bool
}

// Helper is a function of a dialect. Text reaches it as a string, and what it returns is data.
type Helper struct {
	// Arguments is how many it takes, and -1 for any number.
	Arguments int
	Call      func(state any, args []any) (any, error)
	// Structure prints the result as toYaml does.
	Structure bool
}

// unset is the value of a hole that a lenient dialect has left empty.
type unset struct{}

// gapText distinguishes the null in such a hole from one that the author wrote.
const gapText = "unset"

// IsGap reports whether a node is nothing but a value that is not set.
func IsGap(node *v1.Node) bool { return node.Kind == v1.NullNode && node.Text == gapText }

func (d Dialect) functions() map[string]function {
	if d.Helpers == nil {
		return functions()
	}
	all := maps.Clone(functions())
	for name, helper := range d.Helpers {
		f := function{helper.Arguments, helper.Arguments, helper.call}
		if helper.Arguments < 0 {
			f.minArgs = 0
			f.maxArgs = unlimited
		}
		all[name] = f
	}
	return all
}

func (h Helper) call(e *evaluator, args []any) any {
	for i := range args {
		plain, m := e.unmark(args[i])
		if text, ok := plain.(string); ok {
			e.requireComplete(text, m)
		}
		args[i] = plain
	}
	result, err := h.Call(e.State, args)
	if text, ok := result.(string); ok {
		e.allocate(len(text))
		e.spend(len(text))
	}
	switch {
	case err != nil:
		e.fail("%s: %v", e.subject(), err)
	case h.Structure:
		return e.capture(func() { e.toYAML(result, "") })
	}
	return result
}

// allowsUnset reports whether a value is not set and the dialect allows that. If so, it records a gap.
func (c *converter) allowsUnset(value any) bool {
	if value != nil || !c.body.dialect.Lenient {
		return false
	}
	if len(c.Gaps) < maxProblems {
		at := c.source.position(c.action.Pos)
		c.Gaps.Warn(at, "", "%s uses a value that is not set, so that is left out", c.subject())
	}
	return true
}

// missing returns the dialect's value for a key that a map lacks.
func (c *converter) missing(object map[string]any, key string) (value any) {
	d := &c.body.dialect
	if d.Missing != nil {
		value = d.Missing(object, key)
	}
	if value == nil && d.MissingFails {
		c.fail("%s reads .%s, which is not there", c.subject(), key)
	}
	return value
}

func (d Dialect) actions(text string) int { return strings.Count(text, cmp.Or(d.Left, "{{")) }
