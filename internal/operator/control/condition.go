package control

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

const maxMessageBytes = 1000

// ShortMessage puts a message on one line, and cuts it to fit a condition or an event.
func ShortMessage(message string) string {
	message = strings.ReplaceAll(message, "\n", "; ")
	if len(message) > maxMessageBytes {
		return strings.ToValidUTF8(message[:maxMessageBytes], "") + "…"
	}
	return message
}

// MergeConditions returns an object's status.conditions with some of them set. It does not change the object.
// A condition keeps its place, and keeps its lastTransitionTime while its status stays the same.
func MergeConditions(o *Object, updates ...compose.Condition) []any {
	merged := []any{}
	for _, condition := range setConditions(o, updates...) {
		merged = append(merged, unstructuredCondition(condition))
	}
	return merged
}

// MergeCondition returns one condition as MergeConditions would set it, for a caller that writes the whole list itself.
func MergeCondition(o *Object, update compose.Condition) compose.Object {
	return unstructuredCondition(*meta.FindStatusCondition(setConditions(o, update), update.Type))
}

func setConditions(o *Object, updates ...compose.Condition) []metav1.Condition {
	conditions := conditionsOf(o)
	for _, update := range updates {
		meta.SetStatusCondition(&conditions, metav1.Condition{
			Type:               update.Type,
			Status:             metav1.ConditionStatus(update.Status),
			Reason:             update.Reason,
			Message:            ShortMessage(update.Message),
			ObservedGeneration: o.GetGeneration(),
		})
	}
	return conditions
}

// conditionsOf returns nil if the conditions are malformed, so that they are written anew.
func conditionsOf(o *Object) []metav1.Condition {
	var status struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	content, _ := o.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &status); err != nil {
		return nil
	}
	return status.Conditions
}

// unstructuredCondition leaves out an empty message, as Crossplane does.
func unstructuredCondition(c metav1.Condition) compose.Object {
	content := compose.Object{
		"type":               c.Type,
		"status":             string(c.Status),
		"reason":             c.Reason,
		"lastTransitionTime": c.LastTransitionTime.UTC().Format(time.RFC3339),
	}
	if c.Message != "" {
		content["message"] = c.Message
	}
	if c.ObservedGeneration != 0 {
		content["observedGeneration"] = c.ObservedGeneration
	}
	return content
}
