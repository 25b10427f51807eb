package gitsync

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// pullsTurn is how long pull requests are planned before the branch is looked at again, so that a revert never waits for all of them.
const pullsTurn = 10 * time.Second

// planPulls brings the comments of the open pull requests up to date. It reports false if it has left some for its next turn.
func (r *run) planPulls(ctx context.Context, found refs, asked request) (finished bool, _ error) {
	if asked.replan {
		r.state.Round++
	}
	r.state.UnreadComments = r.state.UnreadComments || asked.readComments
	r.state.Pulls = found.pulls
	if limit := r.state.Reviewing; limit.RateLimited && limit.Waits(r.DB.Now()) {
		return true, r.save(ctx)
	}
	finished, err := r.planOpenPulls(ctx, found.head, asked)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	r.state.Reviewing = r.failed(r.state.Reviewing, err)
	if !finished && err == nil {
		r.state.Pulls = ""
	}
	return finished || err != nil, r.save(ctx)
}

func (r *run) planOpenPulls(ctx context.Context, base string, asked request) (finished bool, _ error) {
	api, err := r.forge()
	if err != nil {
		return false, err
	}
	pulls, err := r.openPulls(ctx, api, asked)
	if err != nil {
		return false, err
	}
	var failure error
	if r.state.UnreadComments {
		failure = r.readCommands(ctx, api, pulls)
		r.state.UnreadComments = failure != nil
	}
	if isRateLimit(failure) {
		return false, failure
	}

	// One whose commit has no plan goes before those whose base has only moved. One that is slow and fails must not always be first.
	rand.Shuffle(len(pulls), func(i, j int) { pulls[i], pulls[j] = pulls[j], pulls[i] })
	order := map[v1.PullRequestState]int{v1.PullNotPlanned: 0, v1.PullPlanned: 1, v1.PullFailed: 2}
	slices.SortStableFunc(pulls, func(a, b *sourcedb.Pull) int { return cmp.Compare(order[a.State], order[b.State]) })
	end := time.Now().Add(pullsTurn)
	for _, pull := range pulls {
		// A commit of the branch itself has the status of its rollout.
		isOnBranch := slices.ContainsFunc(r.state.Commits, func(c sourcedb.Commit) bool { return c.SHA == pull.Head })
		if isOnBranch || pull.Inputs == r.inputsOf(pull, base) {
			continue
		}
		if time.Now().After(end) {
			return false, failure
		}
		err := r.review(ctx, api, pull, base)
		if isRateLimit(err) || ctx.Err() != nil {
			return false, err
		}
		if err != nil && failure == nil {
			failure = fmt.Errorf("pull request %d: %w", pull.Number, err)
		}
	}
	return true, failure
}

// inputsOf changes whenever a pull request's comment may.
func (r *run) inputsOf(pull *sourcedb.Pull, base string) string {
	if awaitsMaintainer(pull) {
		return digest(r.DB.Codec, pull.Head)
	}
	return digest(r.DB.Codec, pull.Head, base, r.specDigest, r.state.Round)
}

func awaitsMaintainer(pull *sourcedb.Pull) bool { return pull.Fork && pull.Asked != pull.Head }

// openPulls stores the forge's list, and returns it.
func (r *run) openPulls(ctx context.Context, api forge.Forge, asked request) (pulls []*sourcedb.Pull, _ error) {
	listed, err := api.OpenPullRequests(ctx, r.branchName())
	if err != nil {
		return nil, err
	}
	err = r.lease.write(ctx, func(tx *db.Tx) error {
		stored, err := sourcedb.OpenPulls(tx, r.Name)
		if err != nil {
			return err
		}
		for _, open := range listed {
			pull, err := r.updatePull(tx, stored, open, asked)
			if err != nil {
				return err
			}
			if !pull.Merged {
				pulls = append(pulls, pull)
			}
		}
		for _, pull := range stored {
			if slices.Contains(pulls, pull) {
				continue
			}
			if err := sourcedb.ClosePull(tx, r.Name, pull); err != nil {
				return err
			}
		}
		return nil
	})
	return pulls, err
}

// updatePull stores what the forge says of an open pull request, if that is new.
func (r *run) updatePull(tx *db.Tx, stored []*sourcedb.Pull, open forge.PullRequest, asked request) (pull *sourcedb.Pull, err error) {
	i := slices.IndexFunc(stored, func(pull *sourcedb.Pull) bool { return pull.Number == open.Number })
	if i >= 0 {
		pull = stored[i]
	} else if pull, err = sourcedb.GetPull(tx, r.Name, open.Number); err != nil {
		return nil, err
	}
	pull = cmp.Or(pull, &sourcedb.Pull{})
	before := pull.PullRequest
	isNew := i < 0 || before.Head != open.Head
	if isNew {
		pull.PullRequest, pull.Inputs = v1.PullRequest{Number: open.Number, Head: open.Head, State: v1.PullNotPlanned}, ""
	}
	pull.Title, pull.Author, pull.URL, pull.Fork = open.Title, open.Author, open.URL, open.Fork
	isAsked := asked.pull == pull.Number && asked.head == pull.Head
	if isAsked {
		ask(pull)
	}
	if pull.Merged || !isNew && !isAsked && pull.PullRequest == before {
		return pull, nil
	}
	if err := sourcedb.SavePull(tx, r.Name, pull); err != nil || !isNew {
		return pull, err
	}
	return pull, sourcedb.SavePlanOfPull(tx, r.Name, pull.Number, nil)
}
