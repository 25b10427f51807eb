package explain_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

func update(before, after string) v1.ChangeGroup {
	quote := func(text string) json.RawMessage {
		quoted, _ := json.Marshal(text)
		return quoted
	}
	return v1.ChangeGroup{Clusters: []string{"a"}, Changes: []v1.ObjectChange{{
		Action: v1.ActionUpdate, ObjectID: v1.ObjectID{Kind: "W", Name: "w"}, Fields: []v1.FieldChange{{Label: "v", Before: quote(before), After: quote(after)}},
	}}}
}

func TestALongPlanIsCutShortButNeverByADestructiveStep(t *testing.T) {
	var p v1.Plan
	for i := range 500 {
		p.Groups = append(p.Groups, update("x", fmt.Sprint(i)))
		p.Blocked = append(p.Blocked, v1.BlockedCluster{Cluster: fmt.Sprint("b", i), Errors: v1.Problems{{Message: fmt.Sprint("cause ", i)}}})
	}
	p.Groups = append(p.Groups, v1.ChangeGroup{Clusters: []string{"z"}, Destructive: true, Changes: []v1.ObjectChange{
		{Action: v1.ActionDelete, ObjectID: v1.ObjectID{Kind: "Namespace", Name: "data"}, Destructive: true},
	}})
	text := explain.Text(&p, explain.Options{})
	if n := strings.Count(text, "\n"); n > 100 || !strings.Contains(text, "- Namespace data  DESTRUCTIVE") || !strings.Contains(text, "482 more groups") {
		t.Errorf("got %d lines:\n%s", n, text)
	}
	if full := explain.Text(&p, explain.Options{Full: true}); !strings.Contains(full, `"499"`) || !strings.Contains(full, "cause 499") {
		t.Errorf("the full plan lacks something")
	}
}

func TestALongValueIsShownWhereItChanges(t *testing.T) {
	long := strings.Repeat("same ", 100)
	for want, group := range map[string]v1.ChangeGroup{
		"same old\" → …":                    update(long+"old", long+"new"),
		"    b\n        - c\n        + C\n": update("a\nb\nc\nd\n", "a\nb\nC\nd\n"),
	} {
		if got := explain.Text(&v1.Plan{PlanSummary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}}}, explain.Options{}); !strings.Contains(got, want) {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "\n````\n<script>@everyone\x1b[2J\n"
	p := &v1.Plan{PlanSummary: v1.PlanSummary{
		Groups:  []v1.ChangeGroup{update("a\n", hostile)},
		Blocked: []v1.BlockedCluster{{Cluster: hostile, Errors: v1.Problems{{Message: hostile}}}},
	}}
	fence := ""
	for line := range strings.Lines(explain.Markdown(p, explain.Options{})) {
		switch ticks := strings.TrimSuffix(strings.TrimSpace(line), "diff"); {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = ticks
		case fence != "" && strings.HasPrefix(ticks, fence):
			fence = ""
		case fence == "" && (strings.Contains(line, "<script>") || strings.Contains(line, "@everyone")):
			t.Errorf("outside a code block: %q", line)
		}
	}
	if text := explain.Text(p, explain.Options{}); strings.Contains(text, "\x1b") {
		t.Errorf("got %q", text)
	}
}

func TestAPlanOfTenThousandClustersWhoseRisksAllDifferIsTwoScreens(t *testing.T) {
	deletion := v1.ObjectChange{Action: v1.ActionDelete, ObjectID: v1.ObjectID{Kind: "Namespace", Name: "n0"}, Destructive: true, Elsewhere: map[string]string{}}
	update := v1.ObjectChange{Action: v1.ActionUpdate, ObjectID: v1.ObjectID{Kind: "Deployment", Name: "web"}}
	group := v1.ChangeGroup{Destructive: true}
	for i := range 10_000 {
		name := fmt.Sprint("c", i)
		group.Clusters = append(group.Clusters, name)
		deletion.Elsewhere[name] = fmt.Sprint("Namespace n", i)
		update.Risks = append(update.Risks, v1.Risk{Kind: v1.SectionImages, Text: fmt.Sprint("a:1 → a:2.", i), Clusters: []string{name}})
	}
	group.Changes = []v1.ObjectChange{deletion, update}
	p := &v1.Plan{PlanSummary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}}, Dropped: map[string]string{"c0": "it has changed"}}
	text := explain.Text(p, explain.Options{})
	if n := strings.Count(text, "\n"); n > 100 || !strings.Contains(text, "9979 more like these, in 9979 clusters") || !strings.Contains(text, "9999 clusters to change") {
		t.Errorf("got %d lines:\n%s", n, text)
	}
	if full := explain.Text(p, explain.Options{Full: true}); strings.Count(full, "DESTRUCTIVE") != 9999 {
		t.Errorf("the full plan lacks a step")
	}
}

