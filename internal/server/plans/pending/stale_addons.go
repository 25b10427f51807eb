package pending

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-fleet/slipway/internal/server/addons/ownership"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// checkAddons adds what has changed around some parts: the other units of their clusters, and the labels that gave them an add-on.
func (f Findings) checkAddons(tx *db.Tx, parts []*plandb.Part, rows map[string]*clusterdb.Row) error {
	conflicts, err := ownership.Conflicts(tx, parts, rows)
	if err != nil {
		return err
	}
	maps.Copy(f.Outdated, conflicts)
	if err := f.checkLabels(tx, parts); err != nil {
		return err
	}
	return f.checkFollowers(tx, parts)
}

// checkLabels keeps an add-on from a cluster that its selector may no longer match. If it does, the cluster catches up.
func (f Findings) checkLabels(tx *db.Tx, parts []*plandb.Part) error {
	installs := slices.DeleteFunc(slices.Clone(parts), func(part *plandb.Part) bool { return part.InstalledFor == nil || part.FollowsCluster })
	if len(installs) == 0 {
		return nil
	}
	ids := make([]string, len(installs))
	for i, part := range installs {
		ids[i] = part.ClusterID()
	}
	labels, err := clusterdb.Labels(tx, ids)
	for _, part := range installs {
		if f.Outdated[part.Unit] == "" && !maps.Equal(labels[part.ClusterID()], part.InstalledFor) {
			f.Outdated[part.Unit] = "its labels have changed since the plan was made"
		}
	}
	return err
}

// checkFollowers keeps an add-on from changing with a cluster that has left the plan.
func (f Findings) checkFollowers(tx *db.Tx, parts []*plandb.Part) error {
	followers := slices.DeleteFunc(slices.Clone(parts), func(part *plandb.Part) bool { return !part.FollowsCluster })
	if len(followers) == 0 {
		return nil
	}
	clusters := sets.New[string]()
	for _, part := range followers {
		clusters.Insert(part.Cluster())
	}
	dropped, err := plandb.DroppedAmong(tx, followers[0].Plan, clusters.UnsortedList())
	stale := f.Stale()
	for _, part := range followers {
		if f.Outdated[part.Unit] == "" && (stale[part.Cluster()] != "" || slices.Contains(dropped, part.Cluster())) {
			f.Outdated[part.Unit] = "its cluster has left the plan"
		}
	}
	return err
}
