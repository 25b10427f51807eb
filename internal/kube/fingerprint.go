package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Fingerprint hashes the live values of the desired fields, and the set of fields that a manager has applied.
// While it stays as it was after an apply, applying again would change nothing, so no write is needed to know that.
func Fingerprint(manager string, desired, live *unstructured.Unstructured) string {
	sum := sha256.New()
	for _, entry := range live.GetManagedFields() {
		if isApplyOf(manager, entry) && entry.FieldsV1 != nil {
			sum.Write(entry.FieldsV1.GetRawBytes())
		}
	}
	_ = json.NewEncoder(sum).Encode(desiredPart(desired, live)) // It was decoded from JSON.
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// SameValues reports whether two states of an object agree in all fields that are desired.
func SameValues(desired, a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(desiredPart(desired, a), desiredPart(desired, b))
}

// desiredPart returns the live values of the desired fields, without the status.
func desiredPart(desired, live *unstructured.Unstructured) map[string]any {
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
