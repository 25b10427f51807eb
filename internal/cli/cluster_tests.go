package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func testClusterCommand() *cobra.Command {
	cmd := aboutCluster("test NAME", "Run the tests of a cluster's charts, as helm test does")
	cmd.Long = cmd.Short + `.

The agent runs the test hooks of the charts as they were released, those of add-ons too. A failure skips the rest of its
chart's tests. The exit status is 1 unless all have succeeded. Ctrl-C stops the waiting, and not the tests.`
	cmd.Example = `  slipway cluster test dev
  slipway cluster test dev --addon kyverno --logs
  slipway cluster test dev --group shop --timeout 10m`
	var request v1.ChartTestRequest
	cmd.Flags().StringVar(&request.Addon, "addon", "", "test only the charts of this add-on")
	cmd.Flags().StringVar(&request.Group, "group", "", "test only the chart of this group")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long each test may take, up to 1h")
	allLogs := cmd.Flags().Bool("logs", false, "print the last lines of every test's log, and not only of one that fails")
	output := addFormat(cmd, "text", "json", "yaml")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		if *timeout <= 0 || *timeout > time.Hour {
			return fmt.Errorf("--timeout must be more than 0 and at most 1h, not %s", *timeout)
		}
		request.Timeout = int(math.Ceil(timeout.Seconds()))
		printer := &testPrinter{out: io.Discard, allLogs: *allLogs}
		if output.value == "text" {
			printer.out = cmd.OutOrStdout()
		}
		run, err := followTests(cmd, server, args[0], request, printer.printEnded)
		if err != nil {
			return err
		}
		if err := output.print(cmd.OutOrStdout(), run, func() {}); err != nil {
			return err
		}
		if run.State != v1.TestSucceeded {
			return errors.New(problem.Printable(run.Message))
		}
		fmt.Fprintf(printer.out, "All tests have succeeded in cluster %s.\n", args[0])
		return nil
	})
}

// followTests starts a run, and shows each state of it until it has ended.
func followTests(cmd *cobra.Command, server *client.Client, name string, request v1.ChartTestRequest, show func(*v1.ChartTestRun)) (*v1.ChartTestRun, error) {
	cluster, addon := v1.SplitUnit(name)
	if addon != "" && request.Addon != "" && addon != request.Addon {
		return nil, fmt.Errorf("%s and --addon name two add-ons; give one", name)
	}
	if addon != "" {
		request.Addon = addon
	}
	run, err := server.Clusters().StartTests(cmd.Context(), cluster, request)
	if err != nil {
		return nil, err
	}
	for _, note := range run.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", problem.Printable(note))
	}

	const patience = time.Minute // For a server that restarts.
	id, answeredAt := run.ID, time.Now()
	err = wait.PollUntilContextCancel(cmd.Context(), 500*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		run, err = server.Clusters().TestRun(ctx, cluster, id)
		if err == nil {
			answeredAt = time.Now()
			show(run)
			return run.State.Ended(), nil
		}
		refusal, refused := errors.AsType[*v1.Error](err)
		if refused && refusal.Status < 500 || time.Since(answeredAt) > patience {
			return false, err
		}
		return false, nil
	})
	return run, err
}

// testPrinter prints each test of a run once, when it has ended.
type testPrinter struct {
	out     io.Writer
	allLogs bool
	printed int
}

func (p *testPrinter) printEnded(run *v1.ChartTestRun) {
	for ; p.printed < len(run.Tests) && run.Tests[p.printed].State.Ended(); p.printed++ {
		test := run.Tests[p.printed]
		line := fmt.Sprintf("%-9s  %s: %s", test.State, strings.TrimPrefix(test.Addon+"/"+test.Group, "/"), test.ObjectID)
		if test.Message != "" {
			line += ": " + test.Message
		}
		fmt.Fprintln(p.out, problem.Printable(line))
		if !p.allLogs && test.State != v1.TestFailed {
			continue
		}
		for logged := range strings.Lines(test.Log) {
			fmt.Fprintln(p.out, "    "+problem.Printable(strings.TrimRight(logged, "\r\n")))
		}
	}
}
