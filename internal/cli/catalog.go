package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/client"
)

func catalogCommand() *cobra.Command {
	release := &cobra.Command{
		Use:               "release CATALOG RECORD",
		Short:             "Free a record that a forgotten cluster holds",
		Example:           `  slipway catalog release address-ranges north-1`,
		Args:              arguments(2, 2),
		ValidArgsFunction: completeNames(catalogKind()),
	}
	return parent("catalog", "Manage the records of a catalog", online(release, func(cmd *cobra.Command, server *client.Client, args []string) error {
		err := server.ReleaseRecord(cmd.Context(), args[0], args[1])
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Record %s is free.\n", args[1])
		}
		return err
	}))
}
