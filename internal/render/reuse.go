package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/validate"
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
	// allows reports whether a group may be taken.
	allows func(group string) bool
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
	return c.renderPatched(ctx, &reuse{released, func(string) bool { return true }})
}

// RenderFormer is RenderChange for what a cluster was before its change. It leaves out the same groups, and no others.
func (c *Cluster) RenderFormer(ctx context.Context, changed *Cluster, released *revision.Revision) (*revision.Revision, []Patched) {
	allows := func(group string) bool { return slices.Contains(changed.Reused, group) }
	rendered, patched, _ := c.renderPatched(ctx, &reuse{func() *revision.Revision { return released }, allows})
	return rendered, patched
}

// without returns a reuse that leaves some groups to be rendered.
func (r *reuse) without(groups []string) *reuse {
	return &reuse{r.released, func(group string) bool { return !slices.Contains(groups, group) && r.allows(group) }}
}

// reuseOrRender returns a group's sections. Its chart's values, or whatever else it reads, are in inputs.
func (c renderer) reuseOrRender(group section, inputs string, render func() []v1.ObjectGroup) []v1.ObjectGroup {
	if c.fleet.env.Cache == nil || group.digest == "" {
		return render()
	}
	if sections := c.reuseGroup(group, inputs); sections != nil {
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
		record.key = c.groupKey(group, inputs) // With the random values that it has made, as the next plan will have them.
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
	if c.reuse == nil || !c.reuse.allows(group.Name) {
		return nil
	}
	released, cache := c.reuse.released(), c.fleet.env.Cache
	record := &groupRecord{name: group.Name}
	if released == nil || !cache.get(c.groupKey(group, inputs), &record.receipt) {
		return nil
	}
	for _, s := range released.Groups {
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

// staleGroups returns the reused groups that must be rendered after all, since the others have changed what holds for them.
func (c renderer) staleGroups(result *revision.Revision) (stale []string) {
	b := c.out
	if b.reused == nil {
		return nil
	}
	overLimit := b.Exhausted() || b.overflowed || b.objects > revision.MaxObjects || b.bytes > revision.MaxBytes
	crds := crdsOf(result)
	for _, group := range b.reused {
		if overLimit || b.repeatsObjectOf(group) || crds.digest(c.fleet.env.Cache.Objects, group.sections) != group.CRDs {
			stale = append(stale, group.name)
		}
	}
	return stale
}

func (b *builder) repeatsObjectOf(group *groupRecord) bool {
	for section, object := range revision.Objects(group.sections) {
		object.Namespace = cmp.Or(object.Namespace, "default")
		if _, twice := b.first[object.ObjectID]; twice && section.HooksOf == "" {
			return true
		}
	}
	return false
}

// checkedBefore returns what the validator must know of the reused groups.
func (b *builder) checkedBefore() (before validate.Checked) {
	needed := sets.New[string]()
	for i := 0; b.reused != nil && i < len(b.manifests); i++ {
		needed.Insert(b.manifests[i].APIGroup)
	}
	for _, group := range b.reused {
		before.RuleCost += group.RuleCost
		for _, object := range revision.Objects(group.sections) {
			if object.IsCRD() && needed.Has(definedGroup(object)) {
				before.CRDs = append(before.CRDs, object.JSON)
			}
		}
	}
	return before
}

// leaveReceipts is for a render that has no errors.
func (c renderer) leaveReceipts(result *revision.Revision) {
	b, cache := c.out, c.fleet.env.Cache
	if b.rendered == nil {
		return
	}
	crds := crdsOf(result)
	for _, group := range b.rendered {
		if slices.ContainsFunc(b.warned, func(i int) bool { return group.from <= i && i < group.to }) {
			continue
		}
		for _, manifest := range b.manifests[group.from:group.to] {
			group.RuleCost += manifest.RuleCost
		}
		group.Sections, group.CRDs = digestSections(cache.Objects, group.sections), crds.digest(cache.Objects, group.sections)
		cache.put(group.key, group.receipt)
	}
}

// crdsByGroup holds the CRDs of a revision by the API group that they define kinds in.
type crdsByGroup map[string][]v1.Object

func crdsOf(r *revision.Revision) crdsByGroup {
	crds := crdsByGroup{}
	for _, object := range revision.Objects(r.Groups) {
		if object.IsCRD() {
			crds[definedGroup(object)] = append(crds[definedGroup(object)], object)
		}
	}
	return crds
}

func definedGroup(crd v1.Object) string {
	_, group, _ := strings.Cut(crd.Name, ".")
	return group
}

// digest names those that the objects of some sections may be validated against.
func (c crdsByGroup) digest(pool *revision.Pool, sections []v1.ObjectGroup) string {
	hash, seen := sha256.New(), sets.New[string]()
	for _, object := range revision.Objects(sections) {
		if c[object.APIGroup] == nil || seen.Has(object.APIGroup) {
			continue
		}
		seen.Insert(object.APIGroup)
		for _, crd := range c[object.APIGroup] {
			_, _ = io.WriteString(hash, pool.Digest(crd.JSON)) // A hash does not fail.
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// digestSections names all of some sections but what they wait for.
func digestSections(pool *revision.Pool, sections []v1.ObjectGroup) string {
	hash := sha256.New()
	var line []byte
	for _, s := range sections {
		fmt.Fprintf(hash, "\n%q %q %q", s.Name, s.Mode, s.HooksOf)
		for _, object := range s.Objects {
			line = append(line[:0], pool.Digest(object.JSON)...)
			if object.Keep || object.Secrets != nil || object.Ignore != nil {
				line = fmt.Appendf(line, " %t %q %q", object.Keep, object.Secrets, object.Ignore)
			}
			hash.Write(line)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// digestText names a chart's archive, or a body.
func digestText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
