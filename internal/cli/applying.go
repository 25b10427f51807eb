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
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

// applyOptions is the flags of a command that makes a plan and carries it out.
type applyOptions struct {
	v1.StartOptions
	explain.Options
	yes, approve, wait, dryRun bool
	timeout                    time.Duration
	// settled are units for --wait, besides the clusters of the documents and the units of the plan.
	settled []string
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
	p, err := propose(cmd, server, change)
	if err != nil {
		return err
	}
	if a.dryRun {
		fmt.Fprint(cmd.OutOrStdout(), explain.Text(p, a.Options))
		return concludePlan(cmd, p)
	}
	if len(p.Blocked) > 0 && !a.SkipBlocked && p.ID == "" { // With an ID, only the plans of some add-ons are blocked.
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
		if p, err = start(cmd, server, p, change.StartOptions); err != nil {
			return err
		}
	}
	var named []string
	for _, doc := range change.Documents {
		name := doc.Content.TextOf("metadata", "name")
		if doc.Content.TextOf("kind") == "Cluster" && p.Dropped[name] == "" &&
			!slices.ContainsFunc(p.Blocked, func(b v1.BlockedCluster) bool { return b.Cluster == name }) {
			named = append(named, name)
		}
	}
	return a.finish(cmd, server, p, named)
}

// start returns the plans that the server has started, together with those of the request that it has not stored.
func start(cmd *cobra.Command, server *client.Client, proposed *v1.Plan, options v1.StartOptions) (*v1.Plan, error) {
	started, err := server.Plans().Start(cmd.Context(), proposed.ID, options)
	if err != nil {
		return nil, err
	}
	for _, other := range proposed.AddonPlans {
		if other.ID == "" {
			started.AddAddonPlan(other)
		}
	}
	return started, nil
}

func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func confirm(cmd *cobra.Command, p *v1.Plan) error {
	if !canAsk() {
		return fmt.Errorf("nothing was changed, because there is no terminal to ask on; pass --yes, or run slipway apply --plan %s", p.ID)
	}
	question := "Start this plan"
	if len(p.Starts) > 0 {
		question = fmt.Sprintf("Start these %d plans", len(p.Starts)+1)
	}
	for _, each := range p.Split() {
		for _, other := range each.Replaces {
			if other.Confirm {
				question += fmt.Sprintf(", and cancel the change of %s in plan %s", problem.Printable(other.Author), other.Plan)
			}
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
