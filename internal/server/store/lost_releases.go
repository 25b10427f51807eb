package store

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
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
func (t *Tx) SetLostReleases(clusterID string, lost LostReleases) error {
	return t.exec(`UPDATE clusters SET lost_releases = ? WHERE id = ?`, string(lost), clusterID)
}

// InBackup reports whether a release of a cluster came with the backup that was restored last.
func (t *Tx) InBackup(clusterID string, release v1.ReleaseID) (found bool, err error) {
	err = t.get(&found, `SELECT COUNT(*) > 0 FROM releases WHERE cluster_id = ? AND epoch = ? AND number = ? AND plan = ? AND `+beforeRestore,
		clusterID, release.Epoch, release.Number, release.Plan)
	return found, err
}

// SpecInBackup returns a cluster's spec as that backup had it, or an empty one if that has been pruned.
func (t *Tx) SpecInBackup(clusterID string) (*render.Spec, error) {
	var sealed [][]byte
	err := t.list(&sealed, `SELECT sealed_spec FROM releases WHERE cluster_id = ? AND `+beforeRestore+` ORDER BY number DESC LIMIT 1`, clusterID)
	spec := &render.Spec{}
	if err != nil || len(sealed) == 0 {
		return spec, err
	}
	return spec, t.unseal("spec "+clusterID, sealed[0], spec)
}
