package planner

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/addons/ownership"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// These implement plan.Owners. They read later than the snapshot, which is safe: owners are checked again at the release.

// Moves returns those of a cluster.
func (s *snapshot) Moves(ctx context.Context, cluster string) (moves revision.Moves, err error) {
	c := s.clusters[cluster]
	if c == nil || c.AddonsVersion == "" {
		return nil, nil
	}
	err = s.db.Peek(ctx, auth.Read, func(tx *db.Tx) error {
		found, err := ownership.MovesOf(tx, c.ID)
		moves = found[c.ID]
		return err
	})
	return moves, err
}

// Neighbours reads the revisions of only those units that have one of the objects, or wait for one.
func (s *snapshot) Neighbours(ctx context.Context, cluster string, planned []string, ids []v1.ObjectID) ([]plan.Neighbour, error) {
	c := s.clusters[cluster]
	if c == nil || c.AddonsVersion == "" && slices.Contains(planned, "") {
		return nil, nil
	}
	found, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) ([]storedNeighbour, error) { return findNeighbours(tx, c.ID, planned, ids) })
	if err != nil {
		return nil, err
	}

	neighbours := make([]plan.Neighbour, len(found))
	for i, stored := range found {
		neighbours[i].Spec = stored.spec
		if neighbours[i].Released, err = s.revisions.getIfAny(ctx, stored.released); err != nil {
			return nil, err
		}
		if neighbours[i].Waiting, err = s.revisions.getIfAny(ctx, stored.waiting); err != nil {
			return nil, err
		}
	}
	return neighbours, nil
}

// storedNeighbour has the digests of a unit's revisions. Either may be empty.
type storedNeighbour struct {
	spec              *render.Spec
	released, waiting string
}

func findNeighbours(tx *db.Tx, clusterID string, planned []string, ids []v1.ObjectID) ([]storedNeighbour, error) {
	units, err := ownership.UnitsOf(tx, clusterID)
	if err != nil {
		return nil, err
	}
	reader, search := ownership.NewReader(tx), ownership.NewSearch(tx.Key(), ids)
	var found []storedNeighbour
	for _, unit := range units[clusterID] {
		if slices.Contains(planned, unit.Addon) {
			continue
		}
		waiting, involved, err := reader.Involves(unit, search)
		if err != nil {
			return nil, fmt.Errorf("look into %s: %w", unit.Name, err)
		}
		if !involved {
			continue
		}
		stored, err := clusterdb.GetByID(tx, v1.UnitName(clusterID, unit.Addon))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", unit.Name, err)
		}
		found = append(found, storedNeighbour{stored.Spec, unit.Revision, waiting})
	}
	return found, nil
}

// OldOwner returns the unit that a move takes objects from.
func (s *snapshot) OldOwner(ctx context.Context, cluster string, move revision.Move) (plan.Neighbour, error) {
	name := v1.UnitName(cluster, move.From)
	unit, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) (*clusterdb.Cluster, error) { return clusterdb.Get(tx, name) })
	if err != nil {
		return plan.Neighbour{}, fmt.Errorf("read %s: %w", name, err)
	}
	kept, err := s.revisions.get(ctx, move.Revision)
	return plan.Neighbour{Spec: unit.Spec, Released: kept}, err
}
