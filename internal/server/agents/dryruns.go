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

// A dry run asks an agent to try a revision, or to answer lookups, without changing anything. Its row lasts as long as the request that waits for it.

// dryRunRequest has either a revision's digest or lookups.
type dryRunRequest struct {
	revision string
	lookups  []v1.Lookup
}

// DryRun asks agents to try a revision for each of some units, and waits for their answers. Both are by the units' IDs.
func (s *Service) DryRun(ctx context.Context, revisions map[string]string, timeout time.Duration) (map[string]v1.DryRunResult, error) {
	requests := make(map[string]dryRunRequest, len(revisions))
	for unit, digest := range revisions {
		requests[unit] = dryRunRequest{revision: digest}
	}
	return s.dryRun(ctx, requests, timeout)
}

// Lookup asks the agents of some clusters for live objects, and waits for their answers. Both are by the clusters' IDs.
// An agent can read every Secret, so a token that only plans is refused.
func (s *Service) Lookup(ctx context.Context, lookups map[string][]v1.Lookup, timeout time.Duration) (map[string]v1.DryRunResult, error) {
	if auth.CallerOf(ctx).PlanOnly {
		return nil, refusal.Forbidden("a plan-only token cannot have agents answer lookups")
	}
	requests := make(map[string]dryRunRequest, len(lookups))
	for cluster, asked := range lookups {
		requests[cluster] = dryRunRequest{lookups: asked}
	}
	return s.dryRun(ctx, requests, timeout)
}

func (s *Service) dryRun(ctx context.Context, requests map[string]dryRunRequest, timeout time.Duration) (map[string]v1.DryRunResult, error) {
	ids, units := sets.New[string](), slices.Sorted(maps.Keys(requests))
	for chunk := range slices.Chunk(units, s.db.ChunkSize) {
		err := s.db.WriteChunk(ctx, auth.Plan, func(tx *db.Tx) error {
			// An agent takes them in the order of their IDs, so those are made under the workspace's lock. There is one for each add-on.
			first := uuid.Must(uuid.NewV7()).String()
			var rows [][]any
			for _, unit := range chunk {
				clusterID, addon := v1.SplitUnit(unit)
				id := strings.TrimSuffix(first+"."+addon, ".")
				ids.Insert(id)
				events.WakeAgent(tx, clusterID)
				lookups := tx.Seal(lookupsPlace(id, clusterID), requests[unit].lookups)
				rows = append(rows, []any{id, clusterID, addon, requests[unit].revision, lookups, tx.Now.Add(timeout).UnixMilli()})
			}
			return tx.ExecEach(`INSERT INTO dry_runs (id, cluster_id, addon, revision, sealed_lookups, expires_at) VALUES (?, ?, ?, ?, ?, ?)`, rows)
		})
		if err != nil {
			return nil, fmt.Errorf("ask for a dry run: %w", err)
		}
	}
	if err := s.awaitAnswers(ctx, sets.List(ids), timeout); err != nil {
		return nil, err
	}

	return s.takeAnswers(context.WithoutCancel(ctx), sets.List(ids))
}

// maxAnswerBytes bounds the live objects that one request takes from agents.
const maxAnswerBytes = 256 << 20

// takeAnswers reads the answers to some dry runs, and deletes those. Each ID is that of one chunk.
func (s *Service) takeAnswers(ctx context.Context, ids []string) (map[string]v1.DryRunResult, error) {
	answers := &dryRunAnswers{results: map[string]v1.DryRunResult{}}
	for _, id := range ids {
		if err := s.db.Peek(ctx, auth.Read, func(tx *db.Tx) error { return answers.read(tx, id) }); err != nil {
			return nil, err // The rows expire.
		}
		err := s.db.WriteChunk(ctx, auth.Plan, func(tx *db.Tx) error { return tx.Exec(`DELETE FROM dry_runs WHERE id = ?`, id) })
		if err != nil {
			return nil, fmt.Errorf("end the dry run: %w", err)
		}
	}
	return answers.results, nil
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

func lookupsPlace(id, clusterID string) string { return "lookups " + id + " " + clusterID }

// dryRunAnswers are by unit. bytes is the size of their live objects.
type dryRunAnswers struct {
	results map[string]v1.DryRunResult
	bytes   int
}

func (a *dryRunAnswers) read(tx *db.Tx, id string) error {
	var rows []struct {
		Cluster, Addon string
		Result         db.Sealed
	}
	err := tx.Select(&rows, `SELECT cluster_id AS cluster, addon, sealed_result AS result FROM dry_runs WHERE id = ? AND sealed_result IS NOT NULL`, id)
	if err != nil {
		return fmt.Errorf("read the answers to the dry run: %w", err)
	}
	for _, row := range rows {
		var result v1.DryRunResult
		if err := tx.Unseal(resultPlace(id, row.Cluster), row.Result, &result); err != nil {
			return err
		}
		a.results[v1.UnitName(row.Cluster, row.Addon)] = result
		for _, answer := range result.Answers {
			for _, object := range answer.Objects {
				a.bytes += len(object.JSON)
			}
		}
		if a.bytes > maxAnswerBytes {
			return refusal.Invalid("the answers to the charts' lookups exceed the limit of %d MiB; change fewer clusters at a time", maxAnswerBytes>>20)
		}
	}
	return nil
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
		var row struct {
			Addon, Revision string
			Lookups         db.Sealed
		}
		err := tx.Get(&row, `
			SELECT addon, revision, sealed_lookups AS lookups FROM dry_runs WHERE id = ? AND cluster_id = ? AND expires_at > @now`, id, tx.Caller.Cluster)
		if errors.Is(err, db.ErrNotFound) {
			return nil, refusal.NotFound("nobody waits for the dry run %s", problem.Quote(id))
		}
		if err != nil {
			return nil, fmt.Errorf("read the dry run: %w", err)
		}
		if row.Revision != "" {
			return readDryRun(tx, row.Addon, row.Revision)
		}
		run := &v1.DryRun{Groups: []v1.ObjectGroup{}, Former: []v1.ObjectGroup{}}
		return run, tx.Unseal(lookupsPlace(id, tx.Caller.Cluster), row.Lookups, &run.Lookups)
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
