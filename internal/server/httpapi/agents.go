package httpapi

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const pollPath = "/agent_api/v1/release"

func (s *server) agentRoutes() {
	route(s, "GET "+pollPath, "poll-release", "Wait for a release other than the one named; 204 if none comes",
		func(ctx context.Context, in *v1.PollRequest) (release *v1.Release, err error) {
			poll := ctx.Value(longPollKey{}).(*longPoll)
			release, poll.wait, err = s.Agents.Poll(ctx, *in)
			return release, err
		})
	route(s, "GET /agent_api/v1/ca", "get-agent-ca", "Get the certificates that verify the server now", simply(s.CurrentCA))
	route(s, "GET /agent_api/v1/dry-runs/{name}", "get-dry-run", "Get the revision to try", byName(s.Agents.GetDryRun))
	route(s, "POST /agent_api/v1/dry-runs/{name}", "answer-dry-run", "Tell what came of trying it",
		func(ctx context.Context, in *withBody[v1.DryRunResult]) (*none, error) {
			return nil, s.Agents.AnswerDryRun(ctx, in.Name, in.body())
		})
	route(s, "POST /agent_api/v1/report", "report", "Report on a release",
		func(ctx context.Context, in *struct{ Body v1.Report }) (*none, error) {
			return nil, s.Agents.Report(ctx, in.Body)
		})
}

const (
	// maxAgentCalls bounds the agents' requests that are in their routes at once. After a restart all call
	// together, and one that waits for its turn takes a third of the memory of one that waits for the database.
	maxAgentCalls = 500
	// A request that takes longer than slowCall, as over a slow link, no longer counts.
	slowCall = 2 * time.Second
)

// limitAgentCalls has agents' requests take turns, in the order in which they come.
func limitAgentCalls(routes http.Handler) http.HandlerFunc {
	turns := semaphore.NewWeighted(maxAgentCalls)
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, agentPrefix) {
			if turns.Acquire(r.Context(), 1) != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			release := sync.OnceFunc(func() { turns.Release(1) })
			defer release()
			defer time.AfterFunc(slowCall, release).Stop()
		}
		routes.ServeHTTP(w, r)
	}
}
