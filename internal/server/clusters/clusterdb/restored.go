package clusterdb

import (
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// LostReleases tells whether a cluster got releases after a backup that has been restored since.
type LostReleases string

// It is unknown from a restore until the agent's next call.
const (
	NoneLost    LostReleases = "no"
	SomeLost    LostReleases = "yes"
	LostUnknown LostReleases = "unknown"
)

const beforeRestore = `epoch < (SELECT epoch FROM installation)`

// SetLostReleases notes what a cluster's agent has shown.
func SetLostReleases(tx *db.Tx, id string, lost LostReleases) error {
	return db.Wrap(tx.Exec(`UPDATE clusters SET lost_releases = ? WHERE id = ?`, lost, id), "note whether releases were lost")
}

// InBackup reports whether a release of a cluster came with the backup that was restored last.
func InBackup(tx *db.Tx, id string, release v1.ReleaseID) (bool, error) {
	found, err := tx.Exists(`SELECT 1 FROM releases WHERE unit_id = ? AND epoch = ? AND number = ? AND plan = ? AND `+beforeRestore,
		id, release.Epoch, release.Number, release.Plan)
	return found, db.Wrap(err, "look for the agent's release in the backup")
}

// PlanInBackup is InBackup for the release that a plan has made.
func PlanInBackup(tx *db.Tx, id, plan string) (bool, error) {
	found, err := tx.Exists(`SELECT 1 FROM releases WHERE unit_id = ? AND plan || '' = ? AND `+beforeRestore, id, plan)
	return found, db.Wrap(err, "look for the agent's release in the backup")
}

// SpecInBackup returns a cluster's spec as that backup had it, or an empty one if that has been pruned.
func SpecInBackup(tx *db.Tx, c *Row) (*render.Spec, error) {
	var sealed db.Sealed
	err := tx.Get(&sealed, `SELECT sealed_spec FROM releases WHERE unit_id = ? AND `+beforeRestore+` ORDER BY number DESC LIMIT 1`, c.ID)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return nil, fmt.Errorf("read cluster %s as the backup had it: %w", c.Name, err)
	}
	spec := &render.Spec{}
	return spec, tx.Unseal(SpecPlace(c.ID), sealed, spec)
}

// Unhold lets the agents of some clusters have releases again.
func Unhold(tx *db.Tx, ids []string) error {
	return db.Wrap(tx.Exec(`UPDATE clusters SET held = FALSE WHERE id IN (@list)`, ids), "release held clusters")
}

// ForgottenName is the name under which a restore keeps the machines of a cluster that its backup lacks.
func ForgottenName(name, id string) string { return fmt.Sprintf("%s-forgotten-%.8s", name, id) }

// ForgottenByRestore returns those names for the clusters that have had one name. Such a cluster has no unit.
func ForgottenByRestore(tx *db.Tx, name string) ([]string, error) {
	var found []struct{ ID, Name string }
	err := tx.Select(&found, `
		SELECT id, name FROM clusters c WHERE workspace = @workspace AND archived_at IS NOT NULL
			AND NOT EXISTS (SELECT 1 FROM units u WHERE u.id = c.id) ORDER BY name`)
	var names []string
	for _, cluster := range found {
		if cluster.Name == ForgottenName(name, cluster.ID) {
			names = append(names, cluster.Name)
		}
	}
	return names, db.Wrap(err, "look for clusters that a restore has forgotten")
}
