package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Search the log of who changed what, the newest first",
		Example: `  slipway audit --kind cluster --name oslo-1
  slipway audit --action reveal --since 24h
  slipway audit --global --actor admin`,
	}
	var (
		search v1.AuditSearch
		page   v1.Page
	)
	flags := cmd.Flags()
	flags.StringVar(&search.Actor, "actor", "", "who")
	flags.StringVar(&search.Action, "action", "", "such as update, approve, reveal or emergency")
	flags.StringVar(&search.Kind, "kind", "", "such as cluster, plan or token")
	flags.StringVar(&search.Name, "name", "", "of the thing")
	flags.StringVar(&search.Plan, "plan", "", "the ID of the plan")
	flags.StringVar(&search.Text, "search", "", "text in any of those, or in the name of a changed field")
	addPage(cmd, &page, 50)
	since := flags.Duration("since", 0, "how far back")
	global := addGlobal(cmd)
	return listCommand(cmd, []any{"WHEN", "WHO", "ACTION", "WHAT", "PLAN", "CHANGES"}, auditRow,
		func(ctx context.Context, server *client.Client) (*v1.List[v1.AuditEntry], error) {
			if *since > 0 {
				search.Since = time.Now().Add(-*since)
			}
			return server.Admin().AuditLog(ctx, *global, search, page)
		})
}

func addPage(cmd *cobra.Command, page *v1.Page, limit int) {
	cmd.Flags().IntVar(&page.Limit, "limit", limit, "how many, at most 1000")
	cmd.Flags().StringVar(&page.Continue, "continue", "", "go on from the page before")
}

func auditRow(e v1.AuditEntry) []any {
	const longest = 120
	var changes []string
	for _, c := range e.Changes {
		switch {
		case c.Hidden:
			changes = append(changes, c.Field+" (hidden)")
		case c.Before == nil:
			changes = append(changes, c.Field+": "+string(c.After))
		default:
			changes = append(changes, c.Field+": "+string(c.Before)+" → "+cmp.Or(string(c.After), "none"))
		}
	}
	text := []rune(strings.Join(changes, "; "))
	if len(text) > longest {
		text = append(text[:longest], '…')
	}
	return []any{when(e.At), e.Actor, e.Action, e.Kind + " " + e.Name, withCommit(cmp.Or(e.Plan, "-"), e.Commit), string(text)}
}
