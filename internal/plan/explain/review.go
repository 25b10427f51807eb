package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// width is where the items of an entry go on to another line. No item is ever broken or cut.
const width = 160

// section writes its clusters in the title if all entries have the same, and otherwise with each entry.
// That they are all of the plan's is said only once.
func (e *explainer) section(section v1.ReviewSection) {
	entries := slices.DeleteFunc(slices.Clone(section.Entries), func(entry v1.ReviewEntry) bool { return entry.Extra && !e.Full })
	if len(entries) == 0 {
		return
	}
	title := section.Title
	shared := !slices.ContainsFunc(section.Entries, func(entry v1.ReviewEntry) bool { return entry.Scope != entries[0].Scope })
	everywhere := entries[0].Scope == 0
	if shared && (!everywhere || !e.namedAll || section.Kind == v1.SectionDestructive) {
		title += ", in " + e.scope(entries[0].Scope)
		e.namedAll = e.namedAll || everywhere
	}
	var lines []string
	for _, entry := range entries {
		where := ""
		if !shared {
			where = "  [" + e.scope(entry.Scope) + "]"
		}
		lines = append(lines, e.entry(section.Kind, entry, where)...)
	}
	if section.More != "" && !e.Full {
		lines = append(lines, "… "+section.More+"; --full lists them")
	}
	e.addAs(rankOfSection(section.Kind), title+":", lines)
}

func rankOfSection(kind v1.SectionKind) rank {
	switch kind {
	case v1.SectionDeclared:
		return rankContext
	case v1.SectionCreated, v1.SectionRepeated:
		return rankDetail
	default:
		return rankRisk
	}
}

func (e *explainer) scope(scope int) string {
	const mostNamed = 3
	clusters := e.review.Scopes[scope]
	if scope == 0 && len(clusters) > mostNamed {
		return "all " + problem.Count(len(clusters), e.noun()) + " of the plan"
	}
	return e.names(clusters)
}

func (e *explainer) entry(kind v1.SectionKind, entry v1.ReviewEntry, where string) []string {
	head := sign(entry.Action) + entry.Subject
	if entry.Severe && len(entry.Items) == 0 && entry.Action == "" {
		head = "! " + head
	}
	if kind == v1.SectionDestructive {
		head += fmt.Sprintf("  DESTRUCTIVE %s", entry.Action)
	}
	items := make([]string, len(entry.Items))
	for i, item := range entry.Items {
		items[i] = item.Text
		if item.Severe && kind != v1.SectionDestructive {
			items[i] = "! " + item.Text
		}
	}
	var lines []string
	switch {
	case kind == v1.SectionImages && len(items) > 1 && e.packs: // The restarts name them.
		lines = wrap(head, []string{problem.Count(len(items), "object")}, "")
	case kind == v1.SectionRestarts && e.packs:
		lines = wrap(head, withKindsOnce(items), ", ")
	case kind == v1.SectionImages || kind == v1.SectionRestarts:
		lines = wrap(head, items, ", ")
	case len(items) <= 1 || e.packs:
		lines = wrap(head, items, "; ")
	default:
		lines = []string{head + ":"}
		for _, item := range items {
			lines = append(lines, "    "+item)
		}
	}
	lines[0] += where
	if e.Full {
		for _, detail := range entry.Details {
			lines = append(lines, "    "+detail)
		}
	}
	return lines
}

func countItems(review *v1.Review) (items int) {
	for _, section := range review.Sections {
		for _, entry := range section.Entries {
			if !entry.Extra {
				items += max(1, len(entry.Items))
			}
		}
	}
	return items
}

// withKindsOnce writes "Deployment a, Deployment b" as "Deployment a, b".
func withKindsOnce(objects []string) []string {
	slices.Sort(objects)
	previous := ""
	for i, object := range objects {
		kind, name, _ := strings.Cut(object, " ")
		if kind == previous {
			objects[i] = name
		}
		previous = kind
	}
	return objects
}

func wrap(head string, items []string, separator string) []string {
	lines := []string{head}
	for i, item := range items {
		last := &lines[len(lines)-1]
		fits := utf8.RuneCountInString(*last+separator+item) <= width
		switch {
		case i == 0 && (fits || len(items) == 1):
			*last += ": " + item
		case i == 0:
			*last += ":"
			lines = append(lines, "    "+item)
		case fits:
			*last += separator + item
		default:
			*last += strings.TrimSpace(separator)
			lines = append(lines, "    "+item)
		}
	}
	return lines
}

// additions writes the content of new documents and records.
func (e *explainer) additions(p *v1.Plan) {
	const mostLines = 30
	for _, addition := range p.Additions {
		lines := []string{sign(addition.Action) + addition.ObjectID.String()}
		for _, field := range addition.Fields {
			value := string(field.After)
			if field.Hidden {
				value = "(hidden)"
			}
			lines = append(lines, "    "+field.Label+": "+value)
		}
		if len(lines) > mostLines && !e.Full {
			lines = append(lines[:mostLines-1], fmt.Sprintf("    … and %d more; --full shows all", len(lines)-mostLines+1))
		}
		e.addAs(rankDetail, "", lines)
	}
	for _, changes := range p.Records {
		var lines []string
		for i, sample := range changes.Samples {
			var values []string
			for _, key := range slices.Sorted(maps.Keys(sample)) {
				values = append(values, key+"="+sample[key])
			}
			lines = append(lines, "+ Record "+changes.Catalog+"/"+changes.Added[i]+"  "+strings.Join(values, ", "))
		}
		for _, name := range changes.Added[len(changes.Samples):] {
			lines = append(lines, "+ Record "+changes.Catalog+"/"+name)
		}
		e.addAs(rankDetail, "", e.few(lines))
	}
}

// Objects returns those of one cluster for a terminal: each in full if it was opened, and otherwise by its name.
func Objects(objects *v1.PlanObjects) string {
	var out strings.Builder
	for _, object := range objects.Objects {
		head := sign(object.Action) + object.ObjectID.String()
		if object.Lines != nil {
			head = fmt.Sprintf("--- # %s %s, in cluster %s", object.Action, object.ObjectID, objects.Cluster)
		}
		if object.Note != "" {
			head += "  (" + object.Note + ")"
		}
		fmt.Fprintln(&out, problem.Printable(head))
		for _, line := range object.Lines {
			fmt.Fprintln(&out, problem.Printable(line[:1]+" "+line[1:]))
		}
	}
	return out.String()
}
