package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/fleet"
)

func (s *server) planRoutes() {
	type rejection struct {
		Name   string `path:"name"`
		Reason string `query:"reason" doc:"Why, for whoever asked for the change."`
	}
	route(s, createPlan, "create-plan", "Plan a change, and start it if asked",
		func(ctx context.Context, f *fleet.Fleet, in *struct{ Body v1.Change }) (*v1.Plan, error) {
			return f.Plan(ctx, in.Body)
		})
	route(s, "GET /v1/plans", "list-plans", "List the plans that wait or roll out, then the others, the newest first",
		func(ctx context.Context, f *fleet.Fleet, in *v1.PlanSearch) (*v1.List[*v1.Plan], error) {
			return f.Plans(ctx, *in)
		})
	route(s, "GET /v1/plans/{name}", "get-plan", "Get a plan", byName((*fleet.Fleet).StoredPlan))
	type objects struct {
		Name    string `path:"name"`
		Cluster string `path:"cluster"`
		Object  string `query:"object" doc:"Opens the objects that match, as Kind/name or Kind/namespace/name; * matches any text. Left out, all are only named."`
	}
	route(s, "GET /v1/plans/{name}/clusters/{cluster}", "get-plan-objects", "List the objects that a plan changes in one cluster, or get some in full",
		func(ctx context.Context, f *fleet.Fleet, in *objects) (*v1.PlanObjects, error) {
			return f.PlanObjects(ctx, in.Name, in.Cluster, in.Object)
		})
	route(s, "DELETE /v1/plans/{name}", "discard-plan", "Reject a plan that has not begun to roll out",
		func(ctx context.Context, f *fleet.Fleet, in *rejection) (*v1.Plan, error) {
			return f.Discard(ctx, in.Name, in.Reason)
		})
	route(s, "POST /v1/plans/{name}/replan", "replan", "Propose a new plan from the request of one that has not begun", byName((*fleet.Fleet).Replan))
	route(s, "POST /v1/plans/{name}/start", "start-plan", "Start a proposed plan", byNameWith((*fleet.Fleet).Start))
	route(s, "POST /v1/plans/{name}/approve", "approve-plan", "Approve a waiting plan, or the wave at which its rollout waits", byNameWith((*fleet.Fleet).Approve))
}

func (s *server) sourceRoutes() {
	type search struct {
		v1.ManagedSearch
		v1.Page
	}
	type detachment struct {
		Kind   string `path:"kind" enum:"cluster,catalog,template,policy,profile,secret"`
		Name   string `path:"name"`
		Source string `query:"source" doc:"Only if this is the one that manages it."`
	}
	route(s, "GET /v1/managed", "list-managed", "List the documents that sources manage",
		func(ctx context.Context, f *fleet.Fleet, in *search) (*v1.List[v1.ManagedDocument], error) {
			all, err := f.Managed(ctx, in.ManagedSearch)
			return paging(in.Page, all, err)
		})
	route(s, "DELETE /v1/managed/{kind}/{name}", "detach", "Leave a document to nobody, and cancel what its source has planned for it",
		func(ctx context.Context, f *fleet.Fleet, in *detachment) (*none, error) {
			return nil, f.Detach(ctx, v1.DocumentRef{Kind: v1.Kind(in.Kind), Name: in.Name}, in.Source)
		})
}

func (s *server) rolloutRoutes() {
	route(s, "GET /v1/rollouts", "list-rollouts", "List rollouts, the newest first",
		func(ctx context.Context, f *fleet.Fleet, in *v1.Page) (*v1.List[*v1.Rollout], error) {
			return f.Rollouts(ctx, *in)
		})
	route(s, "GET /v1/rollouts/{name}", "get-rollout", "Get a plan's rollout, with each cluster", byName((*fleet.Fleet).Rollout))
	route(s, "POST /v1/rollouts/{name}/pause", "pause-rollout", "Release no more clusters for now", byName((*fleet.Fleet).PauseRollout))
	route(s, "POST /v1/rollouts/{name}/resume", "resume-rollout", "Go on after a pause or a halt", byNameWith((*fleet.Fleet).ResumeRollout))
	route(s, "POST /v1/rollouts/{name}/abort", "abort-rollout", "End a rollout where it stands", byNameWith((*fleet.Fleet).AbortRollout))
	route(s, "PUT /v1/freeze", "freeze", "Release nothing in the workspace until a time",
		func(ctx context.Context, f *fleet.Fleet, in *struct{ Body v1.Freeze }) (*v1.Freeze, error) {
			return f.Freeze(ctx, in.Body)
		})
	route(s, "DELETE /v1/freeze", "unfreeze", "End the workspace's freeze",
		func(ctx context.Context, f *fleet.Fleet, _ *none) (*none, error) { return nil, f.Unfreeze(ctx) })
	route(s, "GET /v1/policies", "list-policies", "List rollout policies", listing((*fleet.Fleet).Policies, func(p *v1.PolicyDocument) string { return p.Metadata.Name }))
	route(s, "GET /v1/policies/{name}", "get-policy", "Get a rollout policy", byName((*fleet.Fleet).Policy))
	route(s, "DELETE /v1/policies/{name}", "delete-policy", "Delete a rollout policy", deleting(v1.KindPolicy))
}
