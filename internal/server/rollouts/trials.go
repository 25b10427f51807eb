package rollouts

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// trial is how a cluster has fared in a rollout that has not completed.
type trial struct {
	*rolloutdb.Rollout
	failed bool
}

// unproven reports whether anything was meant to wait for the trial, or it has shown harm.
func (t trial) unproven() bool { return t.InWaves() || t.failed }

// openTrials returns those of one cluster, or with no ID of all, by name. The rollout that asks is left out.
func openTrials(tx *db.Tx, clusterID, asking string) (map[string][]trial, error) {
	all, err := rolloutdb.OpenTrials(tx, clusterID)
	if err != nil {
		return nil, err
	}
	rollouts, open := map[string]*rolloutdb.Rollout{}, map[string][]trial{}
	for _, t := range all {
		if t.Plan == asking {
			continue
		}
		if rollouts[t.Plan] == nil {
			if rollouts[t.Plan], err = rolloutdb.Get(tx, t.Plan); err != nil {
				return nil, fmt.Errorf("read rollout %s: %w", t.Plan, err)
			}
		}
		open[t.Cluster] = append(open[t.Cluster], trial{rollouts[t.Plan], t.Harmed || t.Stage == v1.StageFailed})
	}
	return open, nil
}

// reach is the objects that a plan changes in any of its clusters. Where names vary between clusters, it errs on the side of more.
type reach struct {
	undoes string
	// objects also holds each with its cluster's name left out, and kinds those whose names vary in other ways.
	objects, kinds sets.Set[v1.ObjectID]
	// related remembers the answers of continues.
	related map[string]bool
}

func reachOf(p *plandb.Plan) *reach {
	r := &reach{p.Undoes, sets.New[v1.ObjectID](), sets.New[v1.ObjectID](), map[string]bool{}}
	for _, group := range p.Summary.Groups {
		for _, change := range group.Changes {
			r.objects.Insert(change.ObjectID, withoutName(change.ObjectID, group.Clusters[0]))
			if change.Elsewhere != nil {
				r.kinds.Insert(kindOf(change.ObjectID))
			}
		}
	}
	return r
}

func withoutName(id v1.ObjectID, cluster string) v1.ObjectID {
	id.Name = strings.ReplaceAll(id.Name, cluster, "*")
	id.Namespace = strings.ReplaceAll(id.Namespace, cluster, "*")
	return id
}

func kindOf(id v1.ObjectID) v1.ObjectID { return v1.ObjectID{APIGroup: id.APIGroup, Kind: id.Kind} }

// has reports whether the plan changes an object of one cluster, or its like in another.
func (r *reach) has(id v1.ObjectID, cluster string) bool {
	return r.objects.HasAny(id, withoutName(id, cluster)) || r.kinds.Has(kindOf(id))
}

// continued returns the first of a cluster's trials that the plan may be another try at, or undoes; or nil.
func (r *reach) continued(tx *db.Tx, trials []trial) (*trial, error) {
	for _, t := range trials {
		related, err := r.continues(tx, t.ID)
		if err != nil {
			return nil, err
		}
		if related {
			return &t, nil
		}
	}
	return nil, nil
}

func (r *reach) continues(tx *db.Tx, id string) (bool, error) {
	if id == r.undoes {
		return true, nil
	}
	if _, known := r.related[id]; !known {
		p, err := plandb.Get(tx, id)
		if err != nil {
			return false, fmt.Errorf("read plan %s: %w", id, err)
		}
		earlier := reachOf(p)
		r.related[id] = r.meets(earlier) || earlier.meets(r)
	}
	return r.related[id], nil
}

func (r *reach) meets(other *reach) bool {
	for id := range other.objects {
		if r.objects.Has(id) || r.kinds.Has(kindOf(id)) {
			return true
		}
	}
	return false
}
