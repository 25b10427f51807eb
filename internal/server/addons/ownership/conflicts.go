package ownership

import (
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// Conflicts says, by unit, why some parts would give an object a second owner. The rows are those of their units.
// Two plans may each have been fine when they were made.
func Conflicts(tx *db.Tx, parts []*plandb.Part, rows map[string]*clusterdb.Row) (map[string]string, error) {
	var ids []string
	parts = slices.DeleteFunc(slices.Clone(parts), func(part *plandb.Part) bool {
		row := rows[part.Unit]
		return len(part.Claimed) == 0 || row == nil || row.AddonsVersion == "" && row.Addon == ""
	})
	for _, part := range parts {
		ids = append(ids, part.ClusterID())
	}
	if len(ids) == 0 {
		return nil, nil
	}
	units, err := UnitsOf(tx, ids...)
	if err != nil {
		return nil, err
	}
	moves, err := MovesOf(tx, ids...)
	if err != nil {
		return nil, err
	}

	reader, conflicts := NewReader(tx), map[string]string{}
	for _, part := range parts {
		search := NewSearch(tx.Key(), part.Claimed)
		for _, other := range units[part.ClusterID()] {
			contested, err := reader.contested(part, other, search, slices.Concat(part.Moves, moves[part.ClusterID()]))
			if err != nil {
				return nil, fmt.Errorf("look for the objects of %s in %s: %w", part.Unit, other.Name, err)
			}
			if len(contested) > 0 {
				conflicts[part.Unit] = revision.TwoOwners(part.Addon(), other.Addon, contested)
			}
		}
	}
	return conflicts, nil
}

// contested returns the objects that a part claims and another unit has, unless they move between the two, or the two agree on them.
func (r *Reader) contested(part *plandb.Part, other Unit, search Search, moves revision.Moves) ([]v1.ObjectID, error) {
	if other.Name == part.Unit {
		return nil, nil
	}
	if found, err := r.Has(other, search); !found {
		return nil, err
	}
	waiting, err := r.Waiting(other)
	if err != nil {
		return nil, err
	}
	var all [3]revision.Owned
	for i, digest := range []string{part.Revision, other.Revision, waiting} {
		if all[i], err = r.Owned(digest); err != nil {
			return nil, err
		}
	}

	own, has, will := all[0], all[1], all[2]
	return slices.DeleteFunc(slices.Clone(part.Claimed), func(id v1.ObjectID) bool {
		return !has.Has(id) || own.Shares(has, id) || own.Shares(will, id) || movesBetween(moves.Of(id), part.Addon(), other.Addon)
	}), nil
}

func movesBetween(move *revision.Move, a, b string) bool {
	return move != nil && (move.From == a && move.To == b || move.From == b && move.To == a)
}
