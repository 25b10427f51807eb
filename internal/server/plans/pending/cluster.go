package pending

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// ChangeCluster changes one cluster apart from any plan, and wakes its agent and the rollouts that wait for it.
func ChangeCluster(ctx context.Context, database *db.DB, right auth.Right, name string, run func(*db.Tx, *clusterdb.Cluster) error) error {
	return database.Write(ctx, right, func(tx *db.Tx) error {
		c, err := clusterdb.Require(tx, name)
		if err != nil {
			return err
		}
		if err := run(tx, c); err != nil {
			return err
		}
		events.WakeAgent(tx, c.ID)
		units, err := clusterdb.UnitIDs(tx, &c.Row)
		if err != nil {
			return err
		}
		return rolloutdb.Alert(tx, units[c.ID], v1.StagePending, v1.StageReleased, v1.StageFailed)
	})
}
