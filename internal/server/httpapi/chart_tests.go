package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (s *server) chartTestRoutes() {
	type runs struct {
		Name string `path:"name"`
		v1.Page
	}
	type run struct {
		Name string `path:"name"`
		ID   string `path:"id"`
	}
	route(s, "POST /v1/clusters/{name}/tests", "start-tests", "Have the agent run the tests of a cluster's charts, and log that",
		byNameWith(s.ChartTests.Start))
	route(s, "GET /v1/clusters/{name}/tests", "list-test-runs", "List a cluster's last runs of tests, the newest first",
		func(ctx context.Context, in *runs) (*v1.List[v1.ChartTestRun], error) {
			all, err := s.ChartTests.List(ctx, in.Name)
			return pageOf(in.Page, all, err)
		})
	route(s, "GET /v1/clusters/{name}/tests/{id}", "get-test-run", "Get a run of tests",
		func(ctx context.Context, in *run) (*v1.ChartTestRun, error) {
			return s.ChartTests.Get(ctx, in.Name, in.ID)
		})
	route(s, "POST /agent_api/v1/tests/{name}/claim", "claim-tests", "Get the tests to run, once", byName(s.ChartTests.Claim))
	route(s, "POST /agent_api/v1/tests/{name}", "report-tests", "Tell how far they have come",
		func(ctx context.Context, in *withBody[v1.ChartTestProgress]) (*none, error) {
			return nil, s.ChartTests.Report(ctx, in.Name, in.body())
		})
}
