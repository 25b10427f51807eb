package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// lists compares two lists item by item.
func (d *differ) lists(before, after []gjson.Result, at location) {
	pairs, key := pair(before, after)
	if key == "" {
		d.unkeyedLists(before, after, at)
		return
	}
	compare := func(old, item gjson.Result, i, j int) {
		here := at.item(i, j)
		oldKey := old.Get(key)
		newKey := item.Get(key)
		if !d.hides(oldKey, newKey, here.key(key)) {
			here.label = at.label + "[" + v1.RedactURLs(cmp.Or(newKey.String(), oldKey.String())) + "]"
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
}

// orderSuffix ends the label of a field that tells of a new order.
const orderSuffix = " (order)"

// order adds a field if items have changed places, because the order of some lists matters.
func (d *differ) order(before, after []gjson.Result, pairs []int, key string, at location) {
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(pairs), func(i int) bool { return i < 0 })) {
		return
	}
	field := v1.FieldChange{Path: at.to, Label: at.label + orderSuffix}
	var keys [2][]string
	for side, list := range [2][]gjson.Result{before, after} {
		for i, item := range list {
			keys[side] = append(keys[side], item.Get(key).Raw)
			field.Hidden = field.Hidden || hasURLPassword(item.Get(key)) || d.hides(item.Get(key), item.Get(key), at.item(i, i).key(key))
		}
	}
	if !field.Hidden {
		field.Before, field.After = json.RawMessage("["+strings.Join(keys[0], ",")+"]"), json.RawMessage("["+strings.Join(keys[1], ",")+"]")
	}
	d.fields = append(d.fields, fieldDiff{FieldChange: field})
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
		value := item.Get(key)
		if item.IsObject() && (value.Type == gjson.String || value.Type == gjson.Number) {
			index[value.Raw] = i
		}
		if len(index) != i+1 {
			return nil, false
		}
	}
	return index, true
}

// unkeyedLists compares lists that have no merge key. An item that comes or goes is labelled
// without its place, so that clusters whose lists differ in length still change alike.
func (d *differ) unkeyedLists(before, after []gjson.Result, at location) {
	alone := func(i int) location {
		here := at.item(i, i)
		here.label = at.label + "[]"
		return here
	}
	for _, gap := range lcs.DiffLines(rawTexts(before), rawTexts(after)) {
		const mostTried = 50 // That keeps two long lists with nothing in common cheap.
		gone := places(gap.Start, gap.End)
		var added []int
		for _, j := range places(gap.ReplStart, gap.ReplEnd) {
			k := slices.IndexFunc(gone[:min(len(gone), mostTried)], func(i int) bool { return resembles(before[i], after[j]) })
			if k < 0 {
				added = append(added, j)
				continue
			}
			d.values(before[gone[k]], after[j], at.item(gone[k], j))
			gone = slices.Delete(gone, k, k+1)
		}
		if len(gone) == len(added) { // They have taken each other's places.
			for k, j := range added {
				d.values(before[gone[k]], after[j], at.item(gone[k], j))
			}
			continue
		}
		for _, i := range gone {
			d.values(before[i], gjson.Result{}, alone(i))
		}
		for _, j := range added {
			d.values(gjson.Result{}, after[j], alone(j))
		}
	}
}

func rawTexts(items []gjson.Result) []string {
	raw := make([]string, len(items))
	for i, item := range items {
		raw[i] = item.Raw
	}
	return raw
}

func places(from, to int) (all []int) {
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return all
}

// resembles reports whether one item is an edit of another: the same flag with another value, or a map that mostly stays.
func resembles(a, b gjson.Result) bool {
	if a.Type == gjson.String && b.Type == gjson.String {
		flag, _, _ := strings.Cut(a.Str, "=")
		other, _, _ := strings.Cut(b.Str, "=")
		return flag == other
	}
	if !a.IsObject() || !b.IsObject() {
		return false
	}
	fields := a.Map()
	others := b.Map()
	same := 0
	for key, value := range fields {
		if others[key].Raw == value.Raw {
			same++
		}
	}
	return 2*same > max(len(fields), len(others))
}
