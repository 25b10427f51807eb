package httpapi

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (s *server) planRoutes() {
	type rejection struct {
		Name   string `path:"name"`
		Reason string `query:"reason" doc:"Why, for whoever asked for the change."`
	}
	planningRoute(s, createPlan, "create-plan", "Plan a change, and start it if asked",
		func(ctx context.Context, in *struct{ Body v1.Change }) (*v1.Plan, error) {
			return s.Planner.Plan(ctx, in.Body)
		})
	route(s, "GET /v1/plans", "list-plans", "List the plans that wait or roll out, then the others, the newest first",
		func(ctx context.Context, in *v1.PlanSearch) (*v1.List[*v1.Plan], error) {
			return s.Plans.List(ctx, *in)
		})
	route(s, "GET /v1/plans/{name}", "get-plan", "Get a plan", byName(s.Plans.Get))
	type objects struct {
		Name    string `path:"name"`
		Cluster string `path:"cluster"`
		Object  string `query:"object" doc:"Opens the objects that match, as Kind/name or Kind/namespace/name; * matches any text. Left out, all are only named."`
	}
	route(s, "GET /v1/plans/{name}/clusters/{cluster}", "get-plan-objects", "List the objects that a plan changes in one cluster, or get some in full",
		func(ctx context.Context, in *objects) (*v1.PlanObjects, error) {
			return s.Plans.Objects(ctx, in.Name, in.Cluster, in.Object)
		})
	route(s, "DELETE /v1/plans/{name}", "discard-plan", "Reject a plan that has not begun to roll out",
		func(ctx context.Context, in *rejection) (*v1.Plan, error) {
			return s.Plans.Discard(ctx, in.Name, in.Reason)
		})
	planningRoute(s, "POST /v1/plans/{name}/replan", "replan", "Propose a new plan from the request of one that has not begun", byName(s.Planner.Replan))
	route(s, "POST /v1/plans/{name}/start", "start-plan", "Start a proposed plan", byNameWith(s.Plans.Start))
	route(s, "POST /v1/plans/{name}/approve", "approve-plan", "Approve a waiting plan, or the wave at which its rollout waits", byNameWith(s.Plans.Approve))
}

// awaitRollouts has a request about rollouts come after a start that is under way, so that "the newest" is the one just started.
// If that work fails, the request goes on: other rollouts must stay within reach.
func (s *server) awaitRollouts(ctx huma.Context, next func(huma.Context)) {
	if err := s.Plans.AwaitRollouts(ctx.Context(), ctx.Param("name")); err != nil {
		s.Log.Warn("cannot finish the start of a plan", "error", err)
	}
	next(ctx)
}

func (s *server) rolloutRoutes() {
	route(s, "GET /v1/rollouts", "list-rollouts", "List rollouts, the newest first",
		func(ctx context.Context, in *v1.Page) (*v1.List[*v1.Rollout], error) {
			return s.Rollouts.List(ctx, *in)
		})
	route(s, "GET /v1/rollouts/{name}", "get-rollout", "Get a plan's rollout, with each cluster", byName(s.Rollouts.Get))
	route(s, "POST /v1/rollouts/{name}/pause", "pause-rollout", "Release no more clusters for now", byName(s.Rollouts.Pause))
	route(s, "POST /v1/rollouts/{name}/resume", "resume-rollout", "Go on after a pause or a halt", byNameWith(s.Rollouts.Resume))
	route(s, "POST /v1/rollouts/{name}/abort", "abort-rollout", "End a rollout where it stands", byNameWith(s.Rollouts.Abort))
	route(s, "PUT /v1/freeze", "freeze", "Release nothing in the workspace until a time",
		func(ctx context.Context, in *struct{ Body v1.Freeze }) (*v1.Freeze, error) {
			return s.Rollouts.Freeze(ctx, in.Body)
		})
	route(s, "DELETE /v1/freeze", "unfreeze", "End the workspace's freeze",
		func(ctx context.Context, _ *none) (*none, error) { return nil, s.Rollouts.Unfreeze(ctx) })
	route(s, "GET /v1/policies", "list-policies", "List rollout policies", listing(s.Library.Policies, func(p *v1.PolicyDocument) string { return p.Metadata.Name }))
	route(s, "GET /v1/policies/{name}", "get-policy", "Get a rollout policy", byName(s.Library.Policy))
	route(s, "DELETE /v1/policies/{name}", "delete-policy", "Delete a rollout policy", deleting(s.Library, v1.KindPolicy))
}
