package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

// kind is what get and describe need to know of one kind of stored thing.
type kind struct {
	name    string
	aliases []string
	// versioned tells that a name has several versions.
	versioned bool
	// list and one return what the API does, and the same as a table with a heading.
	list func(ctx context.Context, server *client.Client, selector string) (any, table, error)
	one  func(ctx context.Context, server *client.Client, name string, version int) (any, table, error)
	// flags adds those that list reads, if there are any.
	flags func(*cobra.Command)
	// describe prints what one has returned.
	describe func(w io.Writer, thing any)
}

func kinds() []kind {
	return []kind{clusterKind(), addonKind(), templateKind(), catalogKind(), profileKind(), policyKind(), gitSourceKind(), planKind(), rolloutKind()}
}

// command returns the subcommand for the kind, under its singular and plural names.
func (k kind) command(args, short string) *cobra.Command {
	title := strings.ToUpper(k.name[:1]) + k.name[1:]
	return &cobra.Command{
		Use:               k.name + " " + args,
		Aliases:           append([]string{problem.Plural(k.name), title}, k.aliases...),
		Short:             short,
		ValidArgsFunction: completeNames(k),
	}
}

func (k kind) withArticle() string {
	if k.name == string(v1.KindAddon) {
		return "an add-on"
	}
	return "a " + k.name
}

func (k kind) addVersion(cmd *cobra.Command, usage string) *int {
	if !k.versioned {
		return new(int)
	}
	return cmd.Flags().Int("version", 0, usage)
}

type (
	listFunc[T any] func(ctx context.Context, server *client.Client, selector string) ([]T, error)
	getFunc[T any]  func(ctx context.Context, server *client.Client, name string, version int) (*T, error)
)

// source tells how to fetch and show things of type T.
type source[T any] struct {
	heading  []any
	row      func(*T) []any
	list     listFunc[T]
	one      getFunc[T]
	describe func(io.Writer, *T)
}

func (s source[T]) table(items []T) table {
	rows := table{s.heading}
	for i := range items {
		rows.add(s.row(&items[i])...)
	}
	return rows
}

// documentKind is kind for a kind of document, which also goes by the name that its documents give it.
func (s source[T]) documentKind(registered v1.Kind) kind {
	k := s.kind(string(registered))
	name := registered.Info().DocumentKind
	lower := strings.ToLower(name)
	if lower != k.name {
		k.aliases = []string{lower, problem.Plural(lower), name}
	}
	return k
}

func (s source[T]) kind(name string) kind {
	return kind{
		name: name,
		list: func(ctx context.Context, server *client.Client, selector string) (any, table, error) {
			items, err := s.list(ctx, server, selector)
			return v1.List[T]{Items: items}, s.table(items), err
		},
		one: func(ctx context.Context, server *client.Client, name string, version int) (any, table, error) {
			item, err := s.one(ctx, server, name, version)
			if err != nil {
				return nil, nil, err
			}
			return item, table{s.heading, s.row(item)}, nil
		},
		describe: func(w io.Writer, thing any) { s.describe(w, thing.(*T)) },
	}
}

// lister adapts the List method of one of the client's subjects, such as (*client.Client).Clusters.
func lister[T any, C interface {
	List(context.Context, string) ([]T, error)
}](subject func(*client.Client) C) listFunc[T] {
	return func(ctx context.Context, server *client.Client, selector string) ([]T, error) {
		return subject(server).List(ctx, selector)
	}
}

// unlabeledLister is lister for things that have no labels.
func unlabeledLister[T any, C interface {
	List(context.Context) ([]T, error)
}](subject func(*client.Client) C) listFunc[T] {
	return func(ctx context.Context, server *client.Client, selector string) ([]T, error) {
		if selector != "" {
			return nil, errors.New("plans and rollouts have no labels to select by")
		}
		return subject(server).List(ctx)
	}
}

// getter adapts the Get method of a subject whose things have no versions.
func getter[T any, C interface {
	Get(context.Context, string) (*T, error)
}](subject func(*client.Client) C) getFunc[T] {
	return func(ctx context.Context, server *client.Client, name string, _ int) (*T, error) {
		return subject(server).Get(ctx, name)
	}
}

func getTemplate(ctx context.Context, server *client.Client, name string, version int) (*v1.Template, error) {
	return server.Templates().Get(ctx, name, version)
}

func clusterKind() kind { return clusterSource().documentKind(v1.KindCluster) }

