package compose

import (
	"maps"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Trace records what has last changed each field. A nil Trace records nothing.
type Trace struct {
	step string
	// fields are by the resource's name, which is empty for the XR, and then by JSON pointer.
	fields map[string]map[string]Origin
}

// Origin is where a field got its value.
type Origin struct {
	Field, Step string
	// Part is the base, a patch or the template of that step, if it is built in.
	Part string
	At   v1.Position

	value string
}

func (o Origin) String() string {
	text := o.Field + ": step " + o.Step
	if o.Part != "" {
		text += ", " + o.Part + " at " + o.At.String()
	}
	return text
}

func (t *Trace) enter(step string) {
	if t != nil {
		t.step = step
	}
}

// note attributes to a part of the current step the fields of an object that have changed since the last call.
func (t *Trace) note(resource string, object Object, part string, at func(pointer string) v1.Position) {
	if t == nil {
		return
	}
	if t.fields == nil {
		t.fields = map[string]map[string]Origin{}
	}
	now := map[string]Origin{}
	for pointer, node := range tree.From(object, v1.Position{}).Walk() {
		if pointer == "" || len(node.Items) > 0 {
			continue
		}
		origin := t.fields[resource][pointer]
		value := string(node.AppendJSON(nil))
		if origin.value != value {
			origin = Origin{pointer, t.step, part, at(pointer), value}
		}
		now[pointer] = origin
	}
	t.fields[resource] = now
}

func always(at v1.Position) func(string) v1.Position {
	return func(string) v1.Position { return at }
}

// state attributes to the step as a whole the changes that none of its parts has recorded.
func (t *Trace) state(desired State) {
	t.note("", desired.Composite.Object, "", always(v1.Position{}))
	for name, resource := range desired.Resources {
		t.note(name, resource.Object, "", always(v1.Position{}))
	}
}

// Of returns the origins of the fields that an object of the output still has as a step left them.
func (t *Trace) Of(resource string, object Object) (origins []Origin) {
	if t == nil {
		return nil
	}
	kept := map[string]Origin{}
	for pointer, node := range tree.From(object, v1.Position{}).Walk() {
		origin, noted := t.fields[resource][pointer]
		if noted && origin.value == string(node.AppendJSON(nil)) {
			origin.Field = dotted(pointer)
			kept[pointer] = origin
		}
	}
	for _, pointer := range slices.Sorted(maps.Keys(kept)) {
		origins = append(origins, kept[pointer])
	}
	return origins
}

// dotted returns a JSON pointer as a patch would write it.
func dotted(pointer string) string {
	var path fieldpath.Segments
	for _, key := range strings.Split(pointer, "/")[1:] {
		path = append(path, fieldpath.FieldOrIndex(tree.Unescape(key)))
	}
	return path.String()
}
