package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

func describeCommand() *cobra.Command {
	describe := parent("describe", "Show a cluster, add-on, template, catalog, profile, policy, source, pull request, plan or rollout in detail")
	describe.Example = `  slipway describe cluster dev
  slipway describe cluster dev/cert-manager
  slipway describe addon cert-manager
  slipway describe plan 3f9a1c07b2de
  slipway describe plan 3f9a1c07b2de --cluster dev --object Deployment/shop/web`
	for _, k := range kinds() {
		cmd := k.command("NAME", "Show "+k.withArticle()+" in detail")
		cmd.Args = arguments(1, 1)
		version := k.addVersion(cmd, "the version to show (default: the newest)")
		open := &openOptions{}
		if k.name == "plan" {
			var options explain.Options
			open = addOpening(cmd)
			addFull(cmd, &options)
			k.describe = func(w io.Writer, p any) { describePlan(w, p.(*v1.Plan), options) }
		}
		describe.AddCommand(withServer(cmd, func(cmd *cobra.Command, server *client.Client, args []string) error {
			thing, _, err := k.one(cmd.Context(), server, args[0], *version)
			if err == nil && open.asked() {
				p := thing.(*v1.Plan)
				return open.print(cmd, &format{}, &p.PlanSummary, openOnServer(cmd, server, p))
			}
			if err == nil {
				k.describe(cmd.OutOrStdout(), thing)
			}
			return err
		}))
	}
	describe.AddCommand(describePullRequestCommand())
	return describe
}

// printFacts prints the labelled values that are not empty.
func printFacts(w io.Writer, facts table) {
	slices.DeleteFunc(facts, func(row []any) bool { return fmt.Sprint(row[1]) == "" }).print(w, "")
}

// printSection prints a table under a title, unless it has only its heading.
func printSection(w io.Writer, title string, rows table) {
	if len(rows) > 1 {
		fmt.Fprintf(w, "\n%s:\n", title)
		rows.print(w, "  ")
	}
}

func describeCluster(w io.Writer, c *v1.Cluster) {
	s := c.Status
	facts := table{
		{"Name:", c.Metadata.Name}, {"Title:", c.Spec.Title}, {"Labels:", labels.Set(c.Metadata.Labels)}, {"UUID:", s.UUID},
		{"Template:", c.Spec.Template}, {"Profile:", c.Spec.Profile}, {"Approval:", cmp.Or(c.Spec.Approval, "auto")},
		{"Release:", fmt.Sprintf("%d, revision %s", s.Release, short(s.Revision))}, {"Applied revision:", short(s.AppliedRevision)},
		{"Sync:", s.Sync}, {"Health:", s.Health}, {"Because:", s.Message}, {"Last seen:", ago(s.LastSeen)}, {"Waiting plan:", s.OpenPlan},
		{"Source:", s.Source},
		{"Resource:", s.Resource},
	}
	m := s.Machines
	if m != nil {
		facts.add("Machines:", fmt.Sprintf("%s, for Kubernetes %s", s.Infrastructure, m.Kubernetes))
		if m.Message != s.Message {
			facts.add("Last task:", m.Message)
		}
		if !m.CertificatesExpire.IsZero() {
			facts.add("Certificates expire:", when(m.CertificatesExpire))
		}
	}
	if s.Flux.Version != "" {
		facts.add("Flux:", fmt.Sprintf("%s, for %s", s.Flux.Version, s.Flux.Range))
	}
	for _, warning := range s.Warnings {
		facts.add("Warning:", warning)
	}
	if s.Paused {
		facts.add("Paused:", "yes; resume with: slipway cluster resume "+c.Metadata.Name)
	}
	f := s.Facts
	if f.Kubernetes != "" {
		facts.add(
			"Kubernetes:",
			fmt.Sprintf(
				"%s, %s, %g CPUs, %.1f GiB",
				f.Kubernetes,
				problem.Count(f.Nodes, "node"),
				float64(f.CPUMillis)/1000,
				float64(f.MemoryBytes)/(1<<30),
			),
		)
		facts.add("Agent:", f.Agent)
	}
	n := len(c.Spec.Patches)
	if n > 0 {
		facts.add("Patches:", n)
	}
	printFacts(w, facts)
	printAddonsOf(w, c)

	values := table{{"KEY", "FROM", "VALUE"}}
	for _, key := range slices.Sorted(maps.Keys(s.Values)) {
		shown := "(hidden)"
		value := s.Values[key].Value
		if value != nil {
			shown = string(value.AppendJSON(nil))
		}
		values.add(key, s.Values[key].Origin, shown)
	}
	printSection(w, "Values", values)
	printSection(w, "Generated values", generatedTable(s.Generated))
	grants := table{{"STEP", "OBJECT"}}
	for _, grant := range s.Grants {
		grants.add(grant.Action, grant.Object)
	}
	printSection(w, "Approved, and not yet done", grants)
	objects := table{{"GROUP", "OBJECT", "RESULT", "HEALTH", "MESSAGE"}}
	for _, o := range s.Objects {
		if o.Attempts > 1 {
			o.Message += fmt.Sprintf(" (%d attempts)", o.Attempts)
		}
		objects.add(ofAddon(o.Addon, cmp.Or(o.Group, "-")), o.ObjectID, o.Result, cmp.Or(o.Health, "-"), o.Message)
	}
	printSection(w, "Objects", objects)
}

