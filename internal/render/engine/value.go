package engine

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"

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
	// phrase is one string that printf and its kin made of the author's text and
	// users' values. Only fromYaml cares which part is which.
	phrase []piece
	// blend is such a string after a function has lost track of its parts, or one that lacks a part.
	blend struct {
		text string
		mark
	}
)

// mark tells where a value came from. A function's result has all the marks of its arguments.
type mark uint8

const (
	// fromString text stays a string, whatever it looks like.
	fromString mark = 1 << iota
	fromSecret
	// blended text holds values within the author's text, where only raw may read it as YAML.
	blended
	// fromUnset text was made with a value that is not set, which only a lenient dialect allows.
	fromUnset
	// forUnset is on what stands for such a value, as 0 or null does. It may be a whole scalar, but no part of one.
	forUnset
)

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

func (m mark) number(number any) any {
	if m&fromUnset != 0 {
		m |= forUnset
	}
	if m &= fromSecret | forUnset; m != 0 {
		return markedNumber{number, m}
	}
	return number
}

// bare returns a value without its mark. It does not look into lists and maps.
func (e *evaluator) bare(value any) (any, mark) {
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
		return e.flatten(v)
	case phrase:
		return e.flatten(v)
	}
	return value, 0
}

// text returns a scalar as it is printed.
func (e *evaluator) text(value any) (string, mark) {
	plain, m := e.bare(value)
	switch v := plain.(type) {
	case string:
		return v, m
	case bool:
		return strconv.FormatBool(v), m
	case int64, float64:
		return tree.FormatNumber(v), m
	case nil:
		e.failUnset()
	}
	e.fail("%s is %s, which has no text; use toYaml, toJson, join or range", e.subject(), describe(plain))
	return "", 0
}

// copy returns a deep copy of a value with each scalar put through leaf. It pays
// for every node, so a value that holds itself many times over meets a limit.
func (e *evaluator) copy(value any, depth int, leaf func(any) any, key func(string)) any {
	if depth > v1.MaxNodeDepth {
		e.passLimit("%d levels in one value", v1.MaxNodeDepth)
	}
	e.spend(2)
	switch v := value.(type) {
	case []any:
		e.spend(4)
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = e.copy(item, depth+1, leaf, key)
		}
		return list
	case map[string]any:
		e.spend(8 + 4*len(v))
		object := make(map[string]any, len(v))
		for k, item := range v {
			key(k)
			object[k] = e.copy(item, depth+1, leaf, key)
		}
		return object
	}
	return leaf(value)
}

// plain returns a copy of a value as library code expects it, with all the marks found in it.
func (e *evaluator) plain(value any, allowNil bool) (any, mark) {
	var marks mark
	copied := e.copy(value, 0, func(scalar any) any {
		if scalar == nil && !allowNil {
			e.failUnset()
		}
		plain, m := e.bare(scalar)
		if text, ok := plain.(string); ok {
			e.spend(len(text) / bytesPerOperation)
		}
		marks |= m
		return plain
	}, func(key string) {
		e.spend(len(key) / bytesPerOperation)
		marks |= e.keyMark(key)
	})
	return copied, marks
}

// adopt turns what library code returned into a template's value with a mark.
func (e *evaluator) adopt(result reflect.Value, m mark) any {
	switch result.Kind() {
	case reflect.Interface:
		return e.adopt(result.Elem(), m)
	case reflect.Bool:
		return result.Bool()
	case reflect.String:
		e.allocate(result.Len())
		return m.text(result.String())
	case reflect.Int, reflect.Int64:
		return m.number(result.Int())
	case reflect.Float64:
		return m.number(e.fraction(result.Float()))
	case reflect.Slice:
		e.allocate(result.Len() * bytesPerItem)
		list := make([]any, result.Len())
		for i := range list {
			list[i] = e.adopt(result.Index(i), m)
		}
		return list
	case reflect.Map:
		e.allocate(result.Len() * bytesPerEntry)
		object := make(map[string]any, result.Len())
		for key, item := range result.Seq2() {
			e.markKey(key.String(), m)
			object[key.String()] = e.adopt(item, m)
		}
		return object
	default:
		return nil
	}
}

// fraction keeps whole numbers whole, so that none is printed with an exponent.
func (e *evaluator) fraction(number float64) any {
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		e.fail("%s is not a finite number", e.subject())
	case number == math.Trunc(number) && math.Abs(number) < 1<<63:
		return int64(number)
	}
	return number
}

func (e *evaluator) markKey(key string, m mark) {
	e.requireComplete(key, m)
	if m&fromSecret != 0 {
		if e.secretKeys == nil {
			e.secretKeys = map[string]bool{}
		}
		e.secretKeys[key] = true
	}
}

func (e *evaluator) keyMark(key string) mark {
	if e.secretKeys[key] {
		return fromString | fromSecret
	}
	return fromString
}

// sortedKeys gives maps the one order in which templates see them.
func (e *evaluator) sortedKeys(object map[string]any) []string {
	e.spend(8 * len(object))
	return slices.Sorted(maps.Keys(object))
}

// truth is what `if` and `default` make of a value.
func (e *evaluator) truth(value any) bool {
	plain, _ := e.bare(value)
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
