package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/fleet/chartlock"
)

func chartOutdatedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "outdated -f PATH [CHART...]",
		Short: "List the newer versions of a folder's charts, and write the bump",
		Long: `List the newer versions of the charts that groups name by repo, or of some of them. Of a template, only the newest version counts.

The target of an exact version is the newest release. That of a range is the newest version in it.
--write moves each chart to its target, in your files and in slipway.lock. A published version of a template cannot change, so the
template gets the next version number, and the clusters, add-ons and tests in the files follow it. Comments and layout stay.`,
		Example: `  slipway chart outdated -f fleet
  slipway chart outdated -f fleet --write
  slipway chart outdated -f fleet cert-manager --to '~1.17' --write`,
	}
	files, output := addFiles(cmd), addFormat(cmd, "table", "json", "yaml")
	write := cmd.Flags().Bool("write", false, "move the charts to their targets")
	to := cmd.Flags().String("to", "", "the target of one chart: a version, or the newest in a range")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with status 2 if a chart is not at its target")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *to != "" && len(names) != 1 {
			return errors.New("--to needs the name of one chart")
		}
		charts, err := files.openCharts(cmd)
		if err != nil {
			return err
		}
		list, problems := charts.Outdated(cmd.Context(), names, *to)
		err = output.print(cmd.OutOrStdout(), map[string]any{"items": list}, func() { printOutdated(cmd.OutOrStdout(), list, problems.Failed()) })
		if err != nil {
			return err
		}
		if problems.Failed() {
			return problems
		}
		behind := slices.ContainsFunc(list, func(o chartlock.Outdated) bool { return o.Target != o.Current })
		if behind && *write {
			if err := writeBump(cmd, files, charts, list); err != nil {
				return err
			}
		}
		if behind && *exitCode {
			return exitChanges
		}
		return nil
	}
	return cmd
}

func printOutdated(w io.Writer, list []chartlock.Outdated, incomplete bool) {
	if len(list) == 0 {
		if !incomplete {
			fmt.Fprintln(w, "No chart has a newer version.")
		}
		return
	}
	rows := table{{"CHART", "VERSION", "CURRENT", "TARGET", "NEWEST", "IN", "GROUP"}}
	for _, o := range list {
		owner := o.Kind + " " + o.Document
		if o.TemplateVersion > 0 {
			owner += fmt.Sprintf(" v%d", o.TemplateVersion)
		}
		rows.add(o.Chart, o.Version, o.Current, o.Target, slices.Concat(o.Newer, []string{o.Current})[0], owner, o.Group)
	}
	rows.print(w, "")
}

// writeBump edits the files, and then reads them again to remove the pins that they no longer use.
func writeBump(cmd *cobra.Command, files *files, charts *chartlock.Folder, list []chartlock.Outdated) error {
	if problems := charts.Bump(cmd.Context(), list); problems != nil {
		return problems
	}
	charts, err := files.openCharts(cmd)
	if err != nil {
		return err
	}
	return conclude(cmd, charts.Prune())
}
