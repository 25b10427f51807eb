package cli

import (
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/server"
)

func serveCommand() *cobra.Command {
	config := server.Config{Version: version()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server, with its SQLite database in the data folder.

The first admin token is $SLIPWAY_ADMIN_TOKEN, or is made and written to the data folder.
On loopback the server speaks plain HTTP. Anywhere else it speaks TLS, with the given
certificate or with one from a CA of its own.`,
		Example: `  slipway serve
  slipway serve --data /var/lib/slipway --listen :8420 --url https://slipway.example.org:8420`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.AdminToken, config.Log = strings.TrimSpace(os.Getenv("SLIPWAY_ADMIN_TOKEN")), logger(cmd)
			config.WebhookSecret = strings.TrimSpace(os.Getenv("SLIPWAY_WEBHOOK_SECRET"))
			if len(config.Webhooks) == 0 {
				config.Webhooks = strings.Fields(os.Getenv("SLIPWAY_WEBHOOKS"))
			}
			return server.Run(cmd.Context(), config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Data, "data", "slipway-data", "the data folder")
	flags.StringVar(&config.KeyFile, "key-file", "", "the encryption key, made at the first start (default: encryption.key in the data folder)")
	flags.StringVar(&config.Listen, "listen", defaultListen, "the address to listen on")
	flags.StringVar(&config.URL, "url", "", "where agents reach the server (default: made from --listen)")
	flags.StringArrayVar(&config.Webhooks, "webhook", nil, "a URL to tell of approvals needed, halts and completions, signed with $SLIPWAY_WEBHOOK_SECRET; may repeat (default: those in $SLIPWAY_WEBHOOKS)")
	flags.StringVar(&config.TLS.CertFile, "tls-cert", "", "a PEM certificate chain")
	flags.StringVar(&config.TLS.KeyFile, "tls-key", "", "the certificate's PEM key")
	flags.StringVar(&config.TLS.CAFile, "tls-ca", "", "the PEM certificates that agents verify the server with (default: those of --tls-cert)")
	flags.BoolVar(&config.TLS.Always, "tls", false, "speak TLS on loopback too")
	flags.BoolVar(&config.TLS.Never, "plain-http", false, "speak plain HTTP on any address, as behind a proxy that ends TLS")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsMutuallyExclusive("plain-http", "tls")
	cmd.MarkFlagsMutuallyExclusive("plain-http", "tls-cert")
	return cmd
}

func logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