func generatedTable(values []v1.GeneratedValue) table {
	rows := table{{"KEY", "KIND", "EXPIRES", "RENEWAL"}}
	for _, v := range values {
		v.Key = ofAddon(v.Addon, v.Key)
		switch {
		case v.ExpiresAt.IsZero():
			rows.add(v.Key, v.Kind, "-", "-")
		case v.CA:
			rows.add(v.Key, v.Kind, when(v.ExpiresAt), when(v.RenewAt)+", with approval")
		default:
			rows.add(v.Key, v.Kind, when(v.ExpiresAt), when(v.RenewAt))
		}
	}
	return rows
}

func describeTemplate(w io.Writer, t *v1.Template) {
	printFacts(w, table{
		{"Name:", t.Metadata.Name}, {"Version:", t.Spec.Version}, {"Comment:", t.Spec.Comment},
		{"Published:", ago(&t.Status.PublishedAt) + " by " + t.Status.Author}, {"Clusters:", t.Status.Clusters},
		{"Withdrawn:", map[bool]string{true: "yes; it takes no more clusters"}[t.Status.Withdrawn]},
	})
	printSection(w, "Parameters", fieldTable(t.Spec.Parameters))
	generated := table{{"KEY", "KIND"}}
	for _, g := range t.Spec.Generated {
		generated.add(g.Key, g.Kind)
	}
	printSection(w, "Generated", generated)
	groups := table{{"NAME", "MODE", "DEPENDS ON", "NAMESPACE", "SOURCE"}}
	for _, g := range t.Spec.Groups {
		namespace, source := groupSource(g)
		groups.add(g.Name, cmp.Or(g.Mode, "sync"), strings.Join(g.DependsOn, ", "), namespace, source)
	}
	printSection(w, "Groups", groups)
}

func groupSource(g v1.Group) (namespace, source string) {
	switch k := g.Kustomize; {
	case g.Chart != nil:
		return g.Chart.Namespace, "chart"
	case k != nil:
		return g.Namespace, "kustomization " + k.Dir + ", " + problem.Count(len(k.Files)+len(k.BinaryFiles), "file")
	case g.Files != nil:
		return g.Namespace, "folder, " + problem.Count(len(g.Files), "file")
	}
	return g.Namespace, "body"
}

func fieldTable(fields []v1.FormField) table {
	rows := table{{"KEY", "TYPE", "IF LEFT OUT", "TITLE"}}
	for _, f := range fields {
		kind, missing := cmp.Or(f.Format, f.Type), "required"
		switch {
		case f.Header != "":
			continue
		case f.Catalog != "":
			kind = "record of " + f.Catalog
		case f.Enum != nil || f.Options() != nil:
			kind = "choice"
		}
		switch {
		case !f.Default.Absent() && f.IsSecret():
			missing = "(hidden)"
		case !f.Default.Absent():
			missing = string(f.Default.AppendJSON(nil))
		case f.Autoselect:
			missing = "autoselected"
		case f.Optional || f.MinValues() == 0:
			missing = "empty"
		}
		if f.IsList() {
			kind = "list: " + kind
		}
		rows.add(f.Key, kind, missing, f.Title)
	}
	return rows
}

func describeCatalog(w io.Writer, c *v1.Catalog) {
	printFacts(
		w,
		table{{"Name:", c.Metadata.Name}, {"Title:", c.Spec.Title}, {"Use:", c.Spec.Use}, {"Archived records:", strings.Join(c.Status.Archived, ", ")}},
	)
	printSection(w, "Fields", fieldTable(c.Spec.Fields))
	records := table{{"NAME", "VALUES", "USED BY"}}
	for _, record := range c.Status.Records {
		records.add(record.Name, record.Summary, strings.Join(record.Holders, ", "))
	}
	printSection(w, "Records", records)
}

func describePolicy(w io.Writer, p *v1.PolicyDocument) {
	printFacts(w, table{{"Name:", p.Metadata.Name}, {"Labels:", labels.Set(p.Metadata.Labels)}})
	fmt.Fprintln(w)
	_ = printYAML(w, p.Spec) // It was read from JSON.
}

func describePlan(w io.Writer, p *v1.Plan, options explain.Options) {
	facts := table{
		{"Plan:", p.ID},
		{"State:", p.State},
		{"Made:", ago(&p.CreatedAt) + " by " + p.Author},
		{"Why:", why(p.Intent)},
		{"Approved by:", p.Approver},
	}
	if p.Rejection != nil {
		facts.add("Rejected:", strings.TrimSuffix(ago(&p.Rejection.At)+" by "+p.Rejection.By+": "+p.Rejection.Reason, ": "))
	}
	if !p.ExpiresAt.IsZero() {
		facts.add("Expires:", when(p.ExpiresAt))
	}
	r := p.Rollout
	if r != nil {
		facts.add("Rollout:", string(r.State)+": "+r.Reason)
	}
	printFacts(w, facts)
	fmt.Fprint(w, "\n", explain.Text(p, options))
}

func describeRollout(w io.Writer, r *v1.Rollout) {
	printRollout(w, r, len(r.Clusters))
	fmt.Fprintln(w)
	printFacts(
		w,
		table{{"Started:", when(r.StartedAt) + " by " + r.Author}, {"Why:", why(r.Intent)}, {"Policy:", cmp.Or(r.Policy, "none: all at once")}},
	)
	for _, line := range r.Log {
		fmt.Fprintln(w, problem.Printable(line))
	}
}
