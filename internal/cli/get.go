package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/client"
	"github.com/slipway-fleet/slipway/internal/problem"
)

func getCommand() *cobra.Command {
	get := parent("get", "List clusters, templates, catalogs, policies, plans or rollouts")
	get.Long = `List clusters, templates, catalogs, policies, plans or rollouts.

With -o json or yaml they are printed as documents that can be applied again. A password is
printed as {keep: true}, which keeps the stored one.`
	get.Example = `  slipway get clusters -l env=production
  slipway get cluster dev -o yaml
  slipway get template platform-baseline --version 1 -o yaml`
	for _, k := range kinds() {
		get.AddCommand(getKind(k))
	}
	return get
}

func getKind(k kind) *cobra.Command {
	cmd := k.command("[NAME]", "List "+problem.Plural(k.name)+", or get one")
	cmd.Args = arguments(0, 1)
	format, version := addFormat(cmd, "table", "json", "yaml"), k.addVersion(cmd, "the version to get (default: the newest)")
	selector := cmd.Flags().StringP("selector", "l", "", "a label selector, such as env=dev or 'env in (dev,staging)'")
	return online(cmd, func(cmd *cobra.Command, server *client.Client, args []string) (err error) {
		var result any
		var rows table
		switch {
		case len(args) == 1 && *selector != "":
			err = errors.New("give a name or a selector, not both")
		case len(args) == 1:
			result, rows, err = k.one(cmd.Context(), server, args[0], *version)
		case *version != 0:
			err = errors.New("--version needs a name")
		default:
			result, rows, err = k.list(cmd.Context(), server, *selector)
		}
		if err != nil {
			return err
		}
		return format.print(cmd.OutOrStdout(), result, func() {
			if len(rows) == 1 {
				fmt.Fprintf(cmd.ErrOrStderr(), "No %s.\n", problem.Plural(k.name))
			} else {
				rows.print(cmd.OutOrStdout(), "")
			}
		})
	})
}
