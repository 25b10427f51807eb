package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

func historyCommand() *cobra.Command {
	cmd := aboutCluster("history NAME[/ADDON]", "List every release of a cluster or of one of its add-ons, with who made it, when and why")
	cmd.Example = `  slipway cluster history dev
  slipway cluster history dev/cert-manager`
	format := addFormat(cmd, "table", "json", "yaml")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
		history, err := server.Clusters().History(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		rows := table{{"RELEASE", "REVISION", "TEMPLATE", "WHEN", "WHO", "PLAN", "CHANGED", "WHY"}}
		for _, r := range history.Items {
			who := r.Author
			if r.Approver != "" {
				who += ", approved by " + r.Approver
			}
			rows.add(r.Number, short(r.Revision), r.Template, when(r.At), who, r.Plan, cmp.Or(strings.Join(r.Changed, ", "), "-"), why(r.Intent))
		}
		return format.print(cmd.OutOrStdout(), history, func() { rows.print(cmd.OutOrStdout(), "") })
	})
}

// withCommit adds a commit, if there is one, to a cell of a table.
func withCommit(cell string, commit v1.Commit) string {
	if commit.SHA == "" {
		return cell
	}
	return fmt.Sprintf("%s (%s: %.50s)", cell, explain.Commit(commit), strings.TrimSpace(firstLine(commit.Message)))
}

// why puts an intent in a few words.
func why(intent v1.Intent) string {
	text := cmp.Or(intent.Cause, "apply")
	if intent.Undoes != "" {
		text += " of " + intent.Undoes
	}
	text += forAddon(" for add-on ", intent.Addon)
	if intent.Source != "" {
		text += " from " + intent.Source
	}
	if intent.Commit.SHA != "" {
		text += " at " + explain.Commit(intent.Commit)
	}
	if intent.Emergency {
		text = "EMERGENCY " + text
	}
	return strings.TrimSuffix(text+": "+intent.Message, ": ")
}
