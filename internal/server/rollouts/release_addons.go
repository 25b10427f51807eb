package rollouts

import (
	"cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/addons/ownership"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// addonReleases is what some releases mean for the add-ons of their clusters.
type addonReleases struct {
	tx     *db.Tx
	owners *ownership.Reader
	// parts are those in clusters that have add-ons.
	parts []*plandb.Part
	// changed are the IDs of the clusters whose add-ons change, and inputs of those whose labels or settings do.
	changed, inputs []string
	// idle are the add-ons that their clusters neither had nor get. No agent has anything to do for them.
	idle []clusterdb.Health
}

func newAddonReleases(tx *db.Tx) *addonReleases {
	return &addonReleases{tx: tx, owners: ownership.NewReader(tx)}
}

// add completes the release of an add-on.
func (a *addonReleases) add(item Item, release *clusterdb.NewRelease) (err error) {
	part, current := item.Part.Part, cmp.Or(item.Current, &clusterdb.Row{})
	if part.Labels != nil || part.ChangesSettings {
		a.inputs = append(a.inputs, part.ClusterID())
	}
	if current.AddonsVersion != "" {
		a.parts = append(a.parts, part)
	}
	if part.Addon() == "" {
		return nil
	}

	a.changed = append(a.changed, part.ClusterID())
	if part.Template.Name == "" && !current.Installed() && (current.ReleaseID.Number == 0 || current.Ready) {
		a.idle = append(a.idle, clusterdb.Health{UnitID: part.UnitID, Sync: v1.SyncSynced, Health: v1.HealthHealthy, Ready: true})
	}
	release.ObjectKeys, err = a.owners.Keys(part.Revision)
	return err
}

// save comes after the releases have been stored.
func (a *addonReleases) save() error {
	if err := clusterdb.ChangeAddonsVersion(a.tx, a.changed); err != nil {
		return err
	}
	if err := clusterdb.SaveHealth(a.tx, a.idle...); err != nil {
		return err
	}
	if err := addondb.NoteInputs(a.tx, a.inputs); err != nil {
		return err
	}
	return a.owners.Released(a.parts)
}
