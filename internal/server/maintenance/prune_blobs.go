package maintenance

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/addons/ownership"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// pruneBlobs deletes those that nothing refers to, and that no plan has saved since a time.
func (s *Service) pruneBlobs(ctx context.Context, settled int64) error {
	var unused []string
	err := s.DB.Read(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		used, err := usedBlobs(tx)
		if err != nil {
			return err
		}
		return tx.Each(`SELECT digest FROM blobs WHERE touched_at < ?`, []any{settled}, func(row db.Row) error {
			if digest := row.Text("digest"); !used.has(digest) {
				unused = append(unused, digest)
			}
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("find the blobs to prune: %w", err)
	}
	for chunk := range slices.Chunk(unused, rowsPerChunk) {
		// A plan that has come to use one since has touched it.
		err := s.DB.WriteAlone(ctx, func(tx *db.Tx) error {
			return tx.Exec(`DELETE FROM blobs WHERE digest IN (@list) AND touched_at < ?`, chunk, settled)
		})
		if err != nil {
			return fmt.Errorf("prune blobs: %w", err)
		}
	}
	return nil
}

// digestSet holds only how each digest starts, since there may be millions. Two that start alike can only spare a blob.
type digestSet map[[12]byte]struct{}

func startOf(digest string) (start [12]byte) {
	copy(start[:], digest)
	return start
}

func (s digestSet) add(digests ...string) {
	for _, digest := range digests {
		s[startOf(digest)] = struct{}{}
	}
}

func (s digestSet) has(digest string) bool {
	_, found := s[startOf(digest)]
	return found
}

func usedBlobs(tx *db.Tx) (digestSet, error) {
	used := digestSet{}
	var revisions []string
	if err := tx.Select(&revisions, `SELECT DISTINCT revision FROM releases`); err != nil {
		return nil, err
	}
	moving, err := ownership.KeptRevisions(tx)
	if err != nil {
		return nil, err
	}
	revisions = append(revisions, moving...)

	files, err := librarydb.FileBlobs(tx)
	if err != nil {
		return nil, err
	}
	used.add(files...)

	uninstalls, err := clusterdb.ReleasedUninstallBlobs(tx)
	if err != nil {
		return nil, err
	}
	used.add(uninstalls...)

	statuses, err := clusterdb.MachineStatuses(tx)
	if err != nil {
		return nil, err
	}
	for _, status := range statuses {
		used.add(status.Saved)
	}
	plans, err := plandb.LivePlans(tx)
	if err != nil {
		return nil, err
	}
	for _, id := range plans {
		parts, err := plandb.Parts(tx, id)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			used.add(part.Saved)
			used.add(clusterdb.UninstallBlobs(part.Grants)...)
			revisions = append(revisions, part.Revisions()...)
		}
	}
	for _, digest := range revisions {
		index, err := revision.Index(digest, tx.Blobs)
		if err != nil {
			return nil, err
		}
		used.add(digest)
		used.add(index.Digests()...)
	}
	return used, nil
}
