package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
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
		Name string `path:"name" doc:"A cluster, or CLUSTER/ADDON for one of its add-ons, with the slash escaped."`
		v1.Page
	}
	type release struct {
		Name   string `path:"name"`
		Number int64  `path:"number"`
	}
	pausing := func(paused bool) handler[named, none] {
		return func(ctx context.Context, in *named) (*none, error) {
			return nil, s.Clusters.SetPaused(ctx, in.Name, paused)
		}
	}
	route(s, "GET /v1/clusters", "list-clusters", "List clusters",
		func(ctx context.Context, in *v1.ClusterSearch) (*v1.List[v1.Cluster], error) {
			return s.Clusters.Search(ctx, *in)
		})
	route(s, overview, "get-overview", "List clusters in short, which is quick even for all of a large fleet",
		listing(s.Clusters.Overview, func(g v1.ClusterSummary) string { return g.Name }))
	route(s, "GET /v1/clusters/{name}", "get-cluster", "Get a cluster", byName(s.Clusters.Get))
	route(s, "GET /v1/clusters/{name}/history", "get-history", "List a cluster's releases, the oldest first",
		func(ctx context.Context, in *history) (*v1.List[v1.PastRelease], error) {
			releases, err := s.Clusters.History(ctx, in.Name)
			return pageOf(in.Page, releases, err)
		})
	route(s, "GET /v1/clusters/{name}/history/{number}", "get-release-changes", "Compare a release with the one before",
		func(ctx context.Context, in *release) (*v1.ReleaseChanges, error) {
			return s.Clusters.ReleaseChanges(ctx, in.Name, in.Number)
		})
	route(s, "DELETE /v1/clusters/{name}", "delete-cluster", "Delete a cluster, or start the task that resets its hosts",
		func(ctx context.Context, in *deletion) (*none, error) {
			return nil, s.Clusters.Delete(ctx, in.Name, in.How == "forget", in.Skip...)
		})
	route(s, "POST /v1/clusters/{name}/tokens", "create-agent-token", "Make an agent token", byNameWith(s.Clusters.CreateAgentToken))
	route(s, "POST /v1/clusters/{name}/secrets/{key}/reveal", "reveal-secret", "Show a password or a generated value, and log that",
		func(ctx context.Context, in *secret) (*v1.RevealedSecret, error) {
			return s.Clusters.Reveal(ctx, in.Name, in.Key)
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
		func(ctx context.Context, in *tasks) (*v1.List[*v1.Task], error) {
			all, err := s.Tasks.List(ctx, in.Name)
			return pageOf(in.Page, all, err)
		})
	route(s, "GET /v1/clusters/{name}/tasks/{number}", "get-task", "Get a task, with the next lines of its log",
		func(ctx context.Context, in *log) (*v1.TaskLog, error) {
			return s.Tasks.Log(ctx, in.Name, in.Number, in.After)
		})
	route(s, "POST /v1/clusters/{name}/retry", "retry-task", "Run again what has failed or was cancelled", byNameWith(s.Tasks.Retry))
	route(s, "POST /v1/clusters/{name}/cancel", "cancel-tasks", "Cancel a cluster's tasks", doing(s.Tasks.Cancel))
	route(s, "POST /v1/clusters/{name}/check", "check-machines", "Check a cluster's machines now", byName(s.Tasks.Check))
	route(s, "POST /v1/clusters/{name}/renew-certificates", "renew-certificates", "Renew the control planes' certificates", byName(s.Tasks.RenewCertificates))
	route(s, "POST /v1/clusters/{name}/kubeconfig", "reveal-kubeconfig", "Show an admin's kubeconfig, and log that", byName(s.Tasks.Kubeconfig))
	route(s, "POST /v1/clusters/{name}/state", "reveal-state", "Show OpenTofu's state, and log that", byName(s.Tasks.State))
	route(s, pushState, "push-state", "Replace OpenTofu's state with a later version, and log that", byNameWith(s.Tasks.PushState))
}
