package explain

import (
	"fmt"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Text returns a plan for a terminal.
func Text(p *v1.Plan, options Options) string {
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
