package gitsync

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

const (
	// Work that has failed is tried again after firstRetry, or the source's interval if that is shorter. The wait doubles up to lastRetry.
	firstRetry, lastRetry = 10 * time.Second, 5 * time.Minute
	// remoteRetry is how soon at the latest a remote that has not answered is asked again.
	remoteRetry = 30 * time.Second
)

// refs is what one request to a remote tells.
type refs struct {
	head     string
	isBranch bool
	// pulls changes when the branch moves, when a pull request is opened or pushed to, and with the source's document.
	// It is empty if the source plans no pull requests.
	pulls string
	// failure tells why there is no head.
	failure string
}

// list resolves the source's passwords, and asks its remote.
func (s *Service) list(ctx context.Context, src *source) refs {
	var err error
	if src.spec, err = s.resolve(ctx, src.spec); err != nil {
		return refs{failure: err.Error()}
	}
	listed, err := src.remote().List(ctx)
	if err != nil {
		return refs{failure: err.Error()}
	}
	var found refs
	if found.head, found.isBranch, err = listed.Resolve(src.ref()); err != nil {
		return refs{failure: err.Error()}
	}
	if src.spec.Forge != nil && found.isBranch {
		found.pulls = digest(s.DB.Codec, found.head, listed.PullRequests(), src.specDigest)
	}
	return found
}

// poll returns how long to wait for the next one.
func (s *Service) poll(ctx context.Context, name string, asked request) (time.Duration, error) {
	src, err := s.read(ctx, name)
	if err != nil {
		return 0, err
	}
	found := s.list(ctx, src)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	now := s.DB.Now()
	if found.failure == src.state.RemoteError && !src.commitIsDue(found, asked, now) && !src.pullsAreDue(found, asked, now) && !src.lags(now) {
		return src.pause(now), nil
	}
	return s.sync(ctx, name, asked)
}

func (src *source) commitIsDue(found refs, asked request, now time.Time) bool {
	isEdited := src.specDigest != src.state.Spec && !src.headOutcome().stopped
	return found.head != "" && (found.head != src.state.Head().SHA || isEdited || asked.replan || src.state.Planning.Due(now))
}

func (src *source) pullsAreDue(found refs, asked request, now time.Time) bool {
	return found.pulls != "" && (found.pulls != src.state.Pulls || asked.listPulls || src.state.Reviewing.Due(now))
}

// pause returns the time until the source's next poll or retry.
func (src *source) pause(now time.Time) time.Duration {
	pause := document.SourceInterval(src.spec)
	if src.state.RemoteError != "" {
		return min(pause, remoteRetry)
	}
	for _, failure := range []sourcedb.Failure{src.state.Planning, src.state.Reviewing, src.state.Posting} {
		if failure.Count > 0 {
			pause = min(pause, max(failure.RetryAt.Sub(now), time.Second))
		}
	}
	return pause
}

// run is the work on one source under its lease.
type run struct {
	*Service
	*source
	lease lease
}

// sync does all that is due, and returns how long to wait for the next poll.
// It reads the state and the refs again once it has the lease: another replica may have planned a newer commit meanwhile.
func (s *Service) sync(ctx context.Context, name string, asked request) (pause time.Duration, _ error) {
	err := s.withLease(ctx, name, func(ctx context.Context, l lease) error {
		src, err := s.read(ctx, name)
		if err != nil {
			return err
		}
		r := &run{Service: s, source: src, lease: l}
		found := s.list(ctx, src)
		if src.state.RemoteError != "" { // Webhooks have come to nothing meanwhile.
			asked.listPulls, asked.readComments = true, true
		}
		src.state.RemoteError = found.failure
		if found.head != "" && found.pulls == "" {
			src.state.Reviewing = sourcedb.Failure{}
		}
		if src.commitIsDue(found, asked, s.DB.Now()) {
			if err := r.planHead(ctx, found, asked); err != nil {
				return err
			}
		}
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		finished := true
		if src.pullsAreDue(found, asked, s.DB.Now()) {
			if finished, err = r.planPulls(ctx, found, asked); err != nil {
				return err
			}
		}
		if finished {
			pause = src.pause(s.DB.Now())
		}
		return nil
	})
	return pause, err
}

func (r *run) save(ctx context.Context) error {
	return r.lease.write(ctx, func(tx *db.Tx) error { return sourcedb.SaveState(tx, r.Name, r.state) })
}

// failed returns what follows a failure after another attempt, which is nothing if that has succeeded.
func (r *run) failed(before sourcedb.Failure, err error) sourcedb.Failure {
	if err == nil {
		return sourcedb.Failure{}
	}
	const maxDoublings = 10
	pause := min(min(document.SourceInterval(r.spec), firstRetry)<<min(before.Count, maxDoublings), lastRetry)
	failure := sourcedb.Failure{Message: err.Error(), Count: before.Count + 1, RetryAt: r.DB.Now().Add(pause)}
	if limit, ok := errors.AsType[*forge.RateLimitError](err); ok {
		failure.RetryAt, failure.RateLimited = limit.Until, true
	}
	return failure
}
