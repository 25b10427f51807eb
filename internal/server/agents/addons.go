package agents

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/addons/ownership"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// takesAddons reports whether the cluster has had any, and its agent applies them.
func (r releaseRequest) takesAddons() bool {
	return r.poll.Level >= v1.LevelAddons && r.cluster.AddonsVersion != ""
}

// appliedAddons returns the plan of the release that an agent enforces of each add-on.
func appliedAddons(poll *v1.PollRequest) map[string]string {
	applied := map[string]string{}
	for pair := range strings.SplitSeq(poll.AppliedAddons, ",") {
		if addon, plan, found := strings.Cut(pair, "="); found {
			applied[addon] = plan
		}
	}
	return applied
}

// addonState is what is stored of the clusters with add-ons among some requests. All of it is by the clusters' IDs.
type addonState struct {
	clusters map[string]*clusterdb.Row
	// units are those that have a release.
	units map[string][]*clusterdb.Row
	moves map[string]revision.Moves
}

func readAddons(tx *db.Tx, requests []releaseRequest) (s *addonState, err error) {
	s = &addonState{units: map[string][]*clusterdb.Row{}}
	var ids []string
	for _, r := range requests {
		if r.takesAddons() {
			ids = append(ids, r.cluster.ID)
		}
	}
	if ids == nil {
		return s, nil
	}

	if s.clusters, err = clusterdb.RowsByID(tx, ids); err != nil {
		return nil, err
	}
	if s.moves, err = ownership.UnfinishedMoves(tx, ids...); err != nil {
		return nil, err
	}
	units, err := clusterdb.AddonRows(tx, slices.Collect(maps.Values(s.clusters))...)
	for _, unit := range units {
		if unit.ReleaseID.Number > 0 {
			s.units[unit.ClusterID()] = append(s.units[unit.ClusterID()], unit)
		}
	}
	return s, err
}

// current returns the request's cluster as the rest of the state has it.
func (s *addonState) current(r releaseRequest) *clusterdb.Row {
	return cmp.Or(s.clusters[r.cluster.ID], r.cluster)
}

// addMoves returns the groups that the moves keep, which are still to be loaded.
func (s *addonState) addMoves(tx *db.Tx, r releaseRequest, release *v1.Release) (kept []v1.ObjectGroup, _ error) {
	for _, move := range s.moves[r.cluster.ID] {
		shown := v1.Move{From: move.From, To: move.To, Taken: move.Taken}
		if len(move.Kept) > 0 {
			index, err := revision.Index(move.Revision, tx.Blobs)
			if err != nil {
				return nil, err
			}
			shown.Kept = revision.Select(index.Groups, sets.New(move.Kept...).Has)
			kept = append(kept, shown.Kept...)
		}
		if len(move.Kept)+len(move.Taken) > 0 {
			release.Moves = append(release.Moves, shown)
		}
	}
	return kept, nil
}

// arrivingObjects returns the objects that a dry run would take from other units, as those have released them.
// They tell the agent what to hide of the live ones.
func arrivingObjects(tx *db.Tx, cluster *clusterdb.Row, run *v1.DryRun) ([]v1.ObjectGroup, error) {
	units, err := clusterdb.AddonRows(tx, cluster)
	if err != nil {
		return nil, err
	}
	moves, err := ownership.UnfinishedMoves(tx, cluster.ID)
	if err != nil {
		return nil, err
	}
	digests := sets.New[string]()
	for _, unit := range append(units, cluster) {
		if unit.Addon != run.Addon {
			digests.Insert(unit.Revision)
		}
	}
	for _, move := range moves[cluster.ID] {
		digests.Insert(move.Revision)
	}

	next, former := (&revision.Revision{Groups: run.Groups}).Owned(), (&revision.Revision{Groups: run.Former}).Owned()
	arriving := v1.ObjectGroup{Name: "arriving"}
	for _, digest := range sets.List(digests.Delete("")) {
		other, err := tx.Revision(digest)
		if err != nil {
			return nil, err
		}
		for id, object := range other.Owned() {
			if next.Has(id) && !former.Has(id) && len(object.Hidden()) > 0 {
				object.ObjectID = next[id].ObjectID
				arriving.Objects = append(arriving.Objects, object)
			}
		}
	}
	if arriving.Objects == nil {
		return nil, nil
	}
	return []v1.ObjectGroup{arriving}, nil
}
