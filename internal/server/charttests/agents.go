package charttests

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Claim hands the caller's agent the tests of a run. It does so once, so an agent that restarts repeats nothing.
func (s *Service) Claim(ctx context.Context, id string) (*v1.ChartTests, error) {
	return db.Update(ctx, s.DB, auth.ActAsAgent, func(tx *db.Tx) (*v1.ChartTests, error) {
		run, err := requireRun(tx, id, v1.TestPending)
		if err != nil {
			return nil, err
		}
		tests, err := readTests(tx, tx.Caller.Cluster, id)
		if err != nil {
			return nil, err
		}
		run.State = v1.TestRunning
		return tests, updateRun(tx, tx.Caller.Cluster, run)
	})
}

// Report stores how far the caller's agent has come with a run. A refusal tells it to stop.
func (s *Service) Report(ctx context.Context, id string, progress v1.ChartTestProgress) error {
	paused, err := db.Update(ctx, s.DB, auth.ActAsAgent, func(tx *db.Tx) (bool, error) {
		run, err := requireRun(tx, id, v1.TestRunning)
		if err != nil {
			return false, err
		}
		if len(progress.Outcomes) != len(run.Tests) {
			return false, refusal.Invalid("the run has %s, not %d", problem.Count(len(run.Tests), "test"), len(progress.Outcomes))
		}
		c, err := clusterdb.GetByID(tx, tx.Caller.Cluster)
		if err != nil {
			return false, fmt.Errorf("read the cluster: %w", err)
		}
		for i, outcome := range progress.Outcomes {
			run.Tests[i].TestOutcome = outcome
		}
		if progress.Done {
			conclude(run)
		} else if c.Paused {
			abandon(run, "the cluster was paused")
		}
		return c.Paused && !progress.Done, updateRun(tx, c.ID, run)
	})
	if err == nil && paused {
		return refusal.Conflict("the cluster is paused")
	}
	return err
}

// requireRun returns a run of the caller's cluster that is in some state.
func requireRun(tx *db.Tx, id string, state v1.TestState) (*v1.ChartTestRun, error) {
	runs, err := readRuns(tx, tx.Caller.Cluster)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(runs, func(run v1.ChartTestRun) bool { return run.ID == id && run.State == state })
	if i < 0 {
		return nil, refusal.NotFound("nobody waits for the tests %s", problem.Quote(id))
	}
	return &runs[i], nil
}

// conclude ends a run. It has succeeded only if every test has.
func conclude(run *v1.ChartTestRun) {
	i := slices.IndexFunc(run.Tests, func(test v1.ChartTestResult) bool { return test.State != v1.TestSucceeded })
	if i < 0 {
		run.State = v1.TestSucceeded
		return
	}
	abandon(run, fmt.Sprintf("%s of group %s has failed", run.Tests[i].ObjectID, run.Tests[i].Group))
}
