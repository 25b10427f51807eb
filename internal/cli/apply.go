package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/client"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply (-f PATH | --plan ID)",
		Short: "Plan a change, show it, and roll it out",
		Long: `Plan a change, show it, and roll it out; or start a plan that has been reviewed.

One cluster with errors refuses the whole change, and nothing is stored. A plan that is destructive,
prunes, or changes a cluster in manual mode waits for "slipway approve" and exits with 3. So does a
wave that needs approval. With --wait, a rollout that halts exits with 1.
Each add-on that changes has a plan of its own. If that is blocked, waits or halts, the others go on.
Stored documents that the files do not mention are left alone, unless --prune is given.`,
		Example: `  slipway apply -f fleet
  slipway apply -f fleet --source git --prune --yes --wait
  slipway apply --plan 3f9a1c07b2de --wait
  slipway apply -f clusters/oslo.yaml --emergency -m "Pin the image that crashes"`,
		Args: arguments(0, 0),
	}
	files := addFiles(cmd).withSource(cmd)
	a := addApplying(cmd).withPolicy(cmd)
	reviewed := cmd.Flags().String("plan", "", "start this plan, which slipway plan has made")
	cmd.MarkFlagsMutuallyExclusive("filename", "plan")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		if *reviewed == "" {
			change, err := files.change(cmd, server)
			if err != nil {
				return err
			}
			return a.apply(cmd, server, change)
		}
		if files.source != "" || files.prune || files.overwrite {
			return errors.New("--source, --prune and --overwrite shape a plan; give them to slipway plan")
		}
		p, err := server.Plans().Start(cmd.Context(), *reviewed, a.StartOptions)
		if err != nil {
			return err
		}
		a.show(cmd, p)
		return a.finish(cmd, server, p, nil)
	})
}
