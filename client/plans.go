package client

import (
	"context"
	"net/http"
	"net/url"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// PlansClient plans changes, and starts, approves and reads the plans.
type PlansClient struct {
	client *Client
	// report is nil unless the caller wants to hear of progress.
	report func(v1.Progress)
}

// Plans returns the PlansClient.
func (c *Client) Plans() PlansClient { return PlansClient{client: c} }

// Propose plans a change. Of the large files in its templates, it uploads only those that the server lacks.
func (c PlansClient) Propose(ctx context.Context, change v1.Change) (*v1.Plan, error) {
	documents, err := c.client.withoutStoredFiles(ctx, change.Documents)
	if err != nil {
		return nil, err
	}
	change.Documents = documents
	return c.makePlan(ctx, "/v1/plans", change)
}

// Start starts a proposed plan.
func (c PlansClient) Start(ctx context.Context, id string, options v1.StartOptions) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c.client, http.MethodPost, at("plans", id)+"/start", options)
}

// Approve approves a waiting plan, or the wave at which its rollout waits.
func (c PlansClient) Approve(ctx context.Context, id string, approval v1.Approval) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c.client, http.MethodPost, at("plans", id)+"/approve", approval)
}

// Discard rejects a plan that has not been released.
func (c PlansClient) Discard(ctx context.Context, id, reason string) error {
	return c.client.send(ctx, http.MethodDelete, at("plans", id)+"?reason="+url.QueryEscape(reason), nil)
}

// Replan proposes a new plan from the request of an older one.
func (c PlansClient) Replan(ctx context.Context, id string) (*v1.Plan, error) {
	return c.makePlan(ctx, at("plans", id)+"/replan", nil)
}

// List lists waiting and recent plans.
func (c PlansClient) List(ctx context.Context) ([]v1.Plan, error) {
	return list[v1.Plan](ctx, c.client, "plans", "")
}

// Get gets a plan.
func (c PlansClient) Get(ctx context.Context, id string) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c.client, http.MethodGet, at("plans", id), nil)
}

// Objects lists the objects that a plan changes in a cluster, or returns in full those that match a pattern.
func (c PlansClient) Objects(ctx context.Context, id, cluster, pattern string) (*v1.PlanObjects, error) {
	return fetch[v1.PlanObjects](
		ctx,
		c.client,
		http.MethodGet,
		at("plans", id)+"/clusters/"+url.PathEscape(cluster)+"?object="+url.QueryEscape(pattern),
		nil,
	)
}

// RolloutsClient reads and controls rollouts.
type RolloutsClient struct{ client *Client }

// Rollouts returns the RolloutsClient.
func (c *Client) Rollouts() RolloutsClient { return RolloutsClient{c} }

// List lists recent rollouts, the newest first.
func (c RolloutsClient) List(ctx context.Context) ([]v1.Rollout, error) {
	return list[v1.Rollout](ctx, c.client, "rollouts", "")
}

// Get gets a plan's rollout.
func (c RolloutsClient) Get(ctx context.Context, id string) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c.client, http.MethodGet, at("rollouts", id), nil)
}

// Pause stops a rollout from releasing.
func (c RolloutsClient) Pause(ctx context.Context, id string) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c.client, http.MethodPost, at("rollouts", id)+"/pause", nil)
}

// Resume goes on after a pause or a halt.
func (c RolloutsClient) Resume(ctx context.Context, id string, options v1.ResumeOptions) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c.client, http.MethodPost, at("rollouts", id)+"/resume", options)
}

// Abort ends a rollout where it stands.
func (c RolloutsClient) Abort(ctx context.Context, id string, options v1.AbortOptions) (*v1.Rollout, error) {
	return fetch[v1.Rollout](ctx, c.client, http.MethodPost, at("rollouts", id)+"/abort", options)
}

// Freeze keeps the workspace's rollouts from releasing.
func (c RolloutsClient) Freeze(ctx context.Context, freeze v1.Freeze) error {
	return c.client.send(ctx, http.MethodPut, "/v1/freeze", freeze)
}

// Unfreeze ends that.
func (c RolloutsClient) Unfreeze(ctx context.Context) error {
	return c.client.send(ctx, http.MethodDelete, "/v1/freeze", nil)
}
