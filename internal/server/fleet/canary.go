package fleet

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// placeBuiltIn sorts the members into the waves of the built-in policy, or finds that they may all go at once.
func (e *enrolment) placeBuiltIn() error {
	var reachable []*store.Cluster // Those that can tell something about the change.
	for _, part := range e.plan.parts {
		if m := e.members[part.Spec.Name]; m != nil {
			m.Wave = rollout.RestWave
			if c := e.plan.clusters[m.Cluster]; !c.SeenAt.IsZero() && c.Revision != part.Revision {
				reachable = append(reachable, c)
			}
		}
	}
	exposed, watched, err := e.exposed(reachable)
	if err != nil {
		return err
	}
	if len(reachable) < 2 && len(watched) == 0 {
		e.plan.terms.Policy = ""
		for _, m := range e.members {
			m.Wave = 0
		}
		return nil
	}
	for _, c := range watched {
		e.add(c, v1.StageReleased, c.Revision, "").Wave = rollout.CanaryWave
	}
	e.sortByFitness(reachable, exposed)
	canaries := max(1, slices.IndexFunc(append(reachable, nil), func(c *store.Cluster) bool { return c == nil || !exposed[c.Spec.Name].failed }))
	tenth := (len(reachable) + 9) / 10
	for i, c := range reachable {
		switch m := e.members[c.Spec.Name]; {
		case i < canaries:
			m.Wave = rollout.CanaryWave
		case i < canaries+tenth && c.Unavailable(e.Now) == "":
			m.Wave = rollout.TenthWave
		}
	}
	return nil
}

// exposed returns the trials of the clusters that an earlier, unfinished try at this change has reached in waves, and the
// clusters to watch, which this plan does not change. They must pass first, so that a new plan finds no new victim.
func (e *enrolment) exposed(reachable []*store.Cluster) (exposed map[string]trial, watched []*store.Cluster, err error) {
	var missed []string
	if len(reachable) == 1 { // It goes at once, unless it was waiting for that try.
		if missed, err = e.Missed(reachable[0].ID); err != nil {
			return nil, nil, fmt.Errorf("read the rollouts of cluster %s: %w", reachable[0].Spec.Name, err)
		}
	}
	if len(reachable) < 2 && missed == nil {
		return nil, nil, nil
	}
	open, err := openTrials(e.Tx, "", e.plan.ID)
	if err != nil {
		return nil, nil, err
	}
	reach, versions := reachOf(e.plan.Plan), e.newVersions()
	exposed = map[string]trial{}
	for name, trials := range open {
		trials = slices.DeleteFunc(trials, func(t trial) bool { return !t.unproven() || missed != nil && !slices.Contains(missed, t.ID) })
		t, err := reach.continued(e.Tx, trials)
		if err != nil {
			return nil, nil, err
		}
		if t == nil {
			continue
		}
		if t.InWaves() { // Any other cluster may have broken by a setting of its own.
			exposed[name] = *t
		}
		if e.members[name] != nil {
			continue
		}
		c, err := e.Cluster(name)
		if err != nil {
			return nil, nil, fmt.Errorf("read cluster %s: %w", name, err)
		}
		if (t.InWaves() || versions[c.Spec.Template]) && !c.Ready && (t.failed || c.Unavailable(e.Now) == "") {
			watched = append(watched, c)
		}
	}
	return exposed, watched, nil
}

// sortByFitness puts the clusters first that tell the most about a change, at the least cost if it is bad.
func (e *enrolment) sortByFitness(clusters []*store.Cluster, exposed map[string]trial) {
	ranks := make(map[string]int, len(clusters))
	for _, c := range clusters {
		name := c.Spec.Name
		for _, fit := range []bool{ // The weightiest first.
			exposed[name].failed,
			c.Unavailable(e.Now) == "",
			c.Ready,
			slices.Contains(e.plan.Canary, name),
			exposed[name].Rollout != nil,
			!render.LabelledProduction(c.Spec.Labels),
			!c.Spec.Manual(),
		} {
			if ranks[name] *= 2; fit {
				ranks[name]++
			}
		}
	}
	slices.SortStableFunc(clusters, func(a, b *store.Cluster) int { return cmp.Compare(ranks[b.Spec.Name], ranks[a.Spec.Name]) })
}
