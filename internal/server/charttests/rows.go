package charttests

import (
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

const (
	runsKept = 5
	// lease is how long a run waits to hear from its agent.
	lease = 45 * time.Second
)

func runPlace(clusterID, id string) string { return "test run " + clusterID + " " + id }

func testsPlace(clusterID, id string) string { return "tests " + clusterID + " " + id }

// readRuns returns those of a cluster, the newest first. One whose lease has run out has failed.
func readRuns(tx *db.Tx, clusterID string) ([]v1.ChartTestRun, error) {
	var rows []struct {
		ID      string
		Expires int64
		Run     db.Sealed
	}
	err := tx.Select(&rows, `SELECT id, expires_at AS expires, sealed_run AS run FROM chart_tests WHERE cluster_id = ? ORDER BY id DESC`, clusterID)
	if err != nil {
		return nil, fmt.Errorf("read the runs of tests: %w", err)
	}
	runs := make([]v1.ChartTestRun, len(rows))
	for i, row := range rows {
		run := &runs[i]
		if err := tx.Unseal(runPlace(clusterID, row.ID), row.Run, run); err != nil {
			return nil, err
		}
		switch {
		case run.State.Ended() || row.Expires > tx.Now.UnixMilli():
		case run.State == v1.TestPending:
			abandon(run, fmt.Sprintf("the agent has not begun within %s: it has stopped, or cannot reach the server", lease))
		default:
			abandon(run, fmt.Sprintf("the agent has been silent for %s: it has restarted, or cannot reach the server", lease))
		}
	}
	return runs, nil
}

// abandon fails a run that its agent has not brought to an end.
func abandon(run *v1.ChartTestRun, why string) {
	run.State = v1.TestFailed
	run.Message = why
	for i, test := range run.Tests {
		switch test.State {
		case v1.TestPending:
			run.Tests[i].State = v1.TestSkipped
		case v1.TestRunning:
			run.Tests[i].TestOutcome = v1.TestOutcome{State: v1.TestFailed, Message: "its outcome is not known"}
		default:
		}
	}
}

// insertRun also forgets the oldest of the cluster's earlier runs.
func insertRun(tx *db.Tx, clusterID string, run *v1.ChartTestRun, tests v1.ChartTests, earlier []v1.ChartTestRun) error {
	if len(earlier) >= runsKept {
		if err := tx.Exec(`DELETE FROM chart_tests WHERE cluster_id = ? AND id <= ?`, clusterID, earlier[runsKept-1].ID); err != nil {
			return fmt.Errorf("forget old runs of tests: %w", err)
		}
	}
	err := tx.Exec(`INSERT INTO chart_tests (cluster_id, id, state, expires_at, sealed_run, sealed_tests) VALUES (?, ?, ?, ?, ?, ?)`,
		clusterID, run.ID, string(run.State), tx.Now.Add(lease).UnixMilli(),
		tx.Seal(runPlace(clusterID, run.ID), run), tx.Seal(testsPlace(clusterID, run.ID), tests))
	return db.Wrap(err, "store the run of tests")
}

// updateRun renews the lease of a run that has been claimed.
func updateRun(tx *db.Tx, clusterID string, run *v1.ChartTestRun) error {
	err := tx.Exec(`UPDATE chart_tests SET state = ?, expires_at = ?, sealed_run = ?, sealed_tests = NULL WHERE cluster_id = ? AND id = ?`,
		string(run.State), tx.Now.Add(lease).UnixMilli(), tx.Seal(runPlace(clusterID, run.ID), run), clusterID, run.ID)
	return db.Wrap(err, "update the run of tests")
}

func readTests(tx *db.Tx, clusterID, id string) (*v1.ChartTests, error) {
	var row struct{ Tests db.Sealed }
	if err := tx.Get(&row, `SELECT sealed_tests AS tests FROM chart_tests WHERE cluster_id = ? AND id = ?`, clusterID, id); err != nil {
		return nil, fmt.Errorf("read the tests: %w", err)
	}
	tests := &v1.ChartTests{}
	return tests, tx.Unseal(testsPlace(clusterID, id), row.Tests, tests)
}

// Unclaimed returns, for each of some clusters that has one, the ID of the run that waits for its agent.
func Unclaimed(tx *db.Tx, clusterIDs []string) (map[string]string, error) {
	var rows []struct{ ID, Cluster string }
	err := tx.Select(&rows, `
		SELECT id, cluster_id AS cluster FROM chart_tests WHERE cluster_id IN (@list) AND state = 'Pending' AND expires_at > @now`, clusterIDs)
	unclaimed := map[string]string{}
	for _, row := range rows {
		unclaimed[row.Cluster] = row.ID
	}
	return unclaimed, db.Wrap(err, "look for tests to run")
}
