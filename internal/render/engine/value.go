package engine

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A value in a template is nil, a bool, an int64, a float64, an []any, a
// map[string]any, or one of the types below. A plain string is a user's: text
// is data unless it is known to be the author's.
type (
	// literal is text made only from the author's literals, numbers and booleans.
	literal string
	// markedNumber is an int64 or a float64 computed from a form.Secret, or from a value that is not set.
	markedNumber struct {
		number any
		mark
	}
	// phrase is a string that printf or a similar function has made of the author's text and users' values. Only
	// fromYaml needs to know which part is which.
	phrase []piece
	// blend is such a string after a function has lost track of its parts, or one that lacks a part.
	blend struct {
		text string
		mark
	}
)

// mark records where a value came from, like the marks on Terraform's values. A function's result has all the marks of
// its arguments.
type mark uint8

const (
	// fromString text stays a string, whatever it looks like.
	fromString mark = 1 << iota
	fromSecret
	// blended text holds values within the author's text, where only raw may read it as YAML.
	blended
	// fromUnset text was made with a value that is not set, which only a lenient dialect allows.
	fromUnset
	// forUnset marks a substitute for such a value, such as 0 or null. It may be a whole scalar, but not a part of one.
	forUnset
)

// text returns text as the type of value that carries these marks.
func (m mark) text(text string) any {
	switch {
	case m&(blended|fromUnset|forUnset) != 0:
		return blend{text, m}
	case m&fromSecret != 0:
		return form.Secret(text)
	case m&fromString != 0:
		return text
	}
	return literal(text)
}

// number returns a number as a value with those of the marks that apply to numbers.
func (m mark) number(number any) any {
	if m&fromUnset != 0 {
		m |= forUnset
	}
	m &= fromSecret | forUnset
	if m != 0 {
		return markedNumber{number, m}
	}
	return number
}

// converter reads, converts and copies a template's values without losing their marks.
type converter struct {
	tracker
	body *Body
}

// unmark returns a value without its mark. It does not look into lists and maps.
func (c *converter) unmark(value any) (any, mark) {
	switch v := value.(type) {
	case string:
		return value, fromString
	case literal:
		return string(v), 0
	case form.Secret:
		return string(v), fromString | fromSecret
	case blend:
		return v.text, v.mark
	case markedNumber:
		return v.number, v.mark
	case markup:
		return c.flatten(v)
	case phrase:
		return c.flatten(v)
	}
	return value, 0
}

// text returns a scalar as it is printed.
func (c *converter) text(value any) (string, mark) {
	if text, ok := value.(literal); ok { // Unmarking it would allocate.
		return string(text), 0
	}
	plain, m := c.unmark(value)
	switch v := plain.(type) {
	case string:
		return v, m
	case bool:
		return strconv.FormatBool(v), m
	case int64, float64:
		return tree.FormatNumber(v), m
	case nil:
		c.failUnset()
	}
	c.fail("%s is %s, which has no text; use toYaml, toJson, join or range", c.subject(), describe(plain))
	return "", 0
}

// copy returns a deep copy of a value, with leaf applied to each scalar. It charges for every node, so a value that
// repeats one part many times exceeds a limit.
func (c *converter) copy(value any, depth int, leaf func(any) any, key func(string)) any {
	if depth > v1.MaxNodeDepth {
		c.failLimit("%d levels in one value", v1.MaxNodeDepth)
	}
	c.spend(2)
	switch v := value.(type) {
	case []any:
		c.spend(4)
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = c.copy(item, depth+1, leaf, key)
		}
		return list
	case map[string]any:
		c.spend(8 + 4*len(v))
		object := make(map[string]any, len(v))
		for k, item := range v {
			key(k)
			object[k] = c.copy(item, depth+1, leaf, key)
		}
		return object
	}
	return leaf(value)
}

// plain returns a copy of a value as library code expects it, with all the marks found in it.
func (c *converter) plain(value any, allowNil bool) (any, mark) {
	var marks mark
	copied := c.copy(value, 0, func(scalar any) any {
		if scalar == nil && !allowNil {
			c.failUnset()
		}
		plain, m := c.unmark(scalar)
		if text, ok := plain.(string); ok {
			c.spend(len(text) / bytesPerOperation)
		}
		marks |= m
		return plain
	}, func(key string) {
		c.spend(len(key) / bytesPerOperation)
		marks |= c.keyMark(key)
	})
	return copied, marks
}

