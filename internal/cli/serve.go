package cli

import (
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server"
	"github.com/slipway-fleet/slipway/internal/server/vault"
)

func serveCommand() *cobra.Command {
	config := server.Config{Version: version()}
	var storage func() server.Storage
	var profiles func() (profile.Installation, error)
	var readVault func() (vault.Config, error)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server, with its SQLite database in the data folder, or as one of any number of replicas on PostgreSQL.

The first admin token is $SLIPWAY_ADMIN_TOKEN, or is made and written to the data folder.
On loopback the server speaks plain HTTP. Anywhere else it speaks TLS, with the given
certificate or with one from a CA of its own.`,
		Example: `  slipway serve
  slipway serve --data /var/lib/slipway --listen :8420 --url https://slipway.example.org:8420`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Machines.Profiles, err = profiles(); err != nil {
				return err
			}
			if config.Vault, err = readVault(); err != nil {
				return err
			}
			go server.PaceCollector(cmd.Context(), server.ServingPace())
			config.AdminToken, config.Log = strings.TrimSpace(os.Getenv("SLIPWAY_ADMIN_TOKEN")), logger(cmd)
			config.WebhookSecret = strings.TrimSpace(os.Getenv("SLIPWAY_WEBHOOK_SECRET"))
			if len(config.Webhooks) == 0 {
				config.Webhooks = strings.Fields(os.Getenv("SLIPWAY_WEBHOOKS"))
			}
			config.Storage, config.OIDC.ClientSecret = storage(), strings.TrimSpace(os.Getenv("SLIPWAY_OIDC_CLIENT_SECRET"))
			return server.Run(cmd.Context(), config)
		},
	}
	flags := cmd.Flags()
	storage, profiles = addStorage(cmd), addProfileSettings(cmd)
	flags.StringVar(&config.Machines.Bundle, "bundle", "", "a folder of Kubernetes' programs and images, for profiles with packages.bundle")
	flags.StringArrayVar(
		&config.Machines.AgentImages,
		"agent-image",
		nil,
		"a file that make image has written, for hosts of its architecture; may repeat (default: made from this program)",
	)
	flags.StringVar(
		&config.Machines.AgentImageName,
		"agent-image-name",
		"",
		"the agent's image in a registry, for the clusters that kubeadm does not build",
	)
	flags.StringVar(&config.Machines.Tofu.Program, "tofu", "tofu", "the OpenTofu program, 1.10 or newer")
	flags.StringArrayVar(
		&config.Machines.Tofu.Mirrors,
		"tofu-mirror",
		nil,
		"a folder or an https URL that OpenTofu's providers come from, in place of their registries; may repeat",
	)
	flags.StringArrayVar(
		&config.Machines.Tofu.Env,
		"tofu-env",
		nil,
		"NAME=VALUE for OpenTofu, which sees nothing else of the server's environment; may repeat",
	)
	flags.DurationVar(
		&config.Machines.CheckEvery,
		"check-every",
		time.Hour,
		"how often the machines of each cluster that Slipway has built are checked; 0 for never",
	)
	flags.StringVar(
		&config.Machines.ManagementKubeconfig,
		"management-kubeconfig",
		"",
		"the cluster that runs Cluster API, and takes profiles' platform manifests",
	)
	flags.StringVar(&config.Listen, "listen", defaultListen, "the address to listen on")
	flags.StringVar(&config.URL, "url", "", "where agents reach the server (default: made from --listen)")
	flags.StringArrayVar(
		&config.Webhooks,
		"webhook",
		nil,
		"a URL to tell of approvals needed, halts and completions, signed with $SLIPWAY_WEBHOOK_SECRET; may repeat (default: those in $SLIPWAY_WEBHOOKS)",
	)
	flags.DurationVar(
		&config.Keep,
		"keep-history",
		server.DefaultKeep,
		"how long plans and replaced releases are kept, beyond each cluster's newest ten",
	)
	flags.StringVar(
		&config.OIDC.Issuer,
		"oidc-issuer",
		"",
		"the URL of an OpenID Connect provider; the client's secret, if it has one, is $SLIPWAY_OIDC_CLIENT_SECRET",
	)
	flags.StringVar(&config.OIDC.ClientID, "oidc-client-id", "", "the server's client there, whose redirect URI is --url with /auth/callback")
	flags.StringSliceVar(
		&config.OIDC.Scopes,
		"oidc-scope",
		[]string{"email", "profile"},
		"the scopes to ask for besides openid; some providers want groups",
	)
	flags.StringVar(
		&config.OIDC.NameClaim,
		"oidc-name-claim",
		"email",
		"the claim that names a user; it must be one that users cannot choose, and email counts only if the provider has verified it",
	)
	flags.StringVar(&config.OIDC.GroupsClaim, "oidc-groups-claim", "groups", "the claim that lists a user's groups")
	readVault = addVault(flags)
	addTuning(flags, &config.Tuning)
	cmd.MarkFlagsRequiredTogether("oidc-issuer", "oidc-client-id")
	flags.StringVar(&config.TLS.CertFile, "tls-cert", "", "a PEM certificate chain, which is read again when it changes")
	flags.StringVar(&config.TLS.KeyFile, "tls-key", "", "the certificate's PEM key")
	flags.StringVar(
		&config.TLS.CAFile,
		"tls-ca",
		"",
		"the PEM certificates that agents verify the server with, beside its own CA (default: the issuers in --tls-cert)",
	)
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

// addTuning adds the hidden flags with which tests shorten waits and transactions.
func addTuning(flags *pflag.FlagSet, tuning *server.Tuning) {
	hidden := pflag.NewFlagSet("tuning", pflag.ContinueOnError)
	hidden.DurationVar(&tuning.TaskLease, "task-lease", 0, "how long a task waits for a server that has died")
	hidden.DurationVar(&tuning.SweepInterval, "sweep-interval", 0, "how often the server looks for work whose job is lost")
	hidden.IntVar(&tuning.ChunkSize, "chunk-size", 0, "how many clusters one transaction works on")
	hidden.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(hidden)
}
