package gitsync

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
)

// readError is a failure of Git or of the forge, whose message is for the source's users.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func isRateLimit(err error) bool {
	_, isLimit := errors.AsType[*forge.RateLimitError](err)
	return isLimit
}

// describe returns an error as any viewer may read it, and its problems if it has some.
func (r *run) describe(ctx context.Context, failure error) (string, v1.Problems) {
	return r.describeMasked(ctx, failure, r.mask)
}

// describeForPull masks only the passwords of URLs. The planner has masked the rest, and a mask of the real secrets would confirm a guess.
func (r *run) describeForPull(ctx context.Context, failure error) string {
	message, _ := r.describeMasked(ctx, failure, func(context.Context, *v1.Plan) error { return nil })
	return v1.RedactURLs(message)
}

func (r *run) describeMasked(ctx context.Context, failure error, mask func(context.Context, *v1.Plan) error) (string, v1.Problems) {
	const maxProblems, maxInMessage = 100, 5
	problems, isProblems := errors.AsType[v1.Problems](failure)
	_, isRefusal := errors.AsType[refusal.Error](failure)
	_, isRead := errors.AsType[readError](failure)
	if !isProblems {
		problems.Add(v1.Position{}, "", "%v", failure)
	}
	problems = slices.Concat(problems.Sorted().Errors(), problems.Sorted().Warnings())
	count := len(problems.Errors())
	shown := &v1.Plan{Warnings: problems[:min(len(problems), maxProblems)]}
	if err := mask(ctx, shown); err != nil || !isProblems && !isRefusal && !isRead {
		r.Log.Error("cannot plan a commit", "workspace", r.Workspace, "source", r.Name, "error", errors.Join(failure, err))
		return "the server failed; its log has the cause", nil
	}
	message := shown.Warnings[:min(count, maxInMessage)].Error()
	if count > maxInMessage {
		message += "\n… and " + problem.Count(count-maxInMessage, "more error")
	}
	if !isProblems {
		return message, nil
	}
	return message, shown.Warnings
}

// mask leaves in a plan only what a viewer may see, whatever roles the source has.
func (r *run) mask(ctx context.Context, plan *v1.Plan) error {
	viewer := r.caller()
	viewer.Roles = []v1.Role{v1.RoleViewer}
	mask, err := db.Query(auth.WithCaller(ctx, viewer), r.DB, auth.Read, r.Masker.Read)
	if err != nil {
		return err
	}
	for _, each := range append([]*v1.Plan{plan}, plan.AddonPlans...) {
		mask.Plan(each)
	}
	return nil
}
