package clusterdb

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// ReleaseIDs returns the newest release of each unit of the workspace, by the unit's ID.
func ReleaseIDs(tx *db.Tx) (map[string]v1.ReleaseID, error) {
	var found []struct {
		ID, Plan      string
		Epoch, Number int64
	}
	err := tx.Select(&found, `SELECT u.id, u.epoch, u.number, u.plan FROM clusters c JOIN units u ON u.cluster_id = c.id WHERE `+live+`u.number > 0`)
	releases := make(map[string]v1.ReleaseID, len(found))
	for _, row := range found {
		releases[row.ID] = v1.ReleaseID{Epoch: row.Epoch, Number: row.Number, Plan: row.Plan}
	}
	return releases, db.Wrap(err, "list the releases")
}
