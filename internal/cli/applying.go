package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/cli/explain"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// applyOptions is the flags of a command that makes a plan and carries it out.
type applyOptions struct {
	v1.StartOptions
	explain.Options
	yes, approve, wait, dryRun bool
	timeout                    time.Duration
	// named are clusters for --wait, besides those of the documents and the plan.
	named []string
	// asksForClustersOnly starts a plan unasked if it changes no cluster.
	asksForClustersOnly bool
}

func addApplying(cmd *cobra.Command) *applyOptions {
	a := &applyOptions{}
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask before starting the plan")
	cmd.Flags().BoolVar(&a.approve, "approve", false, "also approve the plan if it needs that, destructive steps included")
	cmd.Flags().BoolVar(&a.SkipBlocked, "skip-blocked", false, "go ahead without the clusters that have errors")
	addMessage(cmd, &a.StartOptions)
	addReplace(cmd, &a.StartOptions)
	addFull(cmd, &a.Options)
	a.addWait(cmd)
	return a
}

func addMessage(cmd *cobra.Command, options *v1.StartOptions) {
	cmd.Flags().StringVarP(&options.Message, "message", "m", "", "why, for the history of each cluster")
}

func addReplace(cmd *cobra.Command, options *v1.StartOptions) {
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "take clusters out of the plans that wait to change them, also someone else's")
}

func addFull(cmd *cobra.Command, options *explain.Options) {
	cmd.Flags().BoolVar(&options.Full, "full", false, "show all of a long plan")
}

func addPolicy(cmd *cobra.Command, options *v1.StartOptions) {
	cmd.Flags().StringVar(&options.Policy, "policy", "", `the rollout policy, in place of "default"`)
	cmd.Flags().BoolVar(
		&options.Emergency,
		"emergency",
		false,
		"release to all clusters at once, with no waves or windows; it is recorded and announced",
	)
}

func (a *applyOptions) withPolicy(cmd *cobra.Command) *applyOptions {
	addPolicy(cmd, &a.StartOptions)
	return a
}

func (a *applyOptions) withDryRun(cmd *cobra.Command) *applyOptions {
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "only show the plan; apply --plan can start it later")
	return a
}

func (a *applyOptions) addWait(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.wait, "wait", false, "wait until the clusters are synced and healthy")
	cmd.Flags().DurationVar(
		&a.timeout,
		"timeout",
		10*time.Minute,
		"how long --wait waits; unless this is given, a rollout under a stored policy is followed to its end, and one under the built-in policy for this long a wave",
	)
}

func (a *applyOptions) show(cmd *cobra.Command, p *v1.Plan) {
	fmt.Fprint(cmd.OutOrStdout(), explain.Text(p, a.Options))
	printProblems(cmd.ErrOrStderr(), append(p.Errors(), p.Warnings...))
}

func (a *applyOptions) apply(cmd *cobra.Command, server *client.Client, change v1.Change) error {
	change.StartOptions = a.StartOptions
	if a.yes && !a.dryRun && change.Live == 0 {
		change.Then = v1.ThenStart
	}
	p, err := server.Plans().Propose(cmd.Context(), change)
	if err != nil {
		return err
	}
	if a.dryRun {
		fmt.Fprint(cmd.OutOrStdout(), explain.Text(p, a.Options))
		return concludePlan(cmd, p)
	}
	if len(p.Blocked) > 0 && !a.SkipBlocked {
		return append(p.Errors(), p.Warnings...)
	}
	a.show(cmd, p)
	if p.State == v1.PlanProposed {
		if !a.yes && (!a.asksForClustersOnly || len(p.Groups)+len(p.SpecOnly) > 0) {
			if err := confirm(cmd, p); err != nil {
				return err
			}
			change.Replace = true // The question has named whose changes that cancels.
		}
		if p, err = server.Plans().Start(cmd.Context(), p.ID, change.StartOptions); err != nil {
			return err
		}
	}
	named := a.named
	for _, doc := range change.Documents {
		name := doc.Content.TextOf("metadata", "name")
		if doc.Content.TextOf("kind") == "Cluster" && p.Dropped[name] == "" &&
			!slices.ContainsFunc(p.Blocked, func(b v1.BlockedCluster) bool { return b.Cluster == name }) {
			named = append(named, name)
		}
	}
	return a.finish(cmd, server, p, named)
}

