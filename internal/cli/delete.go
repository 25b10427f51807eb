package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

func deleteCommand() *cobra.Command {
	template := templateKind().command("NAME", "Delete a template that no cluster uses")
	version := templateKind().addVersion(template, "delete only this version")

	deletingDocument := func(kind v1.Kind, cmd *cobra.Command) *cobra.Command {
		return deleteAction(cmd, func(cmd *cobra.Command, server *client.Client, name string) error {
			return server.Documents().Delete(cmd.Context(), v1.DocumentRef{Kind: kind, Name: name})
		})
	}
	return parent(
		"delete",
		"Delete a cluster, addon, template, catalog, profile, secret, policy, source, flux-release or workspace, or discard a plan",
		deleteClusterCommand(),
		deleteAddonCommand(),
		deleteAction(template, func(cmd *cobra.Command, server *client.Client, name string) error {
			if cmd.Flags().Changed("version") && *version < 1 {
				return errors.New("--version must be 1 or more")
			}
			return server.Templates().Delete(cmd.Context(), name, *version)
		}),
		deleteAction(
			catalogKind().command("NAME", "Archive a catalog that nothing uses"),
			func(cmd *cobra.Command, server *client.Client, name string) error {
				return server.Catalogs().Delete(cmd.Context(), name)
			},
		),
		deletingDocument(v1.KindProfile, profileKind().command("NAME", "Delete a profile that no cluster has")),
		deletingDocument(
			v1.KindSecret,
			&cobra.Command{Use: "secret NAME", Short: "Delete a Secret of profiles; clusters keep what they have taken of it"},
		),
		deletingDocument(v1.KindPolicy, policyKind().command("NAME", "Delete a rollout policy; rollouts that have begun keep theirs")),
		deletingDocument(v1.KindSource, gitSourceKind().command("NAME", "Stop following a Git repository; what it has applied stays")),
		deleteAction(
			&cobra.Command{Use: "workspace NAME", Short: "Delete a workspace that has no clusters"},
			func(cmd *cobra.Command, server *client.Client, name string) error {
				return server.Workspaces().Delete(cmd.Context(), name)
			},
		),
		deleteAction(
			&cobra.Command{Use: "flux-release VERSION", Short: "Delete a release of Flux that no cluster runs"},
			func(cmd *cobra.Command, server *client.Client, version string) error {
				return server.FluxReleases().Delete(cmd.Context(), version)
			},
		),
		deletePlanCommand(),
	)
}

func deletePlanCommand() *cobra.Command {
	cmd := planKind().command("ID", "Reject a plan that has not begun to roll out")
	cmd.Example = `  slipway delete plan 3f9a1c07b2de -m "The search namespace is still in use"`
	reason := cmd.Flags().StringP("message", "m", "", "why, for whoever asked for the change")
	return deleteAction(cmd, func(cmd *cobra.Command, server *client.Client, id string) error {
		return server.Plans().Discard(cmd.Context(), id, *reason)
	})
}

func deleteClusterCommand() *cobra.Command {
	cmd := clusterKind().command("NAME (--destroy | --forget)", "Stop managing a cluster")
	cmd.Long = `Stop managing a cluster: revoke its agent's tokens and archive its history. Nothing in it is pruned.

--destroy resets the hosts of a cluster that Slipway has built, and then frees its records. In a cloud it
first deletes the cluster's load balancers, and it stops for approval at volumes and at resources that it
does not find. An attached cluster has no machines of Slipway's, so it must be gone or going by other means.
--forget is for one that keeps running: its records stay held until "slipway catalog release" frees them.`
	cmd.Args = arguments(1, 1)
	destroy := cmd.Flags().Bool("destroy", false, "destroy or reset its machines, if Slipway has built it, and free its records")
	forget := cmd.Flags().Bool("forget", false, "the cluster keeps running; hold its records")
	skip := cmd.Flags().StringArray("skip-host", nil, "with --destroy, leave this host as it is, as when it is dead; may repeat")
	wait := addFollow(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if *destroy == *forget {
			return errors.New("say what becomes of the cluster: --forget leaves it running with its records held, --destroy frees them")
		}
		if err := server.Clusters().Delete(cmd.Context(), args[0], map[bool]string{true: "destroy", false: "forget"}[*destroy], *skip...); err != nil {
			return err
		}
		if *destroy {
			return awaitDestroy(cmd, server, args[0], *wait)
		}
		return printResult(cmd, nil, "Deleted cluster %s.", args[0])
	})
}

// awaitDestroy follows the task that destroys a cluster, if it has one. If that stops for approval, it shows the plan.
func awaitDestroy(cmd *cobra.Command, server *client.Client, name string, wait bool) error {
	task, err := currentTask(cmd.Context(), server, name)
	if err != nil || task == nil || task.Kind != v1.TaskDelete {
		return printResult(cmd, err, "Deleted cluster %s.", name)
	}
	failure := awaitTask(cmd, server, name, task.Number, wait)
	if !wait {
		return failure
	}
	if failure == nil {
		return printResult(cmd, nil, "Deleted cluster %s.", name)
	}
	cluster, err := server.Clusters().Get(cmd.Context(), name)
	if err != nil || cluster.Status.OpenPlan == "" {
		return failure
	}
	p, err := server.Plans().Get(cmd.Context(), cluster.Status.OpenPlan)
	if err != nil || p.State != v1.PlanWaiting || len(p.Destroys) == 0 {
		return failure
	}
	fmt.Fprint(cmd.OutOrStdout(), explain.Text(p, explain.Options{}))
	fmt.Fprintf(cmd.ErrOrStderr(), "Cluster %s is not destroyed yet. If you accept all of this, go on with: slipway approve %s\n", name, p.ID)
	fmt.Fprintf(cmd.ErrOrStderr(), "Keep it with: slipway cluster cancel %s\n", name)
	return exitWaiting
}

func deleteAction(cmd *cobra.Command, remove func(*cobra.Command, *client.Client, string) error) *cobra.Command {
	cmd.Args = arguments(1, 1)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		name := args[0]
		version := cmd.Flag("version")
		if version != nil && version.Changed {
			name += " v" + version.Value.String()
		}
		return printResult(cmd, remove(cmd, server, args[0]), "Deleted %s %s.", cmd.Name(), name)
	})
}
