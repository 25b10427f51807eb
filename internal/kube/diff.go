package kube

import (
	"context"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// DryRun returns an object as it is, which may be nil, and as an apply would leave it.
// Both lack the status and the metadata that changes with every write.
func (c *Client) DryRun(
	ctx context.Context, t Target, desired, live *unstructured.Unstructured,
) (before, after map[string]any, err error) {
	desired, _, err = c.OmitAutoscaledReplicas(ctx, t, desired, live)
	if err != nil {
		return nil, nil, err
	}
	options := metav1.ApplyOptions{FieldManager: Manager, Force: true, DryRun: []string{metav1.DryRunAll}}
	applied, err := c.at(t).Apply(ctx, t.Name, desired, options)
	if err != nil {
		return nil, nil, err
	}
	return comparableContent(live), comparableContent(applied), nil
}

// comparableContent returns an object without its status and the metadata that changes with every write.
func comparableContent(object *unstructured.Unstructured) map[string]any {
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
	if err != nil {
		return nil, err
	}
	return differences("", before, after), nil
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
