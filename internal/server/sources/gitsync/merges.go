package gitsync

import (
	"context"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

const (
	// maxMerges is how many new commits the forge is asked about. More than that at once count as a merge.
	maxMerges = 50
	// mergeLag allows for a forge that moves the branch first, and then marks the pull request as merged.
	mergeLag = 3 * time.Second
)

// findReviews notes the plans that were shown for the pull requests that have brought some commits, which come newest first.
func (r *run) findReviews(ctx context.Context, added []string, options *planner.CommitOptions) error {
	numbers, err := r.awaitMerges(ctx, added[:min(len(added), maxMerges)])
	if err != nil {
		return err
	}
	options.Merged = len(numbers) > 0 || len(added) > maxMerges
	return r.lease.write(ctx, func(tx *db.Tx) error {
		for _, number := range slices.Backward(numbers) {
			pull, err := sourcedb.GetPull(tx, r.Name, number)
			if err != nil {
				return err
			}
			if pull == nil {
				pull = &sourcedb.Pull{PullRequest: v1.PullRequest{Number: number}}
			}
			if pull.ReviewedHead != "" {
				options.Reviewed = append(options.Reviewed, pull.Reviewed)
			}
			pull.Merged = true
			if err := sourcedb.ClosePull(tx, r.Name, pull); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitMerges asks twice before it takes commits for a direct push, if there is a pull request that they could have come from.
func (r *run) awaitMerges(ctx context.Context, commits []string) ([]int, error) {
	numbers, err := r.merges(ctx, commits)
	if err != nil || len(numbers) > 0 {
		return numbers, err
	}
	open, err := db.Query(ctx, r.DB, auth.Read, func(tx *db.Tx) ([]*sourcedb.Pull, error) { return sourcedb.OpenPulls(tx, r.Name) })
	if err != nil || len(open) == 0 {
		return nil, err
	}
	select {
	case <-time.After(mergeLag):
		return r.merges(ctx, commits)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// merges returns the numbers of the pull requests that have brought some commits, in the same order.
func (r *run) merges(ctx context.Context, commits []string) (numbers []int, _ error) {
	api, err := r.forge()
	if err != nil {
		return nil, err
	}
	for _, sha := range commits {
		merged, err := api.MergedBy(ctx, r.branchName(), sha)
		if err != nil {
			return nil, err
		}
		for _, pull := range merged {
			numbers = append(numbers, pull.Number)
		}
	}
	return slices.Compact(numbers), nil
}
