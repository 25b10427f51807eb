// Package explain writes a plan for people: as text for a terminal, or as Markdown for a pull request.
package explain

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// Options tell how much to write.
type Options struct {
	// Full leaves nothing out. Otherwise a long plan is cut short, but never by a risk.
	Full bool
	// Noun is what the plan changes, if that is not clusters.
	Noun string
	// MaxBytes makes Markdown shorter than one comment, unless it is zero.
	MaxBytes int
}

func (o Options) noun() string { return cmp.Or(o.Noun, "cluster") }

// block is a paragraph. Its title holds only names that are safe anywhere; users' text stands in its lines.
type block struct {
	title string
	lines []string
	rank  rank
}

// rank tells which blocks give way first, where not all of them fit.
type rank int

const (
	rankRisk rank = iota
	rankContext
	rankDetail
)

type explainer struct {
	Options
	review *v1.Review
	// addon is the one whose own plan it is, or "".
	addon string
	// left holds the clusters that have left the plan.
	left   map[string]string
	blocks []block
	// room is how many more lines of harmless changes are written.
	room int
	// namedAll tells that a title has named all of the plan's clusters, and packs that the review is long.
	namedAll, packs bool
	// live tells that the groups are those of a dry run.
	live bool
}

// screenful is the room for changes that are no risk. They get less if the plan would be longer than longestPlan.
const screenful, longestPlan = 70, 135

// length counts the lines so far.
func (e *explainer) length() (lines int) {
	for _, b := range e.blocks {
		lines += len(b.lines) + 2
	}
	return lines
}

func explain(p *v1.Plan, options Options) []block {
	e := &explainer{Options: options, room: screenful, addon: p.Addon}
	e.left, e.review = p.DroppedClusters(), p.Review
	if e.review == nil { // An older server sends none.
		reviewed := *p
		plan.AddReview(&reviewed)
		e.review = reviewed.Review
	}
	e.packs = countItems(e.review) > screenful && !e.Full
	e.staleness(p)
	e.commit(p)
	e.section(e.review.Section(v1.SectionDeclared))
	e.addAs(rankOfDocuments(p), "", documents(p))
	e.additions(p)
	var edits []string
	for _, edit := range p.Edits {
		lines := e.change(edit)
		if edit.Kind == "Record" {
			edits = append(edits, lines...)
		} else {
			e.addAs(rankDetail, "", lines)
		}
	}
	e.addAs(rankDetail, "", e.few(edits))
	for _, breaking := range p.Breaking {
		e.add("Breaking changes in template "+breaking.Template+":", breaking.Changes)
		e.causes("Moving to "+breaking.Template+" would block %s:", breaking.WouldBlock)
	}
	e.takeovers(p.Takeovers)
	for _, section := range e.review.Sections {
		if section.Kind != v1.SectionDeclared {
			e.section(section)
		}
	}
	if p.Takeovers == nil {
		e.room = max(min(screenful, longestPlan-e.length()), e.roomForFew(p.Groups))
	}
	e.groups("In", p.Groups)
	e.steps(p.Steps)
	e.causes("Blocked, %s:", p.Blocked)
	live := p.Live
	if live != nil {
		e.room, e.live = screenful, true
		e.groups("Live, in", live.Groups)
		e.causes("The dry run is refused in %s:", live.Refused)
		e.add("No dry run:", e.byReason(live.Unasked))
	}
	e.add("Out of this plan:", e.byReason(p.Dropped))
	e.outlook(p)
	return e.blocks
}

func (e *explainer) add(title string, lines []string) { e.addAs(rankContext, title, lines) }

func (e *explainer) addAs(rank rank, title string, lines []string) {
	if len(lines) > 0 {
		e.blocks = append(e.blocks, block{title, lines, rank})
	}
}

func rankOfDocuments(p *v1.Plan) rank {
	if len(p.Pruned)+len(p.Destroys) > 0 {
		return rankRisk
	}
	return rankContext
}

