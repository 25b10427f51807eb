package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-fleet/slipway/internal/tree"
)

// Field is one difference within an object.
type Field struct {
	Path    string          `json:"path" doc:"A JSON pointer."`
	Label   string          `json:"label,omitempty" doc:"The path for people, with list items by their merge key."`
	Before  json.RawMessage `json:"before"`
	After   json.RawMessage `json:"after"`
	Hidden  bool            `json:"hidden" doc:"It came from a secret, so before and after are left out."`
	Varies  bool            `json:"varies" doc:"The values differ within the group; those shown are its first cluster's."`
	Example *Example        `json:"example,omitempty" doc:"A cluster in which they differ."`
}

// Example is a field's values in one cluster.
type Example struct {
	Cluster string          `json:"cluster"`
	Before  json.RawMessage `json:"before"`
	After   json.RawMessage `json:"after"`
}

// Adds reports whether the field is new.
func (f Field) Adds() bool { return string(f.Before) == "null" }

// Removes reports whether the field goes.
func (f Field) Removes() bool { return string(f.After) == "null" }

// Fields lists the differences between two objects. The pointers on each side tell what must not be shown.
func Fields(before, after map[string]any, hiddenBefore, hiddenAfter []string) []Field {
	d := differ{hiddenBefore: hiddenBefore, hiddenAfter: hiddenAfter, fields: []Field{}}
	d.values(before, after, spot{})
	return d.fields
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

type differ struct {
	hiddenBefore, hiddenAfter []string
	fields                    []Field
}

// spot is a place in both objects. An item of a list may have moved, so it has a pointer on each side.
type spot struct{ from, to, label string }

func (s spot) key(key string) spot {
	label := "." + key
	if key == "" || strings.ContainsAny(key, `.[] "`) {
		label = "[" + strconv.Quote(key) + "]"
	}
	return spot{tree.Pointer(s.from, key), tree.Pointer(s.to, key), strings.TrimPrefix(s.label+label, ".")}
}

func (s spot) item(i, j int) spot {
	return spot{s.from + "/" + strconv.Itoa(i), s.to + "/" + strconv.Itoa(j), s.label + "[" + strconv.Itoa(j) + "]"}
}

func (d *differ) values(before, after any, at spot) {
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
	case (wasMap || isMap) && (slices.Contains(d.hiddenBefore, at.from) || slices.Contains(d.hiddenAfter, at.to)):
		d.add(before, after, at) // Its keys may be secret too.
	case wasMap && isMap:
		keys := slices.Concat(slices.Collect(maps.Keys(oldMap)), slices.Collect(maps.Keys(newMap)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			old, had := oldMap[key]
			if value, has := newMap[key]; had != has {
				d.add(old, value, at.key(key))
			} else {
				d.values(old, value, at.key(key))
			}
		}
	case !wasList || !isList || !d.lists(oldList, newList, at):
		d.add(before, after, at)
	}
}

// hides reports whether either value is, holds or lies within a secret.
func (d *differ) hides(before, after any, at spot) bool {
	touches := func(hidden []string, pointer string, value any) bool {
		return value != nil && slices.ContainsFunc(hidden, func(secret string) bool {
			return tree.Within(pointer, strings.TrimSuffix(secret, "/*")) || tree.Within(secret, pointer)
		})
	}
	return touches(d.hiddenBefore, at.from, before) || touches(d.hiddenAfter, at.to, after)
}

func (d *differ) add(before, after any, at spot) {
	field := Field{Path: at.to, Label: at.label, Hidden: d.hides(before, after, at)}
	if !field.Hidden {
		field.Before, field.After = encode(before), encode(after)
	}
	d.fields = append(d.fields, field)
}

// lists compares two lists item by item, and reports false if it cannot pair the items.
func (d *differ) lists(before, after []any, at spot) bool {
	pairs, key := pair(before, after)
	if key == "" {
		if len(before) != len(after) {
			return false
		}
		for i := range after {
			d.values(before[i], after[i], at.item(i, i))
		}
		return true
	}
	compare := func(old, item any, i, j int) {
		here := at.item(i, j)
		oldEntry, _ := old.(map[string]any)
		entry, _ := item.(map[string]any)
		if !d.hides(oldEntry[key], entry[key], here.key(key)) {
			here.label = fmt.Sprintf("%s[%v]", at.label, cmp.Or(entry[key], oldEntry[key]))
		}
		d.values(old, item, here)
	}
	for j, i := range pairs {
		if i < 0 {
			compare(nil, after[j], j, j)
		} else {
			compare(before[i], after[j], i, j)
		}
	}
	for i, item := range before {
		if !slices.Contains(pairs, i) {
			compare(item, nil, i, i)
		}
	}
	return true
}

// pair matches the items of two lists by a merge key, as Kubernetes does. For
// each item of after it returns its index in before, or -1. Items that changed
// places are not paired, because the order of some lists matters.
func pair(before, after []any) (pairs []int, mergeKey string) {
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
				return nil, ""
			default:
				last = i
			}
			pairs = append(pairs, i)
		}
		return pairs, key
	}
	return nil, ""
}

// indexBy reports false unless every item is a map with its own scalar under the key.
func indexBy(list []any, key string) (map[any]int, bool) {
	index := make(map[any]int, len(list))
	for i, item := range list {
		entry, _ := item.(map[string]any)
		switch value := entry[key].(type) {
		case string, json.Number, int64:
			index[value] = i
		}
		if len(index) != i+1 {
			return nil, false
		}
	}
	return index, true
}
