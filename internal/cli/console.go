package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/client"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "console", Short: "Print a link that signs a browser in to the console, once", Args: arguments(0, 0),
		Long: `Print a link that signs a browser in to the console as you, and nothing else.

It is good for one use, within ten minutes. The session lasts 12 hours at most, and ends when your token expires or is revoked.`,
	}
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		link, err := server.Auth().CreateLink(cmd.Context())
		if err != nil {
			return err
		}
		return printResult(cmd, nil, "%s", link.URL)
	})
}
