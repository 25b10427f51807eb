package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
)

const (
	// longestComment is GitHub's limit, in characters.
	longestComment = 65_536
	// reserve is room to say what is missing. It includes leastContext for what was declared, however long the risks are.
	reserve, leastContext = 7_536, 2_000
)

// Markdown returns a plan for a pull request. Users' text stands only in code blocks, which it cannot end.
// The plans of add-ons that came with it follow, and all share the room of one comment.
func Markdown(p *v1.Plan, options Options) string {
	plans := p.Split()
	headings, excerpts := make([]string, len(plans)), make([][]*excerpt, len(plans))
	room := min(cmp.Or(options.MaxBytes, longestComment), longestComment) - reserve
	for i, each := range plans {
		headings[i] = heading(each, options)
		room -= len(headings[i])
		for _, b := range explain(each, options) {
			excerpts[i] = append(excerpts[i], newExcerpt(b))
		}
	}
	all := slices.Concat(excerpts...)
	if !options.Full {
		fit(all, room)
	}

	var out strings.Builder
	for i := range plans {
		if i == 0 {
			out.WriteString(headings[i] + missing(all))
		} else {
			out.WriteString("\n" + headings[i])
		}
		for _, x := range excerpts[i] {
			out.WriteString(x.markdown())
		}
	}
	if p.State == v1.PlanProposed {
		fmt.Fprintf(&out, "\nStart exactly this plan with `slipway apply --plan %s`.\n", p.ID)
	}
	return out.String()
}

// Headline sums a plan up in one line, with those of add-ons that came with it.
func Headline(p *v1.Plan) string {
	var lines []string
	for _, each := range p.Split() {
		lines = append(lines, tally(each, Options{}.noun()))
	}
	return strings.Join(lines, " ")
}

// CodeBlock returns the first lines of any text as a code block of Markdown, which the text cannot end.
func CodeBlock(text string, maxBytes int) string {
	const longestLine = 500
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if len(line) > longestLine {
			lines[i] = strings.ToValidUTF8(line[:longestLine], "") + "…"
		}
	}
	x := newExcerpt(block{lines: lines})
	x.cut(maxBytes)
	return strings.TrimPrefix(x.markdown(), "\n")
}

func heading(p *v1.Plan, options Options) string {
	text := "### " + tally(p, options.noun()) + "\n"
	if p.NeedsApproval() {
		text += fmt.Sprintf("\n> **It needs approval**, because %s.\n", plan.WhyItWaits(&p.PlanSummary))
	}
	return text
}

// excerpt is the first lines of a block.
type excerpt struct {
	block
	fence string
	shown int
}

func newExcerpt(b block) *excerpt {
	x := &excerpt{block: b, fence: "```", shown: len(b.lines)}
	x.lines = slices.Clone(b.lines)
	for i, line := range b.lines {
		x.lines[i] = problem.Printable(line)
		for strings.Contains(x.lines[i], x.fence) {
			x.fence += "`"
		}
	}
	return x
}

func (x *excerpt) markdown() string {
	if x.shown == 0 {
		return ""
	}
	title, text := "", strings.Join(x.lines[:x.shown], "\n")
	if x.title != "" {
		title = "\n**" + x.title + "**\n"
	}
	if x.shown < len(x.lines) {
		text += "\n… and " + problem.Count(len(x.lines)-x.shown, "more line")
	}
	return title + "\n" + x.fence + "diff\n" + text + "\n" + x.fence + "\n"
}

// cut keeps the lines that fit in so many bytes, and returns how many bytes they take.
func (x *excerpt) cut(room int) int {
	size := len(x.markdown())
	if size <= room {
		return size
	}
	const frame = 50 // The markup, and the line that counts the rest.
	room -= frame + len(x.title) + 2*len(x.fence)
	for x.shown = 0; x.shown < len(x.lines) && len(x.lines[x.shown]) < room; x.shown++ {
		room -= len(x.lines[x.shown]) + 1
	}
	return len(x.markdown())
}

// fit gives the room to the risks first. Those share it evenly, so that one long section does not push out the others.
func fit(excerpts []*excerpt, room int) {
	byRank := map[rank][]*excerpt{}
	for _, x := range excerpts {
		byRank[x.rank] = append(byRank[x.rank], x)
	}
	risks := byRank[rankRisk]
	slices.SortStableFunc(risks, func(a, b *excerpt) int { return cmp.Compare(len(a.markdown()), len(b.markdown())) })
	for i, x := range risks {
		room -= x.cut(room / (len(risks) - i))
	}
	room += leastContext
	for _, x := range byRank[rankContext] {
		room -= x.cut(room)
	}
	room -= leastContext
	for _, x := range byRank[rankDetail] {
		room -= x.cut(room)
	}
}

// missing says what has been cut: exactly for each section of risks, and in sum for the rest.
func missing(excerpts []*excerpt) string {
	risks, others := "", 0
	for _, x := range excerpts {
		rest := x.lines[x.shown:]
		if x.rank != rankRisk || len(rest) == 0 {
			others += len(rest)
			continue
		}
		const longestTitle = 150 // It may name a dozen clusters.
		title := cmp.Or(strings.TrimSuffix(x.title, ":"), "Documents that are saved, pruned or destroyed")
		if len(title) > longestTitle {
			title, _, _ = strings.Cut(title, ", in ")
		}
		risks += fmt.Sprintf("> - %s: %d of %s", title, len(rest), problem.Count(len(x.lines), "line"))
		severe := countSevere(rest)
		if severe > 0 {
			risks += fmt.Sprintf(", %d of them marked `!`", severe)
		}
		risks += "\n"
	}
	const where = "Read all of it with `-o text`, or in the console."
	switch {
	case risks == "" && others == 0:
		return ""
	case risks == "":
		return fmt.Sprintf(
			"\n> **The plan is too long for a comment.** It lacks %s outside the sections of risks. %s\n",
			problem.Count(others, "line"),
			where,
		)
	case others > 0:
		risks += "> - Other sections: " + problem.Count(others, "line") + "\n"
	}
	return "\n> **The plan is too long for a comment, and risks are missing.** " + where + " It lacks:\n" + risks
}

func countSevere(lines []string) (severe int) {
	for _, line := range lines {
		if strings.Contains(" "+line, " ! ") {
			severe++
		}
	}
	return severe
}
