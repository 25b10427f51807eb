package fleet

import (
	"fmt"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// trial is how a cluster has fared in a rollout that has not completed.
type trial struct {
	*store.Rollout
	failed bool
}

// unproven reports whether anything was meant to wait for the trial, or it has shown harm.
func (t trial) unproven() bool { return t.InWaves() || t.failed }

// openTrials returns, for one cluster or with no ID for all, the trials of the revisions that no rollout has
// completed with, and those that a cluster has not recovered from. The rollout that asks is left out.
func openTrials(tx *store.Tx, clusterID, asking string) (map[string][]trial, error) {
	all, err := tx.Trials(clusterID)
	if err != nil {
		return nil, fmt.Errorf("read what rollouts have judged: %w", err)
	}
	rollouts, proven := map[string]*store.Rollout{}, map[string]bool{}
	for _, t := range all {
		if rollouts[t.Plan] == nil {
			if rollouts[t.Plan], err = tx.Rollout(t.Plan); err != nil {
				return nil, fmt.Errorf("read rollout %s: %w", t.Plan, err)
			}
		}
		proven[t.Cluster] = proven[t.Cluster] || !t.Harmed && rollouts[t.Plan].State == v1.RolloutStateCompleted
	}
	open := map[string][]trial{}
	for _, t := range all {
		r := rollouts[t.Plan]
		if t.Plan != asking && r.State != v1.RolloutStateCompleted && (t.Harmed || !proven[t.Cluster]) {
			open[t.Cluster] = append(open[t.Cluster], trial{r, t.Harmed || t.Stage == v1.StageFailed})
		}
	}
	return open, nil
}

// reach is the objects that a plan changes in any of its clusters. Where names vary between clusters, it errs on the side of more.
type reach struct {
	undoes string
	// objects also holds each with its cluster's name left out, and kinds those whose names vary in other ways.
	objects map[v1.ObjectID]bool
	kinds   map[v1.ObjectID]bool
	// related remembers the answers of continues.
	related map[string]bool
}

func reachOf(p *v1.Plan) *reach {
	r := &reach{p.Undoes, map[v1.ObjectID]bool{}, map[v1.ObjectID]bool{}, map[string]bool{}}
	for _, group := range p.Groups {
		for _, change := range group.Changes {
			r.add(change, group.Clusters[0])
		}
	}
	return r
}

func (r *reach) add(change v1.ObjectChange, cluster string) {
	r.objects[change.ObjectID], r.objects[withoutName(change.ObjectID, cluster)] = true, true
	if change.Elsewhere != nil {
		r.kinds[kindOf(change.ObjectID)] = true
	}
}

func withoutName(id v1.ObjectID, cluster string) v1.ObjectID {
	id.Name, id.Namespace = strings.ReplaceAll(id.Name, cluster, "*"), strings.ReplaceAll(id.Namespace, cluster, "*")
	return id
}

func kindOf(id v1.ObjectID) v1.ObjectID { return v1.ObjectID{APIGroup: id.APIGroup, Kind: id.Kind} }

// has reports whether the plan changes an object of one cluster, or its like in another.
func (r *reach) has(id v1.ObjectID, cluster string) bool {
	return r.objects[id] || r.objects[withoutName(id, cluster)] || r.kinds[kindOf(id)]
}

// continued returns the first of a cluster's trials that the plan may be another try at, or undoes; or nil.
func (r *reach) continued(tx *store.Tx, trials []trial) (*trial, error) {
	for _, t := range trials {
		if related, err := r.continues(tx, t.ID); err != nil {
			return nil, err
		} else if related {
			return &t, nil
		}
	}
	return nil, nil
}

func (r *reach) continues(tx *store.Tx, id string) (bool, error) {
	if related, known := r.related[id]; known || id == r.undoes {
		return related || id == r.undoes, nil
	}
	p, err := tx.Plan(id)
	if err != nil {
		return false, fmt.Errorf("read plan %s: %w", id, err)
	}
	earlier := reachOf(p)
	r.related[id] = r.meets(earlier) || earlier.meets(r)
	return r.related[id], nil
}

func (r *reach) meets(other *reach) bool {
	for id := range other.objects {
		if r.objects[id] || r.kinds[kindOf(id)] {
			return true
		}
	}
	return false
}
