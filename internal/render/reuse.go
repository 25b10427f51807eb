package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// A group that has been rendered and validated leaves a receipt in the cache, under the digest of its inputs.
// If a later plan has the same inputs, and the cluster's released revision has the objects that the receipt names,
// it takes those as they are. So objects only ever come from the cluster's own revision.

// largeBody is the size from which plain YAML is worth a receipt. Less is rendered sooner than one is read.
const largeBody = 16 << 10

// receipt is all that rendering a group has done, beside making its objects.
type receipt struct {
	// Sections is the digest of those, and CRDs that of the definitions which they were validated against.
	Sections, CRDs string
	Usage          engine.Usage
	RuleCost       int64 `json:",omitempty"`
	// Drew tells that the chart has used the cluster's randomness.
	Drew bool `json:",omitempty"`
	// Patches and IgnoreRules are the indexes of those that have matched.
	Patches, IgnoreRules []int    `json:",omitempty"`
	Advice               []string `json:",omitempty"`
}

// groupRecord is a group of the current render that has, or may get, a receipt.
type groupRecord struct {
	receipt
	name, key string
	sections  []v1.ObjectGroup
	// from and to are the range of its manifests in the builder, if it has been rendered.
	from, to int
}

// reuse is what one render may take from the released revision.
type reuse struct {
	// released returns nil if there is none.
	released func() *revision.Revision
	// allows reports whether a group may be taken, given the digest of its inputs.
	allows func(group, key string) bool
}

// RenderChange is Render for a plan. It takes each group whose inputs have not changed from the released revision.
// It also returns the objects that patches have changed in the other groups.
func (c *Cluster) RenderChange(ctx context.Context) (*revision.Revision, []Patched, v1.Problems) {
	read := c.fleet.Stored.Released
	if read == nil || !c.Prior.Installed() || len(c.fleet.env.Rotate[c.Spec.Name]) > 0 {
		return c.renderPatched(ctx, nil)
	}
	released := func() *revision.Revision {
		if c.Released == nil {
			c.Released, _ = read(ctx, c.Spec.Name) // The plan reads it again then, and tells why it cannot.
		}
		return c.Released
	}
	return c.renderPatched(ctx, &reuse{released, func(_, _ string) bool { return true }})
}

// ReusesPatchedGroup reports whether RenderChange has left out objects that patches have changed.
func (c *Cluster) ReusesPatchedGroup() bool {
	return slices.ContainsFunc(c.reused, func(group reusedGroup) bool { return group.patched })
}

// ReusedGroups names those that RenderChange has taken from the released revision.
func (c *Cluster) ReusedGroups() (names []string) {
	for _, group := range c.reused {
		names = append(names, group.name)
	}
	return names
}

// reusedGroup is what a cluster keeps of a groupRecord.
type reusedGroup struct {
	name, key string
	patched   bool
}

// PatchedBeforeAndAfter returns what patches do in a cluster's former state, and completes what RenderChange has said they do now.
// It leaves out only the groups whose inputs are the same in both: a patch may give equal objects for other inputs.
func (c *Cluster) PatchedBeforeAndAfter(ctx context.Context, former *Cluster, released *revision.Revision, patched []Patched) (before, after []Patched, ok bool) {
	onlyThoseOf := func(other *Cluster) *reuse {
		return &reuse{func() *revision.Revision { return released }, func(name, key string) bool {
			return slices.ContainsFunc(other.reused, func(group reusedGroup) bool { return group.name == name && group.key == key })
		}}
	}
	rendered, before, _ := former.renderPatched(ctx, onlyThoseOf(c))
	if rendered != nil && len(former.reused) < len(c.reused) {
		again := *c // Rendering completes the spec.
		again.Spec.Generated = maps.Clone(c.Spec.Generated)
		rendered, patched, _ = again.renderPatched(ctx, onlyThoseOf(former))
	}
	return before, patched, rendered != nil
}

// without returns a reuse that leaves some groups to be rendered.
func (r *reuse) without(groups []string) *reuse {
	return &reuse{r.released, func(group, key string) bool { return !slices.Contains(groups, group) && r.allows(group, key) }}
}

