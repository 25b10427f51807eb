package render

import (
	"context"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// Usage tells which generated values a revision is made from. A spec keeps others too, for versions that need them.
type Usage struct {
	// Keys are those that the template declares, and those of the charts that make random values.
	Keys []string `json:"keys,omitempty"`
	// Draws holds each chart's random values, by the chart's key.
	Draws map[string][]chart.Draw `json:"draws,omitempty"`
}

// Undone returns the usage for a return to this one from a later one. Either may be nil.
func (u *Usage) Undone(later *Usage) *Usage {
	if u == nil || later == nil {
		return u
	}
	merged := &Usage{Keys: u.Keys, Draws: map[string][]chart.Draw{}}
	maps.Copy(merged.Draws, u.Draws)
	for key, draws := range later.Draws {
		merged.Draws[key] = chart.WithLater(u.Draws[key], draws)
	}
	return merged
}

// withRotations returns the usage with the draws rotated that were between two others. Any may be nil.
func (u *Usage) withRotations(before, after *Usage) *Usage {
	if u == nil || before == nil || after == nil {
		return u
	}
	rotated := &Usage{Keys: u.Keys, Draws: map[string][]chart.Draw{}}
	for key, draws := range u.Draws {
		rotated.Draws[key] = chart.WithRotations(draws, before.Draws[key], after.Draws[key])
	}
	return rotated
}

// LacksUsage reports whether the spec was stored without its Usage, and has values for which that matters.
func (s *Spec) LacksUsage() bool {
	if s == nil || s.Usage != nil {
		return false
	}
	for _, g := range s.Generated {
		if g.Kind == chartKind || g.Parts[PartCertificate] != "" {
			return true
		}
	}
	return false
}

// startUsage begins the record that rendering completes. It carries on the stored one.
func (c renderer) startUsage(ctx context.Context) {
	if c.fleet.env.Generate == nil {
		return
	}
	usage := &Usage{Draws: map[string][]chart.Draw{}}
	for _, g := range c.declared() {
		usage.Keys = append(usage.Keys, g.Key)
	}
	before := c.Prior
	if before.LacksUsage() && c.fleet.unchanged != nil { // The lists that its charts have now tell which item has which value.
		before, _ = c.RenderUnchanged(ctx)
	}
	if before != nil && before.Usage != nil {
		maps.Copy(usage.Draws, before.Usage.Draws)
	}
	maps.Copy(usage.Draws, c.inheritedDraws)
	c.Spec.Usage = usage
}

// RenderUnchanged renders a stored cluster as if there were no change. It returns nil twice if that fails.
func (c *Cluster) RenderUnchanged(ctx context.Context) (*Spec, *revision.Revision) {
	unchanged := c.Unchanged()
	if unchanged == nil {
		return nil, nil
	}
	rendered, _ := unchanged.Render(ctx)
	if rendered == nil {
		return nil, nil
	}
	return &unchanged.Spec, rendered
}

// Unchanged returns a stored cluster as if there were no change, and nil for a new one.
func (c *Cluster) Unchanged() *Cluster {
	if c.full != nil {
		return c.full.Unchanged()
	}
	found := c.fleet.unchanged().find(c.Spec.Name)
	if found == nil {
		return nil
	}
	unchanged := *found // Rendering completes the spec, and may be asked for twice.
	unchanged.Spec.Generated = maps.Clone(unchanged.Spec.Generated)
	return &unchanged
}

// prepareUnchanged works out the fleet's stored clusters from the stored state alone.
func (f *Fleet) prepareUnchanged() *Fleet {
	env := f.env.withoutRequests()
	env.Rotate, env.KeepObserved = map[string][]string{}, true
	for _, c := range f.Clusters {
		env.Rotate[c.Spec.Name] = []string{}
	}
	unchanged := Prepare(&document.Set{}, f.Stored, env)
	unchanged.unchanged = nil
	return unchanged
}

// drawKey names one random value of a chart.
func drawKey(chartKey, name string) string { return chartKey + "/" + name }

func isDrawKey(key string) bool {
	return strings.HasPrefix(key, chartKind+":") && strings.Contains(key, "/")
}

// drawsToRotate returns the names of a chart's values that are to be made anew.
func (c renderer) drawsToRotate(chartKey string) (names []string) {
	for _, key := range c.fleet.env.Rotate[c.Spec.Name] {
		name, found := strings.CutPrefix(key, drawKey(chartKey, ""))
		if found {
			names = append(names, name)
		}
	}
	return names
}

// unrotatedValues returns what a chart's values were before a rotation, or nil if there is none that changes them.
func (c renderer) unrotatedValues(ctx context.Context, group string, values *v1.Node) *v1.Node {
	isDeclared := func(key string) bool { return !strings.HasPrefix(key, chartKind+":") }
	if !slices.ContainsFunc(c.fleet.env.Rotate[c.Spec.Name], isDeclared) && len(c.fleet.env.Vault.Changed) == 0 {
		return nil
	}
	former, had := c.formerChart(ctx, group)
	if !had || document.Same(former.values, values.Sorted()) {
		return nil
	}
	return former.values
}

// checkRotatedDraws refuses the keys that no chart has. Only rendering finds out which there are.
func (c renderer) checkRotatedDraws() {
	rotate := c.fleet.env.Rotate[c.Spec.Name]
	if c.out.problems.Failed() || !slices.ContainsFunc(rotate, isDrawKey) {
		return
	}
	var known []string
	for _, value := range c.Spec.Values() {
		known = append(known, value.Key)
	}
	for _, key := range rotate {
		if isDrawKey(key) && !slices.Contains(known, key) {
			c.out.problems.Add(v1.Position{}, key, "no generated value %q to rotate in %s%s", key, c.Spec.Template, problem.Suggest(key, known))
		}
	}
}
