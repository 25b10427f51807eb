package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// DeletionObstacles returns what the namespace controller says keeps a Namespace from going.
func DeletionObstacles(live *unstructured.Unstructured) (obstacles []string) {
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		message, _ := condition["message"].(string)
		if live.GetKind() == "Namespace" && condition["status"] == "True" {
			obstacles = append(obstacles, message)
		}
	}
	return obstacles
}
