package api

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/wire"
)

type named struct {
	Name string `path:"name"`
}

type withBody[T any] struct {
	Name string `path:"name"`
	Body *T
}

// body returns the request's body, which may be left out.
func (in *withBody[T]) body() (body T) {
	if in.Body != nil {
		return *in.Body
	}
	return body
}

type selected struct {
	Selector string `query:"selector" doc:"A label selector, as in kubectl."`
}

// listing makes a handler of a use case that lists by label.
func listing[T any](list func(context.Context, labels.Selector) ([]T, error)) func(context.Context, caller, *selected) (*wire.List[T], error) {
	return func(ctx context.Context, _ caller, in *selected) (*wire.List[T], error) {
		selector, err := labels.Parse(in.Selector)
		if err != nil {
			return nil, &wire.Error{Status: http.StatusBadRequest, Detail: "invalid selector: " + err.Error()}
		}
		items, err := list(ctx, selector)
		return &wire.List[T]{Items: append([]T{}, items...)}, err
	}
}

// byName makes a handler of a use case that takes a name.
func byName[T any](run func(context.Context, string) (*T, error)) func(context.Context, caller, *named) (*T, error) {
	return func(ctx context.Context, _ caller, in *named) (*T, error) { return run(ctx, in.Name) }
}

// doing is byName for a use case that returns nothing.
func doing(run func(context.Context, string) error) func(context.Context, caller, *named) (*none, error) {
	return func(ctx context.Context, _ caller, in *named) (*none, error) { return nil, run(ctx, in.Name) }
}

func (s *server) planRoutes() {
	route(s, "POST /v1/plans", "create-plan", "Plan a change, and start it if asked",
		func(ctx context.Context, by caller, in *struct{ Body wire.Change }) (*wire.Plan, error) {
			return s.fleet.Plan(ctx, by.Caller, in.Body)
		})
	route(s, "GET /v1/plans", "list-plans", "List waiting and recent plans",
		func(ctx context.Context, _ caller, _ *none) (*wire.List[*wire.Plan], error) {
			plans, err := s.fleet.Plans(ctx)
			return &wire.List[*wire.Plan]{Items: plans}, err
		})
	route(s, "GET /v1/plans/{name}", "get-plan", "Get a plan", byName(s.fleet.StoredPlan))
	route(s, "DELETE /v1/plans/{name}", "discard-plan", "Discard a plan that has not begun to roll out", byName(s.fleet.Discard))
	route(s, "POST /v1/plans/{name}/start", "start-plan", "Start a proposed plan",
		func(ctx context.Context, by caller, in *withBody[wire.Start]) (*wire.Plan, error) {
			return s.fleet.Start(ctx, by.Caller, in.Name, in.body())
		})
	route(s, "POST /v1/plans/{name}/approve", "approve-plan", "Approve a waiting plan, or the wave at which its rollout waits",
		func(ctx context.Context, by caller, in *withBody[wire.Approval]) (*wire.Plan, error) {
			return s.fleet.Approve(ctx, by.Caller, in.Name, in.body())
		})
}

func (s *server) clusterRoutes() {
	type deletion struct {
		Name string `path:"name"`
		How  string `query:"how" required:"true" enum:"destroy,forget" doc:"forget leaves the cluster running and its records held."`
	}
	route(s, "GET /v1/clusters", "list-clusters", "List clusters", listing(s.fleet.Clusters))
	route(s, "GET /v1/clusters/{name}", "get-cluster", "Get a cluster", byName(s.fleet.Cluster))
	route(s, "GET /v1/clusters/{name}/history", "get-history", "List a cluster's releases, the oldest first",
		func(ctx context.Context, _ caller, in *named) (*wire.List[wire.PastRelease], error) {
			history, err := s.fleet.History(ctx, in.Name)
			return &wire.List[wire.PastRelease]{Items: history}, err
		})
	route(s, "DELETE /v1/clusters/{name}", "delete-cluster", "Delete a cluster",
		func(ctx context.Context, _ caller, in *deletion) (*none, error) {
			return nil, s.fleet.DeleteCluster(ctx, in.Name, in.How == "forget")
		})
	route(s, "POST /v1/clusters/{name}/tokens", "create-agent-token", "Make an agent token",
		func(ctx context.Context, _ caller, in *withBody[wire.TokenRequest]) (*wire.Token, error) {
			return s.fleet.NewAgentToken(ctx, in.Name, in.body())
		})
	route(s, "POST /v1/clusters/{name}/pause", "pause-cluster", "Stop enforcement",
		func(ctx context.Context, _ caller, in *named) (*none, error) {
			return nil, s.fleet.SetPaused(ctx, in.Name, true)
		})
	route(s, "POST /v1/clusters/{name}/resume", "resume-cluster", "Resume enforcement",
		func(ctx context.Context, _ caller, in *named) (*none, error) {
			return nil, s.fleet.SetPaused(ctx, in.Name, false)
		})
}

