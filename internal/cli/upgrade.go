package cli

import (
	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade TEMPLATE --to N",
		Short: "Move a template's clusters to a version, through a plan",
		Long: `Move a template's clusters to a version, through a plan. Their values go through the migrations between the two.

The version may be an older one, or with --from another template's. A cluster whose values do not fit is blocked.`,
		Example: `  slipway upgrade platform-baseline --to 2 --dry-run
  slipway upgrade platform-baseline --to 2 -l env=dev --yes --wait
  slipway upgrade edge --to 1 --from legacy-edge`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeNames(templateKind()),
	}
	var upgrade v1.Upgrade
	cmd.Flags().IntVar(&upgrade.To.Version, "to", 0, "the version")
	cmd.Flags().StringVar(&upgrade.From, "from", "", "move the clusters of this other template")
	cmd.Flags().StringVarP(&upgrade.Selector, "selector", "l", "", "only the clusters with these labels, such as env=dev")
	_ = cmd.MarkFlagRequired("to") // The flag exists.
	a := addApplying(cmd).withPolicy(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		upgrade.To.Name = args[0]
		if a.wait { // With nothing to change, it still fails if those that have the version are not well.
			clusters, err := server.Clusters().List(cmd.Context(), upgrade.Selector)
			if err != nil {
				return err
			}
			for _, c := range clusters {
				if c.Spec.Template == upgrade.To {
					a.named = append(a.named, c.Metadata.Name)
				}
			}
		}
		return a.apply(cmd, server, v1.Change{Upgrade: &upgrade})
	})
}
