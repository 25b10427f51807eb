package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const criticalPodsNeedAQuota = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

// LimitCriticalPods returns the flags with which an API server, as GKE's does, admits a pod of a system
// priority class only in a namespace that has a quota for that class. It writes a file to the folder.
func LimitCriticalPods(dir string) (Flags, error) {
	file := filepath.Join(dir, "admission.yaml")
	if err := os.WriteFile(file, []byte(criticalPodsNeedAQuota), 0o600); err != nil {
		return nil, fmt.Errorf("write the admission configuration: %w", err)
	}
	return Flags{"admission-control-config-file": file}, nil
}

// SetTaints replaces the node's taints. That affects every test that shares the cluster.
func (n *Node) SetTaints(ctx context.Context, taints ...corev1.Taint) error {
	patch, err := json.Marshal(map[string]any{"spec": map[string]any{"taints": taints}})
	if err != nil {
		return fmt.Errorf("encode the taints: %w", err)
	}
	if _, err := n.client.CoreV1().Nodes().Patch(ctx, NodeName, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("set the taints of node %s: %w", NodeName, err)
	}
	return nil
}
