package vault

import (
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
)

// usersIn returns the names of an add-on's units, or with "" the clusters, that have a key's latest value, and of those that lack it.
func (w *watch) usersIn(addon, key string) (current, behind []string) {
	reference := w.reference(key)
	for _, u := range w.users[key] {
		switch {
		case u.addon != addon:
		case u.values[reference] == w.Keys[key].Latest:
			current = append(current, u.name)
		default:
			behind = append(behind, u.name)
		}
	}
	return current, behind
}

// witnesses returns the units that have one of a change's values already.
func (w *watch) witnesses(c *change) []string {
	found := sets.New[string]()
	for key := range c.keys {
		current, _ := w.usersIn(c.addon, key)
		found.Insert(current...)
	}
	return sets.List(found)
}

// keepWaveOrder deletes from ready the units that would get a value before an earlier wave, none of whose users can take it now.
// It reports whether a plan for the others stops short of the last wave that uses the values.
func (w *watch) keepWaveOrder(tx *db.Tx, c *change, ready map[string]string) (partial bool, _ error) {
	waves, err := readWaves(tx, c.addon, append(sets.List(c.units), w.witnesses(c)...))
	if err != nil {
		return false, err
	}
	limit := math.MaxInt
	for key := range c.keys {
		current, behind := w.usersIn(c.addon, key)
		reached := waves.last(current)
		lacking, taking := sets.New[int](), sets.New[int]()
		for _, name := range behind {
			if wave, exists := waves[name]; exists && wave > reached {
				lacking.Insert(wave)
			}
			if ready[name] != "" {
				taking.Insert(waves[name])
			}
		}
		for wave := range lacking.Difference(taking) {
			limit = min(limit, wave)
		}
	}
	maps.DeleteFunc(ready, func(name, _ string) bool { return waves[name] > limit })
	reached := waves.last(slices.AppendSeq(w.witnesses(c), maps.Keys(ready)))
	return reached < waves.last(sets.List(c.units)), nil
}

// unitWaves holds the waves of units, by name.
type unitWaves map[string]int

// last returns the latest wave of some units, or -1 if there are none.
func (w unitWaves) last(names []string) int {
	last := -1
	for _, name := range names {
		last = max(last, w[name])
	}
	return last
}

// readWaves places units under the policy that their plan would follow. It leaves out those that are being deleted.
func readWaves(tx *db.Tx, addon string, names []string) (unitWaves, error) {
	terms, err := rollouts.TermsFor(tx, v1.Intent{Cause: plandb.CauseVault, Addon: addon}, nil)
	if err != nil {
		return nil, err
	}
	rows, err := clusterdb.Rows(tx, names...)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.ClusterID())
	}
	labels, err := clusterdb.Labels(tx, ids)
	if err != nil {
		return nil, err
	}
	policy, waves := terms.Policy(), unitWaves{}
	for name, row := range rows {
		switch {
		case row.Infrastructure.Deleting():
		case terms.PolicyName != rollout.BuiltInName:
			waves[name] = policy.WaveOf(labels[row.ClusterID()])
		case render.LabelledProduction(labels[row.ClusterID()]): // That policy has no selectors, but prefers any other canary.
			waves[name] = rollout.RestWave
		default:
			waves[name] = rollout.CanaryWave
		}
	}
	return waves, nil
}
