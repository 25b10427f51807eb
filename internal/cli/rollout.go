package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func rolloutCommand() *cobra.Command {
	cmd := parent("rollout", "Follow, pause, resume, abort or undo a rollout",
		statusCommand(), resumeCommand(), undoCommand(), abortCommand(),
		controlCommand("pause", "Release no more clusters until the rollout is resumed", client.RolloutsClient.Pause),
	)
	cmd.Long = `Follow, pause, resume, abort or undo a rollout. A rollout has its plan's ID; without one, the newest is meant
that the command can act on.`
	return cmd
}

// aboutRollout returns a command that runs with the named rollout's ID, or the newest one's.
func aboutRollout(verb, short string, run func(cmd *cobra.Command, server *client.Client, id string) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " [PLAN]", Short: short, Args: arguments(0, 1), ValidArgsFunction: completeNames(rolloutKind())}
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if len(args) == 1 {
			return run(cmd, server, args[0])
		}
		all, err := server.Rollouts().List(cmd.Context())
		open := slices.IndexFunc(all, func(r v1.Rollout) bool { return !r.State.Ended() })
		switch {
		case err != nil:
			return err
		case len(all) == 0:
			return errors.New("there has been no rollout; a plan has one if it changes a cluster that exists")
		case verb == "undo" && all[0].Undoes != "":
			return fmt.Errorf("the newest rollout is itself the undo of %s; to take that back, run slipway rollout undo %s", all[0].Undoes, all[0].ID)
		case verb != "undo" && verb != "status" && open >= 0:
			return run(cmd, server, all[open].ID)
		default:
			return run(cmd, server, all[0].ID)
		}
	})
}

func statusCommand() *cobra.Command {
	var (
		f      rolloutFollower
		watch  bool
		output *format
	)
	cmd := aboutRollout(
		"status",
		"Show a rollout's progress until it ends or needs someone",
		func(cmd *cobra.Command, server *client.Client, id string) error {
			f.server, f.progress = server, cmd.OutOrStdout()
			if watch && output.value == "text" {
				return f.until(cmd, id)
			}
			r, err := server.Rollouts().Get(cmd.Context(), id)
			if err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), r, func() { describeRollout(cmd.OutOrStdout(), r) })
		},
	)
	cmd.Long = `Show a rollout's progress until it ends or needs someone. Off a terminal it prints a line for each change.

It exits with 0 if the rollout completes, 3 if it is paused or waits for approval, and 1 if it halts or
ends otherwise. With --watch=false or -o it prints the rollout once, and exits with 0.`
	cmd.Example = `  slipway rollout status
  slipway rollout status 3f9a1c07b2de -o json`
	output = addFormat(cmd, "text", "json", "yaml")
	cmd.Flags().BoolVarP(&watch, "watch", "w", true, "keep showing progress")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long to watch (default: no limit)")
	return cmd
}

func controlCommand(verb, short string, call func(client.RolloutsClient, context.Context, string) (*v1.Rollout, error)) *cobra.Command {
	return aboutRollout(verb, short, func(cmd *cobra.Command, server *client.Client, id string) error {
		r, err := call(server.Rollouts(), cmd.Context(), id)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Rollout %s: %s: %s.\n", r.ID, r.State, problem.Printable(r.Reason))
		}
		return err
	})
}

func abortCommand() *cobra.Command {
	var options v1.AbortOptions
	abort := func(rollouts client.RolloutsClient, ctx context.Context, id string) (*v1.Rollout, error) {
		return rollouts.Abort(ctx, id, options)
	}
	cmd := controlCommand("abort", "End a rollout; the clusters that it has released stay as they are", abort)
	cmd.Flags().StringVarP(&options.Reason, "message", "m", "", "why, for whoever asked for the change")
	return cmd
}

func resumeCommand() *cobra.Command {
	var (
		a       applyOptions
		options v1.ResumeOptions
	)
	cmd := aboutRollout("resume", "Go on after a pause or a halt", func(cmd *cobra.Command, server *client.Client, id string) error {
		if _, err := server.Rollouts().Resume(cmd.Context(), id, options); err != nil {
			return err
		}
		p, err := server.Plans().Get(cmd.Context(), id)
		if err != nil {
			return err
		}
		return a.finish(cmd, server, p, nil)
	})
	cmd.Long = `Go on after a pause or a halt. The clusters that have failed are judged afresh, with a new timeout.
If they still fail, the rollout halts again, unless --force tells it to go on without them.`
	cmd.Flags().BoolVar(&options.Force, "force", false, "go on without the clusters that have failed, even if none of their wave has passed")
	a.addWait(cmd)
	return cmd
}

func undoCommand() *cobra.Command {
	var a *applyOptions
	cmd := aboutRollout(
		"undo",
		"Return each cluster that a rollout has released to what it had before",
		func(cmd *cobra.Command, server *client.Client, id string) error {
			a.yes = a.yes || !canAsk()
			return a.apply(cmd, server, v1.Change{Undo: id})
		},
	)
	cmd.Long = `End a rollout, and return each cluster that it has released to the version, values and objects that it
had before. All go at once, and wait for no window. It asks first only if there is a terminal.

An undo grants nothing: a Namespace, CRD, volume, claim or StatefulSet that the rollout created stays.`
	cmd.Example = `  slipway rollout undo 3f9a1c07b2de --wait`
	a = addApplying(cmd).withDryRun(cmd)
	return cmd
}
