package agents

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// A dry run asks an agent to try a revision without changing anything. Its row lasts as long as the request that waits for it.

// DryRun asks the agents of some clusters to try a revision each, and waits for their answers. Both are by the clusters' IDs.
func (s *Service) DryRun(ctx context.Context, revisions map[string]string, timeout time.Duration) (map[string]v1.DryRunResult, error) {
	id := uuid.Must(uuid.NewV7()).String() // An agent takes them in the order of their IDs.
	clusters := slices.Sorted(maps.Keys(revisions))
	for chunk := range slices.Chunk(clusters, s.db.ChunkSize) {
		err := s.db.WriteChunk(ctx, auth.Plan, func(tx *db.Tx) error {
			var rows [][]any
			for _, clusterID := range chunk {
				events.WakeAgent(tx, clusterID)
				rows = append(rows, []any{id, clusterID, revisions[clusterID], tx.Now.Add(timeout).UnixMilli()})
			}
			return tx.ExecEach(`INSERT INTO dry_runs (id, cluster_id, revision, expires_at) VALUES (?, ?, ?, ?)`, rows)
		})
		if err != nil {
			return nil, fmt.Errorf("ask for a dry run: %w", err)
		}
	}
	if err := s.awaitAnswers(ctx, id, timeout); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	results, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) (map[string]v1.DryRunResult, error) { return answers(tx, id) })
	if err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(clusters, s.db.ChunkSize) {
		err := s.db.WriteChunk(ctx, auth.Plan, func(tx *db.Tx) error {
			return tx.Exec(`DELETE FROM dry_runs WHERE id = ? AND cluster_id IN (@list)`, id, chunk)
		})
		if err != nil {
			return nil, fmt.Errorf("end the dry run: %w", err)
		}
	}
	return results, nil
}

// awaitAnswers returns when all agents have answered, the time is up, or the caller has left.
func (s *Service) awaitAnswers(ctx context.Context, id string, timeout time.Duration) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, false, func(ctx context.Context) (bool, error) {
		open, err := db.Query(context.WithoutCancel(ctx), s.db, auth.Read, func(tx *db.Tx) (bool, error) {
			return tx.Exists(`SELECT 1 FROM dry_runs WHERE id = ? AND sealed_result IS NULL`, id)
		})
		return !open, err
	})
	if wait.Interrupted(err) {
		return nil
	}
	return db.Wrap(err, "wait for the dry run")
}

func resultPlace(id, clusterID string) string { return "dry run " + id + " " + clusterID }

func answers(tx *db.Tx, id string) (map[string]v1.DryRunResult, error) {
	var rows []struct {
		Cluster string
		Result  db.Sealed
	}
	err := tx.Select(&rows, `SELECT cluster_id AS cluster, sealed_result AS result FROM dry_runs WHERE id = ? AND sealed_result IS NOT NULL`, id)
	if err != nil {
		return nil, fmt.Errorf("read the answers to the dry run: %w", err)
	}
	results := make(map[string]v1.DryRunResult, len(rows))
	for _, row := range rows {
		var result v1.DryRunResult
		if err := tx.Unseal(resultPlace(id, row.Cluster), row.Result, &result); err != nil {
			return nil, err
		}
		results[row.Cluster] = result
	}
	return results, nil
}

// openDryRuns returns the IDs of the unanswered ones of some clusters.
func openDryRuns(tx *db.Tx, clusterIDs []string) (map[string][]string, error) {
	var rows []struct{ ID, Cluster string }
	err := tx.Select(&rows, `
		SELECT id, cluster_id AS cluster FROM dry_runs WHERE cluster_id IN (@list) AND sealed_result IS NULL AND expires_at > @now`, clusterIDs)
	open := map[string][]string{}
	for _, row := range rows {
		open[row.Cluster] = append(open[row.Cluster], row.ID)
	}
	return open, db.Wrap(err, "look for dry runs")
}

// firstAfter returns the first of some IDs that is later than one, or "".
func firstAfter(ids []string, last string) string {
	for _, id := range slices.Sorted(slices.Values(ids)) {
		if id > last {
			return id
		}
	}
	return ""
}

// GetDryRun returns what the caller's agent is asked to try.
func (s *Service) GetDryRun(ctx context.Context, id string) (*v1.DryRun, error) {
	return db.Query(ctx, s.db, auth.ActAsAgent, func(tx *db.Tx) (*v1.DryRun, error) {
		var digest string
		err := tx.Get(&digest, `SELECT revision FROM dry_runs WHERE id = ? AND cluster_id = ? AND expires_at > @now`, id, tx.Caller.Cluster)
		if errors.Is(err, db.ErrNotFound) {
			return nil, refusal.NotFound("nobody waits for the dry run %s", problem.Quote(id))
		}
		if err != nil {
			return nil, fmt.Errorf("read the dry run: %w", err)
		}
		c, err := clusterdb.GetByID(tx, tx.Caller.Cluster)
		if err != nil {
			return nil, fmt.Errorf("read the cluster of the dry run: %w", err)
		}
		both, err := revision.UnpackAll([]string{digest, c.Revision}, tx.Blobs)
		if err != nil {
			return nil, err
		}
		return &v1.DryRun{Groups: both[0].Groups, Former: both[1].Groups, AsksToAdopt: c.AsksToAdopt()}, nil
	})
}

// AnswerDryRun stores what the caller's agent has found, if someone still waits for that.
func (s *Service) AnswerDryRun(ctx context.Context, id string, result v1.DryRunResult) error {
	clusterID := auth.CallerOf(ctx).Cluster
	sealed := s.db.Seal(resultPlace(id, clusterID), result)
	return s.db.WriteChunk(ctx, auth.ActAsAgent, func(tx *db.Tx) error {
		err := tx.Exec(`UPDATE dry_runs SET sealed_result = ? WHERE id = ? AND cluster_id = ?`, sealed, id, clusterID)
		return db.Wrap(err, "store the answer to the dry run")
	})
}
