package gitsync

import (
	"fmt"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

const markerPrefix = "<!-- slipway: "

// marker tells a source's comment from those of other sources and servers. Forges do not show it.
func (r *run) marker() string {
	return markerPrefix + r.consoleURL(r.source, "sources", r.Name) + " -->"
}

func (r *run) pullURL(pull *sourcedb.Pull) string {
	return r.consoleURL(r.source, "sources", r.Name, "pulls", strconv.Itoa(pull.Number))
}

// comment returns a pull request's, within a forge's limit. The plan may be nil. Only code blocks hold the pull request's own text.
func (r *run) comment(pull *sourcedb.Pull, plan *v1.Plan, limit int) string {
	const maxProblemBytes = 1500
	head := v1.Commit{SHA: pull.Head}.Short()
	command := "`/" + planCommandName + " " + pull.Head + "`"
	var text strings.Builder
	fmt.Fprintf(&text, "**Slipway**, source [%s](%s), commit %s\n\n", r.Name, r.pullURL(pull), head)
	if awaitsMaintainer(pull) {
		fmt.Fprintf(&text, "This pull request comes from a fork, so it is not planned. A maintainer who has read it can comment %s, or plan it in the console.\n", command)
		return text.String()
	}
	if pull.Error != "" {
		text.WriteString("### It cannot be applied\n\n" + explain.CodeBlock(pull.Error, maxProblemBytes) + "\n")
	}
	if plan == nil {
		return text.String()
	}
	if pull.Outdated {
		fmt.Fprintf(&text, "> **This plan has changed** since the commit was first planned, so after a merge it will wait for approval. "+
			"A maintainer who has read it again can comment %s.\n\n", command)
	}
	if pull.Placeholders {
		text.WriteString("> Placeholders stood in for all secrets, since this pull request could otherwise give one away.\n\n")
	}
	var warnings string
	if len(plan.Warnings) > 0 {
		warnings = "\n**Warnings**\n\n" + explain.CodeBlock(plan.Warnings.Error(), maxProblemBytes)
	}
	room := limit - len(r.marker()) - text.Len() - len(warnings)
	return text.String() + explain.Markdown(plan, explain.Options{MaxBytes: room}) + warnings
}

func (r *run) pullStatus(pull *sourcedb.Pull, plan *v1.Plan) forge.Status {
	status := forge.Status{Context: r.statusContext(), URL: r.pullURL(pull)}
	switch pull.State {
	case v1.PullNotPlanned:
		status.State, status.Description = forge.Pending, "A maintainer must ask for its plan"
	case v1.PullFailed:
		status.State, status.Description = forge.Failure, "It cannot be applied; see the comment"
	default:
		status.State, status.Description = forge.Success, explain.Headline(plan)
	}
	return status
}