func (s *server) libraryRoutes() {
	type versioned struct {
		Name    string `path:"name"`
		Version int    `query:"version" minimum:"0"`
	}
	type version struct {
		Name    string `path:"name"`
		Version int    `path:"version" minimum:"1"`
	}
	type comparison struct {
		Name string `path:"name"`
		From int    `query:"from" required:"true"`
		To   int    `query:"to" required:"true"`
	}
	type record struct {
		Name   string `path:"name"`
		Record string `path:"record"`
	}
	route(s, "GET /v1/templates", "list-templates", "List template versions", listing(s.fleet.Templates))
	route(s, "GET /v1/templates/{name}", "get-template", "Get a version of a template, by default the newest",
		func(ctx context.Context, _ caller, in *versioned) (*wire.Template, error) {
			return s.fleet.Template(ctx, in.Name, in.Version)
		})
	route(s, "DELETE /v1/templates/{name}", "delete-template", "Delete a version of a template, by default all",
		func(ctx context.Context, _ caller, in *versioned) (*none, error) {
			return nil, s.fleet.DeleteTemplate(ctx, in.Name, in.Version)
		})
	route(s, "POST /v1/templates/{name}/versions/{version}/withdraw", "withdraw-version", "Let no more clusters move to a version",
		func(ctx context.Context, _ caller, in *version) (*none, error) {
			return nil, s.fleet.SetWithdrawn(ctx, document.TemplateRef(*in), true)
		})
	route(s, "POST /v1/templates/{name}/versions/{version}/restore", "restore-version", "Make a withdrawn version available again",
		func(ctx context.Context, _ caller, in *version) (*none, error) {
			return nil, s.fleet.SetWithdrawn(ctx, document.TemplateRef(*in), false)
		})
	route(s, "GET /v1/templates/{name}/diff", "compare-versions", "Compare two versions of a template",
		func(ctx context.Context, _ caller, in *comparison) (*plan.Comparison, error) {
			return s.fleet.CompareVersions(ctx, in.Name, in.From, in.To)
		})
	route(s, "GET /v1/catalogs", "list-catalogs", "List catalogs", listing(s.fleet.Catalogs))
	route(s, "GET /v1/catalogs/{name}", "get-catalog", "Get a catalog", byName(s.fleet.Catalog))
	route(s, "DELETE /v1/catalogs/{name}", "delete-catalog", "Archive a catalog", doing(s.fleet.DeleteCatalog))
	route(s, "POST /v1/catalogs/{name}/restore", "restore-catalog", "Bring back an archived catalog", doing(s.fleet.RestoreCatalog))
	route(s, "POST /v1/catalogs/{name}/records/{record}/release", "release-record", "Free a record that a forgotten cluster holds, or that a cluster is leaving",
		func(ctx context.Context, _ caller, in *record) (*none, error) {
			return nil, s.fleet.ReleaseRecord(ctx, in.Name, in.Record)
		})
}

func (s *server) agentRoutes() {
	route(s, "GET /agent_api/v1/release", "poll-release", "Wait for a release other than the one named; 204 if none comes",
		func(ctx context.Context, by caller, in *wire.Poll) (*wire.Release, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(s.stopping, cancel)()
			return s.fleet.Poll(ctx, by.token, *in)
		})
	route(s, "GET /agent_api/v1/dry-runs/{name}", "get-dry-run", "Get the revision to try",
		func(ctx context.Context, by caller, in *named) (*wire.DryRun, error) {
			return s.fleet.DryRun(ctx, by.Caller, in.Name)
		})
	route(s, "POST /agent_api/v1/dry-runs/{name}", "answer-dry-run", "Tell what came of trying it",
		func(ctx context.Context, by caller, in *withBody[wire.DryRunResult]) (*none, error) {
			return nil, s.fleet.AnswerDryRun(ctx, by.Caller, in.Name, in.body())
		})
	route(s, "POST /agent_api/v1/report", "report", "Report on a release",
		func(ctx context.Context, by caller, in *struct{ Body wire.Report }) (*none, error) {
			return nil, s.fleet.Report(ctx, by.Caller, in.Body)
		})
}
