package cli

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/slipway-fleet/slipway/internal/server/vault"
	"github.com/slipway-fleet/slipway/internal/server/vault/kv"
)

// addVault adds the flags that give a server its Vault, and returns what reads them.
func addVault(flags *pflag.FlagSet) func() (vault.Config, error) {
	var config kv.Config
	login := &config.Login
	flags.StringVar(&config.Address, "vault-address", "", "the URL of a Vault or OpenBao, for passwords that are written as {fromVault: …}")
	flags.StringVar(&config.CAFile, "vault-ca", "", "the PEM certificates that verify Vault (default: the system's)")
	flags.StringVar(&config.Namespace, "vault-namespace", "", "the namespace in Vault")
	flags.StringVar(&login.TokenFile, "vault-token-file", "", "a file with the server's token for Vault, which is read anew each time")
	flags.StringVar(&login.RoleID, "vault-role-id", "", "log in to Vault with AppRole; the secret ID is $SLIPWAY_VAULT_SECRET_ID")
	flags.StringVar(&login.KubernetesRole, "vault-kubernetes-role", "", "log in to Vault as this role of its Kubernetes method")
	flags.StringVar(&login.KubernetesTokenFile, "vault-kubernetes-token-file", "", "the service account's token for that (default: the pod's)")
	flags.StringVar(&login.Mount, "vault-auth-mount", "", "the path of the login method in Vault (default: approle or kubernetes)")
	interval := flags.Duration("vault-interval", vault.DefaultInterval, "how often Vault is asked whether a password has changed")

	return func() (vault.Config, error) {
		switch {
		case config == kv.Config{}:
			return vault.Config{}, nil
		case config.Address == "":
			return vault.Config{}, errors.New("the flags for Vault need --vault-address")
		case *interval < time.Second:
			return vault.Config{}, errors.New("--vault-interval must be at least 1s")
		}
		login.SecretID = strings.TrimSpace(os.Getenv("SLIPWAY_VAULT_SECRET_ID"))
		client, err := kv.New(config)
		return vault.Config{Client: client, Interval: *interval}, err
	}
}
