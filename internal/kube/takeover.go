package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// TakeOver returns an object as it is, and as TakeFromInstallers and Apply would leave it, both without the
// installers' markers. If the API server refuses the result, that comes with the error, but lacks its defaults.
//
// No one request can try both steps. So they are merged here, by the API server's
// own library and schema, and a dry run of the outcome adds defaults and admission.
func (r *DryRunner) TakeOver(
	ctx context.Context, t Target, desired, live *unstructured.Unstructured,
) (before, after map[string]any, err error) {
	taken := live.DeepCopy()
	taken.SetManagedFields(ownersAfterTakeover(live, preservedFields()))
	desired, _, err = r.client.OmitAutoscaledReplicas(ctx, t, desired, taken)
	if err != nil {
		return nil, nil, err
	}
	types, err := r.schema(t.GroupVersion())
	if err != nil {
		return nil, nil, fmt.Errorf("read the schema of %s: %w", t.GroupVersion(), err)
	}
	taken, err = merged(types, desired, taken)
	if err != nil {
		return nil, nil, err
	}
	taken.SetResourceVersion(live.GetResourceVersion())
	tried, err := r.client.at(t).Update(ctx, taken, metav1.UpdateOptions{
		FieldManager: Manager, DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict,
	})
	if err == nil {
		taken = tried
	}
	return withoutMarkers(live), withoutMarkers(taken), err
}

// withoutMarkers returns an object without its installers' markers. It keeps the maps of labels and
// annotations even if they are empty, so that a difference in them is reported by key.
func withoutMarkers(object *unstructured.Unstructured) map[string]any {
	content := comparableContent(object)
	for _, m := range markersOf(object) {
		unstructured.RemoveNestedField(content, "metadata", m.section, m.key)
	}
	metadata, _ := content["metadata"].(map[string]any)
	for _, section := range []string{"labels", "annotations"} {
		if metadata[section] == nil {
			metadata[section] = map[string]any{}
		}
	}
	return content
}
