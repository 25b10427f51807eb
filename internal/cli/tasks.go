package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// machineCommands are the subcommands of cluster for one that Slipway builds.
func machineCommands() []*cobra.Command {
	var retrying v1.TaskOptions
	retry := taskCommand("retry", "Run again what has failed or was cancelled", &retrying)
	retry.Example = `  slipway cluster retry oslo-1 --skip-host 192.0.2.10`
	retry.Flags().StringArrayVar(&retrying.SkipHosts, "skip-host", nil, "go on without this host; one that is leaving is not reset; may repeat")
	retry.Flags().StringArrayVar(&retrying.TrustHosts, "trust-host", nil, "accept the new SSH host key of this host; may repeat")
	cancel := aboutCluster("cancel NAME", "Cancel a cluster's tasks, or a deletion that has reset no host")
	cancel.Long = cancel.Short + ".\n\nA command that has begun on a host runs to its end. \"slipway cluster retry\" goes on from there."
	return []*cobra.Command{
		tasksCommand(), logsCommand(), retry, kubeconfigCommand(), stateCommand(),
		withServer(cancel, func(cmd *cobra.Command, server *client.Client, args []string) error {
			return printResult(cmd, server.Tasks().Cancel(cmd.Context(), args[0]), "Cancelled.")
		}),
		taskCommand("check", "Look for missing or wrong nodes now, and raise a plan to repair them", &v1.TaskOptions{}),
		taskCommand("renew-certificates", "Renew the certificates of the control planes, one at a time", &v1.TaskOptions{}),
	}
}

func addFollow(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("wait", true, "show the task's log until it ends; with --wait=false it goes on unseen")
}

func taskCommand(action, short string, options *v1.TaskOptions) *cobra.Command {
	cmd := aboutCluster(action+" NAME", short)
	wait := addFollow(cmd)
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		task, err := server.Tasks().Start(cmd.Context(), args[0], action, *options)
		if err != nil {
			return err
		}
		if task.Kind == v1.TaskDelete {
			return awaitDestroy(cmd, server, args[0], *wait)
		}
		return awaitTask(cmd, server, args[0], task.Number, *wait)
	})
}

func awaitTask(cmd *cobra.Command, server *client.Client, cluster string, number int64, wait bool) error {
	if !wait {
		return printResult(cmd, nil, "Task %d is queued. Follow it with: slipway cluster logs %s --follow", number, cluster)
	}
	task, err := printLog(cmd.Context(), cmd.ErrOrStderr(), server, cluster, number, true)
	if err != nil {
		return err
	}
	if task.State != v1.TaskSucceeded {
		return errors.New(outcome(task))
	}
	return printResult(cmd, nil, "%s", outcome(task))
}

func outcome(task *v1.Task) string {
	text := fmt.Sprintf("Task %d (%s): %s", task.Number, task.Kind, task.State)
	for line := range strings.Lines(task.Message) {
		text += "\n  " + problem.Printable(strings.TrimSpace(line))
	}
	return text
}

func tasksCommand() *cobra.Command {
	cmd := aboutCluster("tasks NAME", "List what has been done to a cluster's machines")
	var name string
	cmd.PreRun = func(_ *cobra.Command, args []string) { name = args[0] }
	listCommand(cmd, []any{"TASK", "KIND", "STATE", "AUTHOR", "STARTED", "STEP"}, func(t v1.Task) []any {
		step, _, _ := strings.Cut(t.Message, "\n")
		if step == "" && !t.State.Ended() && len(t.Steps) > 0 {
			step = t.Steps[len(t.Steps)-1].Name
		}
		return []any{t.Number, t.Kind, t.State, t.Author, ago(&t.CreatedAt), step}
	}, func(ctx context.Context, server *client.Client) (*v1.List[v1.Task], error) {
		return server.Tasks().List(ctx, name)
	})
	cmd.Args = arguments(1, 1)
	return cmd
}

func logsCommand() *cobra.Command {
	cmd := aboutCluster("logs NAME", "Print the log of a cluster's task")
	cmd.Example = `  slipway cluster logs oslo-1 --follow`
	number := cmd.Flags().Int64("task", 0, "the task's number (default: the one that runs, else the newest)")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the task ends, and fail if it does")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		current, err := currentTask(cmd.Context(), server, args[0])
		if err != nil {
			return err
		}
		if current == nil {
			return fmt.Errorf("cluster %s has had no task; an attached cluster's agent logs in its own pod", args[0])
		}
		task, err := printLog(cmd.Context(), cmd.OutOrStdout(), server, args[0], cmp.Or(*number, current.Number), *follow)
		if err == nil && *follow && task.State != v1.TaskSucceeded {
			return errors.New(outcome(task))
		} else if err != nil {
			return err
		}
		return printResult(cmd, nil, "%s", outcome(task))
	})
}

// currentTask returns the one that runs, else the newest, else nil.
func currentTask(ctx context.Context, server *client.Client, cluster string) (*v1.Task, error) {
	tasks, err := server.Tasks().List(ctx, cluster)
	if err != nil || len(tasks.Items) == 0 {
		return nil, err
	}
	i := slices.IndexFunc(tasks.Items, func(t v1.Task) bool { return !t.State.Ended() })
	if i >= 0 {
		return &tasks.Items[i], nil
	}
	return &tasks.Items[len(tasks.Items)-1], nil
}

// printLog follows a task through a restart of the server.
func printLog(ctx context.Context, w io.Writer, server *client.Client, cluster string, number int64, follow bool) (*v1.Task, error) {
	for after := int64(0); ; {
		log, err := server.Tasks().Log(ctx, cluster, number, after)
		refusal, ok := errors.AsType[*v1.Error](err)
		if err != nil && (!follow || ok && refusal.Status < http.StatusInternalServerError) {
			return nil, err
		}
		if err == nil {
			for _, line := range log.Lines {
				fmt.Fprintln(w, line.At.Local().Format(time.TimeOnly), strings.TrimPrefix(problem.Printable(line.Host+": "+line.Text), ": "))
			}
			after = log.After
			if len(log.Lines) > 0 {
				continue
			}
			if log.State.Ended() || !follow {
				return &log.Task, nil
			}
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return nil, fmt.Errorf("task %d goes on; to stop it, run slipway cluster cancel %s", number, cluster)
		}
	}
}