// takeovers sums up who loses what. All of its differences are to be approved, so none of them is cut.
func (e *explainer) takeovers(all []v1.PlanTakeover) {
	var lines []string
	for _, t := range all {
		lines = append(lines, fmt.Sprintf("%s from %s, in cluster %s", problem.Count(len(t.Objects), "object"), t.From, t.Cluster))
		for _, id := range t.Restarts {
			lines = append(lines, "  ! the pods of "+id.String()+" restart")
		}
	}
	if lines != nil {
		e.room = math.MaxInt32
		e.add("Take over, in place:", append(lines, "Stop each of these tools first, or it may undo the changes or delete the objects."))
	}
}

// steps writes what happens to machines. The destructive steps among them stand in the groups too.
func (e *explainer) steps(all []v1.DriverSteps) {
	const most = 3
	for i, group := range all {
		if i == most && !e.Full {
			e.add("", []string{fmt.Sprintf("… and steps on the machines of %s more; --full shows all", problem.Count(len(all)-most, "group"))})
			return
		}
		lines := make([]string, len(group.Steps))
		for j, step := range group.Steps {
			lines[j] = fmt.Sprintf("%d. %s", j+1, step)
		}
		e.add("On the machines of "+e.names(group.Clusters)+":", lines)
	}
}

// few cuts a list of remarks short.
func (e *explainer) few(lines []string) []string {
	const most = 10
	if e.Full || len(lines) <= most {
		return lines
	}
	return append(lines[:most-1:most-1], fmt.Sprintf("… and %d more; --full shows all", len(lines)-most+1))
}

func documents(p *v1.Plan) (lines []string) {
	for _, template := range p.Templates {
		lines = append(lines, "Publish template "+template)
	}
	for _, catalog := range p.Catalogs {
		lines = append(lines, "Save catalog "+catalog+records(p.Records, catalog))
	}
	for _, ref := range p.Saved() {
		lines = append(lines, "Save "+ref.Kind.Info().Noun+" "+ref.Name)
	}
	if len(p.Created) > 0 {
		lines = append(lines, "Create "+problem.Names("cluster", p.Created))
	}
	if len(p.SpecOnly) > 0 {
		lines = append(lines, "Update the spec, and no object, of "+problem.Names("cluster", p.SpecOnly))
	}
	if len(p.Unheld) > 0 {
		lines = append(lines, "Release "+problem.Names("cluster", p.Unheld)+" as the backup has them")
	}
	for _, kind := range v1.StoredKinds() {
		var names []string
		for _, ref := range p.Adopted {
			if ref.Kind == kind {
				names = append(names, ref.Name)
			}
		}
		if names != nil {
			lines = append(lines, "Note that the source "+problem.Quote(p.Source)+" has "+problem.Names(string(kind), names)+" as stored")
		}
	}
	for _, cancelled := range p.Cancels {
		if cancelled.Clusters == nil {
			lines = append(lines, "Cancel the waiting plan "+cancelled.Plan)
		} else {
			lines = append(lines, "Cancel what plan "+cancelled.Plan+" waits to do to "+problem.Names("cluster", cancelled.Clusters))
		}
	}
	for _, ref := range p.Pruned {
		lines = append(lines, "PRUNE "+ref.String()+": "+howPruned(ref.Kind))
	}
	for _, name := range p.Destroys {
		lines = append(lines, "DESTROY cluster "+name+": destroy or reset its machines, if Slipway has built it, and free its records")
	}
	return lines
}

func howPruned(kind v1.Kind) string {
	switch kind {
	case v1.KindCluster:
		return "forget it; it keeps running and holds its records"
	case v1.KindAddon:
		return "delete it, and remove it from every cluster"
	default:
		return "delete it, unless it is in use"
	}
}

