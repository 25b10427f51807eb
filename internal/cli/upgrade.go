package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade (TEMPLATE | --addon NAME) --to N",
		Short: "Move a template's clusters, or an add-on, to a version, through a plan",
		Long: `Move a template's clusters to a version, through a plan. Their values go through the migrations between the two.

The version may be an older one, or with --from another template's. A cluster whose values do not fit is blocked.

With --addon it edits that add-on's document, and with --selector one of its overrides. Clusters that pin the add-on stay.`,
		Example: `  slipway upgrade platform-baseline --to 2 --dry-run
  slipway upgrade platform-baseline --to 2 -l env=dev --yes --wait
  slipway upgrade edge --to 1 --from legacy-edge
  slipway upgrade --addon cert-manager --to 4 -l env=staging`,
		ValidArgsFunction: completeNames(templateKind()),
	}
	var upgrade v1.Upgrade
	cmd.Flags().IntVar(&upgrade.To.Version, "to", 0, "the version")
	cmd.Flags().StringVar(&upgrade.From, "from", "", "move the clusters of this other template")
	cmd.Flags().StringVarP(&upgrade.Selector, "selector", "l", "", "only the clusters with these labels, such as env=dev")
	addon := cmd.Flags().String("addon", "", "move this add-on, in place of TEMPLATE")
	_ = cmd.MarkFlagRequired("to") // The flag exists.
	cmd.MarkFlagsMutuallyExclusive("addon", "from")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *addon != "" {
			return arguments(0, 0)(cmd, args)
		}
		return arguments(1, 1)(cmd, args)
	}
	a := addApplying(cmd).withPolicy(cmd).withDryRun(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		change := v1.Change{Upgrade: &upgrade}
		switch {
		case *addon == "":
			upgrade.To.Name = args[0]
		case upgrade.To.Version < 1:
			return errors.New("--to must be 1 or more")
		default:
			change = v1.Change{Addon: &v1.AddonChange{Name: *addon, Version: upgrade.To.Version, Selector: upgrade.Selector}}
		}
		if a.wait { // With nothing to change, it still fails if those that have the version are not well.
			clusters, err := server.Clusters().List(cmd.Context(), upgrade.Selector)
			if err != nil {
				return err
			}
			a.settled = unitsOn(clusters, *addon, upgrade.To)
		}
		return a.apply(cmd, server, change)
	})
}

// unitsOn returns the units that have a version: of an add-on, or with "" of the clusters' own template.
func unitsOn(clusters []v1.Cluster, addon string, to v1.TemplateRef) (units []string) {
	for _, c := range clusters {
		hasAddon := slices.ContainsFunc(c.Status.Addons, func(s v1.UnitStatus) bool { return s.Name == addon && s.Version == to.Version })
		if hasAddon || c.Spec.Template == to {
			units = append(units, v1.UnitName(c.Metadata.Name, addon))
		}
	}
	return units
}
