package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// WithProgress returns a PlansClient whose Propose and Replan call report, a few times a second, while a slow plan is made.
func (c PlansClient) WithProgress(report func(v1.Progress)) PlansClient {
	c.report = report
	return c
}

// makePlan posts a request for a plan.
func (c PlansClient) makePlan(ctx context.Context, path string, body any) (*v1.Plan, error) {
	if c.report == nil {
		return fetch[v1.Plan](ctx, c.client, http.MethodPost, path, body)
	}
	request, err := c.client.newRequest(ctx, http.MethodPost, path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, "+v1.PlanStreamType)
	response, err := c.client.roundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // All that matters has been read.
	if response.Header.Get("Content-Type") != v1.PlanStreamType {
		return required(readReply[v1.Plan](c.client, response))
	}
	return c.readUpdates(ctx, response.Body)
}

func (c PlansClient) readUpdates(ctx context.Context, stream io.Reader) (*v1.Plan, error) {
	decoder := json.NewDecoder(stream)
	for {
		var update v1.PlanUpdate
		if err := decoder.Decode(&update); err != nil {
			return nil, fmt.Errorf("the reply of %s ended before the plan: %w", c.client.base, err)
		}
		switch {
		case update.Plan != nil:
			return update.Plan, nil
		case ctx.Err() != nil: // The server's answer to that may come before the connection has closed.
			return nil, fmt.Errorf("wait for the plan: %w", ctx.Err())
		case update.Error != nil:
			return nil, errorOf(update.Error)
		case update.Progress != nil:
			c.report(*update.Progress)
		}
	}
}
