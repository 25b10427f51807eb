package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func freezeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "freeze (--until TIME | --for DURATION) -m REASON",
		Short: "Release nothing in the workspace until a time",
		Long: `Release nothing in the workspace until a time. Rollouts wait, and go on by themselves when the freeze ends.
Emergencies, undos, renewals of certificates and new clusters go ahead. No cluster can be destroyed.`,
		Example: `  slipway workspace freeze --until 2030-01-02T08:00:00+01:00 -m "Year-end sales"
  slipway workspace freeze --for 4h -m "Database failover"`,
		Args: arguments(0, 0),
	}
	until := cmd.Flags().String("until", "", "when it ends, with a time zone, as 2030-01-02T08:00:00+01:00")
	length := cmd.Flags().Duration("for", 0, "how long it lasts")
	reason := cmd.Flags().StringP("message", "m", "", "why, for those whose changes wait")
	cmd.MarkFlagsOneRequired("until", "for")
	cmd.MarkFlagsMutuallyExclusive("until", "for")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) (err error) {
		freeze := v1.Freeze{Reason: *reason, Until: time.Now().Add(*length).Truncate(time.Second)}
		if *until != "" {
			if freeze.Until, err = time.Parse(time.RFC3339, *until); err != nil {
				return fmt.Errorf("--until: %s is not a time with a zone, such as 2030-01-02T08:00:00+01:00", problem.Quote(*until))
			}
		}
		return printResult(cmd, server.Rollouts().Freeze(cmd.Context(), freeze), "The workspace is frozen until %s.", when(freeze.Until))
	})
}

func unfreezeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unfreeze", Short: "End the workspace's freeze now", Args: arguments(0, 0)}
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		return printResult(cmd, server.Rollouts().Unfreeze(cmd.Context()), "The workspace is not frozen.")
	})
}

func describeFreeze(f *v1.Freeze) string {
	if f == nil {
		return ""
	}
	return fmt.Sprintf("until %s, by %s: %s", when(f.Until), f.By, f.Reason)
}
