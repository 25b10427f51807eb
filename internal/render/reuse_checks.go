package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// A group is not valid by itself: others may define its kinds, repeat its objects, or use up the limits.
// So a receipt is written, and trusted, only once the whole revision is known.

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
