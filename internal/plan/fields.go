package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-fleet/slipway/internal/tree"
)

// Field is one difference within an object.
type Field struct {
	Path   string          `json:"path" doc:"A JSON pointer."`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Hidden bool            `json:"hidden" doc:"It came from a secret, so before and after are left out."`
	Varies bool            `json:"varies" doc:"The values differ within the group; those shown are its first cluster's."`
}

// decode reads an object's JSON, which rendering has made valid, with its numbers exact.
func decode(text []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&object)
	return object
}

func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value) // It is part of what decode returned.
	return text
}

// differ finds the fields that differ. An item of a list may have moved, so it
// follows a pointer on each side.
type differ struct {
	hiddenBefore, hiddenAfter []string
	fields                    []Field
}

func (d *differ) values(before, after any, from, to string) {
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
	case (wasMap || isMap) && (slices.Contains(d.hiddenBefore, from) || slices.Contains(d.hiddenAfter, to)):
		d.add(before, after, from, to) // Its keys may be secret too.
	case wasMap && isMap:
		keys := slices.Concat(slices.Collect(maps.Keys(oldMap)), slices.Collect(maps.Keys(newMap)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			old, had := oldMap[key]
			value, has := newMap[key]
			if had != has {
				d.add(old, value, tree.Pointer(from, key), tree.Pointer(to, key))
			} else {
				d.values(old, value, tree.Pointer(from, key), tree.Pointer(to, key))
			}
		}
	case !wasList || !isList || !d.lists(oldList, newList, from, to):
		d.add(before, after, from, to)
	}
}

func (d *differ) add(before, after any, from, to string) {
	touches := func(hidden []string, pointer string, value any) bool {
		return value != nil && slices.ContainsFunc(hidden, func(secret string) bool {
			return tree.Within(pointer, strings.TrimSuffix(secret, "/*")) || tree.Within(secret, pointer)
		})
	}
	field := Field{Path: to, Before: encode(before), After: encode(after)}
	if touches(d.hiddenBefore, from, before) || touches(d.hiddenAfter, to, after) {
		field = Field{Path: to, Hidden: true}
	}
	d.fields = append(d.fields, field)
}

// lists compares two lists item by item, and reports false if it cannot pair the items.
func (d *differ) lists(before, after []any, from, to string) bool {
	at := func(pointer string, i int) string { return pointer + "/" + strconv.Itoa(i) }
	pairs, keyed := pair(before, after)
	if !keyed {
		if len(before) != len(after) {
			return false
		}
		for i := range after {
			d.values(before[i], after[i], at(from, i), at(to, i))
		}
		return true
	}
	for j, i := range pairs {
		if i < 0 {
			d.add(nil, after[j], at(from, j), at(to, j))
		} else {
			d.values(before[i], after[j], at(from, i), at(to, j))
		}
	}
	for i, item := range before {
		if !slices.Contains(pairs, i) {
			d.add(item, nil, at(from, i), at(to, i))
		}
	}
	return true
}

// pair matches the items of two lists by a merge key, as Kubernetes does. For
// each item of after it returns its index in before, or -1. Items that changed
// places are not paired, because the order of some lists matters.
func pair(before, after []any) (pairs []int, keyed bool) {
	for _, key := range []string{"mountPath", "devicePath", "containerPort", "name", "port", "ip", "topologyKey", "type", "key"} {
		old, ok := indexBy(before, key)
		if _, both := indexBy(after, key); !ok || !both {
			continue
		}
		last := -1
		for _, item := range after {
			entry, _ := item.(map[string]any)
			i, found := old[entry[key]]
			switch {
			case !found:
				i = -1
			case i < last:
				return nil, false
			default:
				last = i
			}
			pairs = append(pairs, i)
		}
		return pairs, true
	}
	return nil, false
}

// indexBy reports false unless every item is a map with its own scalar under the key.
func indexBy(list []any, key string) (map[any]int, bool) {
	index := make(map[any]int, len(list))
	for i, item := range list {
		entry, _ := item.(map[string]any)
		switch value := entry[key].(type) {
		case string, json.Number:
			index[value] = i
		}
		if len(index) != i+1 {
			return nil, false
		}
	}
	return index, true
}
