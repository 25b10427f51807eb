package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/progress"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/expect"
)

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test -f PATH",
		Short: "Run the tests of templates",
		Long:  `Run the TemplateTest documents: each is values, and the objects, fields or errors that should come of them.`,
		Example: `  slipway test -f fleet
  slipway test -f fleet --update`,
		Args: arguments(0, 0),
	}
	files := addFiles(cmd).withCRDs(cmd).withReveal(cmd)
	update := cmd.Flags().Bool("update", false, "write the snapshots instead of comparing with them")
	cmd.MarkFlagsMutuallyExclusive("update", revealFlag) // Snapshots are committed.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := files.offline(cmd)
		if err != nil {
			return err
		}
		o.set.Clusters = nil
		o.prepare()
		if o.problems.Failed() {
			return o.problems
		}
		if len(o.set.Tests) == 0 {
			return errors.New("there is no TemplateTest in these files")
		}
		failed, err := runTests(cmd, o, *update)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%d passed, %d failed\n", len(o.set.Tests)-failed, failed)
		if failed > 0 {
			return exitFailed
		}
		return nil
	}
	return cmd
}

// runTests prints the outcome of each.
func runTests(cmd *cobra.Command, o *offline, update bool) (failed int, _ error) {
	defer showProgress(cmd)()
	ctx := cmd.Context()
	meter := progress.MeterOf(ctx)
	meter.Set(v1.Progress{Action: "Ran", Total: len(o.set.Tests), Noun: "test"})
	for _, test := range o.set.Tests {
		report := runTest(ctx, test, o.set, o.env, update)
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		meter.Add()
		if report != "" {
			failed++
			fmt.Fprintf(cmd.OutOrStdout(), "FAIL %s\n", test.Metadata.Name)
			fmt.Fprint(cmd.ErrOrStderr(), report)
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "ok   %s\n", test.Metadata.Name)
		}
	}
	return failed, nil
}

// runTest returns what went wrong, or "".
func runTest(ctx context.Context, test *v1.TestDocument, set *document.Set, env render.Environment, update bool) string {
	output, failures := expect.Run(ctx, test, set, env)
	var diff string
	name := test.Spec.Expect.Snapshot
	if name != "" && failures == nil {
		var err error
		at := test.Spec.Expect.At("snapshot")
		if diff, err = snapshot(folder.Beside(at, name), output, update); err != nil {
			failures = v1.Problems{v1.NewProblem(at, "snapshot", "%v", err)}
		}
	}
	var report bytes.Buffer
	printProblems(&report, failures)
	return report.String() + diff
}

func snapshot(path string, output []byte, update bool) (diff string, err error) {
	saved, err := os.ReadFile(path)
	want, _ := document.Text(path, saved) // What is not text differs.
	switch {
	case err == nil && bytes.Equal(want, output):
		return "", nil
	case update && len(want) > 0 && !revision.IsYAML(want):
		return "", fmt.Errorf("%s is not a snapshot, so it is not overwritten; name another file", path)
	case update:
		return "", writeFile(path, output)
	case err != nil:
		return "", fmt.Errorf("%w; write the snapshot with --update", err)
	}
	return udiff.Unified(
			path,
			"rendered",
			string(want),
			string(output),
		), errors.New(
			"the output differs from the snapshot; if that is right, run with --update",
		)
}
