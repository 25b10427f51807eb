package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-fleet/slipway/internal/client"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// kind is what get and describe need to know of one kind of stored thing.
type kind struct {
	name string
	// versioned tells that a name has several versions.
	versioned bool
	// list and one return what the API does, and the same as a table with a heading.
	list func(ctx context.Context, server *client.Client, selector string) (any, table, error)
	one  func(ctx context.Context, server *client.Client, name string, version int) (any, table, error)
	// describe prints what one has returned.
	describe func(w io.Writer, thing any)
}

func kinds() []kind { return []kind{clusterKind(), templateKind(), catalogKind(), planKind()} }

// command returns the subcommand for the kind, under its singular and plural names.
func (k kind) command(args, short string) *cobra.Command {
	title := strings.ToUpper(k.name[:1]) + k.name[1:]
	return &cobra.Command{Use: k.name + " " + args, Aliases: []string{k.name + "s", title}, Short: short, ValidArgsFunction: completeNames(k)}
}

func (k kind) addVersion(cmd *cobra.Command, usage string) *int {
	if !k.versioned {
		return new(int)
	}
	return cmd.Flags().Int("version", 0, usage)
}

// source tells how to fetch and show things of type T.
type source[T any] struct {
	heading  []any
	row      func(*T) []any
	list     func(*client.Client, context.Context, string) ([]T, error)
	one      func(*client.Client, context.Context, string, int) (*T, error)
	describe func(io.Writer, *T)
}

func (s source[T]) kind(name string) kind {
	return kind{
		name: name,
		list: func(ctx context.Context, server *client.Client, selector string) (any, table, error) {
			items, err := s.list(server, ctx, selector)
			rows := table{s.heading}
			for i := range items {
				rows.add(s.row(&items[i])...)
			}
			return wire.List[T]{Items: items}, rows, err
		},
		one: func(ctx context.Context, server *client.Client, name string, version int) (any, table, error) {
			item, err := s.one(server, ctx, name, version)
			if err != nil {
				return nil, nil, err
			}
			return item, table{s.heading, s.row(item)}, nil
		},
		describe: func(w io.Writer, thing any) { s.describe(w, thing.(*T)) },
	}
}

func unversioned[T any](get func(*client.Client, context.Context, string) (*T, error)) func(*client.Client, context.Context, string, int) (*T, error) {
	return func(server *client.Client, ctx context.Context, name string, _ int) (*T, error) {
		return get(server, ctx, name)
	}
}

func clusterKind() kind {
	return source[wire.Cluster]{
		list: (*client.Client).Clusters, one: unversioned((*client.Client).Cluster), describe: describeCluster,
		heading: []any{"NAME", "TEMPLATE", "RELEASE", "SYNC", "HEALTH", "LAST SEEN", "NOTE"},
		row: func(c *wire.Cluster) []any {
			var notes []string
			if c.Status.Paused {
				notes = append(notes, "paused")
			}
			if c.Status.OpenPlan != "" {
				notes = append(notes, "plan "+c.Status.OpenPlan+" waits")
			}
			return []any{c.Metadata.Name, c.Spec.Template, c.Status.Release, c.Status.Sync, c.Status.Health, ago(c.Status.LastSeen), strings.Join(notes, ", ")}
		},
	}.kind("cluster")
}

func templateKind() kind {
	k := source[wire.Template]{
		list: (*client.Client).Templates, one: (*client.Client).Template, describe: describeTemplate,
		heading: []any{"NAME", "VERSION", "CLUSTERS", "PUBLISHED", "COMMENT"},
		row: func(t *wire.Template) []any {
			return []any{t.Metadata.Name, t.Spec.Version, t.Status.Clusters, ago(&t.Status.PublishedAt), t.Spec.Comment}
		},
	}.kind("template")
	k.versioned = true
	return k
}

func catalogKind() kind {
	return source[wire.Catalog]{
		list: (*client.Client).Catalogs, one: unversioned((*client.Client).Catalog), describe: describeCatalog,
		heading: []any{"NAME", "USE", "RECORDS", "IN USE", "TITLE"},
		row: func(c *wire.Catalog) []any {
			used := 0
			for _, record := range c.Status.Records {
				used += min(len(record.Holders), 1)
			}
			return []any{c.Metadata.Name, c.Spec.Use, len(c.Status.Records), used, c.Spec.Title}
		},
	}.kind("catalog")
}

func planKind() kind {
	return source[wire.Plan]{
		one: unversioned((*client.Client).Plan), describe: describePlan,
		list: func(server *client.Client, ctx context.Context, selector string) ([]wire.Plan, error) {
			if selector != "" {
				return nil, errors.New("plans have no labels to select by")
			}
			return server.Plans(ctx)
		},
		heading: []any{"ID", "STATE", "CHANGES", "DESTRUCTIVE", "AUTHOR", "MADE"},
		row: func(p *wire.Plan) []any {
			clusters := len(p.SpecOnly)
			for _, group := range p.Groups {
				clusters += len(group.Clusters)
			}
			return []any{p.ID, p.State, problem.Count(clusters, "cluster"), fmt.Sprint(p.Destructive()), p.Author, ago(&p.CreatedAt)}
		},
	}.kind("plan")
}