func records(all []v1.RecordChanges, catalog string) (text string) {
	for _, c := range all {
		for i, names := range [][]string{c.Added, c.Changed, c.Archived} {
			if c.Catalog == catalog && len(names) > 0 {
				text += map[bool]string{true: ": ", false: "; "}[text == ""] + []string{"add ", "change ", "archive "}[i] + problem.Names("record", names)
			}
		}
	}
	return text
}

// causes lists why some clusters are held up, each cause once. Their names may be what is wrong, so they stay out of the title.
func (e *explainer) causes(title string, blocked []v1.BlockedCluster) {
	clusters, order := map[string][]string{}, []string{}
	for _, b := range blocked {
		for _, p := range b.Errors {
			if b.Addon != "" && b.Addon != e.addon {
				p.Message = "add-on " + b.Addon + ": " + p.Message
			}
			if clusters[p.Message] == nil {
				order = append(order, p.Message)
			}
			clusters[p.Message] = append(clusters[p.Message], b.Cluster)
		}
	}
	lines := make([]string, len(order))
	for i, message := range order {
		lines[i] = e.names(slices.Compact(clusters[message])) + ": " + message
	}
	e.add(fmt.Sprintf(title, problem.Count(countBlocked(blocked), e.noun())), e.few(lines))
}

// countBlocked counts a cluster once, however many of its add-ons are blocked.
func countBlocked(blocked []v1.BlockedCluster) int {
	clusters := sets.New[string]()
	for _, b := range blocked {
		clusters.Insert(b.Cluster)
	}
	return clusters.Len()
}

func (e *explainer) byReason(reasons map[string]string) (lines []string) {
	clusters := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(reasons)) {
		clusters[reasons[name]] = append(clusters[reasons[name]], name)
	}
	for _, reason := range slices.Sorted(maps.Keys(clusters)) {
		lines = append(lines, e.names(clusters[reason])+": "+reason)
	}
	return e.few(lines)
}

func (e *explainer) names(clusters []string) string {
	const mostListed = 12
	if len(clusters) > 1 && (e.Full || len(clusters) <= mostListed) {
		return problem.Plural(e.noun()) + " " + strings.Join(clusters, ", ")
	}
	return problem.Names(e.noun(), clusters)
}

// tally sums a plan up in one line.
func tally(p *v1.Plan, noun string) string {
	destroyed := func(name string) bool { return slices.Contains(p.Destroys, name) }
	count := func(groups []v1.ChangeGroup) (int, int) {
		changed, destructive := sets.New[string](), sets.New[string]()
		for _, group := range groups {
			names := slices.DeleteFunc(slices.Clone(staying(group.Clusters, p.DroppedClusters())), destroyed)
			changed.Insert(names...)
			if group.Destructive {
				destructive.Insert(names...)
			}
		}
		return changed.Len(), destructive.Len()
	}
	text := "No changes."
	changed, destructive := count(p.Groups)
	if !p.Empty() || len(p.Blocked) > 0 {
		text = strings.TrimSpace("Plan "+p.ID) + ": "
		if p.Addon != "" {
			text += "add-on " + p.Addon + ", "
		}
		text += problem.Count(changed, noun) + " to change"
		if destructive > 0 {
			text += fmt.Sprintf(" (%d destructively)", destructive)
		}
		if len(p.Destroys) > 0 {
			text += fmt.Sprintf(", %d to destroy", len(p.Destroys))
		}
		text = fmt.Sprintf("%s, %d unchanged, %d blocked.", text, p.Unchanged, countBlocked(p.Blocked))
	}
	hidden := plan.HiddenByPatches(&p.PlanSummary)
	if hidden != nil {
		text += " A patch hides a change in " + problem.Count(len(hidden), noun) + "."
	}
	live := p.Live
	if live != nil {
		changed, _ := count(live.Groups)
		text += fmt.Sprintf(
			" Live: %d would change, %d would not, %d refused, %d not tried.",
			changed,
			live.Unchanged,
			len(live.Refused),
			len(live.Unasked),
		)
	}
	return text
}
