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

// problemsOf returns an error as problems, with the errors first. One of the server's own is only logged.
func (r *run) problemsOf(failure error) v1.Problems {
	problems, isProblems := errors.AsType[v1.Problems](failure)
	_, isRefusal := errors.AsType[refusal.Error](failure)
	_, isRead := errors.AsType[readError](failure)
	switch {
	case isProblems:
		problems = problems.Sorted()
		return slices.Concat(problems.Errors(), problems.Warnings())
	case errors.Is(failure, refusal.ErrForbidden):
		return v1.Problems{v1.NewProblem(v1.Position{}, "", "%v; a source has only the roles in its spec.roles", failure)}
	case isRefusal || isRead:
		return v1.Problems{v1.NewProblem(v1.Position{}, "", "%v", failure)}
	}
	r.Log.Error("cannot plan a commit", "workspace", r.Workspace, "source", r.Name, "error", failure)
	return v1.Problems{{Message: "the server failed; its log has the cause"}}
}

// summarize returns the first errors, one to a line.
func summarize(problems v1.Problems) string {
	const most = 5
	all := problems.Errors()
	text := all[:min(len(all), most)].Error()
	if len(all) > most {
		text += "\n… and " + problem.Count(len(all)-most, "more error")
	}
	return text
}

// describe returns a commit's error and its first problems as any viewer may read them.
func (r *run) describe(ctx context.Context, failure error) (string, v1.Problems) {
	const most = 100
	mask, err := db.Query(ctx, r.DB, auth.Read, r.Masker.Read)
	if err != nil {
		return summarize(r.problemsOf(err)), nil
	}
	shown := &v1.Plan{Warnings: r.problemsOf(failure)}
	mask.Plan(shown)
	if _, isProblems := errors.AsType[v1.Problems](failure); !isProblems {
		return summarize(shown.Warnings), nil
	}
	return summarize(shown.Warnings), shown.Warnings[:min(len(shown.Warnings), most)]
}

// describeForPull masks only the passwords of URLs. The planner has masked the rest, and a mask of the real secrets would confirm a guess.
func (r *run) describeForPull(failure error) string {
	return v1.RedactURLs(summarize(r.problemsOf(failure)))
}
