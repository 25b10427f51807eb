package clusters

import (
	"cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/clusters/status"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// addonsInShort returns the add-ons of some clusters, by the clusters' IDs. Only those that a list says more of have a spec and a report.
func addonsInShort(tx *db.Tx, clusters []*clusterdb.Cluster) (map[string][]*clusterdb.Cluster, error) {
	hosts := make([]*clusterdb.Row, len(clusters))
	for i, c := range clusters {
		hosts[i] = &c.Row
	}
	rows, err := clusterdb.AddonRows(tx, hosts...)
	if err != nil {
		return nil, err
	}
	notable, err := clusterdb.NotableAddons(tx, hosts...)
	byID := make(map[string]*clusterdb.Cluster, len(notable))
	for _, unit := range notable {
		byID[unit.ID] = unit
	}

	addons := map[string][]*clusterdb.Cluster{}
	for _, row := range rows {
		addons[row.ClusterID()] = append(addons[row.ClusterID()], cmp.Or(byID[row.ID], &clusterdb.Cluster{Row: *row}))
	}
	return addons, err
}

// addUnits adds to a cluster its add-ons, and the objects and generated values of all its units.
func addUnits(tx *db.Tx, shown *v1.Cluster, c *clusterdb.Cluster) (err error) {
	var addons []*clusterdb.Cluster
	if c.Addon == "" {
		if addons, err = clusterdb.Addons(tx, &c.Row); err != nil {
			return err
		}
		status.AddAddons(shown, c, addons, tx.Now)
	}
	for _, unit := range addons {
		shown.Status.Grants = append(shown.Status.Grants, unit.UnconfirmedGrants()...)
	}

	for _, unit := range append([]*clusterdb.Cluster{c}, addons...) {
		shown.Status.Generated = append(shown.Status.Generated, showGenerated(unit.Spec)...)
		if unit.Report.Release != unit.ReleaseID {
			continue
		}
		objects, err := clusterdb.ReportedObjects(tx, &unit.Row)
		if err != nil {
			return err
		}
		for _, object := range objects {
			object.Addon = unit.Addon
			shown.Status.Objects = append(shown.Status.Objects, object)
		}
	}
	return nil
}
