package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/fleet"
)

// overview is the one reply that is compressed: it is large, is asked for often, and holds no secret that its length could give away.
const overview = "GET /v1/overview"

func (s *server) clusterRoutes() {
	type deletion struct {
		Name string   `path:"name"`
		How  string   `query:"how" required:"true" enum:"destroy,forget" doc:"forget leaves the cluster running and its records held."`
		Skip []string `query:"skipHosts" doc:"Hosts that destroy is not to reset."`
	}
	type secret struct {
		Name string `path:"name"`
		Key  string `path:"key"`
	}
	type history struct {
		Name string `path:"name"`
		v1.Page
	}
	type release struct {
		Name   string `path:"name"`
		Number int64  `path:"number"`
	}
	pausing := func(paused bool) handler[named, none] {
		return func(ctx context.Context, f *fleet.Fleet, in *named) (*none, error) {
			return nil, f.SetPaused(ctx, in.Name, paused)
		}
	}
	route(s, "GET /v1/clusters", "list-clusters", "List clusters",
		func(ctx context.Context, f *fleet.Fleet, in *v1.ClusterSearch) (*v1.List[v1.Cluster], error) {
			return f.Clusters(ctx, *in)
		})
	route(s, overview, "get-overview", "List clusters in short, which is quick even for all of a large fleet",
		listing((*fleet.Fleet).Overview, func(g v1.ClusterSummary) string { return g.Name }))
	route(s, "GET /v1/clusters/{name}", "get-cluster", "Get a cluster", byName((*fleet.Fleet).Cluster))
	route(s, "GET /v1/clusters/{name}/history", "get-history", "List a cluster's releases, the oldest first",
		func(ctx context.Context, f *fleet.Fleet, in *history) (*v1.List[v1.PastRelease], error) {
			releases, err := f.History(ctx, in.Name)
			return paging(in.Page, releases, err)
		})
	route(s, "GET /v1/clusters/{name}/history/{number}", "get-release-changes", "Compare a release with the one before",
		func(ctx context.Context, f *fleet.Fleet, in *release) (*v1.ReleaseChanges, error) {
			return f.ReleaseChanges(ctx, in.Name, in.Number)
		})
	route(s, "DELETE /v1/clusters/{name}", "delete-cluster", "Delete a cluster, or start the task that resets its hosts",
		func(ctx context.Context, f *fleet.Fleet, in *deletion) (*none, error) {
			return nil, f.DeleteCluster(ctx, in.Name, in.How == "forget", in.Skip...)
		})
	route(s, "POST /v1/clusters/{name}/tokens", "create-agent-token", "Make an agent token", byNameWith((*fleet.Fleet).NewAgentToken))
	route(s, "POST /v1/clusters/{name}/secrets/{key}/reveal", "reveal-secret", "Show a password or a generated value, and log that",
		func(ctx context.Context, f *fleet.Fleet, in *secret) (*v1.RevealedSecret, error) {
			return f.Reveal(ctx, in.Name, in.Key)
		})
	route(s, "POST /v1/clusters/{name}/pause", "pause-cluster", "Stop enforcement", pausing(true))
	route(s, "POST /v1/clusters/{name}/resume", "resume-cluster", "Resume enforcement", pausing(false))
}

const pushState = "PUT /v1/clusters/{name}/state"

func (s *server) machineRoutes() {
	type tasks struct {
		Name string `path:"name"`
		v1.Page
	}
	type log struct {
		Name   string `path:"name"`
		Number int64  `path:"number"`
		After  int64  `query:"after" doc:"From the reply before."`
	}
	route(s, "GET /v1/clusters/{name}/tasks", "list-tasks", "List a cluster's tasks, the oldest first",
		func(ctx context.Context, f *fleet.Fleet, in *tasks) (*v1.List[*v1.Task], error) {
			all, err := f.Tasks(ctx, in.Name)
			return paging(in.Page, all, err)
		})
	route(s, "GET /v1/clusters/{name}/tasks/{number}", "get-task", "Get a task, with the next lines of its log",
		func(ctx context.Context, f *fleet.Fleet, in *log) (*v1.TaskLog, error) {
			return f.TaskLog(ctx, in.Name, in.Number, in.After)
		})
	route(s, "POST /v1/clusters/{name}/retry", "retry-task", "Run again what has failed or was cancelled", byNameWith((*fleet.Fleet).Retry))
	route(s, "POST /v1/clusters/{name}/cancel", "cancel-tasks", "Cancel a cluster's tasks", doing((*fleet.Fleet).CancelTasks))
	route(s, "POST /v1/clusters/{name}/check", "check-machines", "Check a cluster's machines now", byName((*fleet.Fleet).CheckMachines))
	route(s, "POST /v1/clusters/{name}/renew-certificates", "renew-certificates", "Renew the control planes' certificates", byName((*fleet.Fleet).RenewCertificates))
	route(s, "POST /v1/clusters/{name}/kubeconfig", "reveal-kubeconfig", "Show an admin's kubeconfig, and log that", byName((*fleet.Fleet).Kubeconfig))
	route(s, "POST /v1/clusters/{name}/state", "reveal-state", "Show OpenTofu's state, and log that", byName((*fleet.Fleet).State))
	route(s, pushState, "push-state", "Replace OpenTofu's state with a later version, and log that", byNameWith((*fleet.Fleet).PushState))
}

func (s *server) agentRoutes() {
	route(s, "GET /agent_api/v1/release", "poll-release", "Wait for a release other than the one named; 204 if none comes",
		func(ctx context.Context, f *fleet.Fleet, in *v1.PollRequest) (*v1.Release, error) {
			ctx, cancel := s.untilStopping(ctx)
			defer cancel()
			s.polls.Add(1)
			defer s.polls.Add(-1)
			return f.Poll(ctx, *in)
		})
	route(s, "GET /agent_api/v1/ca", "get-agent-ca", "Get the certificates that verify the server now", simply((*fleet.Fleet).CurrentCA))
	route(s, "GET /agent_api/v1/dry-runs/{name}", "get-dry-run", "Get the revision to try", byName((*fleet.Fleet).DryRun))
	route(s, "POST /agent_api/v1/dry-runs/{name}", "answer-dry-run", "Tell what came of trying it",
		func(_ context.Context, f *fleet.Fleet, in *withBody[v1.DryRunResult]) (*none, error) {
			return nil, f.AnswerDryRun(in.Name, in.body())
		})
	route(s, "POST /agent_api/v1/report", "report", "Report on a release",
		func(_ context.Context, f *fleet.Fleet, in *struct{ Body v1.Report }) (*none, error) {
			return nil, f.Report(in.Body)
		})
}
