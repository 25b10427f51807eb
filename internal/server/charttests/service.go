// Package charttests has agents run the tests of released charts, and keeps the last results.
//
// A run is a row, so any replica can start it, hand it to the agent or show it.
package charttests

import (
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Service is safe for concurrent use.
type Service struct {
	DB     *db.DB
	Masker masking.Masker
	// RecoverStandby finds the hooks of a unit whose revision was stored without them, and names the groups for which it cannot.
	RecoverStandby func(ctx context.Context, unit string) (standby []v1.ObjectGroup, unknown []string, err error)
}

// List returns a cluster's last runs, the newest first.
func (s *Service) List(ctx context.Context, cluster string) ([]v1.ChartTestRun, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]v1.ChartTestRun, error) {
		c, err := clusterdb.Require(tx, cluster)
		if err != nil {
			return nil, err
		}
		runs, err := readRuns(tx, c.ID)
		if err != nil {
			return nil, err
		}
		mask, err := s.Masker.Read(tx)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			for i := range run.Tests {
				maskFor(tx.Caller, mask, &run.Tests[i])
			}
		}
		return runs, nil
	})
}

// Get returns one of them.
func (s *Service) Get(ctx context.Context, cluster, id string) (*v1.ChartTestRun, error) {
	runs, err := s.List(ctx, cluster)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(runs, func(run v1.ChartTestRun) bool { return run.ID == id })
	if i < 0 {
		return nil, refusal.NotFound("cluster %s has no run of tests %s; only the last %d are kept", cluster, problem.Quote(id), runsKept)
	}
	return &runs[i], nil
}

// maskFor leaves a log only to those who may run its test. A pod may print what no mask knows of.
func maskFor(caller auth.Caller, mask masking.Mask, test *v1.ChartTestResult) {
	test.Message = mask.Redact(test.Message)
	test.Log = mask.Redact(test.Log)
	if requireToRun(caller, test.Addon, test.ObjectID) != nil {
		test.Log = ""
	}
}
