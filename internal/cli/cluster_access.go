package cli

import (
	"context"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-fleet/slipway/client"
)

func kubeconfigCommand() *cobra.Command {
	cmd := aboutCluster("kubeconfig NAME", "Print an admin's kubeconfig of a cluster that Slipway has built. That is logged")
	cmd.Long = cmd.Short + ".\n\nWithout a controlPlaneEndpoint it has a context for each control plane. The current one is the first that answers."
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		stored, err := server.Clusters().Kubeconfig(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		config, err := clientcmd.Load([]byte(stored.Text))
		if err != nil {
			return err
		}
		names := slices.Sorted(maps.Keys(config.Clusters))
		i := slices.IndexFunc(names, func(name string) bool { return len(names) > 1 && answers(cmd.Context(), config.Clusters[name].Server) })
		if i >= 0 {
			config.CurrentContext = names[i]
		}
		text, err := clientcmd.Write(*config)
		return printResult(cmd, err, "%s", strings.TrimSpace(string(text)))
	})
}

func answers(ctx context.Context, server string) bool {
	address, err := url.Parse(server)
	if err != nil {
		return false
	}
	conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", address.Host)
	return err == nil && conn.Close() == nil
}
