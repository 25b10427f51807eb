package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// printPlan writes a plan for people. The errors of blocked clusters are its caller's to print.
func printPlan(w io.Writer, p *wire.Plan) {
	line := func(format string, args ...any) { fmt.Fprintln(w, printable(fmt.Sprintf(format, args...))) }
	for _, template := range p.Templates {
		line("Publish template %s", template)
	}
	for _, catalog := range p.Catalogs {
		line("Save catalog %s", catalog)
	}
	if len(p.Created) > 0 {
		line("Create %s", problem.Names("cluster", p.Created))
	}
	if len(p.SpecOnly) > 0 {
		line("Update the spec, and no object, of %s", problem.Names("cluster", p.SpecOnly))
	}
	gap := len(p.Templates)+len(p.Catalogs)+len(p.Created)+len(p.SpecOnly) > 0
	for _, group := range p.Groups {
		if gap {
			line("")
		}
		gap = true
		line("In %s:", problem.Names("cluster", group.Clusters))
		for _, change := range group.Changes {
			line("  %s", describeChange(change))
			for _, field := range change.Fields {
				line("      %s: %s", field.Path, describeField(field))
			}
		}
	}
	if gap {
		line("")
	}
	line("%s", tally(p))
	for _, name := range slices.Sorted(maps.Keys(p.Dropped)) {
		line("Cluster %s is out of this plan: %s.", name, p.Dropped[name])
	}
}

func describeChange(change plan.Change) string {
	signs := map[revision.Action]string{revision.Create: "+", revision.Update: "~", revision.Replace: "±", revision.Delete: "-"}
	text := signs[change.Action] + " " + change.ID.String()
	switch {
	case change.Destructive:
		return fmt.Sprintf("%s  DESTRUCTIVE %s: %s", text, change.Action, change.Note)
	case change.Note != "":
		return text + "  (" + change.Note + ")"
	}
	return text
}

func describeField(field plan.Field) string {
	const longest = 100
	shorten := func(text []byte) string {
		if len(text) > longest {
			return strings.ToValidUTF8(string(text[:longest]), "") + "…"
		}
		return string(text)
	}
	before, after := shorten(field.Before), shorten(field.After)
	text := before + " → " + after
	switch {
	case field.Hidden:
		return "hidden, changed"
	case before == "null":
		text = "add " + after
	case after == "null":
		text = "remove " + before
	case before == after:
		text = "changed further in; see -o json"
	}
	if field.Varies {
		text += " (varies by cluster)"
	}
	return text
}

// tally sums a plan up in one line.
func tally(p *wire.Plan) string {
	if p.Empty() && len(p.Blocked) == 0 {
		return "No changes."
	}
	changed, destructive := 0, 0
	for _, group := range p.Groups {
		if changed += len(group.Clusters); group.Destructive {
			destructive += len(group.Clusters)
		}
	}
	text := strings.TrimSpace("Plan "+p.ID) + ": " + problem.Count(changed, "cluster") + " to change"
	if destructive > 0 {
		text += fmt.Sprintf(" (%d destructively)", destructive)
	}
	return fmt.Sprintf("%s, %d unchanged, %d blocked.", text, p.Unchanged, len(p.Blocked))
}
