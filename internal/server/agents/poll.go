package agents

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/charttests"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Poll is an agent's heartbeat. It returns the release of the caller's cluster if that differs from the one
// that the agent knows. Otherwise it returns a Wait, if the agent has asked to wait.
func (s *Service) Poll(ctx context.Context, poll v1.PollRequest) (*v1.Release, *Wait, error) {
	caller := auth.CallerOf(ctx)
	if err := caller.Require(auth.ActAsAgent); err != nil {
		return nil, nil, err
	}
	woken := s.hub.NextWake(caller.Cluster) // Before reading, so that no release falls in between.
	release, err := s.arrive(caller, &poll)
	if release != nil || err != nil || poll.Wait == 0 {
		return release, nil, err
	}
	return nil, &Wait{Woken: woken, Timeout: time.Duration(poll.Wait) * time.Second, service: s, caller: caller, poll: poll}, nil
}

// Wait is a poll that has found nothing new yet.
type Wait struct {
	// Woken is closed when there may be something new.
	Woken   <-chan struct{}
	Timeout time.Duration

	service *Service
	caller  auth.Caller
	poll    v1.PollRequest
}

// Release looks again. If it returns nil, the agent calls again, which is how a rollout learns that it is alive.
func (w *Wait) Release() (*v1.Release, error) {
	state, err := w.service.state(w.caller, &w.poll)
	if err != nil {
		return nil, err
	}
	return w.service.releaseFor(state, &w.poll)
}

// arrive notes a call, and returns what there is for the agent at once, or nil.
func (s *Service) arrive(caller auth.Caller, poll *v1.PollRequest) (*v1.Release, error) {
	state, err := s.state(caller, poll)
	if err != nil {
		return nil, err
	}
	if state.isRoutine(poll, s.db.Now()) {
		s.heartbeats.add(caller.Cluster)
	} else if err := s.write(call{caller: caller, poll: poll, stuckAddons: state.stuckAddons}); err != nil {
		return nil, err
	}
	return s.releaseFor(state, poll)
}

type pollRequest struct {
	token, clusterID string
	// lastDryRun is the last that the agent was offered.
	lastDryRun string
}

// pollState is as much of a cluster as a poll needs, none of which is encrypted.
type pollState struct {
	*clusterdb.Row
	// awaited tells that a rollout waits to hear from the agent.
	awaited bool
	// stuckAddons are the IDs of those for which the agent may need a grant.
	stuckAddons []string
	// dryRun is the first unanswered one after the last that the agent knows.
	dryRun string
	// testRun is the one that the agent has yet to claim.
	testRun string
}

// state also finds out if the token has been revoked during a wait.
func (s *Service) state(caller auth.Caller, poll *v1.PollRequest) (*pollState, error) {
	state, err := s.states.Do(pollRequest{caller.Token, caller.Cluster, poll.DryRun})
	if err == nil && state == nil {
		return nil, access.EndedToken()
	}
	return state, err
}

// readStates returns nil for an agent that no longer has a token or a cluster.
func (s *Service) readStates(requests []pollRequest) ([]*pollState, error) {
	var ids, tokens []string
	for _, r := range requests {
		ids = append(ids, r.clusterID)
		tokens = append(tokens, r.token)
	}
	states := make([]*pollState, len(requests))
	err := s.peek(func(tx *db.Tx) error {
		clusters, err := clusterdb.RowsByID(tx, ids)
		if err != nil {
			return err
		}
		awaited, err := awaitedClusters(tx, slices.Collect(maps.Values(clusters)))
		if err != nil {
			return err
		}
		stuck, err := clusterdb.StuckAddons(tx, slices.Collect(maps.Values(clusters))...)
		if err != nil {
			return err
		}
		dryRuns, err := openDryRuns(tx, ids)
		if err != nil {
			return err
		}
		testRuns, err := charttests.Unclaimed(tx, ids)
		if err != nil {
			return err
		}
		live, err := access.LiveAgentTokens(tx, tokens)
		if err != nil {
			return err
		}
		for i, r := range requests {
			if c := clusters[r.clusterID]; c != nil && live.Has(r.token) {
				states[i] = &pollState{Row: c, awaited: awaited.Has(c.ID), stuckAddons: stuck[c.ID], dryRun: firstAfter(dryRuns[c.ID], r.lastDryRun)}
				states[i].testRun = testRuns[c.ID]
			}
		}
		return nil
	})
	return states, err
}

// awaitedClusters returns the IDs of those for one of whose units a rollout waits to hear from the agent.
func awaitedClusters(tx *db.Tx, clusters []*clusterdb.Row) (sets.Set[string], error) {
	units, err := clusterdb.UnitIDs(tx, clusters...)
	if err != nil {
		return nil, err
	}
	ids, err := rolloutdb.AwaitingCalls(tx, slices.Concat(slices.Collect(maps.Values(units))...))
	awaited := sets.New[string]()
	for _, id := range ids {
		cluster, _ := v1.SplitUnit(id)
		awaited.Insert(cluster)
	}
	return awaited, err
}

// isRoutine reports whether a call tells nothing but that the agent is still there, and nothing waits to hear that.
func (s *pollState) isRoutine(poll *v1.PollRequest, now time.Time) bool {
	// Its heartbeat is stored a little later, and no rollout may take it for offline meanwhile.
	const margin = 30 * time.Second
	online := s.Offline(now.Add(margin)) == ""
	known := poll.Wait > 0 && poll.Cluster == s.ID && poll.ClusterUID == s.ClusterUID && poll.ReleaseID == s.ReleaseID
	started := !s.TakenAt.IsZero() && !s.Since.IsZero()
	mayAsk := s.Sync == v1.SyncFailed || (s.Sync == v1.SyncDrifted && !s.Ready || len(s.stuckAddons) > 0) && !s.Paused
	return online && known && started && !mayAsk && !s.awaited && s.LostReleases != clusterdb.LostUnknown
}
