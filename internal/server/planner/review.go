package planner

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// PullRequestPlan is what merging a pull request would do.
type PullRequestPlan struct {
	Plan        *v1.Plan
	Fingerprint Fingerprint
	// Placeholders tells that it was rendered with placeholders for all secrets.
	Placeholders bool
}

// ReviewPullRequest plans a change as PlanCommit would, with the rights of a caller that can only plan. It stores and starts nothing.
func (s *Service) ReviewPullRequest(ctx context.Context, change v1.Change, fromFork bool) (*PullRequestPlan, error) {
	if change.Source == "" {
		return nil, refusal.Invalid("a pull request needs a source")
	}
	caller := auth.CallerOf(ctx)
	caller.PlanOnly = true
	change.Then, change.Live = v1.ThenCheck, 0
	review := &PullRequestPlan{}
	shown, err := s.plan(auth.WithCaller(ctx, caller), change, &gitRequest{review: review, fromFork: fromFork})
	if err != nil {
		return nil, err
	}
	review.Plan = shown
	return review, nil
}

func (g *drafting) planReview(ctx context.Context, want *target) (err error) {
	if err := g.planTarget(ctx, want); err != nil {
		return err
	}
	g.git.review.Fingerprint, err = g.fingerprint(ctx, want)
	return err
}
