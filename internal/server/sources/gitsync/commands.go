package gitsync

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// A maintainer asks for a plan with a comment that names the commit they have read, so a push that comes just after is not planned.
const (
	planCommandName = "slipway plan"
	minCommitDigits = 12
)

var planCommand = regexp.MustCompile(`(?m)^/` + planCommandName + ` +([0-9a-f]+)\s*$`)

func namesCommit(given, sha string) bool {
	return len(given) >= minCommitDigits && strings.HasPrefix(sha, given)
}

// ask has a pull request planned anew, and that plan count as the reviewed one.
func ask(pull *sourcedb.Pull) {
	pull.Asked, pull.State = pull.Head, v1.PullNotPlanned
	pull.Inputs, pull.ReviewedHead, pull.Reviewed = "", "", nil
}

func auditAsk(tx *db.Tx, source string, number int, head, by string) error {
	return audit.Record(tx, "plan pull request", string(v1.KindSource), source,
		audit.Changed("number", nil, number), audit.Changed("commit", nil, head), audit.Changed("askedBy", nil, by))
}

// skipEarlierCommands has the comments so far not count: their authors have not read the plan that is about to be shown.
func skipEarlierCommands(ctx context.Context, api forge.Forge, pull *sourcedb.Pull) error {
	comments, err := api.Comments(ctx, pull.Number)
	if err != nil {
		return err
	}
	for _, comment := range comments {
		pull.Command = max(pull.Command, comment.ID)
	}
	return nil
}

// readCommands looks for that comment where it would make a difference. It goes on after a pull request that fails.
func (r *run) readCommands(ctx context.Context, api forge.Forge, pulls []*sourcedb.Pull) (failure error) {
	for _, pull := range pulls {
		if !awaitsMaintainer(pull) && !pull.Outdated {
			continue
		}
		command, err := findCommand(ctx, api, pull)
		if err != nil {
			failure = fmt.Errorf("read the comments of pull request %d: %w", pull.Number, err)
		}
		if isRateLimit(err) {
			return failure
		}
		if command == nil || err != nil {
			continue
		}
		ask(pull)
		pull.Command = command.ID
		err = r.lease.write(ctx, func(tx *db.Tx) error {
			if err := auditAsk(tx, r.Name, pull.Number, pull.Head, command.Author); err != nil {
				return err
			}
			return sourcedb.SavePull(tx, r.Name, pull)
		})
		if err != nil {
			return err
		}
	}
	return failure
}

// findCommand returns the newest comment of a maintainer that asks for the pull request's commit and has not been obeyed, or nil.
// A comment with a plan is none, although its author is the token's: it holds the pull request's own text.
func findCommand(ctx context.Context, api forge.Forge, pull *sourcedb.Pull) (*forge.Comment, error) {
	comments, err := api.Comments(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	refused := map[string]bool{}
	for _, comment := range slices.Backward(comments) {
		match := planCommand.FindStringSubmatch(comment.Body)
		isCommand := match != nil && namesCommit(match[1], pull.Head) && !strings.Contains(comment.Body, markerPrefix)
		if !isCommand || comment.ID <= pull.Command || refused[comment.Author] {
			continue
		}
		isMaintainer, err := api.CanWrite(ctx, comment)
		if isMaintainer || err != nil {
			return &comment, err
		}
		refused[comment.Author] = true
	}
	return nil, nil
}
