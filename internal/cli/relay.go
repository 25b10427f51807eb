package cli

import (
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/provision/relay"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

func relayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "relay",
		Short:  "Pass a node's connections on to a control plane that is ready; the kubeadm driver runs this",
		Args:   arguments(0, 0),
		Hidden: true,
	}
	config := relay.Config{Every: 2 * time.Second}
	listen := cmd.Flags().String("listen", blueprint.RelayAddress, "the address to listen on")
	cmd.Flags().StringVar(&config.ServersFile, "servers-file", "", "the API servers, as HOST:PORT")
	cmd.Flags().StringVar(&config.CAFile, "ca-file", "", "the cluster's CA")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", *listen)
		if err != nil {
			return err
		}
		config.Log = logger(cmd)
		return relay.Run(cmd.Context(), listener, config)
	}
	return cmd
}
