package explain

import (
	"fmt"
	"strings"

	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Text returns a plan for a terminal.
func Text(p *wire.Plan, options Options) string {
	var out strings.Builder
	for _, b := range explain(p, options) {
		indent := ""
		if b.title != "" {
			indent = "  "
			fmt.Fprintln(&out, b.title)
		}
		for _, line := range b.lines {
			fmt.Fprintln(&out, indent+problem.Printable(line))
		}
		fmt.Fprintln(&out)
	}
	return out.String() + tally(p, options.noun()) + "\n"
}

// longestComment stays under the 65,536 characters that GitHub allows a comment.
const longestComment = 60_000

// Markdown returns a plan for a pull request. Users' text stands only in code blocks, which it cannot end.
func Markdown(p *wire.Plan, options Options) string {
	var out strings.Builder
	fmt.Fprintf(&out, "### %s\n", tally(p, options.noun()))
	if p.NeedsApproval() {
		fmt.Fprintf(&out, "\n> **It needs approval**, because %s.\n", p.WhyItWaits())
	}
	for _, b := range explain(p, options) {
		var code strings.Builder
		for _, line := range b.lines {
			fmt.Fprintln(&code, problem.Printable(line))
		}
		text := code.String()
		room := max(0, longestComment-out.Len()-len(b.title))
		cut := !options.Full && len(text) > room
		if cut {
			text = text[:strings.LastIndex(text[:room], "\n")+1]
		}
		if b.title != "" {
			fmt.Fprintf(&out, "\n**%s**\n", b.title)
		}
		fence := "```"
		for strings.Contains(text, fence) {
			fence += "`"
		}
		fmt.Fprintf(&out, "\n%sdiff\n%s%[1]s\n", fence, text)
		if cut {
			fmt.Fprint(&out, "\n**The plan is too long for a comment, and the rest may hold more risks.** Read it with `-o text`, or in the console.\n")
			break
		}
	}
	if p.State == wire.PlanProposed {
		fmt.Fprintf(&out, "\nStart exactly this plan with `slipway apply --plan %s`.\n", p.ID)
	}
	return out.String()
}
