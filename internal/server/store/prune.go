package store

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

const (
	// releasesKept is how many of a cluster's newest releases stay, however old they are.
	releasesKept = 10
	// settling is how long a blob stays after a plan saved it, though nothing refers to it: a dry run may be using it.
	settling = time.Hour
)

// Prune deletes the history that is older than keep and that nothing needs, in all workspaces. The audit log stays.
func (s *Store) Prune(ctx context.Context, now time.Time, keep time.Duration) error {
	scope, old := Scope{Now: now}, now.Add(-keep).UnixMilli()
	const plans = `SELECT id FROM plans p WHERE created_at < $1 AND sealed_content IS NULL AND state <> '` + string(v1.PlanRollingOut) + `'
		AND NOT EXISTS (SELECT 1 FROM releases r WHERE r.plan = p.id) AND NOT EXISTS (SELECT 1 FROM rollouts o WHERE o.plan = p.id AND o.ended_at IS NULL)`
	err := s.Write(ctx, scope, func(t *Tx) error {
		return errors.Join(
			// A release is history from when the next one took its place.
			t.exec(`
				DELETE FROM releases WHERE (cluster_id, number) IN (
					SELECT cluster_id, number FROM (
						SELECT cluster_id, number, ROW_NUMBER() OVER newest AS place, LAG(created_at) OVER newest AS ended_at FROM releases
						WINDOW newest AS (PARTITION BY cluster_id ORDER BY number DESC)
					) ranked WHERE place > ? AND ended_at < ?)`, releasesKept, old),
			t.exec(`DELETE FROM members WHERE plan IN (`+plans+`)`, old),
			t.exec(`DELETE FROM rollouts WHERE plan IN (`+plans+`)`, old),
			t.exec(`DELETE FROM plan_parts WHERE plan IN (`+plans+`)`, old),
			t.exec(`DELETE FROM plans WHERE id IN (`+plans+`)`, old),
			t.exec(`DELETE FROM reports WHERE cluster_id IN (SELECT id FROM clusters WHERE archived_at IS NOT NULL)`),
			t.exec(`DELETE FROM task_logs WHERE (cluster_id, task) IN (SELECT cluster_id, number FROM tasks WHERE ended_at < ?)`, old),
			t.exec(`DELETE FROM tokens WHERE (revoked_at < ? OR expires_at < ?) AND NOT (`+firstAdminToken+`)`, old, old))
	})
	if err != nil {
		return err
	}
	var unused []string
	settled := now.Add(-settling).UnixMilli()
	err = s.Read(ctx, scope, func(t *Tx) error {
		used, err := t.usedBlobs()
		if err != nil {
			return err
		}
		return t.each(`SELECT digest FROM blobs WHERE touched_at < ?`, []any{settled}, func(_ []string, row []any) error {
			if digest, _ := row[0].(string); !used[shortened(digest)] {
				unused = append(unused, digest)
			}
			return nil
		})
	})
	for some := range slices.Chunk(unused, mostInList) {
		if err == nil { // A plan that has come to use one since has touched it.
			err = s.Write(ctx, scope, func(t *Tx) error {
				return t.execIn(`DELETE FROM blobs WHERE digest IN (?) AND touched_at < ?`, some, settled)
			})
		}
	}
	return err
}

// shortened keeps the set of millions of digests small. Two that begin alike can only spare a blob.
func shortened(digest string) (start [12]byte) {
	copy(start[:], digest)
	return start
}

func (t *Tx) usedBlobs() (map[[12]byte]bool, error) {
	var revisions, plans []string
	saved, err := t.savedForecasts()
	err = errors.Join(err,
		t.list(&revisions, `SELECT DISTINCT revision FROM releases`),
		t.list(&plans, `SELECT DISTINCT plan FROM plan_parts WHERE sealed_content IS NOT NULL`))
	for _, id := range plans {
		parts, unread := t.Parts(id)
		if err = errors.Join(err, unread); err != nil {
			return nil, err
		}
		for _, part := range parts {
			revisions, saved = append(revisions, part.Revision), append(saved, part.Saved)
			for _, kept := range []*Kept{part.Keeps, part.Unrebased} {
				if kept != nil {
					revisions = append(revisions, kept.Revision)
				}
			}
		}
	}
	used := map[[12]byte]bool{}
	for _, digest := range saved {
		used[shortened(digest)] = true
	}
	for i := 0; i < len(revisions) && err == nil; i++ {
		var index *revision.Revision
		if index, err = revision.Index(revisions[i], t.Blobs); err == nil {
			for _, digest := range append(index.Digests(), revisions[i]) {
				used[shortened(digest)] = true
			}
		}
	}
	return used, err
}
