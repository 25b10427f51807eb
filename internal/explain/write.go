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
