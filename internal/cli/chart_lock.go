package cli

import (
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/chartlock"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// pinning tells what reading a folder does about a chart that has no pin.
type pinning int

const (
	// pinAny writes the pin, and pinNone leaves the lock as it is.
	pinAny pinning = iota
	pinNone
	// pinExact is pinAny that refuses a range, for documents that go to a server.
	pinExact
)

// readDocuments is folder.Read that also fetches the charts that have a repo.
func readDocuments(cmd *cobra.Command, pins pinning, paths []string, except ...string) ([]*v1.Node, v1.Problems) {
	reveal, err := cmd.Flags().GetBool(revealFlag)
	options := folder.Options{MaskHidden: err == nil && !reveal}
	nodes, problems := options.Read(paths, cmd.InOrStdin(), except...)
	charts := chartlock.Open(paths, nodes, cmd.ErrOrStderr())
	if pins == pinExact {
		if unpinned := charts.CheckRanges(); unpinned != nil {
			return nil, append(problems, unpinned...)
		}
	}
	problems.Merge(charts.Inline(cmd.Context()))
	if pins != pinNone {
		problems.Merge(charts.Save())
	}
	return nodes, problems
}

// openCharts reads documents only for their charts. Each file must parse, but no password has to be set.
func (f *files) openCharts(cmd *cobra.Command) (*chartlock.Folder, error) {
	if len(f.paths) == 0 {
		return nil, errNoFiles
	}
	nodes, problems := folder.Read(f.paths, cmd.InOrStdin())
	problems = slices.DeleteFunc(problems, func(p v1.Problem) bool { return p.Field != "" })
	if problems.Failed() {
		return nil, problems
	}
	return chartlock.Open(f.paths, nodes, cmd.ErrOrStderr()), nil
}

func chartLockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock -f PATH",
		Short: "Pin the charts of a fleet folder in slipway.lock",
		Long: `Pin each chart that a group names by repo, with its version and digest, in slipway.lock. Commit that file.

A pin that exists stays as it is; slipway chart outdated moves it. Every chart is put into the cache, so later commands
need no network. Pins that nothing uses are removed, if -f names the lock's whole folder.`,
		Example: `  slipway chart lock -f fleet
  slipway chart lock -f fleet --check`,
		Args: arguments(0, 0),
	}
	files := addFiles(cmd)
	check := cmd.Flags().Bool("check", false, "only fail if a chart has no pin; fetch and write nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		charts, err := files.openCharts(cmd)
		if err != nil {
			return err
		}
		var pinned int
		var problems v1.Problems
		if *check {
			pinned, problems = charts.Check()
		} else {
			pinned, problems = charts.Lock(cmd.Context())
		}
		return printResult(cmd, conclude(cmd, problems), "%s pinned.", problem.Count(pinned, "chart"))
	}
	return cmd
}
