package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

func gitSourceKind() kind {
	return source[v1.GitSource]{
		list: lister((*client.Client).Sources), one: getter((*client.Client).Sources), describe: describeGitSource,
		heading: []any{"NAME", "URL", "REF", "STATE", "COMMIT", "ERROR"},
		row: func(s *v1.GitSource) []any {
			return []any{s.Metadata.Name, s.Spec.URL, document.SourceRef(s.Spec), s.Status.State, cmp.Or(short(s.Status.Commit), "-"), firstLine(s.Status.Error)}
		},
	}.documentKind(v1.KindSource)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func describeGitSource(w io.Writer, s *v1.GitSource) {
	status := s.Status
	facts := table{
		{"Name:", s.Metadata.Name}, {"URL:", s.Spec.URL}, {"Ref:", document.SourceRef(s.Spec)}, {"Path:", s.Spec.Path},
		{"Interval:", document.SourceInterval(s.Spec)}, {"Prune:", s.Spec.Prune}, {"Roles:", strings.Trim(fmt.Sprint(s.Spec.Roles), "[]")},
		{"Webhook:", status.WebhookURL}, {"State:", status.State}, {"Applied commit:", status.Commit}, {"Newest commit:", status.Head.SHA},
		{"Author:", status.Head.Author}, {"Message:", firstLine(status.Head.Message)},
	}
	if !status.SyncedAt.IsZero() {
		facts.add("Planned:", ago(&status.SyncedAt))
	}
	if !errorIsInProblems(status) {
		facts.add("Error:", firstLine(status.Error))
	}
	facts.add("Forge:", firstLine(status.ForgeError))
	printFacts(w, facts)

	if len(status.Problems) > 0 {
		fmt.Fprintln(w)
		printProblems(w, status.Problems)
	}
	printSection(w, "Plans", sourcePlanTable(status.Plans))
	pulls := table{{"NUMBER", "STATE", "COMMIT", "AUTHOR", "TITLE"}}
	for _, pull := range status.PullRequests {
		pulls.add(pull.Number, pull.State, short(pull.Head), pull.Author, pull.Title)
	}
	printSection(w, "Pull requests", pulls)
}

// errorIsInProblems reports whether a source's error only sums up its problems.
func errorIsInProblems(status v1.GitSourceStatus) bool {
	return status.Problems.Failed() && strings.HasPrefix(status.Error, status.Problems[0].Error())
}

func sourcePlanTable(plans []v1.SourcePlan) table {
	rows := table{{"ID", "ADD-ON", "STATE", "ROLLOUT"}}
	for _, p := range plans {
		rows.add(p.ID, cmp.Or(p.Addon, "-"), p.State, cmp.Or(p.Rollout, "-"))
	}
	return rows
}

func syncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync SOURCE",
		Short: "Have the server plan a Git source's newest commit now",
		Long: `Have the server plan a Git source's newest commit now, also if it has before, and its pull requests.

It exits with 1 if the commit cannot be applied or its rollout has stopped, and with 3 if it waits for approval.
With --pull-request it plans only that one, also if it comes from a fork. That plan then counts as the reviewed one.`,
		Example: `  slipway sync fleet
  slipway sync fleet --overwrite
  slipway sync fleet --pull-request 42 --commit 3f9a1c07b2de`,
		Args: arguments(1, 1), ValidArgsFunction: completeNames(gitSourceKind()),
	}
	var options v1.SyncOptions
	cmd.Flags().BoolVar(&options.Overwrite, "overwrite", false, "this once, let the source overwrite edits from elsewhere")
	number := cmd.Flags().Int("pull-request", 0, "the number of a pull request to plan")
	commit := cmd.Flags().String("commit", "", "the commit of that pull request that you have read")
	cmd.MarkFlagsRequiredTogether("pull-request", "commit")
	cmd.MarkFlagsMutuallyExclusive("pull-request", "overwrite")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if cmd.Flags().Changed("pull-request") {
			pull, err := server.Sources().PlanPullRequest(cmd.Context(), args[0], *number, *commit)
			if err != nil {
				return err
			}
			describePullRequest(cmd.OutOrStdout(), pull, explain.Options{})
			if pull.State != v1.PullPlanned {
				return exitFailed
			}
			return nil
		}
		synced, err := server.Sources().Sync(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		return concludeSync(cmd, synced)
	})
}

func concludeSync(cmd *cobra.Command, s *v1.GitSource) error {
	status, out := s.Status, cmd.OutOrStdout()
	if status.Head.SHA != "" {
		fmt.Fprintln(out, problem.Printable(strings.TrimSpace("Commit "+status.Head.Short()+" "+firstLine(status.Head.Message))))
	}
	printSection(out, "Plans", sourcePlanTable(status.Plans))
	if status.ForgeError != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", problem.Printable(firstLine(status.ForgeError)))
	}
	switch {
	case status.State == v1.SourceWaiting:
		fmt.Fprintln(cmd.ErrOrStderr(), problem.Printable(cmp.Or(status.Error, "It waits for approval")+"; see slipway describe plan ID, and slipway approve ID."))
		return exitWaiting
	case errorIsInProblems(status):
		return status.Problems
	case status.Error != "":
		return errors.New(status.Error)
	}
	printProblems(cmd.ErrOrStderr(), status.Problems)
	if status.State == v1.SourceRollingOut {
		return printResult(cmd, nil, "Source %s is rolling out.", s.Metadata.Name)
	}
	return printResult(cmd, nil, "Source %s is synced.", s.Metadata.Name)
}

func describePullRequestCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pull-request SOURCE NUMBER", Short: "Show what merging a pull request would do", Args: arguments(2, 2)}
	var options explain.Options
	addFull(cmd, &options)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		number, err := strconv.Atoi(args[1])
		if err != nil {
			return fmt.Errorf("%s is not the number of a pull request", problem.Quote(args[1]))
		}
		pull, err := server.Sources().PullRequest(cmd.Context(), args[0], number)
		if err == nil {
			describePullRequest(cmd.OutOrStdout(), pull, options)
		}
		return err
	})
}

func describePullRequest(w io.Writer, pull *v1.PullRequest, options explain.Options) {
	facts := table{{"Pull request:", pull.Number}, {"Title:", pull.Title}, {"Author:", pull.Author}, {"URL:", pull.URL}, {"Commit:", pull.Head}, {"State:", pull.State}}
	if pull.Placeholders {
		facts.add("Secrets:", "placeholders stood in for all")
	}
	if pull.Outdated {
		facts.add("Review:", "the plan has changed since the commit was first planned, so its merge will wait for approval")
	}
	for line := range strings.Lines(pull.Error) {
		facts.add("Error:", strings.TrimSpace(line))
	}
	printFacts(w, facts)
	if pull.Plan != nil {
		fmt.Fprint(w, "\n"+explain.Text(pull.Plan, options))
		printProblems(w, pull.Plan.Warnings)
	}
}