func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func confirm(cmd *cobra.Command, p *v1.Plan) error {
	if !canAsk() {
		return fmt.Errorf("nothing was changed, because there is no terminal to ask on; pass --yes, or run slipway apply --plan %s", p.ID)
	}
	question := "Start this plan"
	for _, other := range p.Replaces {
		if other.Confirm {
			question += fmt.Sprintf(", and cancel the change of %s in plan %s", problem.Printable(other.Author), other.Plan)
		}
	}
	fmt.Fprint(cmd.ErrOrStderr(), question+"? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was changed")
}

func printNotes(cmd *cobra.Command, p *v1.Plan) {
	for _, note := range p.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", problem.Printable(note))
	}
}

// finish takes a started plan as far as its flags say. --wait covers its clusters and the others that are named.
func (a *applyOptions) finish(cmd *cobra.Command, server *client.Client, p *v1.Plan, named []string) (err error) {
	printNotes(cmd, p)
	if a.approve && p.WaitsToBegin() { // It opens no gate that was put after a canary.
		if p, err = server.Plans().Approve(cmd.Context(), p.ID, v1.Approval{}); err != nil {
			return err
		}
		printNotes(cmd, p)
	}
	switch {
	case p.State == v1.PlanWaiting:
		fmt.Fprintf(
			cmd.ErrOrStderr(),
			"Plan %[1]s waits for approval, because %[2]s. Release it with: slipway approve %[1]s\n",
			p.ID,
			plan.WhyItWaits(&p.PlanSummary),
		)
		return exitWaiting
	case len(p.Destroys) == 1 && slices.Equal(p.Destroys, p.Released): // Its task had stopped for this plan.
		return awaitDestroy(cmd, server, p.Destroys[0], a.wait)
	case len(p.Released) > 0 && p.Rollout != nil && p.Rollout.Policy != "":
		fmt.Fprintf(cmd.OutOrStdout(), "Released to %s so far.\n", problem.Names("cluster", p.Released))
	case len(p.Released) > 0:
		fmt.Fprintf(cmd.OutOrStdout(), "Released to %s.\n", problem.Names("cluster", p.Released))
	case len(p.Destroys) > 0:
		fmt.Fprintf(cmd.OutOrStdout(), "Destroying %s.\n", problem.Names("cluster", p.Destroys))
	case !p.Empty() && p.Rollout == nil:
		fmt.Fprintln(cmd.OutOrStdout(), "Saved.")
	}
	if a.wait {
		return a.await(cmd, server, p, named)
	}
	if p.Rollout == nil {
		return nil
	}
	if err := verdict(cmd, p.Rollout); err != nil || p.State != v1.PlanRollingOut {
		return err
	}
	if len(p.Released) == len(p.Created) {
		fmt.Fprintf(cmd.OutOrStdout(), "No cluster is changed yet: %s.\n", problem.Printable(p.Rollout.Reason))
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Rolling out. Follow it with: slipway rollout status %s\n", p.ID)
	return nil
}

// await follows the plan's rollout, then waits for the clusters that are not in it.
func (a *applyOptions) await(cmd *cobra.Command, server *client.Client, p *v1.Plan, named []string) error {
	started := time.Now()
	others := slices.Concat(p.Released, named)
	if p.Rollout != nil {
		f := rolloutFollower{server: server, progress: cmd.ErrOrStderr(), timeout: a.timeout}
		if p.Rollout.Policy != "" { // Its own rules have said which clusters matter, and for how long.
			others = p.Created
			if !cmd.Flags().Changed("timeout") {
				f.timeout = defaultTimeout(p.Rollout, a.timeout)
			}
		}
		if err := f.until(cmd, p.ID); err != nil {
			return err
		}
		if f.timeout != a.timeout {
			started = time.Now()
		}
	}
	w := waitOptions{timeout: max(a.timeout-time.Since(started), 0).Round(time.Millisecond), halts: true}
	if err := w.until(cmd, server, others); err != nil {
		return err
	}
	return reportUnapproved(cmd, server, p)
}

// defaultTimeout returns how long to follow a rollout in waves, or zero for as long as it takes.
// Nobody has chosen the built-in policy, so it must not make a pipeline hang.
func defaultTimeout(r *v1.Rollout, perWave time.Duration) time.Duration {
	if r.Policy == rollout.BuiltInName {
		return time.Duration(len(r.Waves)) * perWave
	}
	return 0
}
