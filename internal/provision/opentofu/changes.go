package opentofu

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// apiGroup keeps resources apart from a cluster's objects in a plan.
const apiGroup = "opentofu.org"

// change returns what happens to a resource in the form of Slipway's plans, if anything does.
func (r *run) change(resource *tfjson.ResourceChange) (change v1.ObjectChange, changes bool) {
	name := strings.TrimPrefix(shortAddress(resource.Address), resource.Type+".")
	change = v1.ObjectChange{ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: resource.Type, Name: r.Clean(name)}, Fields: []v1.FieldChange{}}
	switch actions := resource.Change.Actions; {
	case resource.Mode != tfjson.ManagedResourceMode || actions.NoOp():
		return change, false
	case actions.Create():
		change.Action = v1.ActionCreate
	case actions.Delete():
		change.Action, change.Destructive, change.Note = v1.ActionDelete, true, "what it holds is lost"
	case slices.Contains(actions, tfjson.ActionDelete):
		change.Action, change.Destructive, change.Note = v1.ActionReplace, true, whyReplaced(resource)
		change.Fields, _ = r.fields(resource.Change)
	case slices.Contains(actions, tfjson.ActionForget):
		change.Action, change.Note = v1.ActionUpdate, "it leaves the state, and stays where it is"
	default:
		var later []string
		if change.Fields, later = r.fields(resource.Change); len(change.Fields) == 0 && later != nil {
			change.Note = "known once it is applied: " + strings.Join(later, ", ")
		} else if len(change.Fields) == 0 && !reflect.DeepEqual(resource.Change.BeforeSensitive, resource.Change.AfterSensitive) {
			change.Note = "other values of it are marked as sensitive"
		}
		change.Action = v1.ActionUpdate
	}
	if resource.DeposedKey != "" {
		change.Name += " (deposed " + resource.DeposedKey + ")"
	}
	return change, true
}

// shortAddress returns an address as the template's module knows it.
func shortAddress(address string) string { return strings.TrimPrefix(address, "module."+wrapper+".") }

// instanceKeys matches the keys in an address, and modulePath the modules before a resource's type.
var (
	instanceKeys = regexp.MustCompile(`\[(?:\d+|"(?:[^"\\]|\\.)*")\]`)
	modulePath   = regexp.MustCompile(`^(?:module\.[^.]+\.)*`)
)

func withoutKeys(address string) string { return instanceKeys.ReplaceAllString(address, "") }

// idAt names a resource that no plan tells of, as change does.
func (r *run) idAt(address string) v1.ObjectID {
	kind, _, _ := strings.Cut(modulePath.ReplaceAllString(withoutKeys(address), ""), ".")
	return v1.ObjectID{APIGroup: apiGroup, Kind: kind, Name: r.Clean(strings.TrimPrefix(shortAddress(address), kind+"."))}
}

func tainted(resource *tfjson.ResourceChange) bool {
	return resource.ActionReason == tfjson.ActionReasonReplaceBecauseTainted
}

func whyReplaced(resource *tfjson.ResourceChange) string {
	var attributes []string
	for _, path := range resource.Change.ReplacePaths {
		if steps, _ := path.([]any); len(steps) > 0 {
			attributes = append(attributes, fmt.Sprint(steps[0]))
		}
	}
	switch {
	case tainted(resource):
		return "an apply has left it half made"
	case attributes == nil:
		return "OpenTofu replaces it, and what it holds is lost"
	}
	return strings.Join(slices.Compact(attributes), ", ") + " cannot be updated, and what it holds is lost"
}

func idOf(resource *tfjson.ResourceChange) string {
	before, _ := resource.Change.Before.(map[string]any)
	id, _ := before["id"].(string)
	return id
}

// victim names the very thing at a resource's address. An id may be a name that its successor has too, but that is then half made.
func victim(resource *tfjson.ResourceChange) string {
	return fmt.Sprint(cmp.Or(idOf(resource), digest(resource.Change.Before)), " ", tainted(resource))
}

// fields returns the differences in a resource, and the attributes that are not known yet. Those are left out of the
// differences: a provider computes them, perhaps from a secret, and does not say so.
func (r *run) fields(change *tfjson.Change) (fields []v1.FieldChange, later []string) {
	before, known := tree.From(change.Before, v1.Position{}).Sorted(), map[string]*v1.Node{}
	for pointer, node := range before.Walk() {
		known[pointer] = node
	}
	after := tree.From(overlay(change.After, change.AfterUnknown, "", func(pointer string) any {
		later = append(later, strings.TrimPrefix(pointer, "/"))
		return cmp.Or(known[pointer], &v1.Node{Kind: v1.NullNode})
	}), v1.Position{}).Sorted()
	slices.Sort(later)
	return plan.Fields(before.AppendJSON(nil), after.AppendJSON(nil), r.hidden(before, change.BeforeSensitive), r.hidden(after, change.AfterSensitive)), later
}

// hidden returns the pointers of what OpenTofu holds sensitive, and of what has a secret in it all the same.
func (r *run) hidden(value *v1.Node, sensitive any) (pointers []string) {
	overlay(nil, sensitive, "", func(pointer string) any {
		pointers = append(pointers, pointer)
		return nil
	})
	for pointer, node := range value.Walk() {
		if node.Scalar() && r.Clean(node.Text) != node.Text {
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

// overlay returns a value with what a function gives wherever a mask of the same shape is true. A plan tells so what is unknown or sensitive.
func overlay(value, mask any, pointer string, at func(pointer string) any) any {
	switch mask := mask.(type) {
	case bool:
		if mask {
			return at(pointer)
		}
	case map[string]any:
		known, _ := value.(map[string]any)
		whole := map[string]any{}
		maps.Copy(whole, known)
		for key, inner := range mask {
			whole[key] = overlay(known[key], inner, v1.JSONPointer(pointer, key), at)
		}
		return whole
	case []any:
		known, _ := value.([]any)
		whole := make([]any, max(len(known), len(mask)))
		copy(whole, known)
		for i, inner := range mask {
			whole[i] = overlay(whole[i], inner, pointer+"/"+strconv.Itoa(i), at)
		}
		return whole
	}
	return value
}
