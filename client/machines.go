package client

import (
	"context"
	"fmt"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Profiles lists the profiles that match a label selector.
func (c *Client) Profiles(ctx context.Context, selector string) ([]v1.Profile, error) {
	return list[v1.Profile](ctx, c, "profiles", selector)
}

// Profile gets a profile.
func (c *Client) Profile(ctx context.Context, name string) (*v1.Profile, error) {
	return fetch[v1.Profile](ctx, c, http.MethodGet, at("profiles", name), nil)
}

// Secrets lists the Secrets of profiles.
func (c *Client) Secrets(ctx context.Context) (*v1.List[v1.ManifestSecret], error) {
	return fetch[v1.List[v1.ManifestSecret]](ctx, c, http.MethodGet, "/v1/secrets", nil)
}

// Tasks lists a cluster's tasks, the oldest first.
func (c *Client) Tasks(ctx context.Context, cluster string) (*v1.List[v1.Task], error) {
	return fetch[v1.List[v1.Task]](ctx, c, http.MethodGet, at("clusters", cluster)+"/tasks", nil)
}

// TaskLog gets a task, with the lines after those of an earlier reply.
func (c *Client) TaskLog(ctx context.Context, cluster string, number, after int64) (*v1.TaskLog, error) {
	return fetch[v1.TaskLog](ctx, c, http.MethodGet, fmt.Sprintf("%s/tasks/%d?after=%d", at("clusters", cluster), number, after), nil)
}

// StartTask starts a task; action is "retry", "check" or "renew-certificates".
func (c *Client) StartTask(ctx context.Context, cluster, action string, options v1.TaskOptions) (*v1.Task, error) {
	return fetch[v1.Task](ctx, c, http.MethodPost, at("clusters", cluster)+"/"+action, options)
}

// CancelTasks cancels a cluster's tasks.
func (c *Client) CancelTasks(ctx context.Context, cluster string) error {
	return c.send(ctx, http.MethodPost, at("clusters", cluster)+"/cancel", nil)
}

// Kubeconfig gets an admin's kubeconfig.
func (c *Client) Kubeconfig(ctx context.Context, cluster string) (*v1.Kubeconfig, error) {
	return fetch[v1.Kubeconfig](ctx, c, http.MethodPost, at("clusters", cluster)+"/kubeconfig", nil)
}

// State gets OpenTofu's.
func (c *Client) State(ctx context.Context, cluster string) (*v1.State, error) {
	return fetch[v1.State](ctx, c, http.MethodPost, at("clusters", cluster)+"/state", nil)
}

// PushState replaces OpenTofu's.
func (c *Client) PushState(ctx context.Context, cluster string, state v1.State) (*v1.PushedState, error) {
	return fetch[v1.PushedState](ctx, c, http.MethodPut, at("clusters", cluster)+"/state", state)
}
