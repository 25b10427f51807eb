package gitsync

import (
	"context"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// maxCommits is how many commits of a source have their status kept up to date.
const maxCommits = 30

// follow keeps up with a source's plans and rollouts, without asking its remote. It returns the source as it then is.
func (s *Service) follow(ctx context.Context, name string) (*source, error) {
	src, err := s.read(ctx, name)
	if err != nil || !src.lags(s.DB.Now()) {
		return src, err
	}
	err = s.withLease(ctx, name, func(ctx context.Context, l lease) (err error) {
		src, err = s.read(ctx, name)
		if err != nil || !src.lags(s.DB.Now()) {
			return err
		}
		return (&run{Service: s, source: src, lease: l}).catchUp(ctx)
	})
	return src, err
}

// lags reports whether the stored state or the forge is behind what has become of the commits.
func (src *source) lags(now time.Time) bool {
	return src.applied() != src.state.Applied || src.headIsRefused() || src.owesStatus(now)
}

// applied and base return what sourcedb.State says of them. The stored ones may lag behind an approval.
func (src *source) applied() string {
	return src.newest(src.state.Applied, func(c sourcedb.Commit, o outcome) bool { return o.begun && c.Error == "" })
}

func (src *source) base() string {
	return src.newest(src.state.Base, func(c sourcedb.Commit, o outcome) bool { return o.cleared && (c.Error == "" || c.Unguarded) })
}

// newest returns the newest commit that counts, unless the stored one is newer.
func (src *source) newest(stored string, counts func(sourcedb.Commit, outcome) bool) string {
	for i, commit := range slices.Backward(src.state.Commits) {
		if commit.SHA == stored || counts(commit, src.outcomes[i]) {
			return commit.SHA
		}
	}
	return stored
}

// headIsRefused reports whether a plan of the newest commit has ended before it began, and the commit does not say so yet.
func (src *source) headIsRefused() bool {
	o := src.headOutcome()
	return o.ended && !o.begun && o.why != "" && src.state.Head().Error == ""
}

func (src *source) owesStatus(now time.Time) bool {
	if src.spec.Forge == nil || src.state.Posting.Waits(now) {
		return false
	}
	isPosted := func(c sourcedb.Commit, o outcome) bool { return c.Posted == o.status }
	return src.state.Posting.Due(now) || !slices.EqualFunc(src.state.Commits, src.outcomes, isPosted)
}

// settle stores in the state what must outlast the plans, and drops the commits of which there is nothing more to tell.
func (src *source) settle() {
	src.state.Applied, src.state.Base = src.applied(), src.base()
	if src.headIsRefused() {
		src.state.Commits[len(src.state.Commits)-1].Error = src.headOutcome().why
	}
	// Only the oldest go: one whose plan was taken over looks to the next.
	for len(src.outcomes) > 1 {
		isTold := src.spec.Forge == nil || src.state.Commits[0].Posted == src.outcomes[0].status
		if (!isTold || !src.outcomes[0].ended) && len(src.outcomes) <= maxCommits {
			break
		}
		src.state.Commits, src.outcomes = src.state.Commits[1:], src.outcomes[1:]
	}
}

// catchUp tells the forge what has become of each commit, and stores the state.
func (r *run) catchUp(ctx context.Context) error {
	if r.spec.Forge == nil {
		r.state.Posting = sourcedb.Failure{}
	}
	if r.owesStatus(r.DB.Now()) {
		r.state.Posting = r.failed(r.state.Posting, r.postStatuses(ctx))
	}
	r.settle()
	return r.save(ctx)
}

// postStatuses begins with the newest commit, and gives an older one up after some tries: the forge may no longer have it.
func (r *run) postStatuses(ctx context.Context) (err error) {
	const maxTries = 3
	if r.spec, err = r.resolve(ctx, r.spec); err != nil {
		return err
	}
	api, err := r.forge()
	if err != nil {
		return err
	}
	for i, o := range slices.Backward(r.outcomes) {
		commit := &r.state.Commits[i]
		if commit.Posted == o.status {
			continue
		}
		err := api.SetStatus(ctx, commit.SHA, r.forgeStatus(o.status))
		givesUp := i < len(r.outcomes)-1 && r.state.Posting.Count >= maxTries && !isRateLimit(err)
		if err != nil && !givesUp {
			return err
		}
		commit.Posted = o.status
	}
	return nil
}

func (r *run) forgeStatus(status sourcedb.CommitStatus) forge.Status {
	posted := forge.Status{Context: r.statusContext(), State: forge.Pending, Description: status.Description, URL: r.consoleURL(r.source, "sources", r.Name)}
	if status.Plan != "" {
		posted.URL = r.consoleURL(r.source, "plans", status.Plan)
	}
	switch {
	case status.State == v1.SourceSynced:
		posted.State = forge.Success
	case isFailure(status.State):
		posted.State = forge.Failure
	}
	return posted
}