func deletions(count int) (changes []v1.ObjectChange) {
	for i := range count {
		changes = append(changes, v1.ObjectChange{Action: v1.ActionDelete, ObjectID: v1.ObjectID{Kind: "ConfigMap", Name: fmt.Sprintf("settings-of-team-%04d", i)}})
	}
	return changes
}

func TestAFewOtherChangesAreShownAfterManyRisks(t *testing.T) {
	t.Parallel()
	group := update("old", "new")
	group.Changes = append(group.Changes, deletions(200)...)
	if got := explain.Text(&v1.Plan{PlanSummary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}}}, explain.Options{}); !strings.Contains(got, `v: "old" → "new"`) {
		t.Errorf("got %s", got)
	}
}

func TestMarkdownThatIsTooLongKeepsItsRisks(t *testing.T) {
	const longestComment, admin = 65_536, "! Group a gets ClusterRole cluster-admin"
	markdown := func(deleted, edited int) string {
		binding := v1.ObjectChange{Action: v1.ActionCreate, ObjectID: v1.ObjectID{Kind: "ClusterRoleBinding", Name: "b"}}
		binding.Risks = []v1.Risk{{Kind: v1.SectionRBAC, Text: admin[2:], Severe: true}}
		p := &v1.Plan{PlanSummary: v1.PlanSummary{Templates: []string{"edge v2"}}}
		p.Groups = []v1.ChangeGroup{{Clusters: []string{"a"}, Changes: append(deletions(deleted), binding)}}
		for i := range edited {
			p.Edits = append(p.Edits, update("x", strings.Repeat("y", 90)+fmt.Sprint(i)).Changes...)
		}
		got := explain.Markdown(p, explain.Options{})
		if len(got) > longestComment || !strings.Contains(got, admin) || !strings.Contains(got, "Publish template edge v2") || strings.Count(got, "```")%2 != 0 {
			t.Errorf("got %d bytes, which end in\n%s", len(got), got[len(got)-1000:])
		}
		return got
	}
	t.Run("the rest goes first", func(t *testing.T) {
		t.Parallel()
		if got := markdown(1000, 1000); strings.Count(got, "- ConfigMap") != 1000 || strings.Contains(got, "risks are missing") || !strings.Contains(got, "too long") {
			t.Errorf("got\n%s", got[len(got)-1000:])
		}
	})
	t.Run("the risks that do not fit are counted", func(t *testing.T) {
		t.Parallel()
		got := markdown(3000, 0)
		if want := fmt.Sprintf("- Deleted, in cluster a: %d of 3000 lines\n", 3000-strings.Count(got, "- ConfigMap")); !strings.Contains(got, want) {
			t.Errorf("got\n%s\nwant %s", got[len(got)-1000:], want)
		}
	})
}

func TestThePlansOfAddonsShareOneComment(t *testing.T) {
	t.Parallel()
	p := &v1.Plan{}
	for i := range 10 {
		group := v1.ChangeGroup{Addon: fmt.Sprint("addon-", i), Clusters: []string{"a"}, Destructive: true}
		for j := range 1000 {
			id := v1.ObjectID{Kind: "Namespace", Name: fmt.Sprintf("team-%d-%d", i, j)}
			group.Changes = append(group.Changes, v1.ObjectChange{ObjectID: id, Action: v1.ActionDelete, Destructive: true})
		}
		p.AddAddonPlan(&v1.Plan{PlanSummary: v1.PlanSummary{Groups: []v1.ChangeGroup{group}}, Intent: v1.Intent{Addon: group.Addon}})
	}

	comment := explain.Markdown(p, explain.Options{})
	if len(comment) > 65_536 || !strings.Contains(comment, "risks are missing") {
		t.Errorf("the comment has %d bytes, and begins with %.300s", len(comment), comment)
	}
	for i := range 10 {
		if !strings.Contains(comment, fmt.Sprintf("add-on addon-%d,", i)) || !strings.Contains(comment, fmt.Sprintf("team-%d-0 ", i)) {
			t.Errorf("the comment lacks the heading or the first deletion of add-on %d", i)
		}
	}
}
