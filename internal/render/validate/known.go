package validate

import (
	"fmt"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Record remembers the CRDs that have passed, beyond the life of a Validator. Checking a large one takes most of a second.
type Record interface {
	Has(crd []byte) bool
	Add(crd []byte)
}

// Checked is a part of a revision that has passed before.
type Checked struct {
	// CRDs are the JSON of those that the rest may need.
	CRDs     [][]byte
	RuleCost int64
}

func (v *Validator) definitionsOf(before Checked) map[schema.GroupKind]*definition {
	definitions := map[schema.GroupKind]*definition{}
	for _, crd := range before.CRDs {
		d := v.definition(Manifest{Object: v1.Object{JSON: crd}})
		definitions[d.kind] = d
	}
	return definitions
}

// compileUnlessValid takes a manifest without a tree for one that has passed.
func (v *Validator) compileUnlessValid(m Manifest) *definition {
	if m.Root == nil || v.Valid != nil && v.Valid.Has(m.JSON) {
		d := &definition{kind: schema.GroupKind{Group: gjson.GetBytes(m.JSON, "spec.group").Str, Kind: gjson.GetBytes(m.JSON, "spec.names.kind").Str}}
		if gjson.GetBytes(m.JSON, "apiVersion").Str == "apiextensions.k8s.io/v1" {
			d.versions = versionsOf(m.JSON)
		}
		return d
	}
	d := compile(m.Root, m.JSON)
	if v.Valid != nil && d.problems == nil && !d.hasDuplicates {
		v.Valid.Add(m.JSON)
	}
	return d
}

// verdict is that on a custom resource which many revisions share.
type verdict struct {
	// definition is held so that no other gets its address, which is in the key.
	definition *definition
	passed     bool
	ruleCost   int64
}

// checkCustom checks a shared object once if it passes. Problems are found each time, since they have lines.
func (v *Validator) checkCustom(d *definition, m Manifest, version string, budget *int64) v1.Problems {
	if m.Valid != nil && *budget >= 0 {
		known := v.passed.Get(fmt.Sprintf("%p %s", d, m.JSON), func() (verdict, int) {
			left := int64(ruleBudget)
			_, problems := d.check(m, version, &left)
			return verdict{d, problems == nil, ruleBudget - left}, 0
		})
		if known.passed && known.ruleCost <= *budget {
			*budget -= known.ruleCost
			return nil
		}
	}
	_, problems := d.check(m, version, budget)
	return problems
}
