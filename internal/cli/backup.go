package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server"
)

func addData(cmd *cobra.Command, s *server.Storage) {
	cmd.Flags().StringVar(&s.Data, "data", "slipway-data", "the data folder")
}

// addStorage adds the flags that say where the database is. The function returns them with what the environment adds.
func addStorage(cmd *cobra.Command) func() server.Storage {
	var s server.Storage
	addData(cmd, &s)
	cmd.Flags().StringVar(&s.Database, "database", "", "a PostgreSQL URL, in place of SQLite in the data folder (default $SLIPWAY_DATABASE)")
	cmd.Flags().StringVar(
		&s.KeyFile,
		"key-file",
		"",
		"the encryption keys (default: those in $"+server.KeyVariable+", else encryption.key in the data folder)",
	)
	return func() server.Storage {
		s.Database, s.Keys = cmp.Or(s.Database, os.Getenv("SLIPWAY_DATABASE")), strings.TrimSpace(os.Getenv(server.KeyVariable))
		return s
	}
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the database to a file, also while it is in use",
		Long: `Write one moment of the database to a file, also while it is in use. Run it with the server's --data or --database.

The file is as encrypted as the database, and does not hold the key. Without that key it is of no use.
A FILE of - is standard output.`,
		Example: `  slipway backup --data /var/lib/slipway monday.backup
  kubectl exec deployment/slipway -- /slipway backup --data /data - > monday.backup`,
		Args: arguments(1, 1),
	}
	storage := addStorage(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" {
			return storage().BackupTo(cmd.Context(), cmd.OutOrStdout())
		}
		if _, err := os.Lstat(args[0]); err == nil {
			return fmt.Errorf("%s exists; name a new file", args[0])
		}
		return printResult(cmd, storage().Backup(cmd.Context(), args[0]), "Wrote %s.", args[0])
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make the database what a backup has, also while it is in use",
		Long: `Make the database what a backup has, also while it is in use. It may be of another kind than the backup was taken from.
A damaged backup is refused. The database keeps its audit log and OpenTofu's newer states, and revoked tokens
and removed roles do not come back.

Every cluster is then held: its agent keeps enforcing what it has, and gets nothing from the server
until an admin has seen the differences with "slipway cluster unhold". A FILE of - is standard input.`,
		Example: `  slipway restore monday.backup --data /var/lib/slipway --replace
  slipway restore monday.backup --database postgres://slipway@db/slipway --key-file encryption.key`,
		Args: arguments(1, 1),
	}
	storage := addStorage(cmd)
	replace := cmd.Flags().Bool("replace", false, "replace all that the database holds, but its audit log, tokens, roles and OpenTofu states")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var restored server.Restored
		if args[0] == "-" {
			restored, err = storage().RestoreFrom(cmd.Context(), cmd.InOrStdin(), *replace)
		} else {
			restored, err = storage().Restore(cmd.Context(), args[0], *replace)
		}
		if err != nil {
			return err
		}
		for _, cluster := range restored.Forgotten {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: a cluster that was built after the backup is kept as %s, in workspace %s. "+
				"Its machines still run, and applying it again would make new ones; see slipway cluster state %[1]s\n", cluster.Name, cluster.Workspace)
		}
		return printResult(cmd, nil, "Restored, with %s held. In each workspace, see the differences and go on with: slipway cluster unhold",
			problem.Count(restored.Held, "cluster"))
	}
	return cmd
}
