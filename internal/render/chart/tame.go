package chart

import (
	"regexp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A chart prints text, so an answer in a form could break out of its scalar, or
// be run by tpl. Where one has the characters for that, the chart is rendered
// again with letters in their place, and must print the same structure.

// syntax matches what YAML or a template would read as more than text. Each match holds one of the signs.
var syntax = regexp.MustCompile(`[\n\r"'{}[\],\\\x{85}\x{2028}\x{2029}]|:(\s|$)|(^|\s)#|^\s*[&*!|>]|^\s*[-?](\s|$)`)

const signs = "\n\r\"'{}\\\u0085\u2028\u2029:#[],&*!|>-?"

// firstLetter starts a run of rare ones, which stand for the signs.
const firstLetter = 'ꀀ'

// Tame returns a text with letters in place of what could be read as syntax.
func Tame(text string) string {
	return syntax.ReplaceAllStringFunc(text, func(match string) string {
		return strings.Map(func(c rune) rune {
			if i := strings.IndexRune(signs, c); i >= 0 {
				return firstLetter + rune(i)
			}
			return c
		}, match)
	})
}

func untame(text string) string {
	return strings.Map(func(c rune) rune {
		if i := int(c - firstLetter); i >= 0 && i < len(signs) {
			return []rune(signs[i:])[0]
		}
		return c
	}, text)
}

// tamedText takes only text from the tamed values: where the author has an answer read as YAML, its structure is meant.
func tamedText(values, tamed *v1.Node) *v1.Node {
	if values.Kind == v1.StringNode && tamed.Is(v1.StringNode) && values.Text != tamed.Text {
		return tamed.Named(values.Key)
	}
	return withItems(values, func(i int, item *v1.Node) *v1.Node {
		if values.Kind == v1.ListNode && sameOutline(values, tamed) {
			return tamedText(item, tamed.Items[i])
		}
		return tamedText(item, tamed.Get(item.Key))
	})
}

// checkValuesStayData refuses a render in which the text of an answer has become more than text.
func (r *run) checkValuesStayData() {
	values := tamedText(r.in.Values, r.in.Tamed)
	if values == r.in.Values {
		return
	}
	trial := r.chart.run(r.in.withValues(values), true)
	refuse := func(at v1.Position, what string) {
		r.problems = v1.Problems{v1.NewProblem(at, "values", "%s; take the quotes, brackets, commas, line breaks, \": \" and \" #\" out of it, "+
			"or set trustValues on the chart if that is meant", what)}
	}
	whole := r.chart.position(r.chart.Name)
	switch {
	case r.evaluated > trial.evaluated && (trial.problems == nil || r.problems == nil):
		refuse(whole, "the chart would run an answer of the form as a template")
		return
	case r.problems != nil:
		return
	}
	for i, other := range r.counterparts(trial) {
		if o := r.objects[i]; brokenOut(o.Root, other) != nil {
			refuse(o.Locate(brokenOut(o.Root, other).At), "the chart would read an answer of the form as YAML")
			return
		}
	}
	if len(trial.objects) != len(r.objects) {
		refuse(whole, "the chart would read an answer of the form as YAML")
	}
}

// brokenOut returns the first node that has another structure than with tamed values, or has lost a part of its text.
func brokenOut(node, tamed *v1.Node) *v1.Node {
	if tamed == nil || node.Kind != tamed.Kind || len(node.Items) != len(tamed.Items) {
		return node
	}
	if whole, printed := strings.TrimSpace(untame(tamed.Text)), strings.TrimSpace(node.Text); len(printed) < len(whole) && strings.Contains(whole, printed) {
		return node
	}
	for i, item := range node.Items {
		other := tamed.Items[i]
		if node.Kind == v1.MapNode && other.Key != item.Key {
			if other = tamed.Get(item.Key); other == nil {
				other = tamed.Get(Tame(item.Key))
			}
		}
		if broken := brokenOut(item, other); broken != nil {
			return broken
		}
	}
	return nil
}