// fromGo turns what library code returned into a template's value with a mark.
func (c *converter) fromGo(result reflect.Value, m mark) any {
	switch result.Kind() {
	case reflect.Interface:
		return c.fromGo(result.Elem(), m)
	case reflect.Bool:
		return result.Bool()
	case reflect.String:
		c.allocate(result.Len())
		return m.text(result.String())
	case reflect.Int, reflect.Int64:
		return m.number(result.Int())
	case reflect.Float64:
		return m.number(c.fraction(result.Float()))
	case reflect.Slice:
		c.allocate(result.Len() * bytesPerItem)
		list := make([]any, result.Len())
		for i := range list {
			list[i] = c.fromGo(result.Index(i), m)
		}
		return list
	case reflect.Map:
		c.allocate(result.Len() * bytesPerEntry)
		object := make(map[string]any, result.Len())
		for key, item := range result.Seq2() {
			c.markKey(key.String(), m)
			object[key.String()] = c.fromGo(item, m)
		}
		return object
	default:
		return nil
	}
}

// fraction keeps whole numbers whole, so that none is printed with an exponent.
func (c *converter) fraction(number float64) any {
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		c.fail("%s is not a finite number", c.subject())
	case number == math.Trunc(number) && math.Abs(number) < 1<<63:
		return int64(number)
	}
	return number
}

// markKey records the marks of a map's key, which is a plain string and cannot carry them.
func (c *converter) markKey(key string, m mark) {
	c.requireComplete(key, m)
	if m&fromSecret != 0 {
		if c.secretKeys == nil {
			c.secretKeys = map[string]bool{}
		}
		c.secretKeys[key] = true
	}
}

func (c *converter) keyMark(key string) mark {
	if c.secretKeys[key] {
		return fromString | fromSecret
	}
	return fromString
}

// sortedKeys returns a map's keys in the order in which templates see them.
func (c *converter) sortedKeys(object map[string]any) []string {
	c.spend(8 * len(object))
	return slices.Sorted(maps.Keys(object))
}

// truth reports whether `if` and `default` treat a value as true.
func (c *converter) truth(value any) bool {
	plain, _ := c.unmark(value)
	switch v := plain.(type) {
	case bool:
		return v
	case string:
		return v != ""
	case int64:
		return v != 0
	case float64:
		return v != 0
	case []any:
		return len(v) > 0
	case map[string]any:
		return len(v) > 0
	}
	return false
}

// describe names a value's type. Messages never hold the value: it may be a secret.
func describe(value any) string {
	switch value.(type) {
	case nil:
		return "not set"
	case bool:
		return "a boolean"
	case int64, float64, markedNumber:
		return "a number"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	}
	return "text"
}

// integer returns a value as an int, or stops the render.
func (c *converter) integer(value any) int {
	plain, _ := c.unmark(value)
	n, ok := plain.(int64)
	if !ok {
		c.failType(value, "a whole number")
	}
	return int(n)
}

// object returns a value as a map, or stops the render.
func (c *converter) object(value any) map[string]any {
	object, ok := value.(map[string]any)
	if !ok {
		c.failType(value, "a map")
	}
	return object
}

// flatten returns the real text of pieces, for a function that reads it.
func (c *converter) flatten(pieces []piece) (string, mark) {
	var text strings.Builder
	var marks mark
	var authored bool
	var values, parts int
	for _, p := range pieces {
		c.spend(1 + len(p.text)/bytesPerOperation)
		marks |= p.mark
		if strings.TrimSpace(p.text) != "" {
			parts++
		}
		text.WriteString(c.indented(p.text, int(p.indent)))
		if p.mark&fromString == 0 && strings.TrimSpace(p.text) != "" {
			authored = true
		} else if p.hole && p.mark&fromString != 0 {
			values++
		}
	}
	if values > 1 || values == 1 && authored {
		marks |= blended
	}
	if parts > 1 {
		marks = marks.asPart()
	}
	return text.String(), marks
}

// indented returns text with its lines after the first moved right.
func (c *converter) indented(text string, width int) string {
	if width <= 0 {
		return text
	}
	c.allocate(len(text) + width*strings.Count(text, "\n"))
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", width))
}

// value turns a node into a template's value.
func (c *converter) value(node *v1.Node, m mark) any {
	if node.Secret {
		m |= fromSecret
	}
	switch node.Kind {
	case v1.ListNode:
		list := make([]any, len(node.Items))
		for i, item := range node.Items {
			list[i] = c.value(item, m)
		}
		return list
	case v1.MapNode:
		object := make(map[string]any, len(node.Items))
		for _, item := range node.Items {
			c.markKey(item.Key, m)
			object[item.Key] = c.value(item, m)
		}
		return object
	default:
		return c.fromGo(reflect.ValueOf(tree.Value(node)), m)
	}
}

func (c *converter) hole(value any) piece {
	if c.allowsUnset(value) {
		return piece{alone: unset{}, mark: fromString | fromUnset, hole: true}
	}
	text, m := c.text(value)
	return piece{text: text, mark: m, hole: true}
}

// parts returns a value as the parts of a phrase.
func (c *converter) parts(value any) []piece {
	switch v := value.(type) {
	case phrase:
		return v
	case markup:
		return v
	}
	p := c.hole(value)
	p.hole = p.mark != 0
	return []piece{p}
}