func clusterSource() source[v1.Cluster] {
	return source[v1.Cluster]{
		list: lister((*client.Client).Clusters), one: getter((*client.Client).Clusters), describe: describeCluster,
		heading: []any{"NAME", "TEMPLATE", "RELEASE", "SYNC", "HEALTH", "LAST SEEN", "NOTE"},
		row: func(c *v1.Cluster) []any {
			var notes []string
			if c.Status.Machines != nil && c.Status.Infrastructure != v1.InfrastructureReady {
				notes = append(notes, "machines: "+string(c.Status.Infrastructure))
			}
			n := len(c.Status.Warnings)
			if n > 0 {
				notes = append(notes, problem.Count(n, "warning"))
			}
			if c.Status.Paused {
				notes = append(notes, "paused")
			}
			if c.Status.Held {
				notes = append(notes, "held")
			}
			if n := c.Status.Unadopted; n > 0 {
				notes = append(notes, problem.Count(n, "object")+" to take over")
			}
			if c.Status.OpenPlan != "" {
				notes = append(notes, "plan "+c.Status.OpenPlan+" waits")
			}
			if len(c.Status.Addons) > 0 {
				notes = append(notes, problem.Count(len(c.Status.Addons), "add-on"))
			}
			return []any{
				c.Metadata.Name,
				c.Spec.Template,
				c.Status.Release,
				c.Status.Sync,
				c.Status.Health,
				ago(c.Status.LastSeen),
				strings.Join(notes, ", "),
			}
		},
	}
}

func templateKind() kind {
	k := source[v1.Template]{
		list: lister((*client.Client).Templates), one: getTemplate, describe: describeTemplate,
		heading: []any{"NAME", "VERSION", "CLUSTERS", "PUBLISHED", "AUTHOR", "COMMENT"},
		row: func(t *v1.Template) []any {
			comment := t.Spec.Comment
			if t.Status.Withdrawn {
				comment = "(withdrawn) " + comment
			}
			return []any{t.Metadata.Name, t.Spec.Version, t.Status.Clusters, ago(&t.Status.PublishedAt), t.Status.Author, comment}
		},
	}.documentKind(v1.KindTemplate)
	k.versioned = true
	return k
}

func catalogKind() kind {
	return source[v1.Catalog]{
		list: lister((*client.Client).Catalogs), one: getter((*client.Client).Catalogs), describe: describeCatalog,
		heading: []any{"NAME", "USE", "RECORDS", "IN USE", "TITLE"},
		row: func(c *v1.Catalog) []any {
			used := 0
			for _, record := range c.Status.Records {
				used += min(len(record.Holders), 1)
			}
			return []any{c.Metadata.Name, c.Spec.Use, len(c.Status.Records), used, c.Spec.Title}
		},
	}.documentKind(v1.KindCatalog)
}

func policyKind() kind {
	return source[v1.PolicyDocument]{
		list: lister((*client.Client).Policies), one: getter((*client.Client).Policies), describe: describePolicy,
		heading: []any{"NAME", "WAVES", "WINDOWS", "ON FAILURE", "OFFLINE"},
		row: func(p *v1.PolicyDocument) []any {
			var waves []string
			for _, wave := range p.Spec.Waves {
				waves = append(waves, wave.Name)
			}
			return []any{
				p.Metadata.Name,
				cmp.Or(strings.Join(waves, ", "), "-"),
				len(p.Spec.Windows),
				cmp.Or(p.Spec.OnFailure, "halt"),
				cmp.Or(p.Spec.Offline, "wait"),
			}
		},
	}.documentKind(v1.KindPolicy)
}

func rolloutKind() kind {
	return source[v1.Rollout]{
		list: unlabeledLister((*client.Client).Rollouts), one: getter((*client.Client).Rollouts), describe: describeRollout,
		heading: []any{"ID", "STATE", "WAVE", "PASSED", "AUTHOR", "STARTED", "WHY"},
		row: func(r *v1.Rollout) []any {
			passed, clusters := 0, 0
			for _, wave := range r.Waves {
				passed, clusters = passed+wave.Stages[v1.StagePassed], clusters+wave.Clusters
			}
			return []any{r.ID, r.State, cmp.Or(r.Wave, "-"), fmt.Sprintf("%d/%d", passed, clusters), r.Author, ago(&r.StartedAt), why(r.Intent)}
		},
	}.kind("rollout")
}

func planKind() kind {
	return source[v1.Plan]{
		one: getter((*client.Client).Plans), list: unlabeledLister((*client.Client).Plans),
		describe: func(w io.Writer, p *v1.Plan) { describePlan(w, p, explain.Options{}) },
		heading:  []any{"ID", "STATE", "CHANGES", "DESTRUCTIVE", "AUTHOR", "MADE"},
		row: func(p *v1.Plan) []any {
			names := slices.Concat(p.SpecOnly, p.Destroys)
			for _, group := range p.Groups {
				names = append(names, group.Clusters...)
			}
			changes := problem.Count(len(clustersOf(names)), "cluster") + forAddon(", add-on ", p.Addon)
			return []any{p.ID, p.State, changes, fmt.Sprint(p.Destructive()), withCommit(p.Author, p.Commit), ago(&p.CreatedAt)}
		},
	}.kind("plan")
}
