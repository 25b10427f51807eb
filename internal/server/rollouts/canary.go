package rollouts

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// placeBuiltIn sorts the clusters that change into the waves of the built-in policy, or finds that they may all go at once.
func (p *Placement) placeBuiltIn(changed []*clusterdb.Row) error {
	// Only these can tell something about the change.
	reachable := slices.DeleteFunc(changed, func(c *clusterdb.Row) bool { return c.SeenAt.IsZero() || c.Revision == p.members[c.Name].Revision })
	reachable = onePerCluster(reachable)
	exposed, watched, err := p.exposed(reachable)
	if err != nil {
		return err
	}
	if len(reachable) < 2 && len(watched) == 0 {
		p.Terms.PolicyName = ""
		return nil
	}
	for _, m := range p.members {
		m.Wave = rollout.RestWave
	}
	for _, c := range watched {
		p.watch(c, rollout.CanaryWave)
	}
	if err := p.sortByFitness(reachable, exposed); err != nil {
		return err
	}
	canaries := 1
	for canaries < len(reachable) && exposed[reachable[canaries].Name].failed {
		canaries++
	}
	tenth := (len(reachable) + 9) / 10
	for i, c := range reachable {
		switch {
		case i < canaries:
			p.members[c.Name].Wave = rollout.CanaryWave
		case i < canaries+tenth && c.Unavailable(p.tx.Now) == "":
			p.members[c.Name].Wave = rollout.TenthWave
		}
	}
	p.keepClustersTogether(reachable)
	return nil
}

// onePerCluster keeps the first unit of each cluster, which stands for all that the plan changes there.
func onePerCluster(units []*clusterdb.Row) []*clusterdb.Row {
	seen := sets.New[string]()
	return slices.DeleteFunc(units, func(unit *clusterdb.Row) bool {
		defer seen.Insert(unit.ClusterID())
		return seen.Has(unit.ClusterID())
	})
}

// keepClustersTogether gives all units of a cluster that change the wave of the one that has been placed.
func (p *Placement) keepClustersTogether(placed []*clusterdb.Row) {
	waves := map[string]int{}
	for _, unit := range placed {
		waves[unit.ClusterID()] = p.members[unit.Name].Wave
	}
	for _, m := range p.members {
		if wave, known := waves[m.cluster.ClusterID()]; known && m.Stage == v1.StagePending {
			m.Wave = wave
		}
	}
}

// exposed returns the trials of the clusters that an earlier, unfinished try at this change has reached in waves, and the
// clusters to watch, which this plan does not change. They must pass first, so that a new plan harms no new cluster.
func (p *Placement) exposed(reachable []*clusterdb.Row) (exposed map[string]trial, watched []*clusterdb.Row, _ error) {
	tries, err := p.earlierTries(reachable)
	if err != nil {
		return nil, nil, err
	}
	if tries, err = p.withVaultWitnesses(tries); err != nil {
		return nil, nil, err
	}
	exposed = map[string]trial{}
	var others []string
	for name, t := range tries {
		if t.InWaves() { // Any other cluster may have broken by a setting of its own.
			exposed[name] = t
		}
		if p.members[name] == nil {
			others = append(others, name)
		}
	}
	if len(others) == 0 {
		return exposed, nil, nil
	}
	clusters, err := clusterdb.Rows(p.tx, others...)
	versions := p.newVersions()
	for name, c := range clusters {
		t := tries[name]
		if (t.InWaves() || versions.Has(c.Template)) && !c.Ready && (t.failed || c.Unavailable(p.tx.Now) == "") {
			watched = append(watched, c)
		}
	}
	return exposed, watched, err
}

// earlierTries returns, by cluster, the unproven trial that this plan may be another try at.
func (p *Placement) earlierTries(reachable []*clusterdb.Row) (map[string]trial, error) {
	var missed []string
	if len(reachable) == 1 { // It goes at once, unless it was waiting for that try.
		var err error
		if missed, err = rolloutdb.Missed(p.tx, reachable[0].ID); err != nil {
			return nil, err
		}
	}
	if len(reachable) < 2 && missed == nil {
		return nil, nil
	}
	open, err := openTrials(p.tx, "", p.Plan.ID)
	if err != nil {
		return nil, err
	}
	reach, tries := reachOf(p.Plan), map[string]trial{}
	for name, trials := range open {
		trials = slices.DeleteFunc(trials, func(t trial) bool { return !t.unproven() || missed != nil && !slices.Contains(missed, t.ID) })
		t, err := reach.continued(p.tx, trials)
		if err != nil {
			return nil, err
		}
		if t != nil {
			tries[name] = *t
		}
	}
	return tries, nil
}

// withVaultWitnesses adds to some tries the unproven trials of the clusters that have a Vault plan's value already.
// The value stays through later rollouts, so those count whichever objects they change.
func (p *Placement) withVaultWitnesses(tries map[string]trial) (map[string]trial, error) {
	if p.Plan.Cause != plandb.CauseVault || len(p.Content.Named) == 0 {
		return tries, nil
	}
	open, err := openTrials(p.tx, "", p.Plan.ID)
	if err != nil {
		return nil, err
	}
	all := map[string]trial{}
	for _, name := range p.Content.Named {
		if i := slices.IndexFunc(open[name], trial.unproven); i >= 0 {
			all[name] = open[name][i]
		}
	}
	maps.Copy(all, tries)
	return all, nil
}

// sortByFitness puts the clusters first that tell the most about a change, at the least cost if it is bad.
func (p *Placement) sortByFitness(clusters []*clusterdb.Row, exposed map[string]trial) error {
	labelsByID, err := p.labelsOf(clusters)
	if err != nil {
		return err
	}
	announced, manual := sets.New(p.Plan.Outlook.Canary...), sets.New(p.Plan.Summary.Manual...)
	ranks := make(map[string]int, len(clusters))
	for _, c := range clusters {
		for _, fit := range []bool{ // The most important first.
			exposed[c.Name].failed,
			c.Unavailable(p.tx.Now) == "",
			c.Ready,
			announced.Has(c.Name),
			exposed[c.Name].Rollout != nil,
			!render.LabelledProduction(labelsByID[c.ClusterID()]),
			!manual.Has(c.ClusterName()),
		} {
			ranks[c.Name] *= 2
			if fit {
				ranks[c.Name]++
			}
		}
	}
	slices.SortStableFunc(clusters, func(a, b *clusterdb.Row) int { return cmp.Compare(ranks[b.Name], ranks[a.Name]) })
	return nil
}
