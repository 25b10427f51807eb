package kube

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Fingerprint sums up a live object's share of what is desired: the values of
// those fields, and which fields a manager owns. While it stays as it was after
// an apply, applying again would change nothing, so no write is needed to know that.
func Fingerprint(manager string, desired, live *unstructured.Unstructured) string {
	sum := sha256.New()
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" && entry.FieldsV1 != nil {
			sum.Write(entry.FieldsV1.GetRawBytes())
		}
	}
	_ = json.NewEncoder(sum).Encode(share(desired, live)) // It was decoded from JSON.
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// SameValues reports whether two states of an object agree in all fields that are desired.
func SameValues(desired, a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(share(desired, a), share(desired, b))
}

func share(desired, live *unstructured.Unstructured) map[string]any {
	values, _ := project(live.Object, desired.Object).(map[string]any)
	delete(values, "status")
	return values
}

// project returns the part of a value that has the keys of a pattern.
func project(value, pattern any) any {
	object, isMap := value.(map[string]any)
	list, isList := value.([]any)
	switch pattern := pattern.(type) {
	case map[string]any:
		if isMap {
			part := make(map[string]any, len(pattern))
			for key, inner := range pattern {
				part[key] = project(object[key], inner)
			}
			return part
		}
	case []any:
		if isList && len(list) == len(pattern) {
			part := make([]any, len(list))
			for i := range list {
				part[i] = project(list[i], pattern[i])
			}
			return part
		}
	}
	return value
}

// DryRun returns an object as it is, which may be nil, and as applying would leave it. Both lack what the API server keeps for itself.
func (c *Client) DryRun(ctx context.Context, t Target, desired, live *unstructured.Unstructured) (before, after map[string]any, err error) {
	if desired, _, err = c.YieldReplicas(ctx, t, desired, live); err != nil {
		return nil, nil, err
	}
	applied, err := c.at(t).Apply(ctx, t.Name, desired, metav1.ApplyOptions{FieldManager: Manager, Force: true, DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, nil, err
	}
	return declared(live), declared(applied), nil
}

func declared(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	content := object.DeepCopy().Object
	delete(content, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	return content
}

// Differences returns the JSON pointers of what applying would change, found by a dry run.
func (c *Client) Differences(ctx context.Context, t Target, desired, live *unstructured.Unstructured) ([]string, error) {
	before, after, err := c.DryRun(ctx, t, desired, live)
	return differences("", before, after), err
}

func differences(pointer string, a, b any) (pointers []string) {
	left, isMap := a.(map[string]any)
	right, bothMaps := b.(map[string]any)
	if !isMap || !bothMaps {
		if reflect.DeepEqual(a, b) {
			return nil
		}
		return []string{pointer}
	}
	keys := maps.Clone(left)
	maps.Copy(keys, right)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		pointers = append(pointers, differences(v1.JSONPointer(pointer, key), left[key], right[key])...)
	}
	return pointers
}
