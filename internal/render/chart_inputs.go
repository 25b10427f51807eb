package render

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// Beside its values, a chart reads the cluster's version of Kubernetes and its randomness. The spec records both.

// Reported is what rendering needs to know from a cluster's agent.
type Reported struct {
	Kubernetes string
	// Older tells that it follows no ignoreFields, runs no rollback hooks, and does not look at what goes with an object.
	Older bool
	// LacksAddons tells that it would apply nothing but the cluster's own template.
	LacksAddons bool
	// LacksDeleteHooks tells that it would delete a chart without those.
	LacksDeleteHooks bool
	// AnswersLookups tells that it does so. Unavailable is why it is not asked for this plan, or empty.
	AnswersLookups bool
	Unavailable    string
	// APIs returns what the cluster serves, or nil. It may be nil itself.
	APIs func() sets.Set[string]
}

// HasOlderAgent reports whether the cluster's agent is Older.
func (c *Cluster) HasOlderAgent() bool { return c.reported().Older }

// chartKind is that of the generated value which holds a chart's seed, and the keys and certificates that it has made.
const chartKind, partSeed = "chart", "seed"

func entropyKey(group string) string { return chartKind + ":" + group }

// entropy returns what the cluster has stored for a chart, or else a new seed.
func (c renderer) entropy(group string) (chart.Entropy, error) {
	env, key := c.fleet.env, entropyKey(group)
	if env.Generate == nil {
		seed, given := env.Set[key]
		return chart.Entropy{Seed: c.Spec.Cluster() + " " + key + " " + seed, Placeholder: !given}, nil
	}
	entropy := chart.Entropy{Kept: map[string]string{}, Made: map[string]string{}, Make: func(call chart.Call) (string, error) {
		parts, err := env.Generate(Request{Kind: chartKind, Call: call})
		return parts[PartValue], err
	}}
	entropy.Draws, entropy.Rotate = c.Spec.Usage.Draws[key], c.drawsToRotate(key)
	entropy.Reseeded = slices.Contains(env.Rotate[c.Spec.Name], key)
	maps.Copy(entropy.Kept, c.Spec.Generated[key].Parts)
	entropy.Seed = entropy.Kept[partSeed]
	if entropy.Seed != "" {
		return entropy, nil
	}
	const seedLength = 43 // 256 bits.
	parts, err := env.Generate(Request{Kind: "password", Length: seedLength})
	entropy.Seed, entropy.Kept[partSeed] = parts[PartValue], parts[PartValue]
	return entropy, err
}

// storedEntropy returns all that entropy reads, for a digest.
func (c renderer) storedEntropy(group string) any {
	env, key := c.fleet.env, entropyKey(group)
	if env.Generate == nil {
		offline, _ := c.entropy(group) // Only a new seed can fail.
		return []any{offline.Seed, offline.Placeholder}
	}
	return []any{c.Spec.Generated[key].Parts, c.Spec.Usage.Draws[key]}
}

func (c renderer) keepEntropy(group string, entropy chart.Entropy, draws []chart.Draw) {
	if entropy.Make != nil {
		key := entropyKey(group)
		c.Spec.Generated[key] = Generated{Kind: chartKind, Parts: entropy.Kept}
		c.Spec.Usage.Keys = append(c.Spec.Usage.Keys, key)
		c.Spec.Usage.Draws[key] = draws
	}
}

// chooseKubernetes settles the version that charts are rendered for. An upgraded cluster
// reports another, but nothing comes of that until a plan shows what it changes.
func (c renderer) chooseKubernetes() {
	valid := func(version string) string {
		version, _ = chart.Kubernetes(version) // It is empty then.
		return version
	}
	stated := valid(c.Spec.Kubernetes)
	before := cmp.Or(c.Prior, &Spec{}).RenderedFor
	known := cmp.Or(valid(cmp.Or(c.host, &c.Spec).Machines.Version), valid(c.reported().Kubernetes))
	if c.keepsKubernetes && before != "" {
		known = cmp.Or(valid(c.Spec.Machines.Version), before)
	}
	c.Spec.RenderedFor = cmp.Or(stated, known, before, chart.DefaultKubernetes)
	now := c.Spec.RenderedFor
	switch {
	case stated+known+before == "" && c.fleet.env.Generate != nil:
		c.Advice.Warn(
			c.at,
			"chart",
			"charts are rendered for Kubernetes %s, since no agent has told the cluster's version; set spec.kubernetesVersion, or plan again once it has joined",
			now,
		)
	case known != "" && chart.Minor(known) != chart.Minor(now):
		c.Advice.Warn(c.at, "chart", "charts are rendered for Kubernetes %s, as spec.kubernetesVersion says, but the cluster has %s", now, known)
	case before != "" && before != now:
		c.Advice.Warn(c.at, "chart", "charts are rendered for Kubernetes %s, and no longer for %s", now, before)
	}
}
