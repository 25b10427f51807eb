package client

import (
	"context"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

// Rollouts lists recent rollouts, the newest first.
func (c *Client) Rollouts(ctx context.Context) ([]v1.Rollout, error) {
	return list[v1.Rollout](ctx, c, "rollouts", "")
}

// Rollout gets a plan's rollout.
func (c *Client) Rollout(ctx context.Context, id string) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c, http.MethodGet, at("rollouts", id), nil)
}

// PauseRollout stops a rollout from releasing.
func (c *Client) PauseRollout(ctx context.Context, id string) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c, http.MethodPost, at("rollouts", id)+"/pause", nil)
}

// ResumeRollout goes on after a pause or a halt.
func (c *Client) ResumeRollout(ctx context.Context, id string, options v1.Resume) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c, http.MethodPost, at("rollouts", id)+"/resume", options)
}

// AbortRollout ends a rollout where it stands.
func (c *Client) AbortRollout(ctx context.Context, id string, options v1.Abort) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c, http.MethodPost, at("rollouts", id)+"/abort", options)
}

// Freeze keeps the workspace's rollouts from releasing.
func (c *Client) Freeze(ctx context.Context, freeze v1.Freeze) error {
	return c.send(ctx, http.MethodPut, "/v1/freeze", freeze)
}

// Unfreeze ends that.
func (c *Client) Unfreeze(ctx context.Context) error {
	return c.send(ctx, http.MethodDelete, "/v1/freeze", nil)
}

// Policies lists the rollout policies that match a label selector.
func (c *Client) Policies(ctx context.Context, selector string) ([]document.Policy, error) {
	return list[document.Policy](ctx, c, "policies", selector)
}

// Policy gets a rollout policy.
func (c *Client) Policy(ctx context.Context, name string) (*document.Policy, error) {
	return fetch[document.Policy](ctx, c, http.MethodGet, at("policies", name), nil)
}
