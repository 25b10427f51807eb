package ownership

import (
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

func place(clusterID string) string { return "moves " + clusterID }

// MovesOf returns those of some clusters, by their IDs.
func MovesOf(tx *db.Tx, clusterIDs ...string) (map[string]revision.Moves, error) {
	return movesWhere(tx, `cluster_id IN (@list)`, clusterIDs)
}

// UnfinishedMoves is MovesOf for the clusters in which an object is not yet with its new owner alone.
func UnfinishedMoves(tx *db.Tx, clusterIDs ...string) (map[string]revision.Moves, error) {
	return movesWhere(tx, `unfinished AND cluster_id IN (@list)`, clusterIDs)
}

// KeptRevisions returns those from which a move may yet keep objects, in all workspaces.
func KeptRevisions(tx *db.Tx) ([]string, error) {
	all, err := movesWhere(tx, `(SELECT archived_at FROM clusters WHERE id = cluster_id) IS NULL`)
	var digests []string
	for _, moves := range all {
		for _, move := range moves {
			digests = append(digests, move.Revision)
		}
	}
	return digests, err
}

func movesWhere(tx *db.Tx, condition string, args ...any) (map[string]revision.Moves, error) {
	var rows []struct {
		ID    string
		Moves db.Sealed
	}
	if err := tx.Select(&rows, `SELECT cluster_id AS id, sealed_moves AS moves FROM moves WHERE `+condition, args...); err != nil {
		return nil, fmt.Errorf("read the objects that move: %w", err)
	}
	found := make(map[string]revision.Moves, len(rows))
	for _, row := range rows {
		var moves revision.Moves
		if err := tx.Unseal(place(row.ID), row.Moves, &moves); err != nil {
			return nil, err
		}
		found[row.ID] = moves
	}
	return found, nil
}

// Record stores the moves of some parts whose plan starts.
func Record(tx *db.Tx, parts []*plandb.Part) error {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part *plandb.Part) bool { return len(part.Moves) == 0 })
	return NewReader(tx).update(parts, true, func(c *clusterMoves, part *plandb.Part) error {
		for _, move := range part.Moves {
			move.Plan = part.Plan
			if err := c.add(move); err != nil {
				return err
			}
		}
		return nil
	})
}

// Released brings the moves up to date with some parts that have just been released.
func (r *Reader) Released(parts []*plandb.Part) error {
	return r.update(parts, false, func(c *clusterMoves, part *plandb.Part) error {
		for _, ended := range part.EndedMoves {
			c.moves = c.moves.Without(slices.DeleteFunc(slices.Clone(ended.Objects), func(id v1.ObjectID) bool {
				move := c.moves.Of(id)
				return move == nil || move.Plan != ended.Plan // A later plan has asked for it again.
			}))
		}
		owned, err := r.Owned(part.Revision)
		c.moves = c.moves.Track(part.Addon(), part.Revision, owned)
		return err
	})
}

// clusterMoves is those of one cluster while they change.
type clusterMoves struct {
	*Reader
	moves revision.Moves
	// revisions are the released ones, by add-on.
	revisions map[string]string
}

// update changes the moves of some parts' clusters, and stores them with where each object is now. Unless it creates, it skips clusters that have none.
func (r *Reader) update(parts []*plandb.Part, creates bool, change func(*clusterMoves, *plandb.Part) error) error {
	byCluster := map[string][]*plandb.Part{}
	for _, part := range parts {
		byCluster[part.ClusterID()] = append(byCluster[part.ClusterID()], part)
	}
	if len(byCluster) == 0 {
		return nil
	}
	stored, err := MovesOf(r.tx, slices.Collect(maps.Keys(byCluster))...)
	if err != nil {
		return err
	}
	maps.DeleteFunc(byCluster, func(id string, _ []*plandb.Part) bool { return !creates && stored[id] == nil })
	ids := slices.Sorted(maps.Keys(byCluster))
	if len(ids) == 0 {
		return nil
	}
	units, err := UnitsOf(r.tx, ids...)
	if err != nil {
		return err
	}

	var rows [][]any
	for _, id := range ids {
		c := &clusterMoves{Reader: r, moves: stored[id], revisions: map[string]string{}}
		for _, unit := range units[id] {
			c.revisions[unit.Addon] = unit.Revision
		}
		for _, part := range byCluster[id] {
			if err := change(c, part); err != nil {
				return fmt.Errorf("move the objects of %s: %w", part.Unit, err)
			}
		}
		if err := c.locate(); err != nil {
			return err
		}
		rows = append(rows, []any{id, c.moves.Unfinished(), r.tx.Seal(place(id), c.moves)})
		events.WakeAgent(r.tx, id)
	}
	err = r.tx.ExecEach(`
		INSERT INTO moves (cluster_id, unfinished, sealed_moves) VALUES (?, ?, ?)
		ON CONFLICT (cluster_id) DO UPDATE SET unfinished = excluded.unfinished, sealed_moves = excluded.sealed_moves`, rows)
	if err != nil {
		return fmt.Errorf("store the objects that move: %w", err)
	}
	return clusterdb.ChangeAddonsVersion(r.tx, ids)
}

// add finds the revision that has each object of a move. It leaves out one that its old owner has deleted since the plan was made.
func (c *clusterMoves) add(move revision.Move) error {
	has, err := c.Owned(c.revisions[move.From])
	if err != nil {
		return err
	}
	var added revision.Moves
	for _, id := range move.Objects {
		switch earlier := c.moves.Of(id); {
		case earlier != nil && earlier.To == move.From && slices.Contains(earlier.Taken, id) && !revision.Shareable(id):
			continue // The earlier move gives it back by itself, and only once this plan is released.
		case has.Has(id):
			move.Revision = c.revisions[move.From]
		case earlier != nil && earlier.From == move.From:
			move.Revision = earlier.Revision
		default:
			continue
		}
		added = added.Add(move, id)
	}
	for _, move := range added {
		c.moves = c.moves.With(move)
	}
	return nil
}

func (c *clusterMoves) locate() error {
	for i, move := range c.moves {
		from, err := c.Owned(c.revisions[move.From])
		if err != nil {
			return err
		}
		to, err := c.Owned(c.revisions[move.To])
		if err != nil {
			return err
		}
		c.moves[i].Locate(from, to)
	}
	return nil
}
