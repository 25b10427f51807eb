package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// addVaultPaths adds the flags that edit the paths of Vault which a workspace may read.
// The function that it returns takes the stored paths, and gives nil if they are to stay.
func addVaultPaths(cmd *cobra.Command, exists bool) func(stored []string) ([]string, error) {
	var allow, remove []string
	cmd.Flags().StringSliceVar(&allow, "allow-vault-path", nil, "let fromVault read this path and all below it, such as secret/data/shop; may repeat")
	if exists {
		cmd.Flags().StringSliceVar(&remove, "remove-vault-path", nil, "take back an allowed path; may repeat")
	}
	return func(stored []string) ([]string, error) {
		if len(allow)+len(remove) == 0 {
			return nil, nil
		}
		paths := append([]string{}, stored...)
		for _, path := range remove {
			i := slices.Index(paths, strings.TrimSuffix(path, "/"))
			if i < 0 {
				return nil, fmt.Errorf("%s is not among the allowed paths; see slipway get vault", problem.Quote(path))
			}
			paths = slices.Delete(paths, i, i+1)
		}
		return append(paths, allow...), nil
	}
}

func getVault() *cobra.Command {
	cmd := &cobra.Command{Use: "vault", Short: "List the passwords that come from Vault, without their values", Args: arguments(0, 0)}
	format := addFormat(cmd, "table", "json", "yaml")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		status, err := server.Vault().Status(cmd.Context())
		if err != nil {
			return err
		}
		return format.print(cmd.OutOrStdout(), status, func() { printVault(cmd.OutOrStdout(), status) })
	})
}

func printVault(w io.Writer, status *v1.VaultStatus) {
	if !status.Configured {
		fmt.Fprintln(w, "The server has no Vault.")
	}
	fmt.Fprintln(w, "Allowed paths:", cmp.Or(strings.Join(status.AllowedPaths, ", "), "none"))
	if len(status.Items) == 0 {
		return
	}
	rows := table{{"REFERENCE", "STATE", "UP TO DATE", "PLANS", "ERROR"}}
	for _, item := range status.Items {
		rows.add(item.Reference, item.State, fmt.Sprintf("%d/%d", item.Units-item.Behind, item.Units), cmp.Or(strings.Join(item.Plans, ", "), "-"), item.Error)
	}
	fmt.Fprintln(w)
	rows.print(w, "")
}

func vaultCommand() *cobra.Command {
	retry := &cobra.Command{
		Use: "retry REFERENCE", Short: "Plan a value from Vault again, after its plan was stopped", Args: arguments(1, 1),
		Long:    "Plan a value from Vault again, after its plan was rejected, aborted or undone, or a cluster could not take it. A halted rollout is aborted first.",
		Example: "  slipway vault retry 'secret/data/shop#token'",
	}
	withServer(retry, func(cmd *cobra.Command, server *client.Client, args []string) error {
		return printResult(cmd, server.Vault().Retry(cmd.Context(), args[0]), "The next poll plans %s again; see slipway get vault.", args[0])
	})
	return parent("vault", "Manage the passwords that come from Vault", retry)
}
