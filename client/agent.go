package client

import (
	"context"
	"net/http"
	"net/url"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// AgentClient has the calls of a cluster's agent. They require an agent's token.
type AgentClient struct{ client *Client }

// Agent returns the AgentClient.
func (c *Client) Agent() AgentClient { return AgentClient{c} }

// Poll waits for a release other than the one named, and returns nil if none
// comes. A release that it returns is whole, unless the poll asks for a delta: see [v1.Release.Assemble].
func (c AgentClient) Poll(ctx context.Context, poll v1.PollRequest) (*v1.Release, error) {
	release, err := call[v1.Release](ctx, c.client, http.MethodGet, "/agent_api/v1/release?"+query(poll), nil)
	if release == nil {
		return nil, err
	}
	if err := release.Validate(); err != nil {
		return nil, err
	}
	if poll.Delta {
		return release, nil
	}
	return release.Assemble(nil) // It refuses a delta that was not asked for.
}

// DryRun gets a revision that the agent is asked to try.
func (c AgentClient) DryRun(ctx context.Context, id string) (*v1.DryRun, error) {
	return fetch[v1.DryRun](ctx, c.client, http.MethodGet, "/agent_api/v1/dry-runs/"+url.PathEscape(id), nil)
}

// AnswerDryRun sends what came of it.
func (c AgentClient) AnswerDryRun(ctx context.Context, id string, result v1.DryRunResult) error {
	return c.client.send(ctx, http.MethodPost, "/agent_api/v1/dry-runs/"+url.PathEscape(id), result)
}

// Report sends an agent's report.
func (c AgentClient) Report(ctx context.Context, report v1.Report) error {
	return c.client.send(ctx, http.MethodPost, "/agent_api/v1/report", report)
}

// CurrentCA is CurrentCA for an agent's token.
func (c AgentClient) CurrentCA(ctx context.Context) ([]byte, error) {
	return c.client.currentCA(ctx, "/agent_api/v1/ca")
}
