package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// groups writes what the review has not told of each group, while there is room.
func (e *explainer) groups(title string, groups []v1.ChangeGroup) {
	omitted, clusters, shown := 0, 0, false
	for _, group := range groups {
		names := staying(group.Clusters, e.left)
		changes := e.unfolded(group.Changes)
		switch {
		case len(changes) == 0 || len(names) == 0:
		case e.room <= 0 && !e.Full && shown && !slices.ContainsFunc(changes, e.mustShow):
			omitted, clusters = omitted+1, clusters+len(names)
		default:
			shown = true
			if names[0] != group.Clusters[0] {
				renameFor(names[0], changes)
			}
			e.addAs(e.rankOfChanges(changes), title+" "+e.owner(group)+e.names(names)+":", e.changes(changes))
		}
	}
	if omitted > 0 {
		e.addAs(
			rankDetail,
			"",
			[]string{fmt.Sprintf("… and %s of %s; --full shows all", problem.Count(omitted, "more group"), problem.Count(clusters, e.noun()))},
		)
	}
}

// owner names the add-on that a group belongs to, unless it is the plan's own.
func (e *explainer) owner(group v1.ChangeGroup) string {
	if group.Addon == "" || group.Addon == e.addon {
		return ""
	}
	return "add-on " + group.Addon + " of "
}

func (e *explainer) rankOfChanges(changes []v1.ObjectChange) rank {
	if slices.ContainsFunc(changes, e.mustShow) {
		return rankContext
	}
	return rankDetail
}

// roomForFew returns the lines that the groups take if those are few, and otherwise 0. Many risks must not crowd out a small change.
func (e *explainer) roomForFew(groups []v1.ChangeGroup) (lines int) {
	const few = 20
	for _, group := range groups {
		changes := e.unfolded(group.Changes)
		if len(changes) > 0 {
			lines += 2
		}
		for _, change := range changes {
			lines += len(e.change(change))
			if lines > few {
				return 0
			}
		}
	}
	return lines
}

// mustShow reports whether a change is destructive and in no review, as those of a dry run are.
func (e *explainer) mustShow(change v1.ObjectChange) bool { return e.live && change.Destructive }

func staying(clusters []string, left map[string]string) []string {
	if len(left) == 0 {
		return clusters
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(name string) bool { return left[name] != "" })
}

// renameFor gives objects the names that they have in a cluster, as far as those are known.
func renameFor(cluster string, changes []v1.ObjectChange) {
	for i, change := range changes {
		name, found := strings.CutPrefix(change.Elsewhere[cluster], change.Kind+" ")
		if found {
			changes[i].Namespace, changes[i].Name = "", name
			changes[i].Elsewhere = maps.Clone(change.Elsewhere)
			delete(changes[i].Elsewhere, cluster)
		}
	}
}

// unfolded leaves out what the review tells of. It has every deletion, with its exact name, even in the full plan.
func (e *explainer) unfolded(all []v1.ObjectChange) (changes []v1.ObjectChange) {
	for _, change := range all {
		if change.Folded && (!e.Full || change.Action.IsWholeStep()) {
			continue
		}
		if !e.Full {
			change.Fields = slices.DeleteFunc(slices.Clone(change.Fields), func(f v1.FieldChange) bool { return f.Folded })
		}
		changes = append(changes, change)
	}
	return changes
}

func (e *explainer) changes(changes []v1.ObjectChange) (lines []string) {
	var left []v1.ObjectID
	for _, change := range e.byWeight(changes) {
		const fewestLines = 10 // Less of a long object would tell nothing.
		described := e.change(change)
		most := max(e.room, 1)
		switch {
		case e.Full || len(described) <= e.room:
		case e.room < fewestLines && !e.mustShow(change):
			left = append(left, change.ObjectID)
			e.room = 0
			continue
		case len(described) > most:
			described = append(described[:most:most], fmt.Sprintf("    … and %d more lines; --full shows all", len(described)-most))
		}
		lines = append(lines, described...)
		e.room -= len(described)
	}
	e.room -= 2
	if left != nil {
		lines = append(
			lines,
			fmt.Sprintf("… and other changes to %s", plan.CountKinds(left)),
			"--full shows all of them, and --object KIND/NAME one object in full",
		)
	}
	return lines
}

