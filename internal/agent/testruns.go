package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	// testHeartbeat is how often the server hears of a run in which nothing changes. It gives up one that is silent for long.
	testHeartbeat = 10 * time.Second
	// testReportTries bounds the tries to send the last report of a run.
	testReportTries = 6
)

// answerTestRuns does the runs of tests that the server asks for, one after another.
func (c *connection) answerTestRuns(ctx context.Context) error {
	last := ""
	for {
		select {
		case id := <-c.testRuns:
			if id == last { // The server names a run in each answer until it is claimed.
				continue
			}
			tests, err := c.Server.Agent().ClaimTests(ctx, id)
			if err == nil {
				last = id
				err = c.answerTestRun(ctx, id, tests)
			}
			if err != nil && ctx.Err() == nil {
				c.Log.Warn("cannot run the tests that the server has asked for", "error", err)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answerTestRun stops as soon as the server no longer wants the run.
func (c *connection) answerTestRun(ctx context.Context, id string, tests *v1.ChartTests) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	report := func(progress v1.ChartTestProgress) error {
		call, cancel := context.WithTimeout(running, testHeartbeat)
		defer cancel()
		err := c.Server.Agent().ReportTests(call, id, progress)
		if refusal, ok := errors.AsType[*v1.Error](err); ok && refusal.Status < http.StatusTooManyRequests {
			stop(err)
		}
		return err
	}

	var sent []v1.TestOutcome
	var sentAt time.Time
	outcomes := runChartTests(running, c.Config, tests, func(outcomes []v1.TestOutcome) {
		if !slices.Equal(outcomes, sent) || time.Since(sentAt) >= testHeartbeat {
			sent, sentAt = slices.Clone(outcomes), time.Now()
			_ = report(v1.ChartTestProgress{Outcomes: outcomes}) // The next one says it all again.
		}
	})

	backoff := newBackoff(testHeartbeat)
	for try := 1; running.Err() == nil; try++ {
		err := report(v1.ChartTestProgress{Outcomes: outcomes, Done: true})
		if err == nil {
			return nil
		}
		if try == testReportTries {
			return fmt.Errorf("send the result: %w", err)
		}
		sleep(running, backoff.Step())
	}
	return context.Cause(running)
}
