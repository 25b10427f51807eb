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

	"github.com/slipway-fleet/slipway/internal/client"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/wire"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply (-f PATH | --plan ID)",
		Short: "Plan a change, show it, and release it to the agents",
		Long: `Plan a change, show it, and release it to the agents; or start a plan that has been reviewed.

One cluster with errors refuses the whole change, and nothing is stored. A plan that is destructive,
or changes a cluster in manual mode, waits for "slipway approve" and exits with 3.
Stored documents that the files do not mention are left alone.`,
		Example: `  slipway apply -f fleet
  slipway apply -f fleet --yes --wait
  slipway apply --plan 3f9a1c07b2de --approve`,
		Args: arguments(0, 0),
	}
	files, a := addFiles(cmd), addApplying(cmd)
	reviewed := cmd.Flags().String("plan", "", "start this plan, which slipway plan has made")
	cmd.Flags().BoolVar(&a.skipBlocked, "skip-blocked", false, "go ahead without the clusters that have errors")
	cmd.MarkFlagsMutuallyExclusive("filename", "plan")
	return online(cmd, func(cmd *cobra.Command, server *client.Client, _ []string) error {
		if *reviewed == "" {
			change, err := files.change(cmd, server)
			if err != nil {
				return err
			}
			return a.apply(cmd, server, change)
		}
		p, err := server.Start(cmd.Context(), *reviewed, wire.Start{SkipBlocked: a.skipBlocked})
		if err != nil {
			return err
		}
		show(cmd, p)
		return a.finish(cmd, server, p, nil)
	})
}

// applying is the flags of a command that makes a plan and carries it out.
type applying struct {
	yes, approve, wait, skipBlocked bool
	timeout                         time.Duration
}

func addApplying(cmd *cobra.Command) *applying {
	a := &applying{}
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask before starting the plan")
	cmd.Flags().BoolVar(&a.approve, "approve", false, "also approve the plan if it needs that, destructive steps included")
	a.addWait(cmd)
	return a
}

func (a *applying) addWait(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.wait, "wait", false, "wait until the clusters are synced and healthy")
	cmd.Flags().DurationVar(&a.timeout, "timeout", 10*time.Minute, "how long --wait waits")
}

func show(cmd *cobra.Command, p *wire.Plan) {
	printPlan(cmd.OutOrStdout(), p)
	printProblems(cmd.ErrOrStderr(), append(p.Errors(), p.Warnings...))
}

func (a *applying) apply(cmd *cobra.Command, server *client.Client, change wire.Change) error {
	if change.SkipBlocked = a.skipBlocked; a.yes {
		change.Then = wire.ThenStart
	}
	p, err := server.Propose(cmd.Context(), change)
	if err != nil {
		return err
	}
	if len(p.Blocked) > 0 && !a.skipBlocked {
		return append(p.Errors(), p.Warnings...)
	}
	show(cmd, p)
	if p.State == wire.PlanProposed {
		if err := confirm(cmd, p.ID); err != nil {
			return err
		}
		if p, err = server.Start(cmd.Context(), p.ID, change.Start); err != nil {
			return err
		}
	}
	var named []string
	for _, doc := range change.Documents {
		name := doc.Content.TextOf("metadata", "name")
		if doc.Content.TextOf("kind") == "Cluster" && p.Dropped[name] == "" && !slices.ContainsFunc(p.Blocked, func(b plan.Blocked) bool { return b.Cluster == name }) {
			named = append(named, name)
		}
	}
	return a.finish(cmd, server, p, named)
}

func confirm(cmd *cobra.Command, id string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fmt.Errorf("nothing was changed, because there is no terminal to ask on; pass --yes, or run slipway apply --plan %s", id)
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Start this plan? [y/N] ")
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

// finish takes a started plan to its end. --wait covers its clusters and the others that are named.
func (a *applying) finish(cmd *cobra.Command, server *client.Client, p *wire.Plan, named []string) (err error) {
	for _, note := range p.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
	}
	if p.State == wire.PlanWaiting && a.approve {
		if p, err = server.Approve(cmd.Context(), p.ID, wire.Approval{}); err != nil {
			return err
		}
	}
	switch {
	case p.State == wire.PlanWaiting:
		why := "it is destructive"
		if !p.Destructive() {
			why = "of the manual mode of " + problem.Names("cluster", p.Manual)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Plan %[1]s waits for approval, because %[2]s. Release it with: slipway approve %[1]s\n", p.ID, why)
		return exitWaiting
	case len(p.Released) > 0:
		fmt.Fprintf(cmd.OutOrStdout(), "Released to %s.\n", problem.Names("cluster", p.Released))
	case !p.Empty():
		fmt.Fprintln(cmd.OutOrStdout(), "Saved.")
	}
	if !a.wait {
		return nil
	}
	return waiting{timeout: a.timeout, halts: true}.until(cmd, server, slices.Concat(p.Released, named))
}
