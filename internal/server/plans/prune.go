package plans

import (
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// pruneWeight is how many releases take as long as deleting one cluster.
const pruneWeight = 5

// prune deletes what the plan has found gone from its source. What has changed since, or is still in use, stays, and is named.
func (r *run) prune(tx *db.Tx) (done int, finished bool, _ error) {
	chunk, finished := nextOf(r.work, r.content.Pruned, max(1, tx.ChunkSize/pruneWeight))
	for _, pruned := range chunk {
		owner, err := sourcedb.Get(tx, pruned.DocumentRef)
		if err != nil {
			return 0, false, err
		}
		if owner.Source != r.Source {
			continue
		}
		err = r.pruneOne(tx, pruned)
		if refused, ok := errors.AsType[refusal.Error](err); ok {
			r.notes = append(r.notes, pruned.String()+" is not pruned: "+refused.Message)
		} else if err != nil {
			return 0, false, fmt.Errorf("prune %s: %w", pruned, err)
		}
	}
	return len(chunk) * pruneWeight, finished, nil
}

func (r *run) pruneOne(tx *db.Tx, pruned plandb.Pruned) error {
	if pruned.Kind != v1.KindCluster {
		return r.Library.Remove(tx, pruned.DocumentRef)
	}
	c, err := clusterdb.Require(tx, pruned.Name)
	if err != nil {
		return err
	}
	if c.ReleaseID != pruned.Base {
		return refusal.Conflict("it has changed since the plan was made")
	}
	if err := r.takeOut(tx, []string{c.Name}, "the cluster was deleted"); err != nil {
		return err
	}
	return r.Clusters.Remove(tx, c, !pruned.Destroy, v1.TaskOptions{})
}
