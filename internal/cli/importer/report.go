package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Report tells what an import has written, what the user must supply, and what is not carried over.
type Report struct {
	Clusters   []string `json:"clusters"`
	Addons     []Addon  `json:"addons"`
	Secrets    []Secret `json:"secrets"`
	NotCarried []Note   `json:"notCarried"`
}

// Addon is one that has been written.
type Addon struct {
	Name     string   `json:"name"`
	From     string   `json:"from"`
	Clusters []string `json:"clusters"`
	// TurnedOff are those of the clusters in which it is turned off.
	TurnedOff []string `json:"turnedOff,omitempty"`
	// Unpinned is true if it names a chart by its repository, which slipway.lock is yet to pin.
	Unpinned bool `json:"unpinned,omitempty"`
}

// Secret is an environment variable that the folder reads a password from.
type Secret struct {
	Variable string `json:"variable"`
	Origin
	Clusters []string `json:"clusters"`
}

func (r *Report) addAddon(fleet *Fleet, a *addon) {
	added := Addon{Name: a.name, From: fleet.unhide(a.units[0].Subject)}
	for _, u := range a.units {
		added.Clusters = append(added.Clusters, u.Cluster)
		added.Unpinned = added.Unpinned || u.Release != nil && u.Release.Chart.Repo != ""
		if u.turnedOff {
			added.TurnedOff = append(added.TurnedOff, u.Cluster)
		}
	}
	r.Addons = append(r.Addons, added)
}

func (r *Report) addSecret(variable, cluster string, fleet *Fleet, origin Origin) {
	i := slices.IndexFunc(r.Secrets, func(s Secret) bool { return s.Variable == variable })
	if i < 0 {
		i = len(r.Secrets)
		origin.Description = fleet.unhide(origin.Description)
		origin.Command = fleet.unhide(origin.Command)
		r.Secrets = append(r.Secrets, Secret{Variable: variable, Origin: origin})
	}
	if !slices.Contains(r.Secrets[i].Clusters, cluster) {
		r.Secrets[i].Clusters = append(r.Secrets[i].Clusters, cluster)
	}
}

// Text returns the report for people, with what needs the most care last.
func (r *Report) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ADD-ON\tFROM\tCLUSTERS")
	for _, a := range r.Addons {
		clusters := slices.Clone(a.Clusters)
		for i, name := range clusters {
			if slices.Contains(a.TurnedOff, name) {
				clusters[i] += " (turned off)"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", a.Name, problem.Printable(a.From), strings.Join(clusters, ", "))
	}
	_ = table.Flush() // A builder takes all.
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			text.WriteString("\n" + title + "\n")
		}
		for _, line := range lines {
			text.WriteString("  " + problem.Printable(line) + "\n")
		}
	}
	section("Not needed in Slipway:", r.foldedLines(NotNeeded))
	section("Settings that are not carried over:", r.lines(Dropped))
	section("Written, but turned off in the cluster's file until you have dealt with this:", r.lines(TurnedOff))
	section("Not imported:", r.lines(NotImported))
	var secrets []string
	for _, s := range r.Secrets {
		secrets = append(secrets, s.Variable+": "+s.Description+", at "+s.Position.String()+r.only(s.Clusters))
		if s.Command != "" {
			secrets = append(secrets, "  "+s.Command)
		}
	}
	section("Secrets are not in the files. Set these variables before you lint or apply:", secrets)
	return text.String()
}

// foldedLines has one line for all the fields of a file that have one message.
func (r *Report) foldedLines(effect Effect) (lines []string) {
	notes := slices.DeleteFunc(slices.Clone(r.NotCarried), func(note Note) bool { return note.Effect != effect })
	for _, group := range groupBy(notes, func(a, b Note) bool { return a.File == b.File && a.Message == b.Message }) {
		var numbers, fields []string
		for _, note := range group {
			numbers = append(numbers, strconv.Itoa(note.Line))
			field := cmp.Or(note.Field, note.Subject)
			if !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
		lines = append(lines, fmt.Sprintf("%s:%s: %s: %s", group[0].File, strings.Join(slices.Compact(numbers), ","), strings.Join(fields, ", "), group[0].Message))
	}
	return lines
}

// lines returns the notes that have an effect.
func (r *Report) lines(effect Effect) (lines []string) {
	for _, note := range r.NotCarried {
		if note.Effect == effect {
			parts := slices.DeleteFunc([]string{note.Position.String(), note.Subject, note.Field, note.Message}, func(part string) bool {
				return part == ""
			})
			lines = append(lines, strings.Join(parts, ": ")+r.only(note.Clusters))
		}
	}
	return lines
}

// only names some clusters, unless they are all.
func (r *Report) only(clusters []string) string {
	if len(clusters) == 0 || len(clusters) >= len(r.Clusters) {
		return ""
	}
	return " (in " + strings.Join(clusters, ", ") + ")"
}
