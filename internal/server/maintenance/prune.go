// Package maintenance does the work that goes through the whole database: pruning history, rotating the encryption key, and upgrading
// what SQL cannot. It knows every table. It locks out all other writers, for one small chunk at a time.
package maintenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

const (
	// releasesKept is how many of a cluster's newest releases stay, however old they are.
	releasesKept = 10
	// gracePeriod is how long a blob or a dry run stays that nothing seems to need: a request may be using it.
	gracePeriod = time.Hour
	// cacheLife is how long an entry of the render cache stays. Plans renew those that they use.
	cacheLife = 30 * 24 * time.Hour
	// rowsPerChunk is how many rows one transaction deletes or encrypts again.
	rowsPerChunk = 500
)

// Service is safe for concurrent use. It requires a global admin.
type Service struct{ DB *db.DB }

// Prune deletes the history that is older than keep and that nothing needs, in all workspaces. The audit log stays.
func (s *Service) Prune(ctx context.Context, keep time.Duration) error {
	now := s.DB.Now()
	old, settled := now.Add(-keep).UnixMilli(), now.Add(-gracePeriod).UnixMilli()
	// A release is history from when the next one took its place.
	err := s.deleteRows(ctx, "releases", `(unit_id, number) IN (
		SELECT unit_id, number FROM (
			SELECT unit_id, number, ROW_NUMBER() OVER newest AS place, LAG(created_at) OVER newest AS ended_at FROM releases
			WINDOW newest AS (PARTITION BY unit_id ORDER BY number DESC)
		) ranked WHERE place > ? AND ended_at < ?)`, releasesKept, old)
	if err != nil {
		return err
	}
	if err := s.prunePlans(ctx, old); err != nil {
		return err
	}
	for _, rows := range []struct {
		table, condition string
		args             []any
	}{
		{"reports", `unit_id IN (SELECT u.id FROM units u JOIN clusters c ON c.id = u.cluster_id WHERE c.archived_at IS NOT NULL)`, nil},
		{"task_logs", `(cluster_id, task) IN (SELECT cluster_id, number FROM tasks WHERE ended_at < ?)`, []any{old}},
		{"tokens", `(revoked_at < ? OR expires_at < ?) AND NOT (` + access.FirstAdminRows + `)`, []any{old, old}},
		{"dry_runs", `expires_at < ?`, []any{settled}},
		{"chart_tests", `expires_at < ?`, []any{old}},
		{"render_cache", `stored_at < ?`, []any{now.Add(-cacheLife).UnixMilli()}},
	} {
		if err := s.deleteRows(ctx, rows.table, rows.condition, rows.args...); err != nil {
			return err
		}
	}
	return s.pruneBlobs(ctx, settled)
}

// prunePlans deletes those that have ended, and to which no release refers.
func (s *Service) prunePlans(ctx context.Context, old int64) error {
	var ids []string
	err := s.DB.Read(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		return tx.Select(&ids, `
			SELECT id FROM plans p WHERE created_at < ? AND sealed_content IS NULL AND state <> ?
				AND NOT EXISTS (SELECT 1 FROM releases r WHERE r.plan = p.id)
				AND NOT EXISTS (SELECT 1 FROM addon_changes a WHERE a.plan = p.id AND NOT a.retired)
				AND NOT EXISTS (SELECT 1 FROM plan_work w WHERE w.plan = p.id)
				AND NOT EXISTS (SELECT 1 FROM rollouts o WHERE o.plan = p.id AND o.ended_at IS NULL)`, old, v1.PlanRollingOut)
	})
	if err != nil {
		return fmt.Errorf("find the plans to prune: %w", err)
	}
	for _, table := range []string{"members", "member_counts", "rollout_edits", "rollouts", "plan_parts", "addon_changes"} {
		if err := s.deleteRows(ctx, table, `plan IN (@list)`, ids); err != nil {
			return err
		}
	}
	return s.deleteRows(ctx, "plans", `id IN (@list)`, ids)
}

// deleteRows finds rows on a snapshot, and then deletes them by their keys. The condition must stay true of a row once it is.
func (s *Service) deleteRows(ctx context.Context, name, condition string, args ...any) error {
	table := db.TableNamed(name)
	var keys [][]any
	err := s.DB.Read(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		return tx.Each(`SELECT `+table.Key+` FROM `+name+` WHERE `+condition, args, func(row db.Row) error {
			keys = append(keys, row.Values)
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("find the %s to prune: %w", name, err)
	}
	for chunk := range slices.Chunk(keys, rowsPerChunk) {
		err := s.DB.WriteAlone(ctx, func(tx *db.Tx) error { return tx.ExecEach(`DELETE FROM `+name+` WHERE `+table.KeyIs("="), chunk) })
		if err != nil {
			return fmt.Errorf("prune %s: %w", name, err)
		}
	}
	return nil
}
