package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// ClustersClient reads and manages clusters. A plan creates or changes one.
type ClustersClient struct{ client *Client }

// Clusters returns the ClustersClient.
func (c *Client) Clusters() ClustersClient { return ClustersClient{c} }

// List lists the clusters that match a label selector.
func (c ClustersClient) List(ctx context.Context, selector string) ([]v1.Cluster, error) {
	return list[v1.Cluster](ctx, c.client, "clusters", selector)
}

// Search returns a page of the clusters that a search finds.
func (c ClustersClient) Search(ctx context.Context, search v1.ClusterSearch) (*v1.List[v1.Cluster], error) {
	return fetch[v1.List[v1.Cluster]](ctx, c.client, http.MethodGet, "/v1/clusters?"+query(search), nil)
}

// Get gets a cluster.
func (c ClustersClient) Get(ctx context.Context, name string) (*v1.Cluster, error) {
	return fetch[v1.Cluster](ctx, c.client, http.MethodGet, at("clusters", name), nil)
}

// History lists the releases of a cluster, or of an add-on in it as v1.UnitName names that, the oldest first.
func (c ClustersClient) History(ctx context.Context, name string) (*v1.List[v1.PastRelease], error) {
	return fetch[v1.List[v1.PastRelease]](ctx, c.client, http.MethodGet, at("clusters", name)+"/history", nil)
}

// Delete deletes a cluster; how is "destroy" or "forget".
func (c ClustersClient) Delete(ctx context.Context, name, how string, skipHosts ...string) error {
	values := url.Values{"how": {how}}
	if len(skipHosts) > 0 {
		values.Set("skipHosts", strings.Join(skipHosts, ","))
	}
	return c.client.send(ctx, http.MethodDelete, at("clusters", name)+"?"+values.Encode(), nil)
}

// CreateAgentToken makes a token for a cluster's agent.
func (c ClustersClient) CreateAgentToken(ctx context.Context, name string, request v1.AgentTokenRequest) (*v1.AgentToken, error) {
	return fetch[v1.AgentToken](ctx, c.client, http.MethodPost, at("clusters", name)+"/tokens", request)
}

// Pause stops enforcement in a cluster.
func (c ClustersClient) Pause(ctx context.Context, name string) error {
	return c.client.send(ctx, http.MethodPost, at("clusters", name)+"/pause", nil)
}

// Resume resumes enforcement in a cluster.
func (c ClustersClient) Resume(ctx context.Context, name string) error {
	return c.client.send(ctx, http.MethodPost, at("clusters", name)+"/resume", nil)
}

// Reveal returns a cluster's password or generated value.
func (c ClustersClient) Reveal(ctx context.Context, cluster, key string) (*v1.RevealedSecret, error) {
	return fetch[v1.RevealedSecret](ctx, c.client, http.MethodPost, at("clusters", cluster)+"/secrets/"+url.PathEscape(key)+"/reveal", nil)
}

// Kubeconfig gets an admin's kubeconfig.
func (c ClustersClient) Kubeconfig(ctx context.Context, cluster string) (*v1.Kubeconfig, error) {
	return fetch[v1.Kubeconfig](ctx, c.client, http.MethodPost, at("clusters", cluster)+"/kubeconfig", nil)
}

// TofuState gets OpenTofu's.
func (c ClustersClient) TofuState(ctx context.Context, cluster string) (*v1.TofuState, error) {
	return fetch[v1.TofuState](ctx, c.client, http.MethodPost, at("clusters", cluster)+"/state", nil)
}

// PushTofuState replaces OpenTofu's.
func (c ClustersClient) PushTofuState(ctx context.Context, cluster string, state v1.TofuState) (*v1.PushedState, error) {
	return fetch[v1.PushedState](ctx, c.client, http.MethodPut, at("clusters", cluster)+"/state", state)
}

// TasksClient reads and controls the tasks on a cluster's machines.
type TasksClient struct{ client *Client }

// Tasks returns the TasksClient.
func (c *Client) Tasks() TasksClient { return TasksClient{c} }

// List lists a cluster's tasks, the oldest first.
func (c TasksClient) List(ctx context.Context, cluster string) (*v1.List[v1.Task], error) {
	return fetch[v1.List[v1.Task]](ctx, c.client, http.MethodGet, at("clusters", cluster)+"/tasks", nil)
}

// Log gets a task, with the lines after those of an earlier reply.
func (c TasksClient) Log(ctx context.Context, cluster string, number, after int64) (*v1.TaskLog, error) {
	return fetch[v1.TaskLog](ctx, c.client, http.MethodGet, fmt.Sprintf("%s/tasks/%d?after=%d", at("clusters", cluster), number, after), nil)
}

// Start starts a task; action is "retry", "check" or "renew-certificates".
func (c TasksClient) Start(ctx context.Context, cluster, action string, options v1.TaskOptions) (*v1.Task, error) {
	return fetch[v1.Task](ctx, c.client, http.MethodPost, at("clusters", cluster)+"/"+action, options)
}

// Cancel cancels a cluster's tasks.
func (c TasksClient) Cancel(ctx context.Context, cluster string) error {
	return c.client.send(ctx, http.MethodPost, at("clusters", cluster)+"/cancel", nil)
}
