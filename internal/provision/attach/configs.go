package attach

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-fleet/slipway/internal/provision"
)

// Configs returns the client configuration of the kubeconfig's current context. With perControlPlane, each other
// context names a control-plane node and follows it. Otherwise they are ignored, since they may be of other clusters.
func Configs(task *provision.Task, kubeconfig string, perControlPlane bool) ([]*rest.Config, error) {
	current, err := read(task, kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's kubeconfig: %w", err)
	}
	configs := []*rest.Config{current}
	if !perControlPlane {
		return configs, nil
	}
	whole, _ := clientcmd.Load([]byte(kubeconfig)) // It has just been read.
	for _, name := range slices.Sorted(maps.Keys(whole.Contexts)) {
		other, err := clientcmd.NewDefaultClientConfig(*whole,
			&clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
		if err == nil && name != whole.CurrentContext {
			configs = append(configs, other)
		}
	}
	return configs, nil
}
