package client

import (
	"context"
	"net/http"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// SourcesClient has the calls for Git sources. A plan saves one, and DocumentsClient deletes one.
type SourcesClient struct{ client *Client }

// Sources returns the SourcesClient.
func (c *Client) Sources() SourcesClient { return SourcesClient{c} }

// List lists the sources that match a label selector.
func (c SourcesClient) List(ctx context.Context, selector string) ([]v1.GitSource, error) {
	return list[v1.GitSource](ctx, c.client, "sources", selector)
}

// Get gets a source.
func (c SourcesClient) Get(ctx context.Context, name string) (*v1.GitSource, error) {
	return fetch[v1.GitSource](ctx, c.client, http.MethodGet, at("sources", name), nil)
}

// Sync plans a source's newest commit now. A commit that cannot be applied is no error: the status tells why.
func (c SourcesClient) Sync(ctx context.Context, name string, options v1.SyncOptions) (*v1.GitSource, error) {
	return fetch[v1.GitSource](ctx, c.client, http.MethodPost, at("sources", name)+"/sync", options)
}

// PullRequest gets an open pull request, with its plan.
func (c SourcesClient) PullRequest(ctx context.Context, name string, number int) (*v1.PullRequest, error) {
	return fetch[v1.PullRequest](ctx, c.client, http.MethodGet, pullRequestPath(name, number), nil)
}

// PlanPullRequest plans a pull request anew at a commit, also one from a fork.
func (c SourcesClient) PlanPullRequest(ctx context.Context, name string, number int, head string) (*v1.PullRequest, error) {
	return fetch[v1.PullRequest](ctx, c.client, http.MethodPost, pullRequestPath(name, number)+"/plan", v1.PullRequestApproval{Head: head})
}

func pullRequestPath(source string, number int) string {
	return at("sources", source) + "/pulls/" + strconv.Itoa(number)
}
