package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/client"
)

func deleteCommand() *cobra.Command {
	cluster := clusterKind().command("NAME (--destroy | --forget)", "Stop managing a cluster")
	cluster.Long = `Stop managing a cluster: revoke its agent's tokens and archive its history. Nothing in it is pruned.

--destroy is for a cluster that is gone or going: it frees the cluster's records. An attached
cluster has no machines of Slipway's to remove. --forget is for one that keeps running: its records
stay held until "slipway catalog release" frees them.`
	destroy := cluster.Flags().Bool("destroy", false, "the cluster is gone; free its records")
	forget := cluster.Flags().Bool("forget", false, "the cluster keeps running; hold its records")

	template := templateKind().command("NAME", "Delete a template that no cluster uses")
	version := templateKind().addVersion(template, "delete only this version")

	return parent("delete", "Delete a cluster, template, catalog, policy or workspace, or discard a plan",
		deleting(cluster, func(cmd *cobra.Command, server *client.Client, name string) error {
			switch {
			case *destroy == *forget:
				return errors.New("say what becomes of the cluster: --forget leaves it running with its records held, --destroy frees them")
			case *forget:
				return server.DeleteCluster(cmd.Context(), name, "forget")
			}
			return server.DeleteCluster(cmd.Context(), name, "destroy")
		}),
		deleting(template, func(cmd *cobra.Command, server *client.Client, name string) error {
			if cmd.Flags().Changed("version") && *version < 1 {
				return errors.New("--version must be 1 or more")
			}
			return server.DeleteTemplate(cmd.Context(), name, *version)
		}),
		deleting(catalogKind().command("NAME", "Archive a catalog that nothing uses"), func(cmd *cobra.Command, server *client.Client, name string) error {
			return server.DeleteCatalog(cmd.Context(), name)
		}),
		deleting(policyKind().command("NAME", "Delete a rollout policy; rollouts that have begun keep theirs"), func(cmd *cobra.Command, server *client.Client, name string) error {
			return server.DeletePolicy(cmd.Context(), name)
		}),
		deleting(&cobra.Command{Use: "workspace NAME", Short: "Delete a workspace that has no clusters"}, func(cmd *cobra.Command, server *client.Client, name string) error {
			return server.DeleteWorkspace(cmd.Context(), name)
		}),
		deleting(planKind().command("ID", "Discard a plan that has not begun to roll out"), func(cmd *cobra.Command, server *client.Client, id string) error {
			return server.Discard(cmd.Context(), id)
		}),
	)
}

func deleting(cmd *cobra.Command, remove func(*cobra.Command, *client.Client, string) error) *cobra.Command {
	cmd.Args = arguments(1, 1)
	return online(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		return said(cmd, remove(cmd, server, args[0]), "Deleted %s %s.", cmd.Name(), args[0])
	})
}
