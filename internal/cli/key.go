package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func keyCommand() *cobra.Command {
	generate := &cobra.Command{
		Use: "generate", Short: "Print a new encryption key", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return printResult(cmd, nil, "%s", seal.NewKey()) },
	}
	rotate := &cobra.Command{Use: "rotate", Short: "Have the server encrypt all that is stored with its first key", Args: arguments(0, 0)}
	rotate.Long = rotate.Short + `.

Put a new key first among the server's keys, restart it, run this, and then drop the older keys.`
	return parent(
		"key",
		"Make an encryption key, or change over to one",
		generate,
		withServer(rotate, func(cmd *cobra.Command, server *client.Client, _ []string) error {
			result, err := server.Admin().RotateKey(cmd.Context())
			if err != nil {
				return err
			}
			return printResult(
				cmd,
				nil,
				"Encrypted %s again. The database now needs only the first key; older backups need theirs.",
				problem.Count(result.Values, "value"),
			)
		}),
	)
}
