package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/cli/onboard"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func importClustersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --kubeconfig FILE",
		Short: "Register the clusters of a kubeconfig, and install their agents",
		Long: `Register the clusters of a kubeconfig, and install their agents. It is safe to repeat, and exits with 1 if any context fails.

A cluster is named after its context, without a leading USER@ or the rest of an ARN. One that is declared under that
name already only gets its agent. Without --template, a new one gets the template "` + onboard.Empty + `", which has no objects.`,
		Example: `  slipway cluster import --kubeconfig ~/.kube/config --dry-run
  slipway cluster import --kubeconfig ~/.kube/config --image registry.example.org/slipway:1
  slipway cluster import --kubeconfig fleet.yaml --context oslo --context admin@kubernetes=bergen --template edge --label env=prod`,
		Args: arguments(0, 0),
	}
	var job onboard.Import
	kubeconfig := cmd.Flags().String("kubeconfig", "", "the file; its credentials stay on this machine")
	wanted := cmd.Flags().StringArray("context", nil, "only this context, as CONTEXT or CONTEXT=NAME; may repeat")
	cmd.Flags().StringVar(&job.Template.Name, "template", "", "the template of the new clusters")
	cmd.Flags().IntVar(&job.Template.Version, "version", 0, "its version (default: the newest)")
	cmd.Flags().StringToStringVar(&job.Labels, "label", nil, "KEY=VALUE for the new clusters; may repeat")
	cmd.Flags().DurationVar(&job.Timeout, "timeout", time.Minute, "how long one context may take")
	cmd.Flags().BoolVar(&job.DryRun, "dry-run", false, "only reach each cluster, and say what would be done")
	_ = cmd.MarkFlagRequired("kubeconfig") // The flag exists.
	install := addInstall(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		contexts, err := onboard.Read(*kubeconfig, *wanted)
		if err != nil {
			return err
		}
		if job.Template.Name == "" && job.Template.Version != 0 {
			return errors.New("--version goes with --template")
		}
		if job.Agent, err = install(); err != nil {
			return err
		}
		job.Server = server
		ended := 0
		fmt.Fprintf(cmd.ErrOrStderr(), "Reaching %s.\n", problem.Count(len(contexts), "context"))
		outcomes, err := job.Run(cmd.Context(), contexts, func(o onboard.Outcome) {
			ended++
			fmt.Fprintf(cmd.ErrOrStderr(), "[%d/%d] %s: %s\n", ended, len(contexts), problem.Printable(o.Context), importResult(o, job.DryRun))
		})
		if err != nil {
			return err
		}
		return concludeImport(cmd, outcomes, job.DryRun)
	})
}

func importResult(o onboard.Outcome, dryRun bool) string {
	switch {
	case o.Err != nil:
		return "failed"
	case o.Skipped != "":
		return "nothing to do: " + problem.Printable(o.Skipped)
	case dryRun && o.Registered:
		return "would be registered, and get its agent"
	case dryRun:
		return "would get its agent"
	}
	result := "agent installed"
	if o.Registered {
		result = "registered, and " + result
	}
	if o.PodProblem != "" {
		result += ", but its pod " + problem.Printable(o.PodProblem)
	}
	return result
}

func concludeImport(cmd *cobra.Command, outcomes []onboard.Outcome, dryRun bool) error {
	rows := table{{"CONTEXT", "CLUSTER", "RESULT"}}
	var failures []string
	for _, o := range outcomes {
		rows.add(o.Context, cmp.Or(o.Cluster, "-"), importResult(o, dryRun))
		if o.Err != nil {
			failures = append(failures, problem.Printable(o.Context+": "+o.Err.Error()))
		}
	}
	rows.print(cmd.OutOrStdout(), "")
	at := slices.IndexFunc(outcomes, func(o onboard.Outcome) bool { return o.AgentURL != "" })
	if at >= 0 {
		warnOfLoopback(cmd, outcomes[at].AgentURL)
		fmt.Fprintln(cmd.ErrOrStderr(), "See the agents call, and any takeover that waits for approval, with: slipway get clusters")
	}
	if len(failures) == 0 {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%d of %s failed; fix the causes, then run this again:\n", len(failures), problem.Count(len(outcomes), "context"))
	for _, failure := range failures {
		fmt.Fprintln(cmd.ErrOrStderr(), "  "+failure)
	}
	return exitFailed
}
