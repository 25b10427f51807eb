package api

import (
	"context"

	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/wire"
)

func (s *server) clusterRoutes() {
	type deletion struct {
		Name string `path:"name"`
		How  string `query:"how" required:"true" enum:"destroy,forget" doc:"forget leaves the cluster running and its records held."`
	}
	type secret struct {
		Name string `path:"name"`
		Key  string `path:"key"`
	}
	type history struct {
		Name string `path:"name"`
		wire.Page
	}
	pausing := func(paused bool) handler[named, none] {
		return func(ctx context.Context, f *fleet.Fleet, in *named) (*none, error) {
			return nil, f.SetPaused(ctx, in.Name, paused)
		}
	}
	route(s, "GET /v1/clusters", "list-clusters", "List clusters",
		func(ctx context.Context, f *fleet.Fleet, in *wire.ClusterSearch) (*wire.List[wire.Cluster], error) {
			return f.Clusters(ctx, *in)
		})
	route(s, "GET /v1/clusters/{name}", "get-cluster", "Get a cluster", byName((*fleet.Fleet).Cluster))
	route(s, "GET /v1/clusters/{name}/history", "get-history", "List a cluster's releases, the oldest first",
		func(ctx context.Context, f *fleet.Fleet, in *history) (*wire.List[wire.PastRelease], error) {
			releases, err := f.History(ctx, in.Name)
			return paging(in.Page, releases, err)
		})
	route(s, "DELETE /v1/clusters/{name}", "delete-cluster", "Delete a cluster",
		func(ctx context.Context, f *fleet.Fleet, in *deletion) (*none, error) {
			return nil, f.DeleteCluster(ctx, in.Name, in.How == "forget")
		})
	route(s, "POST /v1/clusters/{name}/tokens", "create-agent-token", "Make an agent token", byNameWith((*fleet.Fleet).NewAgentToken))
	route(s, "POST /v1/clusters/{name}/secrets/{key}/reveal", "reveal-secret", "Show a password or a generated value, and log that",
		func(ctx context.Context, f *fleet.Fleet, in *secret) (*wire.Secret, error) {
			return f.Reveal(ctx, in.Name, in.Key)
		})
	route(s, "POST /v1/clusters/{name}/pause", "pause-cluster", "Stop enforcement", pausing(true))
	route(s, "POST /v1/clusters/{name}/resume", "resume-cluster", "Resume enforcement", pausing(false))
}

func (s *server) agentRoutes() {
	route(s, "GET /agent_api/v1/release", "poll-release", "Wait for a release other than the one named; 204 if none comes",
		func(ctx context.Context, f *fleet.Fleet, in *wire.Poll) (*wire.Release, error) {
			ctx, cancel := s.untilStopping(ctx)
			defer cancel()
			s.polls.Add(1)
			defer s.polls.Add(-1)
			return f.Poll(ctx, *in)
		})
	route(s, "GET /agent_api/v1/dry-runs/{name}", "get-dry-run", "Get the revision to try", byName((*fleet.Fleet).DryRun))
	route(s, "POST /agent_api/v1/dry-runs/{name}", "answer-dry-run", "Tell what came of trying it",
		func(_ context.Context, f *fleet.Fleet, in *withBody[wire.DryRunResult]) (*none, error) {
			return nil, f.AnswerDryRun(in.Name, in.body())
		})
	route(s, "POST /agent_api/v1/report", "report", "Report on a release",
		func(_ context.Context, f *fleet.Fleet, in *struct{ Body wire.Report }) (*none, error) {
			return nil, f.Report(in.Body)
		})
}
