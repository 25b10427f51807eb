package explain

import (
	"fmt"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Text returns a plan for a terminal, and then each plan of an add-on that came with it.
func Text(p *v1.Plan, options Options) string {
	var texts []string
	for _, each := range p.Split() {
		texts = append(texts, textOf(each, options))
	}
	return strings.Join(texts, "\n")
}

func textOf(p *v1.Plan, options Options) string {
	var out strings.Builder
	if p.Addon != "" {
		fmt.Fprintf(&out, "=== Add-on %s ===\n\n", problem.Printable(p.Addon))
	}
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
