package gitsync

import (
	"context"
	"errors"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// review plans what merging a pull request into a commit would do, and tells the forge.
// A plan counts as reviewed only once its comment is there. It returns an error if it must be tried again.
func (r *run) review(ctx context.Context, api forge.Forge, stored *sourcedb.Pull, base string) error {
	pull := *stored
	pull.Error, pull.Placeholders, pull.Outdated, pull.Inputs = "", false, false, r.inputsOf(stored, base)
	var plan *v1.Plan
	var transient error
	if !awaitsMaintainer(&pull) {
		plan, transient = r.planPull(ctx, &pull, base)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if pull.Outdated {
		if err := skipEarlierCommands(ctx, api, &pull); err != nil {
			return err
		}
	}

	// In a repository that has other work too, most pull requests are none of the source's business.
	if pull.Commented || pull.State != v1.PullPlanned || !plan.Empty() {
		if err := api.SetComment(ctx, pull.Number, r.marker(), r.comment(&pull, plan, api.MaxComment())); err != nil {
			return err
		}
		pull.Commented = true
	}
	if err := api.SetStatus(ctx, pull.Head, r.pullStatus(&pull, plan)); err != nil {
		transient = err
	}
	if transient != nil {
		pull.Inputs = ""
	}
	err := r.lease.write(ctx, func(tx *db.Tx) error {
		if err := sourcedb.SavePull(tx, r.Name, &pull); err != nil {
			return err
		}
		return sourcedb.SavePlanOfPull(tx, r.Name, pull.Number, plan)
	})
	return errors.Join(transient, err)
}

// planPull notes in a pull request how its plan has turned out. It returns an error only if another try may end better.
func (r *run) planPull(ctx context.Context, pull *sourcedb.Pull, base string) (*v1.Plan, error) {
	planned, err := r.planMerge(ctx, pull, base)
	if err != nil {
		pull.State = v1.PullFailed
		pull.Error = r.describeForPull(err)
		if isLasting(err) {
			return nil, nil
		}
		return nil, errors.New(pull.Error)
	}
	pull.State, pull.Placeholders = v1.PullPlanned, planned.Placeholders
	if problems := slices.Concat(planned.Plan.Errors(), notStarted(planned.Plan)); problems.Failed() {
		pull.State = v1.PullFailed
		pull.Error = r.describeForPull(problems)
		return planned.Plan, nil
	}
	// Reviewers approve a commit, and are not told when its comment is edited. So its first plan stays the reviewed one.
	if pull.ReviewedHead != pull.Head {
		pull.ReviewedHead, pull.Reviewed = pull.Head, planned.Fingerprint
	}
	pull.Outdated = !maps.Equal(pull.Reviewed, planned.Fingerprint) && !planned.Plan.Empty()
	return planned.Plan, nil
}

func (r *run) planMerge(ctx context.Context, pull *sourcedb.Pull, base string) (*planner.PullRequestPlan, error) {
	var unchanged []string
	change, warnings, err := r.readChange(ctx, func(ctx context.Context, repo *gitrepo.Repo, dir string) (err error) {
		if err := repo.CheckoutMerge(ctx, base, pull.Head, dir); err != nil || !pull.Fork {
			return err
		}
		unchanged, err = repo.Unchanged(ctx, base, pull.Head)
		return err
	})
	if err != nil {
		return nil, err
	}
	planned, err := r.Planner.ReviewPullRequest(auth.WithCaller(ctx, r.caller()), change, pull.Fork, unchanged...)
	if err != nil {
		return nil, err
	}
	planned.Plan.Continues = nil // Those plans are the branch's.
	planned.Plan.Warnings = slices.Concat(warnings, planned.Plan.Warnings)
	return planned, nil
}

// isLasting reports whether an error is the pull request's own, so that only a new commit can end it.
func isLasting(err error) bool {
	_, isProblems := errors.AsType[v1.Problems](err)
	return isProblems || gitrepo.IsLasting(err) || errors.Is(err, refusal.ErrForbidden) || errors.Is(err, refusal.ErrInvalid)
}

// notStarted returns why the plans of some add-ons cannot start.
func notStarted(plan *v1.Plan) (problems v1.Problems) {
	for _, each := range plan.Split() {
		if each.NotStarted != "" {
			problems.Add(v1.Position{}, "", "add-on %s: %s", each.Addon, each.NotStarted)
		}
	}
	return problems
}
