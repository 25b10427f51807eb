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

// change converts a resource's planned change to a change of Slipway's plans. It reports false if nothing happens to
// the resource.
func (pl planner) change(resource *tfjson.ResourceChange) (change v1.ObjectChange, changes bool) {
	name := strings.TrimPrefix(shortAddress(resource.Address), resource.Type+".")
	change = v1.ObjectChange{
		ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: resource.Type, Name: pl.Clean(name)},
		Fields:   []v1.FieldChange{},
	}
	actions := resource.Change.Actions
	switch {
	case resource.Mode != tfjson.ManagedResourceMode || actions.NoOp():
		return change, false
	case actions.Create():
		change.Action = v1.ActionCreate
	case actions.Delete():
		change.Action = v1.ActionDelete
		change.Destructive = true
		change.Note = "what it holds is lost"
	case slices.Contains(actions, tfjson.ActionDelete):
		change.Action = v1.ActionReplace
		change.Destructive = true
		change.Note = whyReplaced(resource)
		change.Fields, _ = pl.fields(resource.Change)
	case slices.Contains(actions, tfjson.ActionForget):
		change.Action = v1.ActionUpdate
		change.Note = "it leaves the state, and stays where it is"
	default:
		var later []string
		change.Fields, later = pl.fields(resource.Change)
		if len(change.Fields) == 0 && later != nil {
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

// idAt returns the ID that change would give the resource at an address.
func (r *run) idAt(address string) v1.ObjectID {
	kind, _, _ := strings.Cut(modulePath.ReplaceAllString(withoutKeys(address), ""), ".")
	return v1.ObjectID{
		APIGroup: apiGroup, Kind: kind, Name: r.Clean(strings.TrimPrefix(shortAddress(address), kind+".")),
	}
}

func tainted(resource *tfjson.ResourceChange) bool {
	return resource.ActionReason == tfjson.ActionReasonReplaceBecauseTainted
}

func whyReplaced(resource *tfjson.ResourceChange) string {
	var attributes []string
	for _, path := range resource.Change.ReplacePaths {
		steps, _ := path.([]any)
		if len(steps) > 0 {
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

// identity identifies the object that is now at a resource's address. A replacement may have the same id, but it is
// replaced again only if it is tainted, so that is part of the identity.
func identity(resource *tfjson.ResourceChange) string {
	return fmt.Sprint(cmp.Or(idOf(resource), digest(resource.Change.Before)), " ", tainted(resource))
}

// fields returns the differences in a resource, and the attributes that are not known yet. Those are left out of the
// differences: a provider may compute them from a secret without marking them as sensitive.
func (pl planner) fields(change *tfjson.Change) (fields []v1.FieldChange, later []string) {
	before := tree.From(change.Before, v1.Position{}).Sorted()
	known := map[string]*v1.Node{}
	for pointer, node := range before.Walk() {
		known[pointer] = node
	}
	after := tree.From(overlay(change.After, change.AfterUnknown, "", func(pointer string) any {
		later = append(later, strings.TrimPrefix(pointer, "/"))
		return cmp.Or(known[pointer], &v1.Node{Kind: v1.NullNode})
	}), v1.Position{}).Sorted()
	slices.Sort(later)
	hiddenBefore := pl.hidden(before, change.BeforeSensitive)
	hiddenAfter := pl.hidden(after, change.AfterSensitive)
	return plan.Fields(before.AppendJSON(nil), after.AppendJSON(nil), hiddenBefore, hiddenAfter), later
}

// hidden returns the JSON pointers of the values that OpenTofu marks as sensitive, or that contain a known secret.
func (pl planner) hidden(value *v1.Node, sensitive any) (pointers []string) {
	overlay(nil, sensitive, "", func(pointer string) any {
		pointers = append(pointers, pointer)
		return nil
	})
	for pointer, node := range value.Walk() {
		if node.Scalar() && pl.Clean(node.Text) != node.Text {
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

// overlay returns value with the result of at wherever mask is true. OpenTofu's plans use such masks, which have the
// value's shape, to mark what is unknown or sensitive.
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
