package explain

import (
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Commit names a commit and its author. The text is not sanitized.
func Commit(c v1.Commit) string { return strings.TrimSuffix(c.Short()+" by "+c.Author, " by ") }

// commit writes the one that a plan comes from, with its message.
func (e *explainer) commit(p *v1.Plan) {
	if p.Commit.SHA == "" {
		return
	}
	lines := []string{Commit(p.Commit)}
	for line := range strings.Lines(p.Commit.Message) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, "  "+strings.TrimRight(line, " \r\n"))
		}
	}
	e.add("Commit:", e.few(lines))
}
