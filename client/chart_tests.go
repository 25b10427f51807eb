package client

import (
	"context"
	"net/http"
	"net/url"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// StartTests asks a cluster's agent to run the tests of its charts. It does not wait for them.
func (c ClustersClient) StartTests(ctx context.Context, cluster string, request v1.ChartTestRequest) (*v1.ChartTestRun, error) {
	return fetch[v1.ChartTestRun](ctx, c.client, http.MethodPost, at("clusters", cluster)+"/tests", request)
}

// TestRun gets a run of tests as it stands.
func (c ClustersClient) TestRun(ctx context.Context, cluster, id string) (*v1.ChartTestRun, error) {
	return fetch[v1.ChartTestRun](ctx, c.client, http.MethodGet, at("clusters", cluster)+"/tests/"+url.PathEscape(id), nil)
}

// TestRuns lists a cluster's last runs of tests, the newest first.
func (c ClustersClient) TestRuns(ctx context.Context, cluster string) (*v1.List[v1.ChartTestRun], error) {
	return fetch[v1.List[v1.ChartTestRun]](ctx, c.client, http.MethodGet, at("clusters", cluster)+"/tests", nil)
}

// ClaimTests gets the tests of a run that waits for the agent. That works once.
func (c AgentClient) ClaimTests(ctx context.Context, id string) (*v1.ChartTests, error) {
	return fetch[v1.ChartTests](ctx, c.client, http.MethodPost, "/agent_api/v1/tests/"+url.PathEscape(id)+"/claim", nil)
}

// ReportTests sends how far they have come.
func (c AgentClient) ReportTests(ctx context.Context, id string, progress v1.ChartTestProgress) error {
	return c.client.send(ctx, http.MethodPost, "/agent_api/v1/tests/"+url.PathEscape(id), progress)
}