// reuseOrRender returns a group's sections. Its chart's values, or whatever else it reads, are in inputs.
func (c renderer) reuseOrRender(group section, inputs func() string, render func() []v1.ObjectGroup) []v1.ObjectGroup {
	if c.fleet.env.Cache == nil || group.digest == "" {
		return render()
	}
	if sections := c.reuseGroup(group, inputs()); sections != nil {
		return sections
	}

	b := c.out
	usage, problems, advice, instance := b.Meter().Usage(), len(b.problems), len(c.Advice), b.instance
	record := &groupRecord{name: group.Name, from: len(b.manifests)}
	patched, ignored := b.patched, b.ignoreRuleUsed
	b.patched, b.ignoreRuleUsed = make([]bool, len(patched)), make([]bool, len(ignored))
	record.sections = render()
	record.Patches, record.IgnoreRules = indexesSet(b.patched), indexesSet(b.ignoreRuleUsed)
	b.patched, b.ignoreRuleUsed = patched, ignored
	b.noteMatches(record.receipt)

	if len(b.problems) == problems && b.instance == instance { // A warning needs its line, and Flux is expanded later.
		record.key = c.groupKey(group, inputs()) // With its random values and its questions, as the next plan will have them.
		record.to, record.Usage = len(b.manifests), b.Meter().Usage().Since(usage)
		record.Drew = c.Spec.Usage != nil && slices.Contains(c.Spec.Usage.Keys, entropyKey(group.Name))
		for _, p := range c.Advice[advice:] {
			record.Advice = append(record.Advice, p.Message)
		}
		b.rendered = append(b.rendered, record)
	}
	return record.sections
}

// groupKey is the digest of all that a group's sections follow from, but for the groups that they wait for.
func (c renderer) groupKey(group section, inputs string) string {
	var patches []string
	for _, p := range c.patches {
		patches = append(patches, fmt.Sprint(p.shared, " ", p.key))
	}
	return c.fleet.env.Cache.key("group",
		group.Name, group.Mode, group.digest, inputs, c.storedEntropy(group.Name),
		patches, c.Version.Document.Spec.IgnoreFields, c.fleet.Stored.Confined[c.Spec.Template], c.HasOlderAgent(),
	)
}

// reuseGroup returns nil unless the released revision has what the group would give.
func (c renderer) reuseGroup(group section, inputs string) []v1.ObjectGroup {
	if c.reuse == nil {
		return nil
	}
	released, cache := c.reuse.released(), c.fleet.env.Cache
	record := &groupRecord{name: group.Name, key: c.groupKey(group, inputs)}
	if released == nil || !c.reuse.allows(record.name, record.key) || !cache.get(record.key, &record.receipt) {
		return nil
	}
	for _, s := range slices.Concat(released.Groups, released.Standby) {
		if s.Group() == group.Name {
			record.sections = append(record.sections, s)
		}
	}
	if digestSections(cache.Objects, record.sections) != record.Sections {
		return nil
	}

	b := c.out
	chain(record.sections, group.DependsOn)
	b.noteMatches(record.receipt)
	_ = b.Meter().Add(record.Usage) // staleGroups looks at the limits.
	for _, object := range revision.Objects(record.sections) {
		b.objects++
		b.bytes += len(object.JSON) + len(strings.Join(object.Secrets, ""))
	}
	for _, message := range record.Advice {
		c.Advice.Warn(c.at, "chart", "%s", message)
	}
	if record.Drew {
		c.Spec.Usage.Keys = append(c.Spec.Usage.Keys, entropyKey(group.Name))
	}
	b.reused = append(b.reused, record)
	return record.sections
}

func indexesSet(flags []bool) (indexes []int) {
	for i, set := range flags {
		if set {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (b *builder) noteMatches(r receipt) {
	for _, i := range r.Patches {
		b.patched[i] = true
	}
	for _, i := range r.IgnoreRules {
		b.ignoreRuleUsed[i] = true
	}
}
