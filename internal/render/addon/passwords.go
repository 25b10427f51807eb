package addon

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Like a profile, an add-on serves several versions of a form, so the same values count as its passwords.

// Pointers returns the places in a spec that must not be shown.
func Pointers(spec v1.AddonSpec, passwords profile.Passwords) []string {
	pointers := passwords.PointersIn("/values", spec.Values)
	for i, override := range spec.Overrides {
		pointers = append(pointers, passwords.PointersIn(fmt.Sprintf("/overrides/%d/values", i), override.Values)...)
	}
	return pointers
}

// Mask returns a spec with {keep: true} in place of each password, and with the passwords in URLs masked.
func Mask(spec v1.AddonSpec, passwords profile.Passwords) v1.AddonSpec {
	spec.Values = passwords.MaskValues(spec.Values)
	spec.Overrides = slices.Clone(spec.Overrides)
	for i, override := range spec.Overrides {
		spec.Overrides[i].Values = passwords.MaskValues(override.Values)
	}
	return spec
}

// Unmask puts the stored document's password in place of each {keep: true}. That may be nil. An override keeps
// only the password of one with the same selector, so nobody can send a password that they cannot read to other clusters.
func Unmask(doc, stored *v1.AddonDocument, offline bool) v1.Problems {
	before := cmp.Or(stored, &v1.AddonDocument{}).Spec
	var problems v1.Problems
	doc.Spec.Values, problems = profile.KeepValues(doc.Spec.Values, before.Values, offline)
	for i, override := range doc.Spec.Overrides {
		var kept *v1.Node
		for _, old := range before.Overrides {
			if sameSelector(old.Selector, override.Selector) {
				kept = Over(old.Values, kept)
			}
		}
		values, mistakes := profile.KeepValues(override.Values, kept, offline)
		doc.Spec.Overrides[i].Values = values
		problems.Merge(mistakes)
	}
	return problems
}
