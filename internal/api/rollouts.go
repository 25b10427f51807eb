package api

import (
	"context"

	"github.com/slipway-fleet/slipway/internal/wire"
)

func (s *server) rolloutRoutes() {
	route(s, "GET /v1/rollouts", "list-rollouts", "List recent rollouts, the newest first",
		func(ctx context.Context, _ caller, _ *none) (*wire.List[*wire.Rollout], error) {
			rollouts, err := s.fleet.Rollouts(ctx)
			return &wire.List[*wire.Rollout]{Items: rollouts}, err
		})
	route(s, "GET /v1/rollouts/{name}", "get-rollout", "Get a plan's rollout, with each cluster", byName(s.fleet.Rollout))
	route(s, "POST /v1/rollouts/{name}/pause", "pause-rollout", "Release no more clusters for now",
		func(ctx context.Context, by caller, in *named) (*wire.Rollout, error) {
			return s.fleet.PauseRollout(ctx, by.Caller, in.Name)
		})
	route(s, "POST /v1/rollouts/{name}/resume", "resume-rollout", "Go on after a pause or a halt",
		func(ctx context.Context, by caller, in *withBody[wire.Resume]) (*wire.Rollout, error) {
			return s.fleet.ResumeRollout(ctx, by.Caller, in.Name, in.body())
		})
	route(s, "POST /v1/rollouts/{name}/abort", "abort-rollout", "End a rollout where it stands",
		func(ctx context.Context, by caller, in *named) (*wire.Rollout, error) {
			return s.fleet.AbortRollout(ctx, by.Caller, in.Name)
		})
	route(s, "GET /v1/policies", "list-policies", "List rollout policies", listing(s.fleet.Policies))
	route(s, "GET /v1/policies/{name}", "get-policy", "Get a rollout policy", byName(s.fleet.Policy))
	route(s, "DELETE /v1/policies/{name}", "delete-policy", "Delete a rollout policy", doing(s.fleet.DeletePolicy))
}
