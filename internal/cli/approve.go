package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve PLAN",
		Short: "Approve a plan, or the wave at which its rollout waits",
		Long: `Approve a plan, or the wave at which its rollout waits. What is released is exactly what was planned.

A cluster that has changed since is left out, and named. With --only, the destructive steps and
takeovers of other objects are not granted: those objects stay as they are.

The delete hooks of a chart that leaves are destructive steps too. With --no-hooks, or with --only
and other names, the chart is deleted without them.`,
		Example: `  slipway describe plan 3f9a1c07b2de
  slipway approve 3f9a1c07b2de --wait
  slipway approve 3f9a1c07b2de --only Deployment/shop/web
  slipway approve 3f9a1c07b2de --no-hooks
  slipway approve 3f9a1c07b2de --wave production`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeNames(planKind()),
	}
	var a applyOptions
	a.addWait(cmd)
	var approval v1.Approval
	cmd.Flags().StringVar(&approval.Wave, "wave", "", "approve nothing but this wave")
	cmd.Flags().BoolVar(&approval.NoHooks, "no-hooks", false, "delete the charts that leave without running their delete hooks")
	cmd.Flags().StringArrayVar(
		&approval.Only,
		"only",
		nil,
		"grant the destructive step or takeover of this object only, as KIND/NAME or KIND/NAMESPACE/NAME; may repeat",
	)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		p, err := server.Plans().Approve(cmd.Context(), args[0], approval)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(p.Dropped)) {
			p.Notes = append(p.Notes, fmt.Sprintf("cluster %s is out of this plan: %s", name, p.Dropped[name]))
		}
		return a.finish(cmd, server, p, nil)
	})
}
