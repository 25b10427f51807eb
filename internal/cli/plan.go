package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/client"
	"github.com/slipway-fleet/slipway/internal/folder"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/tree"
	"github.com/slipway-fleet/slipway/internal/wire"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f PATH",
		Short: "Show what applying documents would do to every cluster",
		Long: `Show what applying documents would do to every cluster. Secrets are shown only as changed.

A plan made on the server changes and reserves nothing, and can be started later with apply --plan.
With --from there is no server: that folder stands for the stored state.`,
		Example: `  slipway plan -f fleet
  slipway plan -f fleet --from ../main/fleet --exit-code`,
		Args: arguments(0, 0),
	}
	files, format, connection := addFiles(cmd).withCRDs(cmd).withSet(cmd), addFormat(cmd, "text", "json"), addConnection(cmd)
	from := cmd.Flags().StringArray("from", nil, "plan offline, against the documents in this file or folder")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 2 if anything changes")
	skip := cmd.Flags().Bool("skip-blocked", false, "store the plan even if some clusters are blocked")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var p *wire.Plan
		if len(*from) > 0 {
			p, err = planOffline(cmd, files, *from)
		} else {
			p, err = planOnline(cmd, files, connection, *skip)
		}
		if err != nil {
			return err
		}
		if err := format.print(cmd.OutOrStdout(), p, func() { printPlan(cmd.OutOrStdout(), p) }); err != nil {
			return err
		}
		if p.State == wire.PlanProposed {
			fmt.Fprintln(cmd.ErrOrStderr(), "Start exactly this plan with: slipway apply --plan", p.ID)
		}
		if err := conclude(cmd, append(p.Errors(), p.Warnings...)); err != nil || !*exitCode || p.Empty() {
			return err
		}
		return exitChanges
	}
	return cmd
}

func planOffline(cmd *cobra.Command, files *files, from []string) (*wire.Plan, error) {
	o, err := files.offline(cmd)
	if err != nil {
		return nil, err
	}
	old, problems := readSet(cmd, from, files.crds...)
	if o.problems.Merge(problems); o.problems.Failed() {
		return nil, o.problems
	}
	p, err := plan.Offline(cmd.Context(), old, o.set, o.env)
	if err != nil {
		return nil, err
	}
	return &wire.Plan{Summary: p.Summary, Warnings: p.Warnings}, nil
}

func planOnline(cmd *cobra.Command, files *files, connection *connection, skipBlocked bool) (*wire.Plan, error) {
	if len(files.crds)+len(files.set) > 0 {
		return nil, errors.New("--crds and --set are for planning offline, with --from")
	}
	server, err := connection.open()
	if err != nil {
		return nil, err
	}
	change, err := files.change(cmd, server)
	if err != nil {
		return nil, err
	}
	change.SkipBlocked = skipBlocked
	return server.Propose(cmd.Context(), change)
}

// change reads documents for the server. If some cannot be read, it has the
// server check the rest, so that one run still reports every error.
func (f *files) change(cmd *cobra.Command, server *client.Client) (change wire.Change, err error) {
	if len(f.paths) == 0 {
		return change, errNoFiles
	}
	nodes, problems := folder.Read(f.paths, cmd.InOrStdin())
	for _, node := range nodes {
		change.Documents = append(change.Documents, tree.Locate(node))
	}
	if !problems.Failed() {
		return change, nil
	}
	change.Then = wire.ThenCheck
	p, err := server.Propose(cmd.Context(), change)
	if more, ok := errors.AsType[problem.List](err); ok {
		problems.Merge(more)
	} else if err == nil {
		problems.Merge(p.Errors())
	}
	return change, problems
}
