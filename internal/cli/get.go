package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func getCommand() *cobra.Command {
	get := parent(
		"get",
		"List clusters, addons, templates, catalogs, profiles, secrets, policies, sources, plans, rollouts, flux-releases, workspaces, members or tokens",
	)
	get.Long = get.Short + `.

With -o json or yaml they are printed as documents that can be applied again. A password is
printed as {keep: true}, which keeps the stored one.`
	get.Example = `  slipway get clusters -l env=production
  slipway get cluster dev -o yaml
  slipway get addons
  slipway get template platform-baseline --version 1 -o yaml`
	for _, k := range kinds() {
		if k.name == "cluster" {
			k = withClusterSearch(k)
		}
		get.AddCommand(getKind(k))
	}
	get.AddCommand(append(getPeople(), getFluxReleases(), getVault())...)
	get.AddCommand(
		listCommand(
			&cobra.Command{Use: "secrets", Aliases: []string{"secret"}, Short: "List the Secrets of profiles, without what they hold"},
			[]any{"NAME", "KEYS", "LABELS"},
			func(s v1.ManifestSecret) []any {
				return []any{s.Name, strings.Join(s.Keys, ", "), labels.Set(s.Labels)}
			},
			func(ctx context.Context, server *client.Client) (*v1.List[v1.ManifestSecret], error) {
				return server.Profiles().ListSecrets(ctx)
			},
		),
	)
	return get
}

// withClusterSearch lets the server filter, sort and page the clusters.
func withClusterSearch(k kind) kind {
	var (
		search v1.ClusterSearch
		cmd    *cobra.Command
	)
	k.flags = func(get *cobra.Command) {
		cmd = get
		cmd.Flags().StringVar(&search.Text, "search", "", "only those with this text in their name")
		cmd.Flags().StringVar(&search.Template, "template", "", "only those of this template")
		cmd.Flags().StringVar(&search.Sync, "sync", "", "only those with this sync, such as Failed")
		cmd.Flags().StringVar(&search.Health, "health", "", "only those with this health, such as Degraded")
		cmd.Flags().StringVar(&search.Sort, "sort", "", "name, template, sync, health or lastSeen, with - first for the reverse")
		addPage(cmd, &search.Page, 0)
	}
	k.list = func(ctx context.Context, server *client.Client, selector string) (any, table, error) {
		search.Selector = selector
		found, err := server.Clusters().Search(ctx, search)
		if err != nil {
			return nil, nil, err
		}
		if found.Continue != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "There are %d in all: --continue %s\n", found.Total, found.Continue)
		}
		return found, clusterSource().table(found.Items), nil
	}
	return k
}

func getKind(k kind) *cobra.Command {
	cmd := k.command("[NAME]", "List "+problem.Plural(k.name)+", or get one")
	cmd.Args = arguments(0, 1)
	format := addFormat(cmd, "table", "json", "yaml")
	version := k.addVersion(cmd, "the version to get (default: the newest)")
	if k.flags != nil {
		k.flags(cmd)
	}
	selector := cmd.Flags().StringP("selector", "l", "", "a label selector, such as env=dev or 'env in (dev,staging)'")
	return withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) (err error) {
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
