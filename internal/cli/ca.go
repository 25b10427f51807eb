package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/server"
)

func caCommand() *cobra.Command {
	var storage server.Storage
	cmd := &cobra.Command{
		Use:     "ca",
		Short:   "Print the certificates that verify the server, for clients to trust",
		Example: `  kubectl exec deployment/slipway -- /slipway ca --data /data > ca.crt`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			certificate, err := storage.CA()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(certificate)
			}
			return err
		},
	}
	addData(cmd, &storage)
	return cmd
}
