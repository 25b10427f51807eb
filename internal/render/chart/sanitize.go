package chart

import (
	"regexp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A chart prints text, so an answer in a form could break out of its scalar, or
// be run by tpl. Where one has the characters for that, the chart is rendered
// again with letters in their place, and must print the same structure.

// syntax matches what YAML or a template would read as more than text. Each match holds one of specialChars.
var syntax = regexp.MustCompile(`[\n\r"'{}[\],\\\x{85}\x{2028}\x{2029}]|:(\s|$)|(^|\s)#|^\s*[&*!|>]|^\s*[-?](\s|$)`)

const specialChars = "\n\r\"'{}\\\u0085\u2028\u2029:#[],&*!|>-?"

// firstLetter is the first of a range of rare letters, which replace specialChars.
const firstLetter = 'ꀀ'

// Tame returns a text with letters in place of what could be read as syntax.
func Tame(text string) string {
	return syntax.ReplaceAllStringFunc(text, func(match string) string {
		return strings.Map(func(c rune) rune {
			if i := strings.IndexRune(specialChars, c); i >= 0 {
				return firstLetter + rune(i)
			}
			return c
		}, match)
	})
}

func unsanitize(text string) string {
	return strings.Map(func(c rune) rune {
		i := int(c - firstLetter)
		if i >= 0 && i < len(specialChars) {
			return []rune(specialChars[i:])[0]
		}
		return c
	}, text)
}

// restoreSeparator has a trial split a text where the real run does: a chart that splits one intends that structure.
func (r *run) restoreSeparator(text, separator string) string {
	restored := strings.ReplaceAll(text, Tame(separator), separator)
	r.effects.varies = r.effects.varies || restored != text
	if r.trial {
		return restored
	}
	return text
}

// sanitizedText returns values with only the strings of tamed. Where the author parses an answer as YAML, its structure
// is intended.
func sanitizedText(values, sanitized *v1.Node) *v1.Node {
	if values.Kind == v1.StringNode && sanitized.Is(v1.StringNode) && values.Text != sanitized.Text {
		return sanitized.Named(values.Key)
	}
	return withItems(values, func(i int, item *v1.Node) *v1.Node {
		if values.Kind == v1.ListNode && sameStructure(values, sanitized) {
			return sanitizedText(item, sanitized.Items[i])
		}
		if renamed := sanitized.Get(Tame(item.Key)); renamed != nil && sanitized.Get(item.Key) == nil { // The key is an answer.
			return sanitizedText(item, renamed).Named(renamed.Key)
		}
		return sanitizedText(item, sanitized.Get(item.Key))
	})
}

// checkValuesStayData refuses a render in which the text of an answer has become more than text.
func (r *run) checkValuesStayData() {
	values := sanitizedText(r.in.Values, r.in.Tamed)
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
		o := r.objects[i]
		if broken := firstInjected(o.Root, other); broken != nil {
			refuse(o.Locate(broken.At), "the chart would read an answer of the form as YAML")
			return
		}
	}
	if len(trial.objects) != len(r.objects) {
		refuse(whole, "the chart would read an answer of the form as YAML")
	}
}

// firstInjected returns the first node whose structure differs from the sanitized render, or that has lost a part of
// its text.
func firstInjected(node, sanitized *v1.Node) *v1.Node {
	if sanitized == nil || node.Kind != sanitized.Kind || len(node.Items) != len(sanitized.Items) {
		return node
	}
	whole := strings.TrimSpace(unsanitize(sanitized.Text))
	printed := strings.TrimSpace(node.Text)
	if len(printed) < len(whole) && strings.Contains(whole, printed) {
		return node
	}
	for i, item := range node.Items {
		other := sanitized.Items[i]
		if node.Kind == v1.MapNode && other.Key != item.Key {
			other = sanitized.Get(item.Key)
			if other == nil {
				other = sanitized.Get(Tame(item.Key))
			}
		}
		if broken := firstInjected(item, other); broken != nil {
			return broken
		}
	}
	return nil
}
