package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/slipway-fleet/slipway/internal/wire"
)

// Profiles lists the profiles that match a label selector.
func (c *Client) Profiles(ctx context.Context, selector string) ([]wire.Profile, error) {
	return list[wire.Profile](ctx, c, "profiles", selector)
}

// Profile gets a profile.
func (c *Client) Profile(ctx context.Context, name string) (*wire.Profile, error) {
	return fetch[wire.Profile](ctx, c, http.MethodGet, at("profiles", name), nil)
}

// Secrets lists the Secrets of profiles.
func (c *Client) Secrets(ctx context.Context) (*wire.List[wire.ManifestSecret], error) {
	return fetch[wire.List[wire.ManifestSecret]](ctx, c, http.MethodGet, "/v1/secrets", nil)
}

// Tasks lists a cluster's tasks, the oldest first.
func (c *Client) Tasks(ctx context.Context, cluster string) (*wire.List[wire.Task], error) {
	return fetch[wire.List[wire.Task]](ctx, c, http.MethodGet, at("clusters", cluster)+"/tasks", nil)
}

// TaskLog gets a task, with the lines after those of an earlier reply.
func (c *Client) TaskLog(ctx context.Context, cluster string, number, after int64) (*wire.TaskLog, error) {
	return fetch[wire.TaskLog](ctx, c, http.MethodGet, fmt.Sprintf("%s/tasks/%d?after=%d", at("clusters", cluster), number, after), nil)
}

// StartTask starts a task; action is "retry", "check" or "renew-certificates".
func (c *Client) StartTask(ctx context.Context, cluster, action string, options wire.TaskOptions) (*wire.Task, error) {
	return fetch[wire.Task](ctx, c, http.MethodPost, at("clusters", cluster)+"/"+action, options)
}

// CancelTasks cancels a cluster's tasks.
func (c *Client) CancelTasks(ctx context.Context, cluster string) error {
	return c.send(ctx, http.MethodPost, at("clusters", cluster)+"/cancel", nil)
}

// Kubeconfig gets an admin's kubeconfig.
func (c *Client) Kubeconfig(ctx context.Context, cluster string) (*wire.Kubeconfig, error) {
	return fetch[wire.Kubeconfig](ctx, c, http.MethodPost, at("clusters", cluster)+"/kubeconfig", nil)
}

// State gets OpenTofu's.
func (c *Client) State(ctx context.Context, cluster string) (*wire.State, error) {
	return fetch[wire.State](ctx, c, http.MethodPost, at("clusters", cluster)+"/state", nil)
}

// PushState replaces OpenTofu's.
func (c *Client) PushState(ctx context.Context, cluster string, state wire.State) (*wire.PushedState, error) {
	return fetch[wire.PushedState](ctx, c, http.MethodPut, at("clusters", cluster)+"/state", state)
}
