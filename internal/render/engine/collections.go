package engine

import (
	"reflect"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func collectionFunctions() map[string]function {
	return map[string]function{
		"len":   {1, 1, func(e *evaluator, args []any) any { return lengthOf(e, args[0]) }},
		"index": {1, unlimited, indexInto},
		"dict": {0, unlimited, func(e *evaluator, args []any) any {
			object := make(map[string]any, len(args)/2)
			for pair := range slices.Chunk(args, 2) {
				object[newKey(e, pair[0])] = append(pair, literal(""))[1]
			}
			return object
		}},
		"set": {3, 3, func(e *evaluator, args []any) any {
			object := e.object(args[0])
			if containsMap(e, args[2], object, 0) {
				e.fail("%s would put a map inside itself", e.subject())
			}
			object[newKey(e, args[1])] = args[2]
			return object
		}},
		"keys": {1, unlimited, func(e *evaluator, args []any) any {
			keys := []any{}
			for _, arg := range args {
				e.allocate(len(e.object(arg)) * bytesPerItem)
				for _, key := range e.sortedKeys(e.object(arg)) {
					keys = append(keys, e.keyMark(key).text(key))
				}
			}
			return keys
		}},
		"values": {1, 1, func(e *evaluator, args []any) any {
			object := e.object(args[0])
			values := []any{}
			e.allocate(len(object) * bytesPerItem)
			for _, key := range e.sortedKeys(object) {
				values = append(values, object[key])
			}
			return values
		}},
		"compact": {1, 1, func(e *evaluator, args []any) any {
			list, ok := args[0].([]any)
			if !ok {
				e.failType(args[0], "a list")
			}
			e.allocate(len(list) * bytesPerItem)
			return slices.DeleteFunc(slices.Clone(list), func(item any) bool { return !e.truth(item) })
		}},
		"deepCopy":       {1, 1, func(e *evaluator, args []any) any { return deepCopy(e, args[0]) }},
		"merge":          {1, unlimited, func(e *evaluator, args []any) any { return mergeMaps(e, args, false) }},
		"mergeOverwrite": {1, unlimited, func(e *evaluator, args []any) any { return mergeMaps(e, args, true) }},
	}
}

func lengthOf(e *evaluator, value any) any {
	plain, m := e.unmark(value)
	switch v := plain.(type) {
	case string:
		return m.number(int64(len(v)))
	case []any:
		return int64(len(v))
	case map[string]any:
		return int64(len(v))
	case nil:
		return e.unsetMark(nil).number(int64(0)) // An optional list that was left empty.
	}
	e.fail("%s: %s has no length", e.subject(), describe(value))
	return nil
}

func indexInto(e *evaluator, args []any) any {
	value := args[0]
	for _, key := range args[1:] {
		switch v := value.(type) {
		case nil:
		case map[string]any:
			text, _ := e.text(key)
			e.spend(len(text) / bytesPerOperation)
			value = v[text]
		case []any:
			i := e.integer(key)
			if i < 0 || i >= len(v) {
				e.fail("%s: the index is outside a list of %d", e.subject(), len(v))
			}
			value = v[i]
		default:
			e.fail("%s: %s cannot be indexed", e.subject(), describe(value))
		}
	}
	return value
}

// newKey converts a value to a key that is about to be added to a map.
func newKey(e *evaluator, value any) string {
	text, m := e.text(value)
	e.spend(len(text) / bytesPerOperation)
	e.allocate(bytesPerEntry)
	e.markKey(text, m)
	return text
}

// containsMap reports whether value is or contains the map target.
func containsMap(e *evaluator, value any, target map[string]any, depth int) bool {
	e.spend(1)
	if depth > v1.MaxNodeDepth {
		e.failLimit("%d levels in one value", v1.MaxNodeDepth)
	}
	found := false
	switch v := value.(type) {
	case []any:
		found = slices.ContainsFunc(v, func(item any) bool { return containsMap(e, item, target, depth+1) })
	case map[string]any:
		found = reflect.ValueOf(v).Pointer() == reflect.ValueOf(target).Pointer()
		for _, item := range v {
			found = found || containsMap(e, item, target, depth+1)
		}
	}
	return found
}

func deepCopy(e *evaluator, value any) any {
	chargeScalar := func(scalar any) any {
		e.allocate(bytesPerItem)
		return scalar
	}
	return e.copy(value, 0, chargeScalar, func(string) { e.allocate(bytesPerEntry) })
}

// mergeMaps copies its sources into the first map. An entry that is already there
// stays, unless it is empty or overwrite is set; maps on both sides are merged.
func mergeMaps(e *evaluator, args []any, overwrite bool) any {
	var into func(target, source map[string]any)
	into = func(target, source map[string]any) {
		for _, key := range e.sortedKeys(source) {
			inner, both := target[key].(map[string]any)
			other, ok := source[key].(map[string]any)
			if ok && both {
				into(inner, other)
			} else if overwrite || !e.truth(target[key]) {
				target[key] = source[key]
			}
		}
	}
	target := e.object(args[0])
	for _, source := range args[1:] {
		if source != nil {
			into(target, e.object(deepCopy(e, source))) // A copy, so that no map can end up inside itself.
		}
	}
	return target
}
