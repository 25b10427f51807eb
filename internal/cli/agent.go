package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/kube"
)

func agentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent --server URL --token-file FILE",
		Short: "Keep one cluster as declared",
		Long: `Keep one cluster as declared. Run it in the cluster ("slipway cluster join" prints the manifests),
or anywhere with --kubeconfig. It makes outbound connections only, and honours HTTPS_PROXY and NO_PROXY.`,
		Example: `  slipway agent --server https://slipway.example.org:8420 --token-file dev.token --kubeconfig dev.kubeconfig`,
		Args:    arguments(0, 0),
	}
	kubeconfig := addKubeconfig(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		config, err := kubeconfig()
		if err != nil {
			return err
		}
		cluster, err := kube.Connect(config)
		if err != nil {
			return err
		}
		klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go's own messages are not checked for secrets.
		return agent.Run(cmd.Context(), agent.Config{Server: server, Cluster: cluster, Log: logger(cmd), Version: version()})
	})
}

// addKubeconfig adds the flags that name a cluster. It never reads ~/.kube/config unasked: the current context there may be any cluster.
func addKubeconfig(cmd *cobra.Command) func() (*rest.Config, error) {
	kubeconfig := cmd.Flags().String("kubeconfig", "", "the cluster's kubeconfig; needed outside the cluster")
	kubeContext := cmd.Flags().String("context", "", "the kubeconfig's context (default: its current one)")
	return func() (*rest.Config, error) {
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: *kubeconfig}
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
			rules,
			&clientcmd.ConfigOverrides{CurrentContext: *kubeContext},
		).ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return nil, errors.New("this is not a pod; name the cluster with --kubeconfig")
		} else if err != nil {
			return nil, fmt.Errorf("read the kubeconfig: %w", err)
		}
		return config, nil
	}
}
