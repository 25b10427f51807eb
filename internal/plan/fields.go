package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// fieldDiff is a field's change together with what only the planner needs to know about it.
type fieldDiff struct {
	v1.FieldChange
	// from is the pointer in the older object, where an item of a list may have had another place.
	from string
	// existed and exists tell which of the objects have a value there, even if it is hidden.
	existed, exists bool
}

// Fields lists the differences between two objects, as JSON with sorted keys and
// no spaces. The pointers on each side tell what must not be shown.
func Fields(before, after []byte, hiddenBefore, hiddenAfter []string) []v1.FieldChange {
	return fieldChanges(diffFields(before, after, hiddenBefore, hiddenAfter))
}

// fieldChanges returns the part of each diff that a plan shows; never nil.
func fieldChanges(diffs []fieldDiff) []v1.FieldChange {
	fields := make([]v1.FieldChange, len(diffs))
	for i := range diffs {
		fields[i] = diffs[i].FieldChange
	}
	return fields
}

func diffFields(before, after []byte, hiddenBefore, hiddenAfter []string) []fieldDiff {
	d := differ{hiddenBefore: hiddenBefore, hiddenAfter: hiddenAfter}
	d.values(gjson.ParseBytes(before), gjson.ParseBytes(after), location{})
	return d.fields
}

// differ opens only the values whose text differs, which is a small part of most objects.
type differ struct {
	hiddenBefore, hiddenAfter []string
	fields                    []fieldDiff
}

// location is a place in both objects. An item of a list may have moved, so it has a pointer on each side.
type location struct{ from, to, label string }

func (s location) key(key string) location {
	label := "." + key
	if key == "" || strings.ContainsAny(key, `.[] "`) {
		label = "[" + strconv.Quote(key) + "]"
	}
	return location{v1.JSONPointer(s.from, key), v1.JSONPointer(s.to, key), strings.TrimPrefix(s.label+label, ".")}
}

func (s location) item(i, j int) location {
	return location{s.from + "/" + strconv.Itoa(i), s.to + "/" + strconv.Itoa(j), s.label + "[" + strconv.Itoa(j) + "]"}
}

func (d *differ) values(before, after gjson.Result, at location) {
	switch {
	case before.Raw == after.Raw:
	case (before.IsObject() || after.IsObject()) && (slices.Contains(d.hiddenBefore, at.from) || slices.Contains(d.hiddenAfter, at.to)):
		d.add(before, after, at) // Its keys may be secret too.
	case before.IsObject() && after.IsObject():
		d.maps(before, after, at)
	case before.IsArray() && after.IsArray() && !slices.Contains(d.hiddenBefore, at.from) && !slices.Contains(d.hiddenAfter, at.to):
		d.lists(before.Array(), after.Array(), at)
	default:
		d.add(before, after, at)
	}
}

func (d *differ) maps(before, after gjson.Result, at location) {
	changed := map[string][2]gjson.Result{}
	for key, old := range before.ForEach {
		changed[key.Str] = [2]gjson.Result{old}
	}
	for key, value := range after.ForEach {
		old := changed[key.Str][0]
		if old.Raw == value.Raw {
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
func (d *differ) hides(before, after gjson.Result, at location) bool {
	touches := func(hidden []string, pointer string, value gjson.Result) bool {
		return value.Type != gjson.Null && slices.ContainsFunc(hidden, func(secret string) bool {
			return tree.Within(pointer, strings.TrimSuffix(secret, "/*")) || tree.Within(secret, pointer)
		})
	}
	return touches(d.hiddenBefore, at.from, before) || touches(d.hiddenAfter, at.to, after)
}

func hasURLPassword(value gjson.Result) bool {
	return string(v1.RedactJSON([]byte(value.Raw))) != value.Raw
}

func (d *differ) add(before, after gjson.Result, at location) {
	field := fieldDiff{FieldChange: v1.FieldChange{Path: at.to, Label: at.label}, from: at.from, existed: before.Exists(), exists: after.Exists()}
	field.Hidden = d.hides(before, after, at) || hasURLPassword(before) || hasURLPassword(after)
	if !field.Hidden {
		field.Before, field.After = json.RawMessage(cmp.Or(before.Raw, "null")), json.RawMessage(cmp.Or(after.Raw, "null"))
	}
	d.fields = append(d.fields, field)
}
