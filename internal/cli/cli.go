// Package cli is the slipway command, with a file for each of its commands.
// Results go to standard output; errors, warnings and progress to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// exit is an exit status for which all has been said already.
type exit int

const (
	exitFailed  exit = 1
	exitChanges exit = 2
	exitWaiting exit = 3
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs the command line, and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := Command().ExecuteContext(ctx)
	status, ok := errors.AsType[exit](err)
	if ok || err == nil {
		return int(status)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	printError(os.Stderr, err)
	return int(exitFailed)
}

func printError(w io.Writer, err error) {
	_, said := errors.AsType[exit](err)
	problems, areProblems := errors.AsType[v1.Problems](err)
	switch {
	case said:
	case areProblems:
		printProblems(w, problems)
	default:
		fmt.Fprintln(w, "slipway:", err)
	}
}

// Command returns the tree of commands.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Build a fleet of Kubernetes clusters from versioned templates, and keep it that way",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Write templates, offline:", []*cobra.Command{initCommand(), importCommand(), lintCommand(), renderCommand(), testCommand(), chartCommand(), composeCommand(), schemaCommand()}},
		{"Change the fleet:", []*cobra.Command{planCommand(), applyCommand(), syncCommand(), upgradeCommand(), approveCommand(), rolloutCommand(), deleteCommand(), detachCommand()}},
		{"Manage one thing:", []*cobra.Command{clusterCommand(), addonCommand(), templateCommand(), catalogCommand(), profileCommand(), fluxCommand(), vaultCommand()}},
		{"Look at the fleet:", []*cobra.Command{getCommand(), describeCommand(), waitCommand(), auditCommand()}},
		{"People:", []*cobra.Command{loginCommand(), logoutCommand(), whoamiCommand(), consoleCommand(), workspaceCommand(), memberCommand(), accessTokenCommand()}},
		{"Run:", []*cobra.Command{serveCommand(), agentCommand(), operatorCommand(), backupCommand(), restoreCommand(), keyCommand(), caCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(versionCommand(), relayCommand())
	return root
}

// parent returns a command that only holds others, and refuses a mistyped one.
func parent(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// arguments accepts from least to most arguments, and otherwise shows how the command is used.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s; see %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}

func printProblems(w io.Writer, problems v1.Problems) {
	problems = problems.Sorted()
	for _, p := range problems {
		fmt.Fprintln(w, problem.Printable(p.Error()))
	}
	n := len(problems.Errors())
	if n > 1 {
		fmt.Fprintln(w, problem.Count(n, "error"))
	}
}

// conclude prints warnings, or returns them with the errors if there are any.
func conclude(cmd *cobra.Command, problems v1.Problems) error {
	if problems.Failed() {
		return problems
	}
	printProblems(cmd.ErrOrStderr(), problems)
	return nil
}