// byWeight puts workloads first and CRDs last, if not all changes will be shown.
func (e *explainer) byWeight(changes []v1.ObjectChange) []v1.ObjectChange {
	lines := 0
	for _, change := range changes {
		lines += 1 + len(change.Fields)
	}
	if e.Full || lines <= e.room {
		return changes
	}
	weight := func(c v1.ObjectChange) int { return map[string]int{"apps": -1, "apiextensions.k8s.io": 1}[c.APIGroup] }
	return slices.SortedStableFunc(slices.Values(changes), func(a, b v1.ObjectChange) int { return weight(a) - weight(b) })
}

func sign(action v1.Action) string {
	return map[v1.Action]string{
		v1.ActionCreate: "+ ", v1.ActionUpdate: "~ ", v1.ActionReplace: "± ", v1.ActionDelete: "- ", v1.ActionAbandon: "? ",
		v1.ActionRun: "> ", v1.ActionSkip: "? ",
	}[action]
}

func (e *explainer) change(change v1.ObjectChange) []string {
	head := sign(change.Action) + change.ObjectID.String()
	others := staying(slices.Sorted(maps.Keys(change.Elsewhere)), e.left)
	if len(others) > 0 {
		head += "  (its name varies; in " + others[0] + ": " + change.Elsewhere[others[0]] + ")"
	}
	switch {
	case e.mustShow(change):
		head += fmt.Sprintf("  DESTRUCTIVE %s: %s", change.Action, change.Note)
	case !change.Destructive && change.Note != "":
		head += "  (" + change.Note + ")"
	}
	lines := []string{head}
	for _, field := range change.Fields {
		lines = append(lines, e.field(field)...)
	}
	return lines
}

func (e *explainer) field(field v1.FieldChange) []string {
	label := "    " + cmp.Or(field.Label, field.Path, "(all of it, since a secret was read as its structure)") + ": "
	if field.Hidden {
		return []string{label + "hidden, changed"}
	}
	var before, after string
	lines := []string{label + e.values(field.Before, field.After)}
	if json.Unmarshal(field.Before, &before) == nil && json.Unmarshal(field.After, &after) == nil && strings.Contains(before, "\n") &&
		strings.Contains(after, "\n") {
		lines = append([]string{strings.TrimRight(label, " ")}, e.textDiff(before, after)...)
	}
	if len(lines) > 1 && field.Varies {
		lines[0] += " (varies by " + e.noun() + ")"
		return lines
	}
	const mostShown = 2
	for i, other := range field.Others {
		if i == mostShown && !e.Full {
			lines[len(lines)-1] += ", and more"
			break
		}
		lines = append(lines, "      varies; in "+other.Cluster+": "+e.values(other.Before, other.After))
	}
	return lines
}

func (e *explainer) values(before, after json.RawMessage) string {
	old := string(before)
	now := string(after)
	if !e.Full {
		old, now = plan.Shorten(old, now)
	}
	field := (v1.FieldChange{Before: before, After: after})
	switch {
	case field.Adds():
		return "add " + now
	case field.Removes():
		return "remove " + old
	}
	return old + " → " + now
}

// textDiff compares two texts line by line.
func (e *explainer) textDiff(before, after string) (lines []string) {
	diff, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), 1) // Its own edits are consistent.
	for _, hunk := range diff.Hunks {
		for _, line := range hunk.Lines {
			sign := map[udiff.OpKind]string{udiff.Delete: "-", udiff.Insert: "+", udiff.Equal: " "}[line.Kind]
			lines = append(lines, "      "+sign+" "+strings.TrimSuffix(line.Content, "\n"))
		}
	}
	return e.few(lines)
}
