package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/redact"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// Field is one difference within an object.
type Field struct {
	Path   string          `json:"path" doc:"A JSON pointer."`
	Label  string          `json:"label,omitempty" doc:"The path for people, with list items by their merge key."`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Hidden bool            `json:"hidden" doc:"It came from a secret, so before and after are left out."`
	Varies bool            `json:"varies" doc:"The values differ within the group; those shown are its first cluster's."`
	Others []Example       `json:"others,omitempty" doc:"A cluster for each of the first 20 other pairs of values."`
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

// Fields lists the differences between two objects, as JSON with sorted keys and
// no spaces. The pointers on each side tell what must not be shown.
func Fields(before, after []byte, hiddenBefore, hiddenAfter []string) []Field {
	d := differ{hiddenBefore: hiddenBefore, hiddenAfter: hiddenAfter, fields: []Field{}}
	d.values(gjson.ParseBytes(before), gjson.ParseBytes(after), spot{})
	return d.fields
}

// differ opens only the values whose text differs, which is a small part of most objects.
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

func (d *differ) values(before, after gjson.Result, at spot) {
	switch {
	case before.Raw == after.Raw:
	case (before.IsObject() || after.IsObject()) && (slices.Contains(d.hiddenBefore, at.from) || slices.Contains(d.hiddenAfter, at.to)):
		d.add(before, after, at) // Its keys may be secret too.
	case before.IsObject() && after.IsObject():
		d.maps(before, after, at)
	case !before.IsArray() || !after.IsArray() || !d.lists(before.Array(), after.Array(), at):
		d.add(before, after, at)
	}
}

func (d *differ) maps(before, after gjson.Result, at spot) {
	changed := map[string][2]gjson.Result{}
	for key, old := range before.ForEach {
		changed[key.Str] = [2]gjson.Result{old}
	}
	for key, value := range after.ForEach {
		if old := changed[key.Str][0]; old.Raw == value.Raw {
			delete(changed, key.Str)
		} else {
			changed[key.Str] = [2]gjson.Result{old, value}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		d.values(changed[key][0], changed[key][1], at.key(key))
	}
}

// hides reports whether either value is, holds or lies within a secret.
func (d *differ) hides(before, after gjson.Result, at spot) bool {
	touches := func(hidden []string, pointer string, value gjson.Result) bool {
		return value.Type != gjson.Null && slices.ContainsFunc(hidden, func(secret string) bool {
			return tree.Within(pointer, strings.TrimSuffix(secret, "/*")) || tree.Within(secret, pointer)
		})
	}
	return touches(d.hiddenBefore, at.from, before) || touches(d.hiddenAfter, at.to, after)
}

func hasURLPassword(value gjson.Result) bool {
	return strings.Contains(value.Raw, "://") && string(redact.JSON([]byte(value.Raw))) != value.Raw
}

func (d *differ) add(before, after gjson.Result, at spot) {
	field := Field{Path: at.to, Label: at.label, Hidden: d.hides(before, after, at) || hasURLPassword(before) || hasURLPassword(after)}
	if !field.Hidden {
		field.Before, field.After = json.RawMessage(cmp.Or(before.Raw, "null")), json.RawMessage(cmp.Or(after.Raw, "null"))
	}
	d.fields = append(d.fields, field)
}

// lists compares two lists item by item, and reports false if it cannot pair the items.
func (d *differ) lists(before, after []gjson.Result, at spot) bool {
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
	compare := func(old, item gjson.Result, i, j int) {
		here, oldKey, newKey := at.item(i, j), old.Get(key), item.Get(key)
		if !d.hides(oldKey, newKey, here.key(key)) {
			here.label = at.label + "[" + cmp.Or(newKey.String(), oldKey.String()) + "]"
		}
		d.values(old, item, here)
	}
	d.order(before, after, pairs, key, at)
	for j, i := range pairs {
		if i < 0 {
			compare(gjson.Result{}, after[j], j, j)
		} else {
			compare(before[i], after[j], i, j)
		}
	}
	for i, item := range before {
		if !slices.Contains(pairs, i) {
			compare(item, gjson.Result{}, i, i)
		}
	}
	return true
}

// order adds a field if items have changed places, because the order of some lists matters.
func (d *differ) order(before, after []gjson.Result, pairs []int, key string, at spot) {
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(pairs), func(i int) bool { return i < 0 })) {
		return
	}
	field := Field{Path: at.to, Label: at.label + " (order)"}
	var keys [2][]string
	for side, list := range [2][]gjson.Result{before, after} {
		for i, item := range list {
			keys[side] = append(keys[side], item.Get(key).Raw)
			field.Hidden = field.Hidden || d.hides(item.Get(key), item.Get(key), at.item(i, i).key(key))
		}
	}
	if !field.Hidden {
		field.Before, field.After = json.RawMessage("["+strings.Join(keys[0], ",")+"]"), json.RawMessage("["+strings.Join(keys[1], ",")+"]")
	}
	d.fields = append(d.fields, field)
}

// pair matches the items of two lists by a merge key, as Kubernetes does. For
// each item of after it returns its index in before, or -1.
func pair(before, after []gjson.Result) (pairs []int, mergeKey string) {
	for _, key := range []string{"mountPath", "devicePath", "containerPort", "name", "port", "ip", "topologyKey", "type", "key"} {
		old, ok := indexBy(before, key)
		if !ok {
			continue
		}
		if _, ok := indexBy(after, key); !ok {
			continue
		}
		for _, item := range after {
			i, found := old[item.Get(key).Raw]
			if !found {
				i = -1
			}
			pairs = append(pairs, i)
		}
		return pairs, key
	}
	return nil, ""
}

// indexBy reports false unless every item is a map with its own scalar under the key.
func indexBy(list []gjson.Result, key string) (map[string]int, bool) {
	index := map[string]int{}
	for i, item := range list {
		if value := item.Get(key); item.IsObject() && (value.Type == gjson.String || value.Type == gjson.Number) {
			index[value.Raw] = i
		}
		if len(index) != i+1 {
			return nil, false
		}
	}
	return index, true
}
