package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// A dry run asks an agent to try a revision without changing anything. Its row lasts as long as the request that waits for it.

// DryRun asks agents to try a revision for each of some units, and waits for their answers. Both are by the units' IDs.
func (s *Service) DryRun(ctx context.Context, revisions map[string]string, timeout time.Duration) (map[string]v1.DryRunResult, error) {
	// An agent takes them in the order of their IDs, so a cluster's must be stored in that order. There is one for each add-on.
	first := uuid.Must(uuid.NewV7()).String()
	ids, units := sets.New[string](), slices.Sorted(maps.Keys(revisions))
	for chunk := range slices.Chunk(units, s.db.ChunkSize) {
		err := s.db.WriteChunk(ctx, auth.Plan, func(tx *db.Tx) error {
			var rows [][]any
			for _, unit := range chunk {
				clusterID, addon := v1.SplitUnit(unit)
				id := strings.TrimSuffix(first+"."+addon, ".")
				ids.Insert(id)
				events.WakeAgent(tx, clusterID)
				rows = append(rows, []any{id, clusterID, addon, revisions[unit], tx.Now.Add(timeout).UnixMilli()})
			}
			return tx.ExecEach(`INSERT INTO dry_runs (id, cluster_id, addon, revision, expires_at) VALUES (?, ?, ?, ?, ?)`, rows)
		})
		if err != nil {
			return nil, fmt.Errorf("ask for a dry run: %w", err)
		}
	}
	if err := s.awaitAnswers(ctx, sets.List(ids), timeout); err != nil {
		return nil, err
	}

	ctx = context.WithoutCancel(ctx)
	results, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) (map[string]v1.DryRunResult, error) { return answers(tx, sets.List(ids)) })
	if err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(units, s.db.ChunkSize) {
		clusters := make([]string, len(chunk))
		for i, unit := range chunk {
			clusters[i], _ = v1.SplitUnit(unit)
		}
		err := s.db.WriteChunk(ctx, auth.Plan, func(tx *db.Tx) error {
			return tx.Exec(`DELETE FROM dry_runs WHERE id IN (@list) AND cluster_id IN (@list)`, sets.List(ids), clusters)
		})
		if err != nil {
			return nil, fmt.Errorf("end the dry run: %w", err)
		}
	}
	return results, nil
}

// awaitAnswers returns when all agents have answered, the time is up, or the caller has left.
func (s *Service) awaitAnswers(ctx context.Context, ids []string, timeout time.Duration) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, false, func(ctx context.Context) (bool, error) {
		open, err := db.Query(context.WithoutCancel(ctx), s.db, auth.Read, func(tx *db.Tx) (bool, error) {
			return tx.Exists(`SELECT 1 FROM dry_runs WHERE id IN (@list) AND sealed_result IS NULL`, ids)
		})
		return !open, err
	})
	if wait.Interrupted(err) {
		return nil
	}
	return db.Wrap(err, "wait for the dry run")
}

func resultPlace(id, clusterID string) string { return "dry run " + id + " " + clusterID }

func answers(tx *db.Tx, ids []string) (map[string]v1.DryRunResult, error) {
	var rows []struct {
		ID, Cluster, Addon string
		Result             db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT id, cluster_id AS cluster, addon, sealed_result AS result FROM dry_runs WHERE id IN (@list) AND sealed_result IS NOT NULL`, ids)
	if err != nil {
		return nil, fmt.Errorf("read the answers to the dry run: %w", err)
	}
	results := make(map[string]v1.DryRunResult, len(rows))
	for _, row := range rows {
		var result v1.DryRunResult
		if err := tx.Unseal(resultPlace(row.ID, row.Cluster), row.Result, &result); err != nil {
			return nil, err
		}
		results[v1.UnitName(row.Cluster, row.Addon)] = result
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
		var row struct{ Addon, Revision string }
		err := tx.Get(&row, `SELECT addon, revision FROM dry_runs WHERE id = ? AND cluster_id = ? AND expires_at > @now`, id, tx.Caller.Cluster)
		if errors.Is(err, db.ErrNotFound) {
			return nil, refusal.NotFound("nobody waits for the dry run %s", problem.Quote(id))
		}
		if err != nil {
			return nil, fmt.Errorf("read the dry run: %w", err)
		}
		return readDryRun(tx, row.Addon, row.Revision)
	})
}

func readDryRun(tx *db.Tx, addon, digest string) (*v1.DryRun, error) {
	clusterID := tx.Caller.Cluster
	units, err := clusterdb.RowsByID(tx, []string{clusterID, v1.UnitName(clusterID, addon)})
	if err != nil || units[clusterID] == nil {
		return nil, cmp.Or(err, access.EndedToken())
	}
	next, err := tx.Revision(digest)
	if err != nil {
		return nil, err
	}

	run := &v1.DryRun{Addon: addon, Groups: next.Groups, Namespaces: next.Namespaces, AsksToAdopt: units[clusterID].AsksToAdopt()}
	if unit := units[v1.UnitName(clusterID, addon)]; unit != nil && unit.Revision != "" {
		former, err := tx.Revision(unit.Revision)
		if err != nil {
			return nil, err
		}
		run.Former = former.Groups
	}
	arriving, err := arrivingObjects(tx, units[clusterID], run)
	run.Former = slices.Concat(run.Former, arriving)
	return run, err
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
